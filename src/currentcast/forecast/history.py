"""The recent currents, split into the parts that are forecast separately. Every step is causal."""

from dataclasses import dataclass

import numpy as np

from currentcast.core.arrays import (
    NO_VECTOR,
    Amplitudes,
    Floats,
    HourlyVectors,
    Hours,
    Index,
    Numbers,
    Positions,
    Vectors,
    Windows,
)
from currentcast.forecast.experts.memory import MEMORY_HOURS
from currentcast.forecast.hours import last_seen
from currentcast.forecast.modes import Modes
from currentcast.forecast.regression import mean_present, power
from currentcast.gapfill.gaussian import gaussian_weights, spacing_km, weighted_mean

OLDEST_HOURS = 120  # a field older than this no longer starts a forecast
PAST_HOURS = MEMORY_HOURS + OLDEST_HOURS
CARRY_HOURS, CARRY_DECAY = 12, np.float32(0.8)  # see `fill_forward`
LEVEL_HOURS = 192  # see `activity`
ACTIVITY_HOURS, ACTIVITY_FADE_HOURS = 300, (72, 24)
ACTIVITY_PRIOR_HOURS = 6  # of usual activity, which steady the ratio of a cell that is seldom seen


@dataclass(frozen=True)
class History:
    """Hourly series from `first_hour` on. All but `amplitudes` are (hour, cell)."""

    first_hour: int
    anomalies: HourlyVectors  # measured, less mean and tide
    amplitudes: Amplitudes
    local: tuple[HourlyVectors, ...]  # less the modes: the neighbours' mean, and the rest

    def age(self, issues: Hours) -> Hours:
        """Hours since the last radar field, capped at OLDEST_HOURS + 1."""
        rows = issues - self.first_hour
        last = last_seen(np.isfinite(self.amplitudes[:, 0]))[rows]
        return np.where(last < 0, OLDEST_HOURS + 1, np.minimum(rows - last, OLDEST_HOURS + 1))

    def windows(self, series: HourlyVectors, ends: Hours, length: int) -> Windows:
        """(window, hour, column) up to the hours `ends`; NaN outside the history."""
        rows = (ends - self.first_hour)[:, None] + np.arange(1 - length, 1)
        result = series[np.clip(rows, 0, len(series) - 1)]
        result[(rows < 0) | (rows >= len(series))] = NO_VECTOR
        return result

    def daily_mean(self, issues: Hours) -> Vectors:
        """(issue, cell): the mean anomaly of the last 25 h; NaN for a cell not seen in them."""
        day = self.windows(self.anomalies, issues, 25)
        mean = mean_present(day, axis=1)
        mean[~np.isfinite(day).any(axis=1)] = NO_VECTOR
        return mean

    def relative_activity(self, issues: Hours, usual: Floats) -> Floats:
        """(issue, cell, 2): log ratios of recent `activity` to the `usual` (cell, 2)."""
        rows = issues - self.first_hour
        first = max(int(rows.min()) - ACTIVITY_HOURS - LEVEL_HOURS, 0)
        recent = activity(self.anomalies[first : rows.max() + 1])
        age = rows[:, None] - np.arange(first, rows.max() + 1)
        counted = (age >= 0) & (age < ACTIVITY_HOURS)
        result = np.empty((len(issues), *usual.shape), np.float32)
        for kind, fade_hours in enumerate(ACTIVITY_FADE_HOURS):
            weights = np.exp(-age.clip(0, ACTIVITY_HOURS) / fade_hours, dtype=np.float32) * counted
            seen = np.isfinite(recent[..., kind])
            total = weights @ np.where(seen, recent[..., kind], 0)
            hours = weights @ seen + ACTIVITY_PRIOR_HOURS
            result[..., kind] = (total / usual[:, kind] + ACTIVITY_PRIOR_HOURS) / hours
        return np.log(result)


def activity(anomalies: HourlyVectors) -> Floats:
    """(hour, cell, 2): how far the anomaly is from its recent level, and from the hour before.

    The level is the mean of the week that ended a day earlier, as a forecast at lead 24 has it.
    """
    seen = np.isfinite(anomalies)
    total, count = (_last_week(x) for x in (np.where(seen, anomalies, 0), seen.astype(np.float32)))
    change = np.diff(anomalies, axis=0, prepend=np.complex64(NO_VECTOR))
    return np.sqrt(np.stack([power(anomalies - total / (count + 24)), power(change)], axis=-1))


def _last_week(series: Numbers) -> Numbers:
    sums = np.cumsum(np.pad(series, ((LEVEL_HOURS, 0), (0, 0))), axis=0)
    return sums[LEVEL_HOURS - 24 : -24] - sums[:-LEVEL_HOURS]


def split_history(
    anomalies: HourlyVectors,
    first_hour: int,
    modes: Modes,
    positions: Positions,
    cells: Index | slice = slice(None),
) -> History:
    """Split (hour, cell) anomalies. The series by cell are kept for `cells` only."""
    amplitudes = modes.amplitudes(anomalies)
    if anomalies.shape[1] == 1:
        return History(first_hour, anomalies, amplitudes, ())
    weights = gaussian_weights(positions, spacing_km(positions))[cells]
    own: Index | slice = cells
    if isinstance(cells, slice):
        remainder = modes.field(amplitudes)
        np.subtract(anomalies, remainder, out=remainder)
    else:  # only the cells and their neighbours
        near = np.union1d(weights.indices, cells)
        remainder = anomalies.take(near, axis=1) - amplitudes @ modes.patterns[:, near]
        weights, own = weights[:, near], np.searchsorted(near, cells)
    shared = weighted_mean(remainder, weights)
    return History(
        first_hour, anomalies[:, cells], amplitudes, (shared, remainder[:, own] - shared)
    )


def fill_forward(series: HourlyVectors) -> HourlyVectors:
    """Fill (hour, cell) gaps with the last value, fading to zero within CARRY_HOURS."""
    seen = np.isfinite(series)
    result = np.where(seen, series, 0)
    hour, cell = np.nonzero(seen[:-1] & ~seen[1:])  # where gaps begin
    for _ in range(1, CARRY_HOURS):
        result[hour + 1, cell] = result[hour, cell] * CARRY_DECAY
        goes_on = (hour + 2 < len(seen)) & ~seen[np.minimum(hour + 2, len(seen) - 1), cell]
        hour, cell = hour[goes_on] + 1, cell[goes_on]
    return result
