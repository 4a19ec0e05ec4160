"""Keep `filled` in step with `totals`: only the days that a change can reach are filled again."""

from functools import partial

import numpy as np

from currentcast.core.digests import digest
from currentcast.core.timesteps import HOUR, MONTH, day_of, hour_of
from currentcast.gapfill.filling import REACH_HOURS, RECORD_HOURS, fill_gaps
from currentcast.records.base import Partitioned
from currentcast.store.catalogue import CELLS, FILLED, TOTALS
from currentcast.store.history import read_totals, span
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.series import row_keys, write_series
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.filled import fill_settings
from currentcast.tasks.shared.refresh import outdated, remake

REACH = np.timedelta64(-(-REACH_HOURS // 24), "D")
SECONDS_A_CELL_DAY = 5e-5


def update_filled(context: StageContext, transaction: Transaction) -> int:
    """Fill the days that a change can reach, and return their number."""
    region = context.region
    settings, state = fill_settings(region.fill, transaction), transaction.state(FILLED)
    made_from = {}
    for month in transaction.changed_months(
        TOTALS, state.seen if state.settings == settings else {}
    ):
        for day in (
            transaction.entries(FILLED, month, month).keys()
            - transaction.entries(TOTALS, month, month).keys()
        ):
            transaction.put(FILLED, day, None)
        for day in transaction.entries(
            TOTALS, day_of(month) - REACH, day_of(month + MONTH) + REACH
        ):
            near = transaction.entries(TOTALS, day - REACH, day + REACH).values()
            made_from[day] = digest(settings, [entry.digest for entry in near])
    stale = outdated(transaction, FILLED, made_from)
    seconds = SECONDS_A_CELL_DAY * len(stale) * transaction.state(CELLS).count
    job = partial(_fill, transaction, region.fill.method)
    remake(transaction, FILLED, stale, job, region.dask, seconds=seconds)
    transaction.set_state(FILLED, settings=settings, seen=transaction.shards(TOTALS))
    return len(stale)


def _fill(
    snapshot: Snapshot, method: str, days: list[np.datetime64]
) -> dict[np.datetime64, Partitioned]:
    first, last = span(snapshot)
    start, end = hour_of(days[0]), days[-1] + 23 * HOUR
    first, last = min(first, start), max(last, hour_of(days[-1]))
    end = min(end, last)  # hours that have not come yet are no gap
    record_end = min(last, max(end + REACH, first + RECORD_HOURS * HOUR))
    record_start = max(first, min(start - REACH, record_end - RECORD_HOURS * HOUR))
    totals = read_totals(snapshot, record_start, record_end)
    filled = fill_gaps(totals, method=method, hours=slice(start, end))
    filled = filled.isel(time=np.isin(row_keys(FILLED, filled), np.array(days)))
    return write_series(snapshot, FILLED, filled)
