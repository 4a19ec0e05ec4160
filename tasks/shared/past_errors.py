"""The stored measurements and runs from which an ensemble learns its errors."""

from collections.abc import Collection

import numpy as np

from currentcast.core.timesteps import DAY, HORIZON_HOURS, hour_of
from currentcast.forecast.model import Model
from currentcast.store.catalogue import TOTALS
from currentcast.store.manifest import Snapshot
from currentcast.tasks.shared.context import Delays
from currentcast.tasks.shared.inputs import read_inputs
from currentcast.tracks.errors import SPAN_HOURS, PastErrors

LOOK_BACK = 90 * DAY  # from the newest currents, however little was measured in that time


def past_errors(
    snapshot: Snapshot,
    model: Model,
    first: np.datetime64,
    last: np.datetime64,
    delays: Delays,
    perfect: Collection[str],
    method: str,
) -> PastErrors:
    """The errors for forecasts issued from `first` to `last`, by the forecaster `method`."""
    since, hours, newest = first, 0, None
    for day, entry in snapshot.backwards(TOTALS, first):
        if entry.hours:
            newest = newest or day
            if hours > SPAN_HOURS + HORIZON_HOURS or newest - day > LOOK_BACK:
                break
            since, hours = hour_of(day), hours + len(entry.hours)
    roms = method != "hybrid"
    inputs = read_inputs(snapshot, since, last, delays, perfect=perfect, roms=roms)
    return PastErrors(model, inputs, method)
