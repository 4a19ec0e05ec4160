"""Issue the forecast with the champion."""

from datetime import datetime
from functools import partial
from itertools import groupby

import numpy as np
import xarray as xr

from currentcast.core.errors import NotEnoughData
from currentcast.moment import Moment, to_hour
from currentcast.pipeline.audit import provenance
from currentcast.pipeline.hindcasting import issue_times
from currentcast.pipeline.known import forecast_from, load_model
from currentcast.store.manifest import Entry, Transaction
from currentcast.store.registry import CURRENTS
from currentcast.store.revisions import Recorder, keep
from currentcast.store.series import day, hour, publish_series
from currentcast.tasks.stage import stage, tell


@stage(minutes=30)
def forecast(region_file: str, at: datetime | None = None) -> None:
    """Forecast 72 hours with every method, and store what was issued."""
    moment = Moment.of(region_file, at)
    moment.outputs.transact(partial(issue_forecasts, moment, np.array([moment.at])))
    entry = moment.outputs.snapshot().entries("forecast", moment.key, moment.key)[moment.key]
    basis = ", ".join(
        f"{hours} h from {name.replace('_', ' ')}" for name, hours in entry["basis"].items()
    )
    tell(f"forecast of {moment.key}:00 UTC by model {entry['model']}: {basis}")
    if entry["perfect_wind"]:
        tell("the wind has no reference time, so it stands in for a perfect forecast", warning=True)


@stage(minutes=6 * 60)
def forecast_period(region_file: str, start: datetime, end: datetime, every: int = 6) -> None:
    """Issue a past period's forecasts, each from what was known at its time."""
    moment = Moment.of(region_file, end)
    times = issue_times(to_hour(start), moment.at, every)
    for _, group in groupby(times, day):
        moment.outputs.transact(partial(issue_forecasts, moment, np.array(list(group))))
    tell(f"{times.size} forecasts issued")


def issue_forecasts(moment: Moment, issue_times: np.ndarray, transaction: Transaction) -> None:
    """Issue forecasts with the model that was the champion at the first of the times."""
    first = hour(issue_times[0])
    if not moment.live and (transaction.get("forecast", first) or {}).get("live"):
        return  # hindsight must not replace what was really issued
    champion = CURRENTS.champion(transaction, first)
    if champion is None:
        hint = "train" if moment.live else f"train --at {first}"
        raise NotEnoughData(
            f"no model was trained on data up to {first}:00; run `currentcast {hint}`"
        )
    inputs = Recorder(moment.inputs_beside(transaction))
    issued = forecast_from(moment, inputs, load_model(transaction.store, champion), issue_times)
    issued.attrs |= provenance(moment, champion, inputs.revisions)
    if not moment.replay:
        keep(transaction, inputs.revisions)
    publish_series(transaction, "forecast", issued, partial(_describe, moment.live))


def _describe(live: bool, issued: xr.Dataset) -> Entry:
    basis = issued["basis"]
    names = dict(zip(basis.attrs["flag_values"], basis.attrs["flag_meanings"].split(), strict=True))
    novelty = float(issued["novelty"].values[0])
    return {
        "issue": hour(issued["issue_time"].values[0]),
        "model": issued.attrs["model"],
        "live": live,
        "basis": {names[v]: int(n) for v, n in zip(*np.unique_counts(basis.values), strict=True)},
        "novelty": round(novelty, 3) if np.isfinite(novelty) else None,
        "perfect_wind": bool(issued.attrs["perfect_wind"]) and not live,
    }
