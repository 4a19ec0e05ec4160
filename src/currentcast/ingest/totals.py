"""A Dask job: raw totals from radials and providers, through quality control, to `totals`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from currentcast.config import Radar
from currentcast.core.timesteps import HOUR
from currentcast.ingest.grid import Grid
from currentcast.ingest.provided import MEASURES, hourly
from currentcast.radar.flags import FAIL, MISSING, NOT_EVALUATED
from currentcast.radar.limits import CONTEXT_HOURS
from currentcast.radar.totals_qc import TESTS, check_totals
from currentcast.store.history import read_cells
from currentcast.store.manifest import Entry, Snapshot
from currentcast.store.series import read_pieces, read_series, row_keys, write_series

RAW = (*MEASURES, "provider_flag")
HEALTH = ("count", "share_failed", "mean_bearing", "misfit", "pattern_date")


def check_days(
    snapshot: Snapshot,
    radar: Radar,
    grid: Grid | None,
    days: Sequence[str],
    rebuilt: frozenset[str],
    combined: Mapping[str, xr.Dataset],
) -> dict[str, Entry]:
    """Check and write `days`. Those in `rebuilt` are made anew, the others only checked."""
    start, end = np.datetime64(days[0], "h"), np.datetime64(days[-1], "h") + 24 * HOUR
    times = np.arange(start - CONTEXT_HOURS * HOUR, end, HOUR).astype("M8[ns]")
    raw = _Frame(times, *read_cells(snapshot))
    needed = np.unique(np.datetime_as_string(times, "D")).tolist()
    kept = {d: e for d in needed if d not in rebuilt and (e := snapshot.get("totals", d))}
    for piece in read_pieces(snapshot.store, "totals", kept):
        raw.lay(piece)
    given = {d: e for d in needed if d in rebuilt and (e := snapshot.get("provided", d))}
    if (records := read_series(snapshot.store, "provided", given)) is not None:
        raw.lay(hourly(records, radar.qc.totals))
    for day in needed:
        if day in combined and grid is not None:
            raw.lay(combined[day], grid.ids)
    totals = check_totals(raw.dataset(), radar.qc)
    totals = totals.isel(time=np.isin(row_keys("totals", totals), days))
    totals.attrs["limits"] = radar.qc.model_dump_json()
    if grid is not None:
        totals.attrs["search_radius_km"] = grid.radius_km
    return write_series(snapshot, "totals", totals, describe_totals)


class _Frame:
    """Raw totals and site health for every hour of a period, laid down source by source."""

    def __init__(self, times: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> None:
        self.times, self.lat, self.lon = times, lat, lon
        self.arrays = {name: self._blank(name) for name in "uv"}
        self.health: list[xr.Dataset] = []

    def _blank(self, name: str) -> np.ndarray:
        shape = (self.times.size, self.lat.size)
        if name == "provider_flag":
            return np.full(shape, NOT_EVALUATED, np.int8)
        return np.full(shape, np.nan, np.float32)

    def lay(self, piece: xr.Dataset, ids: np.ndarray | None = None) -> None:
        """Take whole each hour in which the piece has a vector; `ids` are its cells'."""
        piece = piece.isel(time=np.isin(piece["time"].values, self.times))
        if "count" in piece:
            self.health.append(piece[list(HEALTH)])
        solved = np.isfinite(piece["u"].values).any(axis=1)
        rows = np.searchsorted(self.times, piece["time"].values[solved])
        columns = np.arange(piece.sizes["cell"]) if ids is None else ids
        for name in RAW:
            if name in piece and name not in self.arrays:
                self.arrays[name] = self._blank(name)
            if name in self.arrays:
                self.arrays[name][rows] = NOT_EVALUATED if name == "provider_flag" else np.nan
            if name in piece:
                self.arrays[name][np.ix_(rows, columns)] = piece[name].values[solved]

    def dataset(self) -> xr.Dataset:
        totals = xr.Dataset(
            {name: (("time", "cell"), array) for name, array in self.arrays.items()},
            coords={
                "time": self.times,
                "cell": np.arange(self.lat.size),
                "lat": ("cell", self.lat),
                "lon": ("cell", self.lon),
            },
        )
        if not self.health:
            return totals
        health = xr.concat(self.health, "time", join="outer").reindex(time=self.times)
        return totals.assign(health.assign(count=health["count"].astype(np.float32)))


def describe_totals(totals: xr.Dataset) -> Entry:
    """A day in brief, so that monitoring and the site need not open it."""
    flag = totals["flag"].values
    seen = np.isfinite(totals["u"].values) & (flag != MISSING)
    good = seen & (flag != FAIL)
    failed = ((totals["flags"].values == FAIL) & seen).sum(axis=(1, 2))
    entry: Entry = {
        "day": str(totals["time"].values[0].astype("M8[D]")),
        "hours": np.flatnonzero(good.any(axis=1)).tolist(),
        "cells": flag.shape[1],
        "seen": int(seen.sum()),
        "good": int(good.sum()),
        "failed": {str(t): int(n) for t, n in zip(TESTS, failed, strict=True) if n},
    }
    if "count" in totals:
        columns = {name: totals[name].values for name in HEALTH}
        entry["sites"] = {
            str(site): _describe_site({name: array[:, index] for name, array in columns.items()})
            for index, site in enumerate(totals["site"].values)
            if (columns["count"][:, index] > 0).any()
        }
    return entry


def _describe_site(health: dict[str, np.ndarray]) -> dict[str, Any]:
    up = health["count"] > 0
    bearing = np.nansum(np.exp(1j * np.radians(health["mean_bearing"][up])))
    dates = health["pattern_date"][up & ~np.isnat(health["pattern_date"])]

    def typical(name: str) -> float | None:
        values = health[name][up & np.isfinite(health[name])]
        return round(float(np.median(values)), 4) if values.size else None

    return {
        "hours": np.flatnonzero(up).tolist(),
        "count": typical("count"),
        "share_failed": typical("share_failed"),
        "misfit": typical("misfit"),
        "mean_bearing": round(float(np.degrees(np.angle(bearing)) % 360), 2) if bearing else None,
        "pattern_date": str(dates[-1].astype("M8[D]")) if dates.size else None,
    }
