"""The evidence that a series jumped, in its last three rows, to what a fault would make of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from currentcast.core.arrays import Floats, HourlyVectors, Hours, Index, Mask, Numbers
from currentcast.forecast.hours import last_seen
from currentcast.monitor.gates.climate import LAGS, Climate, carried, earlier, size

SPAN_ROWS = 3
ROUGH_ROWS = 12
CONTEXT_ROWS = SPAN_ROWS + ROUGH_ROWS + len(LAGS)
TAILS = 6  # degrees of freedom: real misses are far from normal
ABRUPT = 1.5  # times the usual change of a row, and the last
LEAST_GROWTH = 0.6  # the power of a fault's factor that its first row must show
LATER_ROWS = 0.3  # their weight; a storm also keeps up what it began


@dataclass(frozen=True)
class Jumps:
    """A series at the climate's points, as it is believed to be."""

    climate: Climate
    hours: Hours
    values: HourlyVectors

    def evidence(self, other: HourlyVectors, scale: float) -> tuple[Floats, Index]:
        """For each row, the log-likelihood that the truth has just become `other`, and since when.

        `other` is the same series with a fault undone, which makes it `scale` times smaller.
        """
        rows = np.arange(len(self.hours))
        best, onset = np.full(rows.size, -np.inf), rows.copy()
        total: Floats = np.zeros(rows.size)
        seen, abrupt = self._seen(rows), self._abrupt(other, scale)
        for since in range(min(SPAN_ROWS, rows.size)):
            lags = earlier(rows)
            past = np.where((since >= LAGS)[:, None], other[lags], self.values[lags])
            start = np.maximum(rows - since, 0)
            gain = self._likelihood(other, past, start, scale)
            gain -= self._likelihood(self.values, self.values[lags], start, 1)
            gain = np.nan_to_num(gain) * seen
            total = np.roll(total, 1) + LATER_ROWS * gain if since else gain
            better = (total > best) & (rows > since) & abrupt[start]
            best[better], onset[better] = total[better], start[better]
        return best, onset

    def _abrupt(self, other: HourlyVectors, scale: float) -> Mask:
        """The rows that break with the one before. A smooth change is the sea's, however rare."""
        measured = np.isfinite(self.values).any(axis=1)
        last = np.roll(last_seen(measured), 1).clip(0)
        before, now = self.values[last] + 0 * self.values, self.values + 0 * self.values[last]
        step, undone = size(now - before), size(other - before)
        broken = (step > ABRUPT * np.fmax(self.climate.change, step[last])) & (undone < step)
        if scale != 1:
            grown = np.log(np.maximum(size(now), 1e-9) / np.maximum(size(before), 1e-9))
            broken &= grown / np.log(scale) > LEAST_GROWTH
        return broken

    def _seen(self, rows: Index) -> Floats:
        """How far each row counts. A radar that loses its range measures the rest badly."""
        present = np.isfinite(self.values)
        shared = present & present[earlier(rows)[:, :2]].any(axis=1)
        return np.minimum(1.3 * shared.mean(axis=1), 1)

    @cached_property
    def _usual(self) -> Numbers:
        return self.climate.usual(self.hours)

    def _predict(self, past: Numbers) -> tuple[Numbers, Floats]:
        """Each row from the rows before it, and the variance that a gap adds."""
        climate, lags = self.climate, earlier(np.arange(len(self.hours)))
        steps = (self.hours[:, None] - self.hours[lags]) / climate.step_hours
        level, age = carried(past - self._usual[lags], steps, climate.fade)
        lost = 1 - min(climate.memory, 0.9) ** (2 * (age - 1))
        variance = climate.surprise**2 + lost * (climate.spread**2 - climate.surprise**2)
        return self._usual + climate.memory**age * level, variance

    @cached_property
    def _roughness(self) -> Floats:
        """How much worse than usual the rows before each were predicted, as in a storm."""
        expected, variance = self._predict(self.values[earlier(np.arange(len(self.hours)))])
        misses = np.nan_to_num(size((self.values - expected) / np.sqrt(variance)), nan=1)
        padded = np.concatenate([np.ones(ROUGH_ROWS), misses[:-1]])
        return np.convolve(padded, np.full(ROUGH_ROWS, 1 / ROUGH_ROWS), "valid")

    def _likelihood(self, now: Numbers, past: Numbers, onset: Index, scale: float) -> Floats:
        """Student's t in as many dimensions as the row has independent values."""
        expected, variance = self._predict(past)
        width = (1 + self._roughness[onset] ** 2) / 2
        dimensions = 2 + 2 * (self.climate.independent - 1) * np.isfinite(now).mean(axis=1)
        # In the plane, the square of the mean length is π/2 times the variance of each axis.
        miss = np.pi / 2 * size((now - expected) / np.sqrt(variance)) ** 2 / width
        fit = (TAILS + dimensions) / 2 * np.log1p(dimensions * miss / TAILS)
        return -fit - dimensions / 2 * np.log(width * scale**2)
