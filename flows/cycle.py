"""The hourly cycle."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from currentcast.core.errors import InputError
from currentcast.flows.definition import region_flow
from currentcast.moment import Moment
from currentcast.pipeline.retraining import retraining_due
from currentcast.store.registry import CURRENTS
from currentcast.tasks.fill import fill
from currentcast.tasks.forecast import forecast
from currentcast.tasks.ingest import ingest_radar, ingest_runs
from currentcast.tasks.monitor import monitor
from currentcast.tasks.publish import hand_over, site
from currentcast.tasks.train import train
from currentcast.tasks.verify import verify


@region_flow("cycle", minutes=110)
def cycle(region_file: str, at: datetime | None = None) -> None:
    """Bring a region up to date and publish its forecast.

    A stage that fails fails the run, but only at the end: a forecast from older data, an alert and
    a current site matter most just when something is broken.
    """
    moment = Moment.of(region_file, at)
    if moment.region.radar is None:
        raise InputError(f"region '{moment.region.name}' has no currents; use `currentcast waves`")
    failures: list[Exception] = []

    def step(task: Callable[..., Any], **options: bool) -> None:
        try:
            task(region_file, at, **options)
        except Exception as error:
            failures.append(error)
            moment.outputs.snapshot()  # without the store no later stage can work either

    step(ingest_radar, recent=True)
    step(ingest_runs, recent=True)
    if CURRENTS.champion(moment.outputs.snapshot(), moment.key) is None:
        step(train)
    step(forecast)
    step(hand_over)
    step(fill)
    step(monitor)
    step(site)
    # These have work once a day or a week, and nobody should wait for it.
    step(verify, whole_days=True)
    if not failures and retraining_due(moment):
        step(train)
    step(site)
    if failures:
        raise failures[0]
