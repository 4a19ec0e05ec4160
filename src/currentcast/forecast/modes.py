"""The radar field as a few complex EOF modes and a local remainder."""

from dataclasses import dataclass

import numpy as np

from currentcast.core.arrays import NO_VECTOR, Amplitudes, Floats, HourlyVectors, Vectors
from currentcast.forecast.hours import evenly_spaced
from currentcast.forecast.regression import masked_grams, masked_ridge, mean_present, power
from currentcast.som.subspace import EOF_SAMPLES, leading_eofs

PERSISTENCE = 0.9  # of an amplitude from one hour to the next
MOST_MODES = 48


@dataclass(frozen=True)
class Modes:
    patterns: Vectors  # (mode, cell), orthonormal
    penalty: Floats  # (mode,): the remainder's variance over the mode's

    def amplitudes(self, anomalies: HourlyVectors) -> Amplitudes:
        """(hour, mode) by optimal interpolation of that hour's cells; NaN for an empty hour.

        The first guess is the last estimate, faded, so a site that drops out causes no jump.
        """
        if anomalies.shape[1] == 1:
            return anomalies.copy()
        result = np.full((len(anomalies), len(self.patterns)), NO_VECTOR, np.complex64)
        hours = np.flatnonzero(np.isfinite(anomalies).any(axis=1))
        gaps = np.diff(hours, prepend=hours[:1] - 1000).clip(max=300)
        fades = (PERSISTENCE**gaps).astype(np.float32)[:, None]
        diagonal, last = np.arange(len(self.patterns)), np.zeros(len(self.patterns), np.complex64)
        for first in range(0, len(hours), 1024):
            rows, fade = hours[first : first + 1024], fades[first : first + 1024]
            block = anomalies[rows]
            seen = np.isfinite(block)
            block[~seen] = 0
            precision = self.penalty / (1 - fade**2)
            grams = masked_grams(self.patterns.T, seen.T)
            grams[:, diagonal, diagonal] += precision
            moments = block @ self.patterns.conj().T
            for row, inverse, moment, prior in zip(
                rows, np.linalg.inv(grams), moments, precision * fade, strict=True
            ):
                result[row] = last = inverse @ (moment + prior * last)
        return result

    def field(self, amplitudes: Amplitudes) -> Vectors:
        """(..., cell) from (..., mode)."""
        flat = amplitudes.reshape(-1, len(self.patterns)).astype(np.complex64, copy=False)
        return (flat @ self.patterns).reshape(*amplitudes.shape[:-1], -1)


def fit_modes(anomalies: HourlyVectors) -> Modes:
    """Complex EOFs of gappy (hour, cell) anomalies, by alternating least squares."""
    cells = anomalies.shape[1]
    if cells == 1:
        return Modes(np.ones((1, 1), np.complex64), np.zeros(1, np.float32))
    coverage = np.isfinite(anomalies).sum(axis=1)
    rows = np.flatnonzero(coverage >= 0.5 * np.median(coverage[coverage > 0]))
    count = int(np.clip(min(1.2 * cells**0.4, len(rows) / 24), 1, MOST_MODES))
    sample = anomalies[evenly_spaced(rows, EOF_SAMPLES)]
    seen = np.isfinite(sample)
    filled = np.where(seen, sample, 0)
    for remaining in reversed(range(3)):
        patterns, variance = leading_eofs(filled, count, passes=2)
        remainder = mean_present(power(sample - filled @ patterns.conj().T @ patterns))
        # The remainder is smooth in space, so neighbouring cells do not count as independent.
        penalty = 4 * (remainder + 1e-10) / (variance + 1e-10)
        modes = Modes(patterns, np.maximum(penalty, 1e-4).astype(np.float32))
        if not remaining:
            break
        amplitudes = masked_ridge(patterns.T, sample.T, modes.penalty)
        loadings = masked_ridge(amplitudes, sample, (5 * variance + 1e-10).astype(np.float32))
        filled = np.where(seen, sample, amplitudes @ loadings.T)
    return modes
