"""Totals that an operator or a mooring provides, kept as read so that QC can be redone."""

from functools import partial

import numpy as np
import xarray as xr

from currentcast.config import Radar
from currentcast.core.errors import InputError
from currentcast.core.timesteps import nearest_hour
from currentcast.formats.reading import read_totals
from currentcast.ingest.cells import Cells
from currentcast.ingest.intake import Intake, Rejected, batches, timing
from currentcast.ingest.listing import InputFile
from currentcast.radar.flags import FAIL, MISSING
from currentcast.radar.limits import TotalLimits
from currentcast.store.manifest import Store, Transaction
from currentcast.store.partitions import digest
from currentcast.store.series import join, publish_series, read_series, row_keys

MEASURES = ("u", "v", "gdop", "n_radials", "n_sites", "u_error", "v_error")


def mark_stale(
    transaction: Transaction, days: set[str], done: frozenset[str] = frozenset()
) -> None:
    """Change the list of days whose totals must be rebuilt.

    The revision makes any two such transactions conflict, so totals never miss a writer's input.
    """
    state = transaction.state("totals")
    stale = sorted((set(state.get("stale", [])) - done) | days)
    transaction.set_state("totals", stale=stale, revision=state.get("revision", 0) + 1)


def take_provided(store: Store, radar: Radar, intake: Intake) -> None:
    """Store the new and changed totals files, and mark their days stale."""

    def withdraw(transaction: Transaction) -> None:
        if days := intake.withdraw("provided", radar, transaction):
            mark_stale(transaction, days)

    store.transact(withdraw)
    waiting = intake.pending(store.snapshot(), intake.listed)
    seconds = sum(0.02 + file.size / 5e7 for file in waiting)
    for batch in batches(waiting, count=750, size=1e8):
        store.transact(partial(_take, radar, intake, batch, seconds))


def _take(
    radar: Radar, intake: Intake, batch: list[InputFile], seconds: float, transaction: Transaction
) -> None:
    files = intake.pending(transaction, batch)
    results = intake.read(partial(read_totals, options=radar), files, seconds=seconds)
    cells = Cells(transaction)
    placed = []
    known: dict[str, np.ndarray] = {}
    for file, result in zip(files, results, strict=True):
        facts = {}
        if isinstance(result, xr.Dataset):
            facts = timing(radar, np.datetime_as_string(nearest_hour(result["time"].values), "D"))
            lat, lon = result["lat"].values, result["lon"].values
            try:
                if (positions := digest(lat, lon)) not in known:
                    known[positions] = cells.identify(lat, lon)
                placed.append((file, result, known[positions]))
            except InputError as error:
                result = Rejected(str(error))
        intake.record(transaction, file, result, **facts)
    new = _as_records(placed, cells)
    if not new.sizes["record"]:
        return
    days = np.unique(row_keys("provided", new)).tolist()
    entries = {day: entry for day in days if (entry := transaction.get("provided", day))}
    if (stored := read_series(transaction.store, "provided", entries)) is not None:
        new = join("provided", [stored.isel(record=~_superseded(stored, new)), new])
    order = np.lexsort([new[name].values for name in ("source", "modified", "stamp")])
    cells.save()
    changed = publish_series(transaction, "provided", new.isel(record=order))
    if changed:
        mark_stale(transaction, changed)


def _as_records(placed: list[tuple[InputFile, xr.Dataset, np.ndarray]], cells: Cells) -> xr.Dataset:
    """One record for each file and stamp, on the region's cells."""
    counts = [dataset.sizes["time"] for _, dataset, _ in placed]
    shape = (sum(counts), cells.lat.size)
    names = [name for name in MEASURES if any(name in dataset for _, dataset, _ in placed)]
    arrays = {name: np.full(shape, np.nan, np.float32) for name in names}
    arrays["provider_flag"] = np.full(shape, MISSING, np.int8)
    for (_, dataset, ids), end, count in zip(placed, np.cumsum(counts), counts, strict=True):
        rows, columns = np.nonzero(np.isfinite(dataset["u"].values))
        for name in arrays.keys() & dataset.data_vars.keys():
            arrays[name][end - count + rows, ids[columns]] = dataset[name].values[rows, columns]
    stamps = np.concatenate([np.empty(0, "M8[s]"), *(d["time"].values for _, d, _ in placed)])
    stamps = stamps.astype("M8[s]").astype("M8[ns]")
    sources = [int(digest(file.name), 16) >> 1 for file, _, _ in placed]
    return xr.Dataset(
        {name: (("record", "cell"), array) for name, array in arrays.items()},
        coords={
            "time": ("record", nearest_hour(stamps)),
            "stamp": ("record", stamps),
            "source": ("record", np.repeat(np.array(sources, np.int64), counts)),
            "modified": ("record", np.repeat([file.modified for file, _, _ in placed], counts)),
            **cells.coords(),
        },
    )


def _superseded(stored: xr.Dataset, new: xr.Dataset) -> np.ndarray:
    """A file's new version replaces its old one only within its own period: it may be rolling."""
    periods = new["stamp"].to_series().groupby(new["source"].values).agg(["min", "max"])
    periods = periods.reindex(stored["source"].values)
    stamps = stored["stamp"].values
    return (periods["min"].to_numpy() <= stamps) & (stamps <= periods["max"].to_numpy())


def hourly(records: xr.Dataset, limits: TotalLimits) -> xr.Dataset:
    """Average records into their hours, leaving out bad values where the hour has a good one."""
    values = {name: records[name].values for name in MEASURES if name in records}
    flag, stamps = records["provider_flag"].values, records["stamp"].values
    present = np.isfinite(values["u"])
    hours, first, hour_of = np.unique(records["time"].values, True, True)
    if hours.size < stamps.size:
        for row in np.flatnonzero(stamps[1:] == stamps[:-1]):  # of two files, the newer counts
            present[np.searchsorted(stamps, stamps[row]) : row + 1] &= ~present[row + 1]
        good = present & (np.hypot(values["u"], values["v"]) <= limits.speed_fail)
        good &= (flag != FAIL) | (not limits.provider)
        used = np.where(np.logical_or.reduceat(good, first)[hour_of], good, present)
        for name, array in values.items():
            counted = used & np.isfinite(array)
            total = np.add.reduceat(np.where(counted, array, 0), first)
            with np.errstate(invalid="ignore"):
                values[name] = total / np.add.reduceat(counted, first, dtype=np.float32)
        flag = np.maximum.reduceat(np.where(used, flag, 0), first)
        flag = np.where(flag == 0, MISSING, flag).astype(np.int8)
    variables = {
        name: (("time", "cell"), a) for name, a in (values | {"provider_flag": flag}).items()
    }
    return xr.Dataset(variables, coords={"time": hours})
