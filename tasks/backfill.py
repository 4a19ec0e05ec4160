"""Replay past cycles, apart from the live results."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import groupby

import numpy as np

from currentcast.core.errors import InputError, NotEnoughData
from currentcast.core.progress import progress
from currentcast.core.timesteps import HOUR
from currentcast.moment import Moment, to_hour
from currentcast.pipeline.alerting import update_alerts
from currentcast.pipeline.hindcasting import issue_times
from currentcast.pipeline.retraining import retrain, retraining_due
from currentcast.pipeline.scoring import update_recent, update_scores
from currentcast.store.manifest import Transaction
from currentcast.store.registry import CURRENTS
from currentcast.store.series import day
from currentcast.tasks.forecast import issue_forecasts
from currentcast.tasks.stage import stage, tell


@stage(minutes=48 * 60)
def backfill(region_file: str, start: datetime, end: datetime, every: int = 6) -> None:
    """Replace the last replay by this one. A day's cycles share one model and one partition."""
    opening = Moment.of(region_file, start, replay=True)
    store, times = opening.outputs, issue_times(opening.at, to_hour(end), every)
    if not times.size:
        raise InputError(f"no multiple of {every} hours lies from --from to --to")
    store.transact(Transaction.clear)
    retrain(opening.moved(opening.at - HOUR))
    with progress("backfill", times.size) as advance:
        for _, group in groupby(times, day):
            cycles = [opening.moved(time) for time in group]
            store.transact(partial(issue_forecasts, cycles[-1], np.array([c.at for c in cycles])))
            for cycle in cycles:
                for change in store.transact(partial(update_alerts, cycle)):
                    tell(
                        f"{change['time']} {change['state']}: {change['kind']} {change['subject']}"
                    )
                advance()
            if retraining_due(cycles[-1]):
                with suppress(NotEnoughData):  # the next check raises the alert
                    retrain(cycles[-1])
    store.transact(partial(update_scores, opening.moved(times[-1]), to_hour(end)))
    store.transact(update_recent)
    actions = [entry["action"] for entry in store.snapshot().entries(CURRENTS.log_product).values()]
    tell(
        f"{times.size} cycles; {len(actions)} models trained, {actions.count('promoted')} promoted"
    )
