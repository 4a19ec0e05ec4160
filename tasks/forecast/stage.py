"""Issue the forecast with the champion."""

import json
from functools import partial
from importlib.metadata import version

import numpy as np
import xarray as xr

from currentcast.core.errors import NotEnoughData
from currentcast.core.log import log
from currentcast.core.timesteps import hour_of
from currentcast.records.currents import IssuedForecast
from currentcast.store.catalogue import FORECAST
from currentcast.store.manifest import Transaction
from currentcast.store.registry import CURRENTS_REGISTRY
from currentcast.store.revisions import Recorder, keep
from currentcast.store.series import publish_series
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.inputs import load_model, read_inputs


def forecast(context: StageContext) -> None:
    """Forecast 72 hours with every method, and store what was issued."""
    context.outputs.transact(partial(_issue, context))
    if context.earlier or context.replay:
        return
    entry = context.outputs.snapshot().entry(FORECAST, context.at)
    basis = ", ".join(
        f"{n} h from {name.replace('_', ' ')}" for name, n in entry.hours_from.items()
    )
    log.info(f"forecast of {context.at}:00 UTC by model {entry.model}: {basis}")
    if entry.perfect_wind:
        log.warning("the wind has no reference time, so it stands in for a perfect forecast")


def _issue(context: StageContext, transaction: Transaction) -> None:
    """All the context's hours are forecast by the model that was the champion at the first."""
    stored = transaction.among(FORECAST, context.hours)
    # Hindsight must not replace what was really issued.
    hours = [t for t in context.hours if context.live or t not in stored or not stored[t].live]
    if not hours:
        return
    if (champion := CURRENTS_REGISTRY.champion(transaction, hours[0])) is None:
        hint = "train" if context.live else f"train --at {hours[0]}"
        raise NotEnoughData(
            f"no model was trained on data up to {hours[0]}:00; run `currentcast {hint}`"
        )
    used = Recorder(context.inputs_beside(transaction))
    inputs = read_inputs(used, hours[0], hours[-1], context.delays)
    issued = inputs.forecast(load_model(transaction.store, champion), np.array(hours))
    issued.attrs |= {
        "region": context.region.name,
        "simulated": int(context.region.simulated),
        "model": champion.id,
        "code_version": version("currentcast"),
        "settings": json.dumps(champion.settings | {"available_after_hours": context.delays}),
        "input_revisions": json.dumps(used.revisions, separators=(",", ":")),
    }
    if not context.replay:
        keep(transaction, used.revisions)
    publish_series(transaction, FORECAST, issued, partial(_describe, context.live))


def _describe(live: bool, issued: xr.Dataset) -> IssuedForecast:
    basis = issued["basis"]
    names = dict(zip(basis.attrs["flag_values"], basis.attrs["flag_meanings"].split(), strict=True))
    novelty = float(issued["novelty"].values[0])
    return IssuedForecast(
        issue=hour_of(issued["issue_time"].values[0]),
        model=issued.attrs["model"],
        live=live,
        hours_from={names[v]: int(n) for v, n in zip(*np.unique_counts(basis.values), strict=True)},
        novelty=round(novelty, 3) if np.isfinite(novelty) else None,
        perfect_wind=bool(issued.attrs["perfect_wind"]) and not live,
    )
