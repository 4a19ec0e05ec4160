"""Train once, then forecast and score a later period with every method."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import batched, groupby

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.arrays import Times
from currentcast.core.errors import InputError, NotEnoughData
from currentcast.core.files import redact
from currentcast.core.log import log
from currentcast.core.parallel import run_jobs
from currentcast.core.progress import progress
from currentcast.core.timesteps import HORIZON_HOURS, HOUR, day_of, issue_times
from currentcast.forecast.model import Model
from currentcast.store.catalogue import product_named
from currentcast.store.history import read_totals, span
from currentcast.store.manifest import Snapshot
from currentcast.tasks.shared.context import Delays, StageContext
from currentcast.tasks.shared.inputs import (
    SCORED_AFTER,
    SCORED_BEFORE,
    read_inputs,
    train_on,
    training_span,
)
from currentcast.tasks.shared.past_errors import past_errors
from currentcast.tracks.errors import PastErrors
from currentcast.verify.drift import score_drift
from currentcast.verify.drift_sums import with_drift
from currentcast.verify.merging import as_period, merge
from currentcast.verify.sums import COVERED, Measured, score
lazy from currentcast.formats.export.hindcast import hindcast_writer
lazy from currentcast.formats.export.writing import draft_of

# These bound a job's memory.
JOB_VECTORS, JOB_HOURS = 5_000_000, 90 * 24
COVERAGE_HOURS = 720


@dataclass(frozen=True)
class Hindcast:
    model: Model
    sums: xr.Dataset
    perfect: list[str]  # inputs that stood in for a perfect forecast


def hindcast(context: StageContext, every: int = 6, to: str | None = None) -> Hindcast:
    """Train before the context's hour and score what follows. The store is left alone."""
    if to and not to.lower().endswith(".nc"):
        raise InputError(f"{redact(to)}: a hindcast is written as NetCDF, so end the name in .nc")
    region, snapshot = context.region, context.inputs.snapshot()
    last = span(snapshot)[1]
    if not (times := issue_times(context.at, last - HOUR, every)).size:
        raise NotEnoughData(
            f"the currents end at {last}:00, so nothing after {context.at}:00 can be scored"
        )
    runs = {name: snapshot.entries(product_named(name), context.at) for name in context.perfect}
    perfect = [name for name in runs if any(day.unreferenced for day in runs[name].values())]
    for name in perfect:
        log.info(f"the {name} has no reference time, so it stands in for a perfect forecast")
    attributes = {"region": region.name, "simulated": int(region.simulated)}
    attributes |= {
        "train_end": str(context.at),
        "perfect_forecast_of": " ".join(perfect) or "nothing",
    }
    with ExitStack() as stack:
        if to:
            write = stack.enter_context(
                hindcast_writer(stack.enter_context(draft_of(to, ".nc")), attributes)
            )
        first, end = training_span(context.as_of(context.at - HOUR), snapshot)
        with progress("train"):
            model = train_on(context, snapshot, read_totals(snapshot, first, end))
        covered = _covered(snapshot, context.at, last)
        job = partial(_job, snapshot, context.delays, perfect, model, covered, last, bool(to))
        shares = _shares(times, every, covered.size, region.dask.processes, bool(to))
        jobs = [partial(job, pieces) for pieces in shares]
        seconds, total = times.size * (0.002 + 4e-5 * covered.size), list[xr.Dataset]()
        # A few jobs at a time, so that their forecasts need not all be in memory.
        for some in batched(jobs, 2 * region.dask.processes, strict=False):
            for sums, forecasts in run_jobs(some, region.dask, seconds=seconds, label="hindcast"):
                total = [merge(*total, sums)]
                if forecasts is not None:
                    write(forecasts)
    return Hindcast(model, total[0], perfect)


def _shares(
    times: Times, every: int, cells: int, processes: int, keep: bool
) -> list[tuple[Times, ...]]:
    """Each job's issues, in pieces whose forecasts fit in memory.

    The pieces of a job share the past errors, but forecasts that are kept must come back by piece.
    """
    size = int(np.clip(JOB_VECTORS // (HORIZON_HOURS * cells), 1, max(1, JOB_HOURS // every)))
    pieces = np.array_split(times, -(-times.size // size))
    fit = 1 if keep else max(1, min(JOB_HOURS, JOB_VECTORS // cells) // (size * every))
    return list(batched(pieces, min(fit, -(-len(pieces) // processes)), strict=False))


def _covered(snapshot: Snapshot, start: np.datetime64, end: np.datetime64) -> NDArray[np.bool_]:
    seen, hours = np.array(0), 0
    for first in np.arange(start, end + HOUR, COVERAGE_HOURS * HOUR):
        totals = read_totals(snapshot, first, min(first + (COVERAGE_HOURS - 1) * HOUR, end))
        finite = np.isfinite(totals["u"].values)
        seen, hours = seen + finite.sum(axis=0), hours + int(finite.any(axis=1).sum())
    return seen >= COVERED * hours


def _job(
    snapshot: Snapshot,
    delays: Delays,
    perfect: list[str],
    model: Model,
    covered: NDArray[np.bool_],
    last: np.datetime64,
    keep: bool,
    pieces: Sequence[Times],
) -> tuple[xr.Dataset, xr.Dataset | None]:
    period, method = (pieces[0][0], pieces[-1][-1]), model.summary.published
    errors = past_errors(snapshot, model, *period, delays, perfect, method)
    total = list[xr.Dataset]()
    for times in pieces:
        inputs = read_inputs(snapshot, times[0], times[-1], delays, perfect=perfect)
        forecasts = inputs.forecast(model, times)
        total = [merge(*total, _scores(snapshot, forecasts, model, errors, covered, last))]
        fields = [name for name, values in forecasts.items() if "cell" in values.dims]
        kept = forecasts[fields] if keep else None
        del forecasts  # before the next are made
    return total[0], kept


def _scores(
    snapshot: Snapshot,
    forecasts: xr.Dataset,
    model: Model,
    errors: PastErrors,
    covered: NDArray[np.bool_],
    last: np.datetime64,
) -> xr.Dataset:
    times = forecasts["issue_time"].values.astype("M8[h]")
    totals = read_totals(snapshot, times[0] - SCORED_BEFORE, min(times[-1] + SCORED_AFTER, last))
    measured, units = Measured(totals, covered), int(np.prod(model.summary.shape))
    periods = []
    for day, group in groupby(range(times.size), lambda index: day_of(times[index])):
        rows = list(group)
        issued = forecasts.isel(issue_time=slice(rows[0], rows[-1] + 1))
        periods.append(as_period(score(issued, measured, units), str(day), "hindcast"))
    stack = xr.concat(
        periods, "period", data_vars="all", coords="minimal", compat="override", join="override"
    )
    return with_drift(stack, score_drift(forecasts, measured, errors.at, model.summary.published))
