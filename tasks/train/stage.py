"""When to train, on which data, and whether the new model becomes the champion."""

from datetime import UTC
from functools import partial
from typing import Any

import dask
import numpy as np
import xarray as xr
from cronsim import CronSim
from threadpoolctl import threadpool_limits

from currentcast.core.digests import digest
from currentcast.core.errors import StoreError
from currentcast.core.files import redact
from currentcast.core.log import log
from currentcast.core.parallel import run_jobs, scheduler
from currentcast.core.timesteps import HOUR
from currentcast.radar.geometry import cartesian_km
from currentcast.records.alerts import Finding
from currentcast.records.models import CurrentsModel, Decision
from currentcast.store.catalogue import ALERTS, GRID, ROMS, TOTALS, TRAINING, WIND
from currentcast.store.history import read_totals
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.registry import CURRENTS_REGISTRY as REGISTRY
from currentcast.tasks.shared.context import StageContext, to_hour
from currentcast.tasks.shared.inputs import training_span
from currentcast.tasks.train.challenge import SHORTEST_TRIAL, Challenger, challenge

# The scheduled flow gets this long to start before a cycle concludes that it was missed.
MISSED_AFTER = 3 * HOUR
LARGE_SEARCH_VECTORS = 1e6  # from here on, a search for the map's shape is worth processes


def retraining_due(context: StageContext) -> bool:
    """Whether there is no model, drift calls for one, or a scheduled retraining was missed."""
    snapshot = context.outputs.snapshot()
    if REGISTRY.champion(snapshot, context.at) is None or not (
        tried := snapshot.state(TRAINING).at
    ):
        return True
    drift = snapshot.state(ALERTS).open.get("skill-drift")
    pause = max(SHORTEST_TRIAL, (context.at - drift.since) // 5) if drift else None
    if pause and context.at - tried >= pause and not REGISTRY.held(snapshot):
        return True
    if tried > to_hour(None) + HOUR:  # format version 1 allowed a time that had not come
        return True
    after = (tried + HOUR).item().replace(tzinfo=UTC)
    scheduled = next(CronSim(context.region.schedule.retrain, after)).replace(tzinfo=None)
    return bool(np.datetime64(scheduled) + MISSED_AFTER <= context.at)


def train(context: StageContext) -> Decision | None:
    """The first model promotes itself; each later one has to win its trial.

    A failure is stored, for monitoring to find.
    """
    region, store, outputs = context.region, context.outputs, context.outputs.snapshot()
    inputs, champion = context.inputs_beside(outputs), REGISTRY.champion(outputs, context.at)
    suspects = [alert for alert in outputs.state(ALERTS).open.values() if alert.bars_training]
    try:
        first, last = training_span(context, inputs)
        days = [
            *inputs.entries(TOTALS, first, last).values(),
            *inputs.entries(WIND, first, last).values(),
        ]
        made_from = digest(
            *([day.digest for day in days], str(last), region.som, region.training),
            *(bool(region.wind), [alert.name for alert in suspects], REGISTRY.held(outputs)),
            *context.perfect,
        )
        runs = inputs.entries(ROMS, first, last).values() if region.roms else ()
        used = {"made_from": made_from, "roms": digest([day.digest for day in runs])}
        before = outputs.state(TRAINING)
        if champion and before.made_from == made_from and before.roms in (None, used["roms"]):
            store.transact(partial(_note, context, used, None))
            log.info("nothing has changed since the last training")
            return None
        job = partial(_challenge, context, inputs, outputs, champion, suspects, (first, last))
        [challenger] = run_jobs([job], region.dask, seconds=0, label="train")
    except Exception as error:
        if champion and not isinstance(error, StoreError):
            store.transact(partial(_note, context, {}, redact(error) or type(error).__name__))
        raise
    decision = store.transact(partial(_decide, context, champion, challenger, used))
    log.info(f"model {decision.model} {decision.action}: {decision.reason}")
    if (errors := challenger.model.summary.with_roms) and not context.replay:
        figures = ", ".join(f"{name} {100 * error:.1f}" for name, error in errors.items())
        published = challenger.model.summary.published
        log.info(f"held-out RMSE in cm/s where ROMS reaches: {figures}; it publishes {published}")
    if (match := challenger.model.summary.pattern_correlation) and not context.replay:
        between = "between the patterns of the current SOM and the joint SOM"
        log.info(f"complex correlation {between}: {match['min']:.3f} to {match['max']:.3f}")
    return decision


def _challenge(
    context: StageContext,
    inputs: Snapshot,
    outputs: Snapshot,
    champion: CurrentsModel | None,
    suspects: list[Finding],
    span: tuple[np.datetime64, np.datetime64],
) -> Challenger:
    """A Dask task. It hands its search for the map's shape to the other workers, or cores."""
    region, totals = context.region, _without_sites(read_totals(inputs, *span), suspects, inputs)
    if region.dask.address:  # on a worker, Dask finds the cluster by itself
        with threadpool_limits(1, "blas"):
            return challenge(context, inputs, outputs, champion, totals)
    seconds = 60 * (region.som.shape == "auto" and totals["u"].size > LARGE_SEARCH_VECTORS)
    with scheduler(region.dask, seconds=seconds) as where, dask.config.set(scheduler=where):
        return challenge(context, inputs, outputs, champion, totals)


def _note(
    context: StageContext, used: dict[str, str], failure: str | None, transaction: Transaction
) -> None:
    at = max(context.at, min(transaction.state(TRAINING).at or context.at, to_hour(None)))
    transaction.set_state(
        TRAINING, at=at, made_from=used.get("made_from"), roms=used.get("roms"), failure=failure
    )


def _without_sites(totals: xr.Dataset, alerts: list[Finding], inputs: Snapshot) -> xr.Dataset:
    """Blank every vector that the sites of these alerts may have had a part in."""
    cells = cartesian_km(totals["lat"].values, totals["lon"].values)
    for alert in alerts:
        lat, lon, reach_km = inputs.state(GRID).sites[alert.subject]
        near = np.linalg.norm(cells - cartesian_km(lat, lon), axis=1) <= reach_km
        suspect = np.ix_(totals["time"].values >= alert.since, near)
        totals["u"].values[suspect] = totals["v"].values[suspect] = np.nan
    return totals


def _decide(
    context: StageContext,
    champion: CurrentsModel | None,
    challenger: Challenger,
    used: dict[str, str],
    transaction: Transaction,
) -> Decision:
    region, at, (model, verdict, end, after_change) = context.region, context.at, challenger
    settings = region.som.model_dump(mode="json") | region.training.model_dump()
    settings["perfect_forecast"] = context.perfect
    facts: dict[str, Any] = {"end": end, "after_change": after_change, "trial_rmse": verdict.rmse}
    entry = REGISTRY.add(
        transaction, at, model.to_dataset(), model.summary, settings=settings, **facts
    )
    _note(context, used, None, transaction)
    reason = verdict.reason
    if verdict.promote and REGISTRY.champion(transaction, at) != champion:
        reason = "the champion changed during the trial"
    elif verdict.promote and champion and REGISTRY.held(transaction):
        reason = f"a rollback is being held, though this model was {reason}"
    elif verdict.promote:
        return REGISTRY.promote(transaction, at, entry.id, reason)
    return REGISTRY.log(transaction, at, "refused", entry.id, reason)
