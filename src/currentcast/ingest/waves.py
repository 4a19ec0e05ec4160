"""Buoy and wave-model files, merged into the store a day at a time."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from currentcast.core.errors import InputError
from currentcast.formats.waves.reading import MAX_POINTS, read_waves
from currentcast.ingest.intake import Intake, Rejected, batches
from currentcast.ingest.listing import InputFile
from currentcast.radar.geometry import cartesian_km
from currentcast.store.manifest import Entry, Snapshot, Store, Transaction
from currentcast.store.partitions import read_partition, write_partition
from currentcast.store.series import publish_series, read_series, row_keys
from currentcast.waves.records import FEATURES, MAX_BUOYS, to_hours
from currentcast.waves.settings import Waves

Product = Literal["buoys", "wave-model"]
SAME_BUOY_KM = 3  # a deep mooring swings this far
SAME_POINT_KM = 0.02  # the rounding of positions in a file


def _read_buoys(settings: Waves, url: str) -> xr.Dataset:
    buoys = read_waves(url, settings)
    if buoys.sizes["point"] > MAX_BUOYS:
        raise InputError(f"has over {MAX_BUOYS} positions; a grid belongs under [waves] model")
    buoys["hs"] = buoys["hs"].where(buoys["hs"] > 0)  # a sensor at rest, not a flat sea
    return to_hours(_placed(buoys))


def _read_model(settings: Waves, url: str) -> xr.Dataset:
    return to_hours(_placed(read_waves(url, settings))[["hs"]])


def _placed(waves: xr.Dataset) -> xr.Dataset:
    if (unplaced := np.isnan(waves["lat"].values + waves["lon"].values)).any():
        name = waves["station"].values[unplaced][0]
        raise InputError(
            f"station '{name}' has no position; list it in the station,lat,lon table that "
            "[waves] stations names"
        )
    return waves


class Stations:
    """The buoys' names and positions. A file without a name joins the station at its position."""

    def __init__(self, transaction: Transaction) -> None:
        self.transaction = transaction
        self.places: dict[str, list[float]] = dict(transaction.state("buoys").get("stations", {}))

    def label(self, piece: xr.Dataset) -> xr.Dataset:
        here = np.column_stack([piece["lat"].values, piece["lon"].values]).tolist()
        names = piece["station"].values.tolist() if "station" in piece else [""] * len(here)
        for index, place in enumerate(here):
            names[index] = names[index] or self._name(place, taken=names)
        if len(self.places.keys() | names) > MAX_BUOYS:
            raise InputError(f"would give the region over {MAX_BUOYS} buoys")
        self.places |= zip(names, here, strict=True)
        piece = piece.drop_vars(["lat", "lon", "station"], errors="ignore").rename(point="station")
        absent = {name: piece["hs"] * np.nan for name in FEATURES if name not in piece}
        return piece.assign(absent).assign_coords(station=np.array(names, object))

    def _name(self, place: list[float], taken: list[str]) -> str:
        km = {
            name: np.linalg.norm(cartesian_km(*known) - cartesian_km(*place))
            for name, known in self.places.items()
            if name not in taken
        }
        nearest = min(km, key=lambda name: float(km[name]), default=None)
        if nearest and km[nearest] <= SAME_BUOY_KM:
            return nearest
        lat, lon = place
        return f"{abs(lat):.3f}{'NS'[lat < 0]} {abs(lon):.3f}{'EW'[lon < 0]}"

    def save(self) -> None:
        self.transaction.set_state("buoys", stations=self.places)

    @staticmethod
    def describe(day: xr.Dataset) -> Entry:
        hours, seen = day["time"].dt.hour.values, np.isfinite(day["hs"].values)
        names = day["station"].values
        return {
            "hours": {n: hours[s].tolist() for n, s in zip(names, seen.T, strict=True) if s.any()}
        }


def read_points(snapshot: Snapshot) -> xr.Dataset:
    """Every position that the wave model has had, as `lat` and `lon` along `cell`."""
    if path := snapshot.state("wave-model").get("path"):
        return read_partition(snapshot.store, path)
    return xr.Dataset(coords={"lat": ("cell", np.empty(0)), "lon": ("cell", np.empty(0))})


class Points:
    """The wave model's points. One keeps its number for good; new ones are appended."""

    def __init__(self, transaction: Transaction) -> None:
        self.transaction = transaction
        known = read_points(transaction)
        self.lat, self.lon = known["lat"].values, known["lon"].values

    def label(self, piece: xr.Dataset) -> xr.Dataset:
        lat, lon = piece["lat"].values, piece["lon"].values
        km, cell = KDTree(cartesian_km(self.lat, self.lon)).query(cartesian_km(lat, lon))
        new = ~(km <= SAME_POINT_KM)
        if self.lat.size + new.sum() > MAX_POINTS:
            raise InputError(f"would give the wave model over {MAX_POINTS:,} points")
        cell[new] = self.lat.size + np.arange(new.sum())
        self.lat, self.lon = np.append(self.lat, lat[new]), np.append(self.lon, lon[new])
        labelled = xr.Dataset({"hs": (("time", "cell"), piece["hs"].values)})
        return labelled.assign_coords(time=piece["time"], cell=cell).drop_duplicates("cell")

    def save(self) -> None:
        if self.lat.size != self.transaction.state("wave-model").get("count", 0):
            points = xr.Dataset(coords={"lat": ("cell", self.lat), "lon": ("cell", self.lon)})
            path = write_partition(self.transaction.store, "wave-model", "cells", points)
            self.transaction.set_state("wave-model", path=path, count=self.lat.size)

    @staticmethod
    def describe(day: xr.Dataset) -> Entry:
        return {"steps": day.sizes["time"]}


def take_waves(store: Store, product: Product, settings: Waves, intake: Intake) -> None:
    """Store the new and changed files of one source."""
    read: Callable[[str], xr.Dataset]
    read = partial(_read_buoys if product == "buoys" else _read_model, settings)
    waiting = intake.pending(store.snapshot(), intake.listed)
    waiting.sort(key=lambda file: (file.modified, file.name))  # so that a correction wins
    seconds = sum(0.03 + file.size / 2e7 for file in waiting)
    for batch in batches(waiting, count=200, size=3e8):
        results = dict(zip(batch, intake.read(read, batch, seconds=seconds), strict=True))
        store.transact(partial(_publish, product, intake, results))


def _publish(
    product: Product,
    intake: Intake,
    results: dict[InputFile, xr.Dataset | Rejected],
    transaction: Transaction,
) -> None:
    places = Stations(transaction) if product == "buoys" else Points(transaction)
    pieces = []
    for file, result in results.items():
        if isinstance(result, xr.Dataset):
            try:
                pieces.append(places.label(result))
            except InputError as error:
                result = Rejected(str(error))
        intake.record(transaction, file, result)
    if not pieces:
        return
    places.save()
    days = np.unique(np.concatenate([row_keys(product, piece) for piece in pieces])).tolist()
    entries = {day: entry for day in days if (entry := transaction.get(product, day))}
    if (stored := read_series(transaction.store, product, entries)) is not None:
        pieces.insert(0, stored)
    publish_series(transaction, product, _overlaid(pieces), places.describe)


def _overlaid(pieces: list[xr.Dataset]) -> xr.Dataset:
    """All the pieces' times and places, with the last value given for each."""
    dims = pieces[-1]["hs"].dims
    axes = {dim: np.unique(np.concatenate([piece[dim].values for piece in pieces])) for dim in dims}
    shape = [axis.size for axis in axes.values()]
    merged = {name: np.full(shape, np.nan, np.float32) for name in pieces[-1].data_vars}
    for piece in pieces:
        block = np.ix_(*(np.searchsorted(axes[dim], piece[dim].values) for dim in dims))
        for name, values in merged.items():
            given = piece[name].values
            values[block] = np.where(np.isnan(given), values[block], given)
    return xr.Dataset({name: (dims, values) for name, values in merged.items()}, axes)
