"""The recent currents, split into the parts that are forecast separately. Every step is causal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from currentcast.core.arrays import NO_VECTOR
from currentcast.forecast.experts.memory import MEMORY_HOURS
from currentcast.forecast.hours import last_seen
from currentcast.forecast.modes import Modes
from currentcast.forecast.regression import mean_present, power
from currentcast.gapfill.gaussian import gaussian_weights, spacing_km, weighted_mean

OLDEST_HOURS = 120  # a field older than this no longer starts a forecast
PAST_HOURS = MEMORY_HOURS + OLDEST_HOURS
CARRY_HOURS = 12
LEVEL_HOURS = 192
LIVELY_HOURS, LIVELY_FADE_HOURS = 300, (72, 24)


@dataclass(frozen=True)
class History:
    """Hourly series from `first_hour` on. All but `amplitudes` are (hour, cell)."""

    first_hour: int
    anomalies: NDArray  # measured, less mean and tide
    amplitudes: NDArray  # (hour, mode)
    local: tuple[NDArray, ...]  # what the modes leave: shared with neighbours, and the cell's own

    def age(self, issues: NDArray) -> NDArray:
        """Hours since the radar last gave anything; more than OLDEST_HOURS if that is too long."""
        rows = issues - self.first_hour
        last = last_seen(np.isfinite(self.amplitudes[:, 0]))[rows]
        return np.where(last < 0, OLDEST_HOURS + 1, np.minimum(rows - last, OLDEST_HOURS + 1))

    def windows(self, series: NDArray, ends: NDArray, length: int) -> NDArray:
        """(window, hour, column) up to the hours `ends`; NaN outside the history."""
        rows = (ends - self.first_hour)[:, None] + np.arange(1 - length, 1)
        result = series[np.clip(rows, 0, len(series) - 1)]
        result[(rows < 0) | (rows >= len(series))] = NO_VECTOR
        return result

    def daily_mean(self, issues: NDArray) -> NDArray:
        """(issue, cell): the mean anomaly of the last 25 h; NaN for a cell not seen in them."""
        day = self.windows(self.anomalies, issues, 25)
        return np.where(np.isfinite(day).any(axis=1), mean_present(day, axis=1), NO_VECTOR)

    def liveliness(self, issues: NDArray, usual: NDArray) -> NDArray:
        """(issue, cell, 2): log ratios of recent `activity` to the `usual` (cell, 2)."""
        rows = issues - self.first_hour
        first = max(rows.min() - LIVELY_HOURS - LEVEL_HOURS, 0)
        recent = activity(self.anomalies[first : rows.max() + 1])
        age = rows[:, None] - np.arange(first, rows.max() + 1)
        counted = (age >= 0) & (age < LIVELY_HOURS)
        result = np.empty((len(issues), *usual.shape), np.float32)
        for kind, fade_hours in enumerate(LIVELY_FADE_HOURS):
            weights = np.exp(-age.clip(0, LIVELY_HOURS) / fade_hours, dtype=np.float32) * counted
            seen = np.isfinite(recent[..., kind])
            total = weights @ np.where(seen, recent[..., kind], 0)
            result[..., kind] = (total / usual[:, kind] + 6) / (weights @ seen + 6)
        return np.log(result)


def activity(anomalies: NDArray) -> NDArray:
    """(hour, cell, 2): how far the anomaly is from its recent level, and from the hour before.

    The level is the mean of the week that ended a day earlier: a forecast knows that much.
    """
    seen = np.isfinite(anomalies)
    total, count = (_last_week(x) for x in (np.where(seen, anomalies, 0), seen.astype(np.float32)))
    change = np.diff(anomalies, axis=0, prepend=np.complex64(NO_VECTOR))
    return np.sqrt(np.stack([power(anomalies - total / (count + 24)), power(change)], axis=-1))


def _last_week(series: NDArray) -> NDArray:
    sums = np.cumsum(np.pad(series, ((LEVEL_HOURS, 0), (0, 0))), axis=0)
    return sums[LEVEL_HOURS - 24 : -24] - sums[:-LEVEL_HOURS]


def split_history(
    anomalies: NDArray,
    first_hour: int,
    modes: Modes,
    positions: NDArray,
    cells: NDArray | slice = slice(None),
) -> History:
    """Split (hour, cell) anomalies. The series by cell are kept for `cells` only."""
    amplitudes = modes.amplitudes(anomalies)
    if anomalies.shape[1] == 1:
        return History(first_hour, anomalies, amplitudes, ())
    weights = gaussian_weights(positions, spacing_km(positions))[cells]
    remainder = modes.field(amplitudes)
    np.subtract(anomalies, remainder, out=remainder)
    shared = weighted_mean(remainder, weights)
    return History(
        first_hour, anomalies[:, cells], amplitudes, (shared, remainder[:, cells] - shared)
    )


def carried(series: NDArray) -> NDArray:
    """Fill (hour, cell) gaps with the last value, fading to zero within CARRY_HOURS."""
    seen = np.isfinite(series)
    result = np.where(seen, series, 0)
    age = np.zeros(series.shape[1], np.float32)
    for hour in range(1, len(result)):
        age = (age + 1) * ~seen[hour]
        result[hour] += result[hour - 1] * (np.float32(0.8) * ((age > 0) & (age < CARRY_HOURS)))
    return result
