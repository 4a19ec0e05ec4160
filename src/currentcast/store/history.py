"""What the science reads from the store: hourly currents, and the runs known at a time."""

from itertools import groupby
from typing import Any

import numpy as np
lazy import xarray as xr

from currentcast.core.arrays import Degrees
from currentcast.core.errors import NotEnoughData
from currentcast.core.timesteps import DAY, HOUR, day_of, hour_of, last_hour, month_of
from currentcast.radar.flags import FAIL
from currentcast.radar.geometry import cell_coordinates
from currentcast.records.currents import IssuedForecast, Positions, RunsDay
from currentcast.store.catalogue import CELLS, FORECAST, TOTALS, WIND, Product
from currentcast.store.manifest import Bound, Snapshot
lazy from currentcast.store.partitions import read_partition
lazy from currentcast.store.series import join, read_pieces

LONGEST_RUN = 16 * DAY
GOOD_VECTORS = ("time", "u", "v", "flag")


def read_cells(
    snapshot: Snapshot, product: Product[Any, Any, Positions] = CELLS
) -> tuple[Degrees, Degrees]:
    """Latitude and longitude of every cell, or of every point of the wave model, by id."""
    if not (path := snapshot.state(product).path):
        return np.empty(0), np.empty(0)
    cells = read_partition(snapshot.store, path)
    return cells["lat"].values, cells["lon"].values


def newest_hour(snapshot: Snapshot, product: Product, at: Bound) -> np.datetime64 | None:
    """The last hour of `waves`, or of `totals` with a vector that passed quality control."""
    days = snapshot.backwards(product, at)
    hours = (last_hour(day, entry.hours, at or day + DAY) for day, entry in days)
    return next((hour for hour in hours if hour is not None), None)


def published_forecast(snapshot: Snapshot, at: Bound) -> IssuedForecast | None:
    """The newest forecast up to a time that its gate did not refuse."""
    return next((entry for _, entry in snapshot.backwards(FORECAST, at) if not entry.refused), None)


def span(snapshot: Snapshot, until: Bound = None) -> tuple[np.datetime64, np.datetime64]:
    """The start of the first day and the last hour that have a good vector, up to `until`."""
    newest = newest_hour(snapshot, TOTALS, until)
    if newest is None:
        when = f" up to {until}:00" if until else ""
        raise NotEnoughData(
            f"the store holds no good currents{when}; `currentcast ingest` adds them"
        )
    months = snapshot.months(TOTALS)
    days = (entry for month in months for entry in snapshot.entries(TOTALS, month, month).values())
    return hour_of(next(entry.day for entry in days if entry.hours)), newest


def read_totals(snapshot: Snapshot, start: np.datetime64, end: np.datetime64) -> xr.Dataset:
    """The vectors that passed QC, for every cell and every hour from `start` to `end` inclusive."""
    lat, lon = read_cells(snapshot)
    times = np.arange(start.astype("M8[h]"), end.astype("M8[h]") + HOUR, HOUR)
    values = {name: np.full((times.size, lat.size), np.nan, np.float32) for name in "uv"}
    entries = snapshot.entries(TOTALS, start, end)
    for _, month in groupby(entries.items(), lambda item: month_of(item[0])):  # bounds the memory
        for piece in read_pieces(snapshot.store, TOTALS, dict(month), GOOD_VECTORS):
            rows = (piece["time"].values - start.astype("M8[h]")) // HOUR
            inside = (rows >= 0) & (rows < times.size)
            failed = piece["flag"].values[inside] == FAIL
            for name, array in values.items():
                good = np.where(failed, np.nan, piece[name].values[inside])
                array[rows[inside], : good.shape[1]] = good
    return xr.Dataset(
        {name: (("time", "cell"), array) for name, array in values.items()},
        coords={"time": times.astype("M8[ns]"), **cell_coordinates(lat, lon)},
    )


def read_runs(
    snapshot: Snapshot,
    product: Product[np.datetime64, RunsDay],
    start: np.datetime64,
    end: np.datetime64,
    *,
    issued_by: np.datetime64,
    arrived_by: np.datetime64 | None = None,
    thin_before: np.datetime64 | None = None,
) -> xr.Dataset | None:
    """Wind or ocean-model records about the period, from runs with a reference time by `issued_by`.

    With `arrived_by`, a record whose arrival is known counts by that instead.
    Of runs older than `thin_before`, only the shortest lead for each valid time is kept.
    """
    start, end = start - DAY, end + DAY  # the steps either side, to interpolate between
    last_day = day_of(arrived_by or issued_by)
    entries = {
        key: entry
        for key, entry in snapshot.entries(product, start - LONGEST_RUN, end).items()
        if entry.last and entry.last >= start and (entry.unreferenced or key <= last_day)
    }
    pieces = []
    for _, week in groupby(entries.items(), lambda item: item[0].astype("M8[W]")):
        runs = join(product, read_pieces(snapshot.store, product, dict(week)))
        time, reference = runs["time"].values, runs["reference_time"].values
        known = ~(reference > issued_by)
        if arrived_by is None:
            runs = runs.drop_vars("arrived")
        else:
            arrived = runs["arrived"].values
            known = np.where(np.isnat(arrived), known, arrived <= arrived_by)
        keep = (time >= start) & (time <= end) & known
        if thin_before is not None:
            newest_first = np.flatnonzero(keep)[np.argsort(-reference[keep].astype(np.int64))]
            shortest = newest_first[np.unique(time[newest_first], return_index=True)[1]]
            keep &= ~(reference < thin_before) | np.isin(np.arange(keep.size), shortest)
        if keep.any():
            pieces.append(runs.isel(record=keep))
    if not pieces:
        return None
    runs = join(product, pieces)
    return runs.rename(u10="u", v10="v") if product is WIND else runs
