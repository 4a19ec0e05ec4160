"""Train challengers, and try them against the champion on hours that neither has seen."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from currentcast.core.errors import NotEnoughData
from currentcast.core.timesteps import DAY, HOUR, hour_of
from currentcast.forecast.model import Model
from currentcast.monitor.trial import Verdict, judge
from currentcast.records.models import CurrentsModel
from currentcast.store.catalogue import ALERTS, MODELS
from currentcast.store.manifest import Bound, Snapshot
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.inputs import load_model, read_inputs, train_on

SHORTEST_TRIAL = 48 * HOUR
TRIAL_EVERY = 6 * HOUR
# A model of a few days can win a short trial by luck, so it must win clearly to replace the past.
FORGETTING_MARGIN = 0.1
# So must one whose record has suddenly become much harder to forecast, as corrupted data make it.
SUDDEN_LOSS, SUSPECT_MARGIN = 1.2, 0.25


class Challenger(NamedTuple):
    model: Model
    verdict: Verdict
    end: np.datetime64  # the last hour that it could have seen, with or without a vector
    after_change: Bound = None


def challenge(
    context: StageContext,
    inputs: Snapshot,
    outputs: Snapshot,
    champion: CurrentsModel | None,
    totals: xr.Dataset,
) -> Challenger:
    """The best new model, and how it fared against the champion."""
    first, last = map(hour_of, totals["time"].values[[0, -1]])
    if champion is None:
        return Challenger(train_on(context, inputs, totals), Verdict(True, "the first model"), last)
    # After a lasting change, what came before it misleads, so a model of only the rest competes.
    drift = outputs.state(ALERTS).open.get("skill-drift")
    changes = {time for time in (champion.after_change, drift.since if drift else None) if time}
    trial = context.region.training.trial_days * DAY
    if drift:
        trial = np.clip((last - drift.since) // 3, SHORTEST_TRIAL, trial)
    end = max(hour_of(last) - trial, champion.end)
    if last - end < SHORTEST_TRIAL:
        model = train_on(context, inputs, totals)
        return Challenger(model, _without_trial(champion, model), last)
    times, unseen = np.arange(end, last, TRIAL_EVERY), totals.sel(time=slice(end + HOUR, None))
    given = read_inputs(inputs, end, times[-1], context.as_of(last).delays, perfect=context.perfect)
    standard = given.forecast(load_model(outputs.store, champion), times, [champion.published])
    previous, results = outputs.latest(MODELS, context.at) or champion, []
    for change in (None, *sorted(time for time in changes if first < time < end)):
        try:
            model = train_on(context, inputs, totals.sel(time=slice(change or first, end)))
        except NotEnoughData:
            if change is None:
                raise
            continue
        forgets = change is not None and change != champion.after_change
        suspect = model.summary.error_ratio > SUDDEN_LOSS * previous.error_ratio and not drift
        margin = max(FORGETTING_MARGIN * forgets, SUSPECT_MARGIN * suspect)
        issued = given.forecast(model, times, [model.summary.published])
        verdict = judge(standard, issued, unseen, margin=margin)
        results.append(Challenger(model, verdict, end, change))
    return min(results, key=lambda one: (not one.verdict.promote, one.verdict.rmse or np.inf))


def _without_trial(champion: CurrentsModel, model: Model) -> Verdict:
    """With no unseen hours, only the gain from an ocean model that the champion lacks can count."""
    summary = model.summary
    sound = summary.error_ratio <= SUDDEN_LOSS * champion.error_ratio
    if sound and summary.published == "combined" and not champion.with_roms:
        return Verdict(True, "the first to use the ocean model, which held-out errors favour")
    return Verdict(
        False, "the champion has seen all but the last 2 days, which is too little to compare on"
    )
