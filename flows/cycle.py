"""The hourly cycle, and its replay over a past period."""

from contextlib import nullcontext, suppress
from datetime import datetime
from itertools import groupby

import numpy as np

from currentcast.core.errors import InputError, NotEnoughData
from currentcast.core.log import log
from currentcast.core.progress import progress
from currentcast.core.timesteps import HOUR, day_of, issue_times
from currentcast.flows.definition import region_flow
from currentcast.flows.graph import Step, run_graph
from currentcast.store.manifest import Transaction
from currentcast.store.recall import recalling
from currentcast.store.registry import CURRENTS_REGISTRY
from currentcast.tasks.fill.task import fill
from currentcast.tasks.forecast.task import forecast
from currentcast.tasks.ingest.task import ingest_runs, ingest_totals
from currentcast.tasks.monitor.failures import private_folder
from currentcast.tasks.monitor.task import monitor
from currentcast.tasks.publish.task import publish_latest, publish_site
from currentcast.tasks.qc.task import check_radar
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.train.stage import retraining_due
from currentcast.tasks.train.task import train
from currentcast.tasks.verify import stage as scoring
from currentcast.tasks.verify.task import verify


def _without_model(context: StageContext) -> bool:
    return CURRENTS_REGISTRY.champion(context.outputs.snapshot(), context.at) is None


_RECENT = frozendict(recent=True)
CYCLE = (
    totals := Step(ingest_totals, options=_RECENT),
    qc := Step(check_radar, [totals], _RECENT),
    filled := Step(fill, [qc]),
    runs := Step(ingest_runs, [qc], _RECENT),
    model := Step(train, [qc, runs], when=_without_model),
    issued := Step(forecast, [model]),
    latest := Step(publish_latest, [issued]),
    alerts := Step(monitor, [issued]),
    site := Step(publish_site, [filled, latest, alerts]),
    # These have work once a day or a week, and nobody should wait for it.
    scores := Step(verify, [site], {"whole_days": True}),
    retrained := Step(train, [scores], when=retraining_due, optional=True),
    Step(publish_site, [retrained]),
)
# A replay has its inputs already, publishes nothing, and is scored once, at its end.
REPLAYED = (issued, alerts, retrained)


@region_flow("cycle", minutes=110)
def cycle(region_file: str, at: datetime | None = None) -> None:
    """Bring a region up to date and publish its forecast."""
    context = StageContext.of(region_file, at)
    if context.region.radar is None:
        raise InputError(f"region '{context.region.name}' has no currents; use `currentcast waves`")
    store = context.inputs
    with (
        recalling(store.url, private_folder() / "objects")
        if store.backend.remote
        else nullcontext()
    ):
        run_graph(context, CYCLE)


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
            for step in (step for step in CYCLE if step in REPLAYED and step.when(day)):
                with suppress(NotEnoughData):  # of a retraining; the next check raises the alert
                    step.task.fn(day)
            advance()
    scoring.verify(context)
    decisions = context.outputs.snapshot().entries(CURRENTS_REGISTRY.decisions).values()
    promoted = sum(decision.action == "promoted" for decision in decisions)
    cycles = sum(len(day.hours) for day in days)
    log.info(f"{cycles} cycles; {len(decisions)} models trained, {promoted} promoted")
