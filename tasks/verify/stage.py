"""Keep `scores` in step with the forecasts and the measurements that arrive for them."""

from collections import defaultdict
from functools import cache, partial
from itertools import batched, groupby
from math import prod

import numpy as np
import xarray as xr

from currentcast.core.digests import digest
from currentcast.core.log import log
from currentcast.core.timesteps import DAY, HOUR, MONTH, day_of, hour_of
from currentcast.forecast.model import Model
from currentcast.records.currents import IssuedForecast, ScoresDay, Sums
from currentcast.store.catalogue import CELLS, FORECAST, MODELS, RECENT_SCORES, SCORES, TOTALS
from currentcast.store.history import read_totals
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.partitions import write_partition
from currentcast.store.scores import RECENT, merged_scores
from currentcast.store.series import join, read_pieces, write_series
from currentcast.tasks.shared.context import Delays, StageContext, to_hour
from currentcast.tasks.shared.inputs import SCORED_AFTER, SCORED_BEFORE, load_model
from currentcast.tasks.shared.past_errors import past_errors
from currentcast.tasks.shared.refresh import by_month, outdated, remake
from currentcast.verify.drift import EVERY_HOURS, drift_issues, issues_at_once, score_drift
from currentcast.verify.drift_sums import with_drift
from currentcast.verify.merging import as_period
from currentcast.verify.sums import SCORED, Measured, score

type Periods = dict[str, list[IssuedForecast]]  # by "day model", as `scores` is keyed

COVERAGE = 14 * DAY  # a cell's coverage is judged over this much of the past
SECONDS_A_CELL_ISSUE = 5e-5


def verify(context: StageContext, *, whole_days: bool = False) -> int:
    """Score what is new or revised, and return how many days of forecasts that was.

    With `whole_days`, wait for a day to end, so that only one cycle a day has work.
    """
    store = context.outputs
    wait = whole_days and bool(store.snapshot().shards(SCORES))
    days = store.transact(
        partial(_update, context, day_of(context.at) - HOUR if wait else context.at)
    )
    store.transact(_update_recent)
    log.info(f"scores: {days} days of forecasts brought up to date")
    return days


def _update(context: StageContext, until: np.datetime64, transaction: Transaction) -> int:
    inputs, state = context.inputs_beside(transaction), transaction.state(SCORES)
    scored = min(state.until or until, to_hour(None) + HOUR)
    until = max(until, scored)  # what has been scored is never unscored
    months = transaction.changed_months(FORECAST, state.forecast)
    months += inputs.changed_months(TOTALS, state.totals)
    forecasts: dict[np.datetime64, IssuedForecast] = {}
    for start, end in [*((hour_of(m), hour_of(m + MONTH)) for m in months), (scored, until)]:
        span = day_of(start - SCORED_AFTER), day_of(end + SCORED_BEFORE)
        forecasts |= transaction.entries(FORECAST, *span)
    periods: Periods = defaultdict(list)
    for issue in sorted(time for time in forecasts if time < until):
        if transaction.get(MODELS, model := forecasts[issue].model):  # unless it was lost
            periods[f"{day_of(issue)} {model}"].append(forecasts[issue])
    made_from = {period: _made_from(inputs, issues, until) for period, issues in periods.items()}
    if not (stale := outdated(transaction, SCORES, made_from)):
        return 0
    for day in {day_of(periods[period][0].issue) for period in stale}:
        for period in transaction.entries(SCORES, day, day).keys() - periods.keys():
            transaction.put(SCORES, period, None)  # another model has replaced its forecasts
    issues = sum(len(periods[period]) for period in stale)
    seconds = SECONDS_A_CELL_ISSUE * issues * inputs.state(CELLS).count * (len(by_month(stale)) > 2)
    timing = context.as_of(context.at).delays, context.perfect
    periods = {period: periods[period] for period in stale}
    job = partial(_score, inputs, transaction, timing, periods, until)
    remake(transaction, SCORES, stale, job, context.region.dask, seconds=seconds)
    watched = {"forecast": transaction.shards(FORECAST), "totals": inputs.shards(TOTALS)}
    transaction.set_state(SCORES, until=until, **watched)
    return len(stale)


def _made_from(inputs: Snapshot, issues: list[IssuedForecast], until: np.datetime64) -> str:
    start = day_of(issues[0].issue)
    end = min(start + SCORED_AFTER, until)
    totals = inputs.entries(TOTALS, start - SCORED_BEFORE, end)
    return digest(str(end), [entry.digest for entry in (*issues, *totals.values())])


def _score(
    inputs: Snapshot,
    outputs: Snapshot,
    timing: tuple[Delays, list[str]],
    periods: Periods,
    until: np.datetime64,
    chosen: list[str],
) -> dict[str, ScoresDay]:
    first, last = (day_of(periods[chosen[end]][0].issue) for end in (0, -1))
    measured = Measured(read_totals(inputs, first - COVERAGE, min(last + SCORED_AFTER, until)))
    stack = []
    for name in dict.fromkeys(period.split(" ")[1] for period in chosen):
        days = [periods[period] for period in chosen if period.endswith(f" {name}")]
        model = load_model(outputs.store, outputs.entry(MODELS, name))
        span = days[0][0].issue, days[-1][-1].issue
        errors = cache(partial(past_errors, inputs, model, *span, *timing))
        at_once = -(-issues_at_once(measured.lat.size) * EVERY_HOURS // 24)
        for some in batched(days, at_once, strict=False):
            sums, issued = zip(
                *(_score_day(outputs, day, measured, model) for day in some), strict=True
            )
            forecasts = join(FORECAST, issued)
            method = model.summary.published
            paths = score_drift(forecasts, measured, errors(method).at, method)
            stack.append(with_drift(join(SCORES, sums), paths))
    return write_series(outputs, SCORES, join(SCORES, stack).fillna(0), _describe)


def _score_day(
    outputs: Snapshot, issues: list[IssuedForecast], measured: Measured, model: Model
) -> tuple[xr.Dataset, xr.Dataset]:
    """The sums of one period but for its paths, and the forecasts whose paths are to be scored."""
    day, name, units = str(day_of(issues[0].issue)), issues[0].model, prod(model.summary.shape)
    times = np.array([entry.issue for entry in issues])
    parts, kept = [], []
    for _, some in groupby(issues, lambda entry: entry.path):
        for piece in read_pieces(outputs.store, FORECAST, {e.issue: e for e in some}, SCORED):
            parts.append(as_period(score(piece, measured, units), day, name))
            if (drifting := np.isin(piece["issue_time"].values, times[drift_issues(times)])).any():
                kept.append(piece.isel(issue_time=drifting))
    if len(parts) > 1:
        parts = [as_period(join(SCORES, parts).sum("period", keep_attrs=True), day, name)]
    return parts[0], join(FORECAST, kept)


def _describe(sums: xr.Dataset) -> ScoresDay:
    """What status and time series need, so that they never open a partition."""
    date, model = str(sums["period"].values[0]).split(" ")
    day, names = np.datetime64(date), sums["forecaster"].values.tolist()
    by_lead = sums["by_lead"].values[0, 0].sum(axis=2)

    def table(rows: np.ndarray) -> Sums:
        return {n: row.round(5).tolist() for n, row in zip(names, rows, strict=True) if row[0]}

    by_day = enumerate(sums["by_valid_day"].values[0])
    return ScoresDay(
        day=day,
        model=model,
        valid={day + ahead * DAY: table(rows) for ahead, rows in by_day if rows.any()},
        errors=table(by_lead[0, :, :2]),
        errors_with_roms=table(by_lead[2, :, :2]),
    )


def _update_recent(transaction: Transaction) -> None:
    """Add up the recent days once, so that each hour's site reads one partition."""
    if (newest := transaction.latest(SCORES)) is None:
        return
    entries = transaction.entries(SCORES, newest.day + DAY - RECENT)
    made_from = digest([entry.digest for entry in entries.values()])
    if transaction.state(RECENT_SCORES).made_from != made_from and (
        sums := merged_scores(transaction, entries)
    ):
        path = write_partition(transaction.store, RECENT_SCORES, "recent", sums)
        transaction.set_state(RECENT_SCORES, path=path, made_from=made_from)
