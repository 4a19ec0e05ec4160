"""Issue the forecast with the champion."""

import json
from datetime import UTC, datetime
from functools import partial

import numpy as np

from currentcast.core.errors import NotEnoughData
from currentcast.core.log import log
from currentcast.core.version import VERSION
from currentcast.monitor.gates.forecasts import judge_forecast
from currentcast.radar.limits import QC
from currentcast.store.catalogue import FORECAST
from currentcast.store.manifest import Transaction
from currentcast.store.packing import rounded
from currentcast.store.registry import CURRENTS_REGISTRY
from currentcast.store.revisions import Recorder, keep
from currentcast.store.series import publish_series
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.inputs import load_model, read_inputs


def forecast(context: StageContext) -> None:
    """Forecast 72 hours with every method, and store what was issued. That is never replaced."""
    new = context.outputs.transact(partial(_issue, context))
    if context.earlier or context.replay:
        return
    entry = context.outputs.snapshot().entry(FORECAST, context.at)
    basis = ", ".join(
        f"{n} h from {name.replace('_', ' ')}" for name, n in entry.hours_from.items()
    )
    log.info(f"forecast of {context.at}:00 UTC by model {entry.model}: {basis}")
    if not new:
        when = f", at {entry.created} UTC" if entry.created else ""
        log.info(f"that hour was forecast before{when}, and what was issued then stays")
    if entry.refused:
        log.warning(f"it is refused, and will not be published: {entry.refused}")
    for name in entry.perfect:
        log.warning(f"the {name} has no reference time, so it stands in for a perfect forecast")


def _issue(context: StageContext, transaction: Transaction) -> bool:
    """All the context's hours are forecast by the model that was the champion at the first."""
    stored = transaction.among(FORECAST, context.hours)
    if not (hours := [hour for hour in context.hours if hour not in stored]):
        return False
    if (champion := CURRENTS_REGISTRY.champion(transaction, hours[0])) is None:
        hint = "train" if context.live else f"train --at {hours[0]}"
        raise NotEnoughData(
            f"no model was trained on data up to {hours[0]}:00; run `currentcast {hint}`"
        )
    used = Recorder(context.inputs_beside(transaction))
    inputs = read_inputs(
        used, hours[0], hours[-1], context.delays, perfect=context.perfect, live=context.live
    )
    model = load_model(transaction.store, champion)
    issued = inputs.forecast(model, np.array(hours))
    timing = {"available_after_hours": context.delays, "perfect_forecast": context.perfect}
    issued.attrs |= {
        "region": context.region.name,
        "simulated": int(context.region.simulated),
        "model": champion.id,
        "live": int(context.live),
        "date_created": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "code_version": VERSION,
        "settings": json.dumps(champion.settings | timing),
        "input_revisions": json.dumps(used.revisions, separators=(",", ":")),
    }
    limit = (context.region.radar.qc if context.region.radar else QC()).totals.speed_fail
    verdicts = {
        str(hour): judge_forecast(issued.isel(issue_time=[n]), inputs, model.trained_cells, limit)
        for n, hour in enumerate(hours)
    }
    if noted := {hour: verdict._asdict() for hour, verdict in verdicts.items() if any(verdict)}:
        issued.attrs["gate"] = json.dumps(noted)
    if not context.replay:
        keep(transaction, used.revisions)
    publish_series(transaction, FORECAST, rounded(issued, FORECAST.precision))
    return True
