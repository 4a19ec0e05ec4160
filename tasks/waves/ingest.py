"""Buoy and wave-model files, merged into the store a day at a time."""

from functools import partial

import numpy as np
import xarray as xr

from currentcast.core.errors import InputError
from currentcast.formats.waves.reading import MAX_POINTS, read_waves
from currentcast.formats.waves.stations import read_stations
from currentcast.radar.geometry import cartesian_km
from currentcast.store.catalogue import BUOYS, WAVE_MODEL
from currentcast.store.manifest import Transaction
from currentcast.store.series import join
from currentcast.tasks.shared.cells import Cells
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.intake import Intake, Results
from currentcast.tasks.waves.records import wave_settings
from currentcast.waves.records import FEATURES, MAX_BUOYS, to_hours
from currentcast.waves.settings import Waves

SAME_BUOY_KM = 3  # a deep mooring swings this far
SAME_POINT_KM = 0.02  # the rounding of positions in a file

type Stations = dict[str, tuple[float, float]]  # latitude and longitude


def ingest_waves(context: StageContext, *, recent: bool = False) -> list[str]:
    """Take in new and changed files. Returns the sources that never gave a usable one."""
    waves, unusable = wave_settings(context), []
    settings = waves.reading, waves.stations and read_stations(waves.stations)
    for product, patterns, read, store in (
        (BUOYS, waves.buoys, _read_buoys, _store_buoys),
        (WAVE_MODEL, waves.model, _read_model, _store_model),
    ):
        if patterns:
            intake = Intake(
                context, product.name, patterns, waves, settings=settings, recent=recent
            )
            for results in intake.read_new(
                partial(read, waves), bytes_a_second=2e7, count=200, size=3e8
            ):
                context.inputs.transact(partial(store, intake, results))
            unusable += [] if intake.finish() else [product.name]
    return unusable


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


def _store_buoys(intake: Intake, results: Results[xr.Dataset], transaction: Transaction) -> None:
    stations = dict(transaction.state(BUOYS).positions)
    if files := intake.accept(transaction, results, partial(_by_station, stations)):
        transaction.set_state(BUOYS, positions=stations)
        intake.add(transaction, files, join(BUOYS, list(files.values())))


def _by_station(stations: Stations, buoys: xr.Dataset) -> xr.Dataset:
    """A record for each buoy and hour. A buoy without a name joins the station at its position."""
    places = list(zip(buoys["lat"].values.tolist(), buoys["lon"].values.tolist(), strict=True))
    names = buoys["station"].values.tolist() if "station" in buoys else [""] * len(places)
    for index, (lat, lon) in enumerate(places):
        here = cartesian_km(lat, lon)
        free = stations.keys() - names
        km, nearest = min(
            ((float(np.linalg.norm(cartesian_km(*stations[name]) - here)), name) for name in free),
            default=(np.inf, ""),
        )
        invented = f"{abs(lat):.3f}{'NS'[lat < 0]} {abs(lon):.3f}{'EW'[lon < 0]}"
        names[index] = names[index] or (nearest if km <= SAME_BUOY_KM else invented)
    if len(stations.keys() | names) > MAX_BUOYS:
        raise InputError(f"would give the region over {MAX_BUOYS} buoys")
    stations |= zip(names, places, strict=True)
    hour, buoy = np.nonzero(
        buoys.to_dataarray().notnull().any("variable").transpose("time", "point").values
    )
    absent = np.full(hour.size, np.nan, np.float32)
    values = {
        name: buoys[name].values[hour, buoy] if name in buoys else absent for name in FEATURES
    }
    coords = {"station": np.array(names, object)[buoy], "time": buoys["time"].values[hour]}
    return xr.Dataset(
        {name: ("record", column.astype(np.float32)) for name, column in values.items()},
        {name: ("record", column) for name, column in coords.items()},
    )


def _store_model(intake: Intake, results: Results[xr.Dataset], transaction: Transaction) -> None:
    points = Cells(transaction, WAVE_MODEL, SAME_POINT_KM, MAX_POINTS)

    def place(model: xr.Dataset) -> xr.Dataset:
        ids = points.identify(model["lat"].values, model["lon"].values)
        placed = xr.Dataset({"hs": (("time", "cell"), model["hs"].values.astype(np.float32))})
        return placed.assign_coords(time=model["time"], cell=ids).drop_duplicates("cell")

    if files := intake.accept(transaction, results, place):
        points.save()
        intake.add(transaction, files, join(WAVE_MODEL, list(files.values())).sortby("cell"))
