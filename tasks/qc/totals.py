"""A Dask job: raw totals from radials and providers, through quality control, to `totals`."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from currentcast.config.region import Radar
from currentcast.core.rows import mean_rows
from currentcast.core.timesteps import DAY, HOUR
from currentcast.radar.flags import FAIL, MISSING, NOT_EVALUATED
from currentcast.radar.geometry import cell_coordinates
from currentcast.radar.limits import CONTEXT_HOURS, TotalLimits
from currentcast.radar.totals_qc import check_totals
from currentcast.records.currents import MEASURES, TotalsDay
from currentcast.store.catalogue import PROVIDED, TOTALS
from currentcast.store.history import read_cells
from currentcast.store.manifest import Snapshot
from currentcast.store.series import read_pieces, read_series, row_keys, write_series
from currentcast.tasks.qc.grid import Grid
from currentcast.tasks.shared.totals_days import HEALTH, describe_day

RAW = (*MEASURES, "provider_flag")


def check_days(
    snapshot: Snapshot,
    radar: Radar,
    grid: Grid | None,
    days: Sequence[np.datetime64],
    rebuilt: frozenset[np.datetime64],
    combined: Mapping[np.datetime64, xr.Dataset],
) -> dict[np.datetime64, TotalsDay | None]:
    """Check and write `days`. Those in `rebuilt` are made anew, the others only checked."""
    times = np.arange(days[0] - CONTEXT_HOURS * HOUR, days[-1] + DAY, HOUR).astype("M8[ns]")
    raw = _Frame(times, *read_cells(snapshot))
    needed = list(np.unique(times.astype("M8[D]")))
    stored = snapshot.among(TOTALS, needed)
    lost = {day for day, entry in stored.items() if entry.inputs_lost}
    kept = {day: entry for day, entry in stored.items() if day not in rebuilt or day in lost}
    for piece in read_pieces(snapshot.store, TOTALS, kept):
        raw.lay(piece)
    given = snapshot.among(PROVIDED, (day for day in needed if day in rebuilt))
    if (records := read_series(snapshot.store, PROVIDED, given, raw=True)) is not None:
        raw.lay(_hourly(records, radar.qc.totals))
    for day in needed:
        if day in combined and grid is not None:
            raw.lay(combined[day], grid.ids)
    totals = check_totals(raw.dataset(), radar.qc)
    emptied = set(days) - {*kept, *given, *combined}  # all their input was taken out
    wanted = np.array([day for day in days if day not in emptied], "M8[D]")
    totals = totals.isel(time=np.isin(row_keys(TOTALS, totals), wanted))
    totals.attrs["limits"] = radar.qc.model_dump_json()
    if grid is not None:
        totals.attrs["search_radius_km"] = grid.radius_km
    entries = write_series(snapshot, TOTALS, totals, describe_day).items()
    return {day: e.but(inputs_lost=day in lost) for day, e in entries} | dict.fromkeys(emptied)


def _hourly(records: xr.Dataset, limits: TotalLimits) -> xr.Dataset:
    """Average records into their hours, leaving out bad values where the hour has a good one."""
    values = {name: records[name].values for name in MEASURES if name in records}
    flag, stamps = records["provider_flag"].values, records["stamp"].values
    hours, first, hour_of = np.unique(records["time"].values, True, True)
    if hours.size < stamps.size:
        present = np.isfinite(values["u"])
        for row in np.flatnonzero(stamps[1:] == stamps[:-1]):  # of two files, the newer counts
            present[np.searchsorted(stamps, stamps[row]) : row + 1] &= ~present[row + 1]
        good = present & (np.hypot(values["u"], values["v"]) <= limits.speed_fail)
        good &= (flag != FAIL) | (not limits.provider)
        used = np.where(np.logical_or.reduceat(good, first)[hour_of], good, present)
        values = {name: mean_rows(np.where(used, a, np.nan), first) for name, a in values.items()}
        flag = np.maximum.reduceat(np.where(used, flag, 0), first)
        flag = np.where(flag == 0, MISSING, flag).astype(np.int8)
    values["provider_flag"] = flag
    return xr.Dataset({name: (("time", "cell"), a) for name, a in values.items()}, {"time": hours})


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
            coords={"time": self.times, **cell_coordinates(self.lat, self.lon)},
        )
        if not self.health:
            return totals
        health = (
            xr.concat(self.health, "time", join="outer")
            .drop_duplicates("time", keep="last")
            .reindex(time=self.times)
        )
        return totals.assign(health.assign(count=health["count"].astype(np.float32)))
