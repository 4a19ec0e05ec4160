"""Keep `filled` in step with `totals`: only the days that a change can reach are filled again."""

from functools import partial
from itertools import groupby

import numpy as np

from currentcast.config import Region
from currentcast.core.parallel import spread
from currentcast.core.timesteps import HOUR, MONTH
from currentcast.gapfill.filling import REACH_HOURS, RECORD_HOURS, fill_gaps
from currentcast.store.history import read_totals, span
from currentcast.store.manifest import Entry, Snapshot, Transaction
from currentcast.store.partitions import digest
from currentcast.store.series import day as day_of
from currentcast.store.series import row_keys, write_series

REACH = np.timedelta64(-(-REACH_HOURS // 24), "D")


def update_filled(region: Region, transaction: Transaction) -> int:
    """Fill the days that are new or out of date, and return how many there were."""
    first, last = span(transaction)
    # While the record is short, all of it is filled again each time that it doubles.
    doublings = int(np.log2(1 + min((last - first) / HOUR, RECORD_HOURS) / 24))
    settings = digest(region.fill, doublings)
    state = transaction.state("filled")
    seen = state.get("seen", {}) if state.get("settings") == settings else {}
    bases: dict[str, str] = {}
    for month in transaction.changed_months("totals", seen):
        start, end = ((np.datetime64(month) + n * MONTH).astype("M8[D]") for n in (0, 1))
        for day in transaction.entries("totals", day_of(start - REACH), day_of(end + REACH)):
            near = (day_of(np.datetime64(day) + sign * REACH) for sign in (-1, 1))
            marks = [entry["digest"] for entry in transaction.entries("totals", *near).values()]
            basis = digest(settings, marks)
            if (transaction.get("filled", day) or {}).get("basis") != basis:
                bases[day] = basis
    months = [list(days) for _, days in groupby(sorted(bases), lambda day: day[:7])]
    jobs = [partial(_fill, transaction, region.fill.method, days) for days in months]
    seconds = 5e-5 * len(bases) * transaction.state("cells")["count"]
    for entries in spread(jobs, region.dask, seconds=seconds, label="fill gaps"):
        for day, entry in entries.items():
            transaction.put("filled", day, entry | {"basis": bases[day]})
    transaction.set_state("filled", settings=settings, seen=transaction.shards("totals"))
    return len(bases)


def _fill(snapshot: Snapshot, method: str, days: list[str]) -> dict[str, Entry]:
    first, last = span(snapshot)
    start, end = np.datetime64(days[0], "h"), np.datetime64(days[-1], "h") + 23 * HOUR
    first, last = min(first, start), max(last, np.datetime64(days[-1], "h"))
    end = np.minimum(end, last)  # hours that have not come yet are no gap
    record_end = min(last, max(end + REACH, first + RECORD_HOURS * HOUR))
    record_start = max(first, min(start - REACH, record_end - RECORD_HOURS * HOUR))
    totals = read_totals(snapshot, record_start, record_end)
    filled = fill_gaps(totals, method=method, hours=slice(start, end))
    filled = filled.isel(time=np.isin(row_keys("filled", filled), days))
    return write_series(snapshot, "filled", filled)
