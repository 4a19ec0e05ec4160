"""Train once, then forecast and score a later period with every method."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import xarray as xr
from dask.system import CPU_COUNT

from currentcast.core.errors import NotEnoughData
from currentcast.core.parallel import spread
from currentcast.core.progress import progress
from currentcast.core.timesteps import HOUR
from currentcast.forecast.model import Model
from currentcast.moment import Moment
from currentcast.pipeline.known import forecast_from, train_on, training_span
from currentcast.pipeline.scoring import AFTER, BEFORE
from currentcast.store.history import read_totals, span
from currentcast.store.manifest import Snapshot
from currentcast.store.series import day
from currentcast.verify.merging import as_period, merge
from currentcast.verify.sums import COVERED, Measured, score

JOB_VECTORS = 5_000_000  # for each forecaster; bounds a job's memory
Job = Callable[[], tuple[xr.Dataset, xr.Dataset | None]]


def issue_times(start: np.datetime64, end: np.datetime64, every: int) -> np.ndarray:
    """The multiples of `every` hours from 00 UTC, from `start` to `end` inclusive."""
    hours = np.arange(start.astype("M8[h]"), end.astype("M8[h]") + HOUR, HOUR)
    return hours[hours.astype(np.int64) % every == 0]


@dataclass(frozen=True)
class Hindcast:
    model: Model
    sums: xr.Dataset
    issues: int
    perfect: list[str]  # inputs that stood in for a perfect forecast


def run_hindcast(
    moment: Moment, every: int, keep: Callable[[xr.Dataset], None] | None = None
) -> Hindcast:
    """Train on the hours before the moment's. `keep` is given the forecasts, piece by piece."""
    snapshot = moment.inputs.snapshot()
    last = span(snapshot)[1]
    times = issue_times(moment.at, last - HOUR, every)
    if not times.size:
        raise NotEnoughData(
            f"the currents end at {last}:00, so nothing after {moment.at}:00 can be scored"
        )
    first, end = training_span(moment.moved(moment.at - HOUR), snapshot)
    with progress("train"):
        model = train_on(moment, snapshot, read_totals(snapshot, first, end))
    covered = _covered(snapshot, moment.at, last)
    size = int(np.clip(JOB_VECTORS // (72 * covered.size), 1, max(1, 90 * 24 // every)))
    jobs: list[Job] = [
        partial(
            _job, moment.moved(some[-1]), snapshot, model, some, covered, last, keep is not None
        )
        for some in np.array_split(times, -(-times.size // size))
    ]
    total: list[xr.Dataset] = []
    seconds = times.size * (0.002 + 4e-5 * covered.size)
    for sums, forecasts in _in_waves(jobs, moment, seconds):
        total = [merge(*total, sums)]
        if keep and forecasts is not None:
            keep(forecasts)
    perfect = [
        product
        for product in ("wind", "roms")
        if getattr(moment.region, product)
        and any(
            entry["unreferenced"] for entry in snapshot.entries(product, day(moment.at)).values()
        )
    ]
    return Hindcast(model, total[0], times.size, perfect)


def _in_waves(
    jobs: list[Job], moment: Moment, seconds: float
) -> Iterator[tuple[xr.Dataset, xr.Dataset | None]]:
    """A few jobs at a time, so that their forecasts need not all be in memory."""
    step = 2 * (moment.region.dask.workers or CPU_COUNT)
    for start in range(0, len(jobs), step):
        label = f"hindcast {start // step + 1} of {-(-len(jobs) // step)}"
        yield from spread(
            jobs[start : start + step], moment.region.dask, seconds=seconds, label=label
        )


def _covered(snapshot: Snapshot, start: np.datetime64, end: np.datetime64) -> np.ndarray:
    seen, hours = np.array(0), 0
    for first in np.arange(start, end + HOUR, 720 * HOUR):
        finite = np.isfinite(read_totals(snapshot, first, min(first + 719 * HOUR, end))["u"].values)
        seen, hours = seen + finite.sum(axis=0), hours + finite.any(axis=1).sum()
    return seen >= COVERED * hours


def _job(
    moment: Moment,
    snapshot: Snapshot,
    model: Model,
    times: np.ndarray,
    covered: np.ndarray,
    last: np.datetime64,
    keep: bool,
) -> tuple[xr.Dataset, xr.Dataset | None]:
    forecasts = forecast_from(moment, snapshot, model, times)
    totals = read_totals(snapshot, times[0] - BEFORE, min(times[-1] + AFTER, last))
    measured, units = Measured(totals, covered), int(np.prod(model.summary.shape))
    periods = []
    for issue_day, group in groupby(range(times.size), lambda index: day(times[index])):
        rows = list(group)
        issued = forecasts.isel(issue_time=slice(rows[0], rows[-1] + 1))
        periods.append(as_period(score(issued, measured, units), issue_day, "hindcast"))
    stack = xr.concat(
        periods, "period", data_vars="all", coords="minimal", compat="override", join="override"
    )
    return merge(stack), forecasts[["u", "v", "radius90"]] if keep else None
