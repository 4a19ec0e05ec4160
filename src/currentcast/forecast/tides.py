"""The mean and the tides of every cell, in one batched fit on UTide's constituents."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft
lazy from utide import ut_constants
lazy from utide.harmonics import FUV, linearized_freqs

from currentcast.core.arrays import (
    Floats,
    HourlyVectors,
    Hours,
    Mask,
    Vectors,
    as_pairs,
    real_times_complex,
)
from currentcast.forecast.hours import evenly_spaced
from currentcast.forecast.regression import masked_grams, mean_present, power, solve_ridge

KNOT_HOURS = 720
YEARS_AHEAD = 19  # a nodal cycle
LONGEST_PERIOD_HOURS = 40  # slower lines cannot be told from the weather
MAJOR = ("M2", "S2", "N2", "K1", "O1")
# The signal-to-noise ratio that a line needs. Most minor lines that seem to reach it are noise.
MAJOR_SNR, MINOR_SNR = 1.5, 2.5
_UTIDE_DAY_OF_1970 = 719163
_CELLS_AT_ONCE = 1024


@dataclass(frozen=True)
class Constituents:
    """Tidal lines with their nodal corrections tabulated, so that forecasting needs no UTide."""

    names: list[str]
    first_hour: int
    frequency: Floats  # cycles an hour
    nodal: Vectors  # (knot, constituent): amplitude factor and phase at `first_hour`

    def design(self, hours: Hours) -> Floats:
        """(hour, term): a constant, then each constituent's cosine and sine."""
        elapsed = hours - self.first_hour
        days, day = np.unique(elapsed // 24, return_inverse=True)
        place = np.clip((days + 0.5) * 24 / KNOT_HOURS, 0, len(self.nodal) - 1.001)
        knot, share = place.astype(int), (place % 1)[:, None]
        daily = self.nodal[knot] * (1 - share) + self.nodal[knot + 1] * share
        daily = daily * np.exp(48j * np.pi * np.outer(days, self.frequency))
        within = np.exp(2j * np.pi * np.outer(np.arange(24), self.frequency))
        waves = daily.astype(np.complex64)[day] * within.astype(np.complex64)[elapsed % 24]
        return np.hstack([np.ones((len(hours), 1), np.float32), as_pairs(waves)])

    def subset(self, keep: Mask) -> Constituents:
        names = [name for name, kept in zip(self.names, keep, strict=True) if kept]
        return replace(self, names=names, frequency=self.frequency[keep], nodal=self.nodal[:, keep])


@dataclass(frozen=True)
class Tides:
    constituents: Constituents
    coefficients: Vectors  # (term, cell), u + iv

    def predict(self, hours: Hours) -> Vectors:
        """Mean plus tide on (*hours.shape, cell)."""
        distinct, place = np.unique(hours, return_inverse=True)
        field = real_times_complex(self.constituents.design(distinct), self.coefficients)
        return field if np.array_equal(distinct, hours) else field[place.reshape(hours.shape)]

    def projected(self, patterns: Vectors) -> Tides:
        """The tide, less the mean, of the amplitudes of orthonormal (mode, cell) patterns."""
        coefficients = self.coefficients @ patterns.conj().T
        coefficients[0] = 0
        return Tides(self.constituents, coefficients)


def resolvable(first_hour: int, last_hour: int, lat: float, rayleigh: float = 1.0) -> Constituents:
    """The constituents that UTide's decision tree separates in a record of this length."""
    table = ut_constants.const
    span = max(last_hour - first_hour, 1)
    chosen = np.flatnonzero(table.df >= rayleigh / span)
    elapsed = np.arange(0, span + YEARS_AHEAD * 8766, KNOT_HOURS)
    days = (first_hour + elapsed) / 24 + _UTIDE_DAY_OF_1970
    frequency = linearized_freqs(days[0])[chosen]
    # UTide's latitude factor is singular on the equator.
    factor, nodal, argument = FUV(days, days[0], chosen, lat or 5.0, [False] * 4)
    phase = nodal + argument - np.outer(elapsed, frequency)
    corrections = (factor * np.exp(2j * np.pi * phase)).astype(np.complex64)
    return Constituents([str(n) for n in table.name[chosen]], first_hour, frequency, corrections)


def choose_constituents(
    values: HourlyVectors, first_hour: int, lat: float
) -> tuple[Constituents, Floats]:
    """The constituents that stand above the record's own noise, and each term's ridge penalty.

    The penalty is the noise near the line over the line's variance, found by MacKay's evidence
    updates on a few cells, so weak lines shrink and those that gaps confound stay bounded.
    The mean is shrunk likewise, against the slowest flow.
    """
    count = np.isfinite(values).sum(axis=0)
    sample = values[:, evenly_spaced(np.flatnonzero(count >= np.median(count[count > 0])), 6)]
    seen, mean = np.isfinite(sample), mean_present(sample, axis=0)
    rows = np.flatnonzero(seen.any(axis=1))
    # A record that is mostly gap separates fewer lines than its length suggests.
    rayleigh = 0.9 * max(1, len(values) / (4 * len(rows)))
    lines = resolvable(first_hour, first_hour + len(values) - 1, lat, rayleigh)
    lines = lines.subset(lines.frequency > 1 / LONGEST_PERIOD_HOURS)
    seen = seen[rows]
    anomaly = np.where(seen, sample[rows] - mean, 0)
    design = lines.design(first_hour + rows)
    grams = masked_grams(design, seen).astype(float)
    moments = real_times_complex(design.T, anomaly).T
    residual = np.zeros((fft.next_fast_len(len(values)), sample.shape[1]), np.complex64)
    frequency = np.abs(fft.fftfreq(len(residual)))
    band = np.abs(frequency - lines.frequency[:, None]) < max(1 / 240, 4 * rayleigh / len(values))
    major = np.isin(lines.names, MAJOR)

    # The noise is what the fit leaves, so the first fit is held back from explaining it away.
    per_line = np.where(major, 0.05, 0.4) * seen.sum(axis=0).mean()
    for step in range(8):
        penalty = np.append(1e-3, np.repeat(per_line, 2))
        inverse = np.linalg.inv(grams + np.diag(penalty))
        fitted = np.einsum("cij,cj->ic", inverse, moments)
        if step % 4 == 0:
            residual[rows] = anomaly - real_times_complex(design, fitted) * seen
            spectrum = power(fft.fft(residual, axis=0)).sum(axis=1) / seen.sum() + 1e-12
            noise = np.where(major, MAJOR_SNR, MINOR_SNR) * (band @ spectrum) / band.sum(axis=1)
        determined = 1 - penalty[:, None] * np.einsum("cii->ic", inverse)
        variance, freedom = (
            x[1:].mean(axis=1).reshape(-1, 2).mean(axis=1) for x in (power(fitted), determined)
        )
        per_line = np.clip(noise * freedom / (variance + 1e-20), 1e-2, 1e3 * len(rows))
    slow = spectrum[frequency < max(1 / 500, 2.5 / len(values))][1:].mean()
    on_mean = min(slow / (power(mean).mean() + slow / len(rows)), 100) + 1e-3
    keep = freedom > 0.1
    return lines.subset(keep), np.append(on_mean, np.repeat(per_line[keep], 2))


def fit_tides(
    values: HourlyVectors,
    first_hour: int,
    lines: Constituents,
    penalty: Floats | float = 1e-3,
    folds: list[slice] | None = None,
) -> list[Tides]:
    """Fit hourly (time, cell) u + iv with gaps: once without each of `folds`, then on everything.

    The folds must partition the record.
    """
    design = lines.design(first_hour + np.arange(len(values)))
    parts = folds or [slice(None)]
    fits = np.empty((len(folds or []) + 1, design.shape[1], values.shape[1]), np.complex64)
    for first in range(0, values.shape[1], _CELLS_AT_ONCE):
        cells = slice(first, first + _CELLS_AT_ONCE)
        seen = np.isfinite(values[:, cells])
        present = np.where(seen, values[:, cells], 0)
        grams = [masked_grams(design[part], seen[part]) for part in parts]
        moments = [real_times_complex(design[part].T, present[part]).T for part in parts]
        for left_out, fit in enumerate(fits):
            used = [k for k in range(len(parts)) if not folds or k != left_out]
            gram, moment = (sum(x[k] for k in used[1:]) + x[used[0]] for x in (grams, moments))
            fit[:, cells] = solve_ridge(gram, moment, penalty).T
    return [Tides(lines, fit) for fit in fits]
