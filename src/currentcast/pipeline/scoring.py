"""Keep `scores` in step with the forecasts and the measurements that arrive for them."""

from functools import partial
from itertools import groupby

import numpy as np
import xarray as xr

from currentcast.core.parallel import spread
from currentcast.core.timesteps import DAY, HORIZON_HOURS, HOUR, MONTH
from currentcast.moment import Moment
from currentcast.som.lowpass import HALF_WIDTH_HOURS
from currentcast.store.history import read_totals
from currentcast.store.manifest import Entry, Snapshot, Transaction
from currentcast.store.partitions import digest, write_partition
from currentcast.store.registry import CURRENTS
from currentcast.store.scores import RECENT_DAYS, merged_scores
from currentcast.store.series import day as day_of
from currentcast.store.series import hour, join, read_pieces, write_series
from currentcast.verify.merging import as_period
from currentcast.verify.sums import SCORED, Measured, score

# From a day's start, the hours that its forecasts and their low-pass reach.
BEFORE, AFTER = HALF_WIDTH_HOURS * HOUR, (24 + HORIZON_HOURS + HALF_WIDTH_HOURS) * HOUR
COVERAGE = np.timedelta64(14, "D")  # a cell's coverage is judged over this much of the past
Periods = dict[str, dict[str, Entry]]  # "day model" to its forecasts


def update_scores(moment: Moment, until: np.datetime64, transaction: Transaction) -> int:
    """Score what is new or revised against the measurements up to `until`. Returns the periods."""
    inputs = moment.inputs_beside(transaction)
    state = transaction.state("scores")
    scored = np.datetime64(state.get("until", until), "h")
    until = max(until, scored)  # what has been scored is never unscored
    months = transaction.changed_months("forecast", state.get("forecast", {}))
    months |= inputs.changed_months("totals", state.get("totals", {}))
    spans = [(np.datetime64(m, "h"), (np.datetime64(m) + MONTH).astype("M8[h]")) for m in months]
    forecasts: dict[str, Entry] = {}
    for start, end in [*spans, (scored, until)]:
        forecasts |= transaction.entries("forecast", day_of(start - AFTER), day_of(end + BEFORE))
    periods: Periods = {}
    for key, entry in sorted(forecasts.items()):
        if key < hour(until):
            periods.setdefault(f"{key[:10]} {entry['model']}", {})[key] = entry
    bases = {period: _basis(inputs, period, issues, until) for period, issues in periods.items()}
    stale = [p for p in periods if (transaction.get("scores", p) or {}).get("basis") != bases[p]]
    if not stale:
        return 0
    for day in {period[:10] for period in stale}:  # forecasts that another model has replaced
        for period in transaction.entries("scores", day, day).keys() - periods.keys():
            transaction.put("scores", period, None)
    jobs = [
        partial(_score, inputs, transaction, {p: periods[p] for p in group}, until)
        for _, group in groupby(sorted(stale), lambda period: period[:7])
    ]
    issues = sum(len(periods[period]) for period in stale)
    seconds = 5e-5 * issues * inputs.state("cells")["count"] * (len(jobs) > 2)
    for entries in spread(jobs, moment.region.dask, seconds=seconds, label="score forecasts"):
        for period, entry in entries.items():
            transaction.put("scores", period, entry | {"basis": bases[period]})
    watched = {"forecast": transaction.shards("forecast"), "totals": inputs.shards("totals")}
    transaction.set_state("scores", until=hour(until), **watched)
    return len(stale)


def _basis(inputs: Snapshot, period: str, issues: dict[str, Entry], until: np.datetime64) -> str:
    start = np.datetime64(period[:10], "h")
    end = min(start + AFTER, until)
    totals = inputs.entries("totals", day_of(start - BEFORE), day_of(end))
    return digest(hour(end), [entry["digest"] for entry in (*issues.values(), *totals.values())])


def _score(
    inputs: Snapshot, outputs: Snapshot, periods: Periods, until: np.datetime64
) -> dict[str, Entry]:
    days = [np.datetime64(period[:10], "h") for period in periods]
    measured = Measured(read_totals(inputs, days[0] - COVERAGE, min(days[-1] + AFTER, until)))
    stack = []
    for period, issues in periods.items():
        day, model = period.split(" ")
        units = int(np.prod(outputs.entries(CURRENTS.product, model, model)[model]["shape"]))
        parts = [
            as_period(score(piece, measured, units), day, model)
            for _, some in groupby(issues.items(), lambda item: item[1]["path"])
            for piece in read_pieces(outputs.store, "forecast", dict(some), SCORED)
        ]
        if len(parts) > 1:
            parts = [as_period(join("scores", parts).sum("period", keep_attrs=True), day, model)]
        stack += parts
    return write_series(outputs, "scores", join("scores", stack).fillna(0), _describe)


def _describe(sums: xr.Dataset) -> Entry:
    """What status and time series need, so that they never open a partition."""
    day, model = str(sums["period"].values[0]).split(" ")
    names, by_day = sums["forecaster"].values.tolist(), sums["by_valid_day"].values[0]
    by_lead = sums["by_lead"].values[0, 0].sum(axis=2)

    def table(rows: np.ndarray) -> dict[str, list[float]]:
        return {n: row.round(5).tolist() for n, row in zip(names, rows, strict=True) if row[0]}

    return {
        "day": day,
        "model": model,
        "valid": {
            str(np.datetime64(day) + n * DAY): table(r) for n, r in enumerate(by_day) if r.any()
        },
        "errors": table(by_lead[0, :, :2]),
        "errors_with_roms": table(by_lead[2, :, :2]),
    }


def update_recent(transaction: Transaction) -> None:
    """Add up the last `RECENT_DAYS` days once, so that each hour's site reads one partition."""
    newest = transaction.latest("scores")
    if newest is None:
        return
    entries = transaction.entries(
        "scores", str(np.datetime64(newest["day"]) - (RECENT_DAYS - 1) * DAY)
    )
    basis = digest([entry["digest"] for entry in entries.values()])
    if transaction.state("recent-scores").get("basis") != basis:
        sums = merged_scores(transaction, entries)
        assert sums is not None
        path = write_partition(transaction.store, "recent-scores", "recent", sums)
        transaction.set_state("recent-scores", path=path, basis=basis)
