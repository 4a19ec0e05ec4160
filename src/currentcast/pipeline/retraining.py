"""Train a challenger, and promote it if it beats the champion on hours that neither has seen."""

from datetime import UTC, datetime
from functools import partial

import dask
import numpy as np
import xarray as xr
from cronsim import CronSim

from currentcast.core.errors import NotEnoughData, StoreError
from currentcast.core.files import redact
from currentcast.core.parallel import scheduler
from currentcast.core.timesteps import HOUR
from currentcast.forecast.model import Model
from currentcast.moment import Moment
from currentcast.monitor.drift.detection import validation_ratio
from currentcast.monitor.findings import KINDS
from currentcast.monitor.trial import Verdict, judge
from currentcast.pipeline.known import forecast_from, load_model, train_on, training_span
from currentcast.radar.geometry import cartesian_km
from currentcast.store.alerts import open_alerts
from currentcast.store.history import read_totals
from currentcast.store.manifest import Entry, Snapshot, Transaction
from currentcast.store.partitions import digest
from currentcast.store.registry import CURRENTS
from currentcast.store.series import day, hour

SHORTEST_TRIAL = 48 * HOUR
# A model of a few days can win a short trial by luck, so it must win clearly to replace the past.
FORGETTING_MARGIN = 0.1
# So must one whose record has suddenly become much harder to forecast, as corrupted data make it.
SUDDEN_LOSS, SUSPECT_MARGIN = 1.2, 0.25
# The scheduled flow gets this long to start before a cycle concludes that it was missed.
MISSED_AFTER = 3 * HOUR


def retraining_due(moment: Moment) -> bool:
    """Whether there is no model, drift calls for one, or a scheduled retraining was missed."""
    snapshot = moment.outputs.snapshot()
    if CURRENTS.champion(snapshot, moment.key) is None:
        return True
    tried = np.datetime64(snapshot.state("training")["at"], "h")
    if (drift := open_alerts(snapshot).get("skill-drift")) and not CURRENTS.held(snapshot):
        pause = max(SHORTEST_TRIAL, (moment.at - np.datetime64(drift.since, "h")) // 5)
        if moment.at - tried >= pause:
            return True
    after = (tried + HOUR).astype(datetime).replace(tzinfo=UTC)
    scheduled = next(CronSim(moment.region.schedule.retrain, after)).replace(tzinfo=None)
    return bool(np.datetime64(scheduled) + MISSED_AFTER <= moment.at)


def retrain(moment: Moment) -> Entry | None:
    """Train and decide, and return the decision. A failure is stored for monitoring to find."""
    outputs = moment.outputs.snapshot()
    inputs = moment.inputs_beside(outputs)
    champion = CURRENTS.champion(outputs, moment.key)
    try:
        first, last = training_span(moment, inputs)
        basis = _basis(moment, inputs, outputs, first, last)
        if champion and outputs.state("training").get("basis") == basis:
            moment.outputs.transact(lambda transaction: _note(moment, transaction, basis=basis))
            return None
        totals = _without_suspect_sites(read_totals(inputs, first, last), inputs, outputs)
        seconds = 60 * (moment.region.som.shape == "auto" and totals["u"].size > 1e6)
        with scheduler(moment.region.dask, seconds=seconds) as config, dask.config.set(config):
            model, verdict, facts = _challenge(moment, inputs, outputs, champion, totals)
    except StoreError:
        raise
    except Exception as error:
        failure = {"failure": redact(error) or type(error).__name__} if champion else None
        if failure:
            moment.outputs.transact(lambda transaction: _note(moment, transaction, **failure))
        raise
    return moment.outputs.transact(partial(_decide, moment, champion, model, verdict, facts, basis))


def _note(
    moment: Moment, transaction: Transaction, basis: str | None = None, failure: str | None = None
) -> None:
    at = max(moment.key, transaction.state("training").get("at", ""))
    transaction.set_state("training", at=at, basis=basis, failure=failure)


def _basis(
    moment: Moment, inputs: Snapshot, outputs: Snapshot, first: np.datetime64, last: np.datetime64
) -> str:
    region = moment.region
    data = [
        entry["digest"]
        for product in ("totals", "wind")
        for entry in inputs.entries(product, day(first), day(last)).values()
    ]
    barred = [
        name for name, alert in open_alerts(outputs).items() if KINDS[alert.kind].bars_training
    ]
    return digest(
        data,
        hour(last),
        region.som,
        region.training,
        bool(region.wind),
        barred,
        CURRENTS.held(outputs),
    )


def _without_suspect_sites(totals: xr.Dataset, inputs: Snapshot, outputs: Snapshot) -> xr.Dataset:
    """Blank every vector that a site under an open alert may have had a part in."""
    cells = cartesian_km(totals["lat"].values, totals["lon"].values)
    for alert in open_alerts(outputs).values():
        if KINDS[alert.kind].bars_training:
            lat, lon, reach_km = inputs.state("grid")["sites"][alert.subject]
            near = np.linalg.norm(cells - cartesian_km(lat, lon), axis=1) <= reach_km
            suspect = np.ix_(totals["time"].values >= np.datetime64(alert.since), near)
            totals["u"].values[suspect] = totals["v"].values[suspect] = np.nan
    return totals


def _challenge(
    moment: Moment, inputs: Snapshot, outputs: Snapshot, champion: Entry | None, totals: xr.Dataset
) -> tuple[Model, Verdict, Entry]:
    """The best new model, and how it fared against the champion."""
    first, last = totals["time"].values[[0, -1]]
    if champion is None:
        return (
            train_on(moment, inputs, totals),
            Verdict(True, "the first model"),
            {"end": hour(last)},
        )
    # After a lasting change, what came before it misleads, so a model of only the rest competes.
    drift = open_alerts(outputs).get("skill-drift")
    changes = {time for time in (champion.get("after_change"), drift and drift.since) if time}
    trial = moment.region.training.trial_days * 24 * HOUR
    if drift:
        trial = np.clip((last - np.datetime64(drift.since, "h")) // 3, SHORTEST_TRIAL, trial)
    end = max(last - trial, np.datetime64(champion["end"], "h")).astype("M8[h]")
    if last - end < SHORTEST_TRIAL:
        reason = "the champion has seen all but the last 2 days, which is too little to compare on"
        return train_on(moment, inputs, totals), Verdict(False, reason), {"end": hour(last)}
    issue_times = np.arange(end, last.astype("M8[h]"), 6 * HOUR)
    unseen = totals.sel(time=slice(end + HOUR, None))

    def forecasts(model: Model) -> xr.Dataset:
        return forecast_from(moment.moved(moment.at), inputs, model, issue_times, ["hybrid"])

    standard = forecasts(load_model(outputs.store, champion))
    previous, results = outputs.latest(CURRENTS.product, moment.key) or champion, []
    for change in (None, *sorted(time for time in changes if first < np.datetime64(time) < end)):
        start = np.datetime64(change, "h") if change else first
        try:
            model = train_on(moment, inputs, totals.sel(time=slice(start, end)))
        except NotEnoughData:
            if change is None:
                raise
            continue
        forgets = change not in (None, champion.get("after_change"))
        worse = validation_ratio(model.summary.to_json()) > SUDDEN_LOSS * validation_ratio(previous)
        suspect = worse and not drift
        margin = max(FORGETTING_MARGIN * forgets, SUSPECT_MARGIN * suspect)
        verdict = judge(standard, forecasts(model), unseen, margin=margin)
        results.append((model, verdict, {"end": hour(end), "after_change": change}))
    return min(results, key=lambda result: (not result[1].promote, result[1].rmse or np.inf))


def _decide(
    moment: Moment,
    champion: Entry | None,
    model: Model,
    verdict: Verdict,
    facts: Entry,
    basis: str,
    transaction: Transaction,
) -> Entry:
    region, at = moment.region, moment.key
    settings = region.som.model_dump(mode="json") | region.training.model_dump()
    # An entry's `end` is the last hour that the model could have seen, with or without a vector.
    facts = model.summary.to_json() | facts | {"settings": settings, "trial_rmse": verdict.rmse}
    model_id = CURRENTS.add(transaction, at, model.to_dataset(), **facts)
    promote, reason = verdict.promote, verdict.reason
    if promote and CURRENTS.champion(transaction, at) != champion:
        promote, reason = False, "the champion changed during the trial"
    elif promote and champion and CURRENTS.held(transaction):
        promote, reason = False, f"a rollback is being held, though this model was {reason}"
    if promote:
        CURRENTS.promote(transaction, at, model_id, reason)
    else:
        CURRENTS.log(transaction, at, "refused", model_id, reason)
    _note(moment, transaction, basis=basis)
    return {"model": model_id, "action": "promoted" if promote else "refused", "reason": reason}
