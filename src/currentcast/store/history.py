"""What the science reads from the store: hourly currents, and the runs known at a time."""

from itertools import groupby

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.errors import NotEnoughData
from currentcast.core.timesteps import DAY, HOUR
from currentcast.radar.flags import FAIL
from currentcast.store.hours import newest_hour
from currentcast.store.manifest import Snapshot
from currentcast.store.partitions import read_partition
from currentcast.store.series import day, join, read_pieces

LONGEST_RUN = np.timedelta64(16, "D")
_GOOD_VECTORS = ("time", "u", "v", "flag")


def read_cells(snapshot: Snapshot) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Latitude and longitude of every cell, by id."""
    path = snapshot.state("cells").get("path")
    if path is None:
        return np.empty(0), np.empty(0)
    cells = read_partition(snapshot.store, path)
    return cells["lat"].values, cells["lon"].values


def span(snapshot: Snapshot, until: str = "9") -> tuple[np.datetime64, np.datetime64]:
    """The start of the first day and the last hour that have a good vector, up to `until`."""
    newest = newest_hour(snapshot, "totals", until)
    if newest is None:
        when = "" if until == "9" else f" up to {until}:00"
        raise NotEnoughData(
            f"the store holds no good currents{when}; `currentcast ingest` adds them"
        )
    months = (snapshot.month("totals", month) for month in sorted(snapshot.shards("totals")))
    oldest = next(day for month in months for day, entry in month.items() if entry["hours"])
    return np.datetime64(oldest, "h"), np.datetime64(newest, "h")


def read_totals(snapshot: Snapshot, start: np.datetime64, end: np.datetime64) -> xr.Dataset:
    """The vectors that passed QC, for every cell and every hour from `start` to `end` inclusive."""
    lat, lon = read_cells(snapshot)
    times = np.arange(start.astype("M8[h]"), end.astype("M8[h]") + HOUR, HOUR)
    values = {name: np.full((times.size, lat.size), np.nan, np.float32) for name in "uv"}
    entries = snapshot.entries("totals", day(start), day(end))
    for _, month in groupby(entries.items(), lambda item: item[0][:7]):  # bounds the memory
        for piece in read_pieces(snapshot.store, "totals", dict(month), _GOOD_VECTORS):
            rows = (piece["time"].values - start.astype("M8[h]")) // HOUR
            inside = (rows >= 0) & (rows < times.size)
            failed = piece["flag"].values[inside] == FAIL
            for name, array in values.items():
                good = np.where(failed, np.nan, piece[name].values[inside])
                array[rows[inside], : good.shape[1]] = good
    return xr.Dataset(
        {name: (("time", "cell"), array) for name, array in values.items()},
        coords={
            "time": times.astype("datetime64[ns]"),
            "cell": np.arange(lat.size),
            "lat": ("cell", lat),
            "lon": ("cell", lon),
        },
    )


def read_runs(
    snapshot: Snapshot,
    product: str,
    start: np.datetime64,
    end: np.datetime64,
    *,
    issued_by: np.datetime64,
    thin_before: np.datetime64 | None = None,
) -> xr.Dataset | None:
    """Wind or ocean-model records about the period, from runs with a reference time by `issued_by`.

    Of runs older than `thin_before`, only the shortest lead for each valid time is kept.
    """
    start, end = start - DAY, end + DAY  # the steps either side, to interpolate between
    entries = {
        key: entry
        for key, entry in snapshot.entries(product, day(start - LONGEST_RUN), day(end)).items()
        if np.datetime64(entry["last"]) >= start
        and (entry["unreferenced"] or key <= day(issued_by))
    }
    pieces = []
    for _, week in groupby(entries.items(), lambda item: np.datetime64(item[0], "W")):
        runs = join(product, read_pieces(snapshot.store, product, dict(week)))
        time, reference = runs["time"].values, runs["reference_time"].values
        keep = (time >= start) & (time <= end) & ~(reference > issued_by)
        if thin_before is not None:
            newest_first = np.flatnonzero(keep)[np.argsort(-reference[keep].astype(np.int64))]
            shortest = newest_first[np.unique(time[newest_first], return_index=True)[1]]
            keep &= ~(reference < thin_before) | np.isin(np.arange(keep.size), shortest)
        if keep.any():
            pieces.append(runs.isel(record=keep))
    if not pieces:
        return None
    runs = join(product, pieces)
    return runs.rename(u10="u", v10="v") if product == "wind" else runs
