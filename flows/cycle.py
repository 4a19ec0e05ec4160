"""The hourly cycle, and its replay over a past period."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from typing import Any

import numpy as np
from prefect import Task

from currentcast.core.errors import InputError, NotEnoughData
from currentcast.core.log import log
from currentcast.core.progress import progress
from currentcast.core.timesteps import HOUR, day_of, issue_times
from currentcast.flows.definition import region_flow
from currentcast.store.manifest import Transaction
from currentcast.store.registry import CURRENTS_REGISTRY
from currentcast.tasks.fill.task import fill
from currentcast.tasks.forecast.task import forecast
from currentcast.tasks.ingest.task import ingest_runs, ingest_totals
from currentcast.tasks.monitor.task import monitor
from currentcast.tasks.publish.task import publish_latest, publish_site
from currentcast.tasks.qc.task import check_radar
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.damage import noting_damage
from currentcast.tasks.train.stage import retraining_due
from currentcast.tasks.train.task import train
from currentcast.tasks.verify import stage as scoring
from currentcast.tasks.verify.task import verify

# A replay has its inputs already, publishes nothing, and is scored once, at its end.
REPLAYED = (train, forecast, monitor)


@region_flow("cycle", minutes=110)
def cycle(region_file: str, at: datetime | None = None) -> None:
    """Bring a region up to date and publish its forecast."""
    context = StageContext.of(region_file, at)
    if context.region.radar is None:
        raise InputError(f"region '{context.region.name}' has no currents; use `currentcast waves`")
    _run_stages(context, Task.__call__)


def _run_stages(context: StageContext, run: Callable[..., Any]) -> None:
    """A stage that fails fails the run, but only at the end.

    A forecast from older data, an alert and a current site matter most when something is broken.
    """
    failures: list[Exception] = []

    def step(task: Task, **options: bool) -> None:
        try:
            with noting_damage(context):
                run(task, context, **options)
        except Exception as error:
            failures.append(error)
            context.outputs.snapshot()  # without the store no later stage can work either

    step(ingest_totals, recent=True)
    step(check_radar, recent=True)
    step(ingest_runs, recent=True)
    if CURRENTS_REGISTRY.champion(context.outputs.snapshot(), context.at) is None:
        step(train)
    step(forecast)
    step(publish_latest)
    step(fill)
    step(monitor)
    step(publish_site)
    # These have work once a day or a week, and nobody should wait for it.
    step(verify, whole_days=True)
    if not failures and retraining_due(context):
        step(train)
    step(publish_site)
    if failures:
        raise failures[0]


def days_of_cycles(context: StageContext, start: np.datetime64, every: int) -> list[StageContext]:
    """The cycles from `start` to the context's hour. A day's share one model and one partition."""
    days = [list(hours) for _, hours in groupby(issue_times(start, context.at, every), day_of)]
    return [context.as_of(hours[-1], hours[:-1]) for hours in days]


def backfill(context: StageContext, start: np.datetime64, every: int) -> None:
    """Replace the last replay by one from `start` to the context's hour. It needs no server."""
    if not (days := days_of_cycles(context, start, every)):
        raise InputError(f"no multiple of {every} hours lies from --from to --to")
    context.outputs.transact(Transaction.clear)
    train.fn(context.as_of(start - HOUR))
    with progress("backfill", len(days)) as advance:
        for day in days:
            with suppress(NotEnoughData):  # of a retraining; the next check raises the alert
                _run_stages(day, lambda task, day, **_: task in REPLAYED and task.fn(day))
            advance()
    scoring.verify(context)
    decisions = context.outputs.snapshot().entries(CURRENTS_REGISTRY.decisions).values()
    promoted = sum(decision.action == "promoted" for decision in decisions)
    cycles = sum(len(day.hours) for day in days)
    log.info(f"{cycles} cycles; {len(decisions)} models trained, {promoted} promoted")
