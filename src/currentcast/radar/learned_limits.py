"""A limit on the speed of totals, learned from the region's last day and its radials' scatter."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from currentcast.core.arrays import Floats, Index, Mask
from currentcast.radar.limits import CONTEXT_HOURS
from currentcast.radar.robust import row_medians

FAST_SHARE = 0.9  # of an hour's vectors, that are slower than what counts as fast
LEAST_FAST = 0.4  # m/s, so that a calm day does not make a breeze look impossible
LEAST_VECTORS = 20  # in an hour that tells what is fast
SUSPECT, FAIL, FAIL_IF_RELIABLE = 1.75, 2.5, 5.0  # times what is fast
SCATTERED = 2.5  # times the region's usual standard error
RELIABLE_SHARE = 0.8  # of the hours with data, in which a reliable cell was measured
PRECISE_SHARE = 0.1  # of a cell's speed: a standard error that shear alone can explain


def too_fast(speed: Floats, error: Floats, usable: Mask) -> tuple[Mask, Mask]:
    """Which (hour, cell) vectors are suspect, and which fail. Only `usable` ones are learned from.

    The present hour counts too, so a gale raises its own limit. A cell that is measured steadily
    and precisely is judged by its own record, which spares a strait in a calm region.
    """
    suspect, fail = np.zeros((2, *speed.shape), bool)
    error = np.broadcast_to(error, speed.shape)
    speeds, errors = (np.where(usable, x, np.nan) for x in (speed, error))
    count = usable.sum(axis=1)
    if not (telling := count >= LEAST_VECTORS).any():
        return suspect, fail
    hourly = np.sort(speeds, axis=1)[np.arange(len(count)), (FAST_SHARE * count).astype(int)]
    fast = np.fmax.reduce(_last_day(np.where(telling, hourly, np.nan)), axis=1).clip(LEAST_FAST)
    hour, cell = np.nonzero(speed > SUSPECT * fast[:, None])
    if not len(hour):
        return suspect, fail
    usual_error = row_medians(_last_day(row_medians(errors)[0]))[0][hour]
    own_speed, seen = row_medians(_own_day(speeds, hour, cell))
    own_error = row_medians(_own_day(errors, hour, cell))[0]
    reliable = seen >= RELIABLE_SHARE * (_last_day(count.astype(float)) > 0).sum(axis=1)[hour]
    reliable &= ~(own_error > np.fmax(SCATTERED * usual_error, PRECISE_SHARE * own_speed))
    times = speed[hour, cell] / np.where(reliable, np.fmax(fast[hour], own_speed), fast[hour])
    scattered = error[hour, cell] > SCATTERED * usual_error
    suspect[hour, cell] = times > SUSPECT
    fail[hour, cell] = times > np.select([reliable, scattered], [FAIL_IF_RELIABLE, SUSPECT], FAIL)
    return suspect, fail


def _last_day(series: Floats) -> Floats:
    """(hour, lag): each hour's value and those of the day before it."""
    padded = np.pad(series, (CONTEXT_HOURS, 0), constant_values=np.nan)
    return sliding_window_view(padded, CONTEXT_HOURS + 1)


def _own_day(values: Floats, hour: Index, cell: Index) -> Floats:
    """(vector, lag): the same, of (hour, cell) values at some vectors."""
    past = hour[:, None] - np.arange(CONTEXT_HOURS + 1)
    return np.where(past >= 0, values[past.clip(0), cell[:, None]], np.nan)
