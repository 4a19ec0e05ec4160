"""Optimal interpolation in space and time, with a covariance learned from the gappy record itself.

The covariance is a set of real spatial modes, each with its own rotary spectrum, and a
remainder that is independent from cell to cell. It and its inverse both cost one Fourier transform
and one thin product, so conjugate gradients reach the conditional mean of every gap at once.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.linalg import block_diag, eigh, qr
from scipy.linalg.blas import saxpy, sgemm
from scipy.ndimage import gaussian_filter1d

from currentcast.core.arrays import Floats, HourlyVectors, Mask, Numbers, as_pairs

MODES, FIRST_MODES = 128, 48
PRIOR_HOURS = 40  # a cell seen this long trusts its own covariance as much as the typical one
_PAD_HOURS = 12  # keeps the record's end from being taken as the hour before its start


@dataclass(frozen=True)
class Recipe:
    """The covariance's detail, which a record's length and size limit."""

    by_component: bool  # whether u and v have covariances of their own, or u + iv has one
    steps: tuple[int, ...]  # of conjugate gradients, in each pass
    taper: tuple[float, float, float]  # shares that reach 1.5 spacings, 6, and everywhere
    nugget: float  # white noise, as a share of the variance
    sharing: float  # how widely modes pool their spectra, in log rank


CAUTIOUS = Recipe(False, (4, 16), (0.25, 0.65, 0.1), 0.03, 0.6)
DETAILED = Recipe(True, (16, 30, 40), (0.02, 0.38, 0.6), 0.001, 0.25)
DETAILED_CELLS, DETAILED_HOURS_A_CELL = 96, 4


def typical_correlation(apart: Floats) -> Floats:
    """The correlation of cells `apart` grid spacings, before any is learned from the record."""
    return 0.5 * np.exp(-apart / 5) + 0.5 * _gaussian(apart, 5)


def _gaussian(apart: Floats, width: float) -> Floats:
    return np.exp(np.maximum(-0.5 * (apart / width) ** 2, -30))


@dataclass(frozen=True)
class Covariance:
    modes: Floats  # (cell, mode), orthonormal
    spectra: Floats  # (frequency, mode)
    remainder: Floats  # (frequency, 1)

    def operator(self, exponent: int) -> Callable[[Floats], Floats]:
        """Multiply fields by the covariance to this power. They are (cell, hour), `as_pairs`."""
        floor, spectra = (
            np.repeat(x.T.astype(np.float32) ** exponent, 2, axis=1)
            for x in (self.remainder, self.spectra)
        )
        gain, modes = spectra - floor, np.ascontiguousarray(self.modes, np.float32)

        def apply(field: Floats) -> Floats:
            waves = fft.fft(field.view(np.complex64)).view(np.float32)
            amplitudes = modes.T @ waves
            amplitudes *= gain
            waves *= floor
            # This adds modes @ amplitudes in place.
            waves = sgemm(1, amplitudes.T, modes.T, 1, waves.T, overwrite_c=True).T
            return fft.ifft(waves.view(np.complex64), overwrite_x=True).view(np.float32)

        return apply

    def resampled(self, size: int) -> Covariance:
        """The same covariance for a record of another length."""
        nearest = np.round(np.arange(size) * len(self.spectra) / size).astype(int)
        nearest %= len(self.spectra)
        return Covariance(self.modes, self.spectra[nearest], self.remainder[nearest])

    def autocorrelation(self) -> Floats:
        """Of a typical cell, by lag in hours."""
        others = len(self.modes) - self.modes.shape[1]
        lagged = fft.ifft(self.spectra.sum(axis=1) + others * self.remainder[:, 0])
        return np.abs(lagged / lagged[0])


def _leading_eigen(matrix: Numbers, count: int) -> tuple[Numbers, Numbers, float]:
    """The largest eigenvalues, their vectors, and the mean of the other eigenvalues."""
    cells = len(matrix)
    if cells > 1.5 * count:
        columns = matrix[:, np.linspace(0, cells - 1, count).astype(int)]
        basis = qr(matrix @ columns, mode="economic", check_finite=False)[0]
        values, rotation = eigh(basis.T @ (matrix @ basis), driver="evd", check_finite=False)
        vectors = basis @ rotation
    else:
        values, vectors = eigh(matrix, driver="evd", check_finite=False)
    values = values.clip(0)
    left = max(np.trace(matrix) - values.sum(), 0) / max(cells - len(values), 1)
    return values[::-1], vectors[:, ::-1], float(left)


def _typical(correlation: Floats, size: int) -> Covariance:
    """One spectrum for every mode: hours correlated at 0.9, under white noise."""
    values, modes, left = _leading_eigen(correlation, FIRST_MODES)
    spectrum = 0.3 + 0.19 / (1.81 - 1.8 * np.cos(2 * np.pi * fft.fftfreq(size)))[:, None]
    return Covariance(modes, spectrum * (values + 0.03), spectrum * (left + 0.03))


def _between_cells(
    sample: HourlyVectors, hours: Numbers, taper: Floats, typical: Floats
) -> Numbers:
    """The covariance of filled (hour, cell) anomalies: tapered, and shrunk toward the typical."""
    parts = np.vstack([sample.real, sample.imag])
    covariance = parts.T @ parts / len(sample)
    variance = covariance.diagonal() + 1e-6
    # Filled values vary less than measured ones.
    inflation = 1 / (0.5 + 0.5 * hours / len(sample))
    trust = hours / (hours + PRIOR_HOURS)
    own, borrowed = np.sqrt(trust * inflation), np.sqrt((1 - trust) * inflation * variance)
    covariance *= taper * np.outer(own, own)
    covariance += typical * np.outer(borrowed, borrowed)
    return covariance


def _learned(field: HourlyVectors, between: Numbers, recipe: Recipe) -> Covariance:
    """Modes of `between`, with their spectra in `field`, smoothed across neighbouring modes."""
    values, modes, left = _leading_eigen(between, MODES)
    waves = fft.fft(field, axis=0)
    power = (waves.real.copy() @ modes) ** 2 + (waves.imag.copy() @ modes) ** 2
    rest = (np.vecdot(waves, waves).real - power.sum(axis=1)).clip(0)
    power = np.column_stack([power, rest if len(values) < len(modes) else power[:, -1]]) + 1e-12
    power /= power.mean(axis=0)
    rank = np.log(np.arange(len(values), dtype=np.float32) + 3)
    near = _gaussian(rank[:, None] - rank, recipe.sharing)
    power[:, :-1] = power[:, :-1] @ (near / near.sum(axis=0))
    broad, sharp = (
        gaussian_filter1d(power, len(field) / hours, axis=0, mode="wrap") for hours in (120, 600)
    )
    shapes = 0.7 * broad + 0.3 * sharp + 1e-4
    nugget = recipe.nugget * between.diagonal().mean()
    return Covariance(
        modes, shapes[:, :-1] * (values + nugget), shapes[:, -1:] * (2 * left + nugget)
    )


def _solve_gaps(field: HourlyVectors, gaps: Mask, covariance: Covariance, steps: int) -> None:
    """Move the gaps of `field` toward their conditional mean, by preconditioned CG.

    SciPy's solver would need the gaps gathered and scattered at every step, at twice the cost.
    """
    precision, preconditioner = covariance.operator(-1), covariance.operator(1)
    values, mask = as_pairs(field.T.copy()), np.repeat(gaps.T, 2, axis=1).astype(np.float32, "C")
    residual = -precision(values) * mask
    direction: Floats = np.zeros_like(values)
    previous, first = np.inf, 0.0
    for _ in range(steps):
        smooth = preconditioner(residual)
        smooth *= mask
        size = float(np.vdot(residual, smooth))
        first = first or size
        if size <= 1e-9 * first:
            break
        saxpy(direction.ravel(), smooth.ravel(), a=size / previous)  # in place, as below
        direction = smooth
        change = precision(direction)
        change *= mask
        step, previous = size / float(np.vdot(direction, change)), size
        saxpy(direction.ravel(), values.ravel(), a=step)
        saxpy(change.ravel(), residual.ravel(), a=-step)
    field[:] = values.view(np.complex64).T


def _padded(anomalies: HourlyVectors, seen: Mask) -> tuple[HourlyVectors, Mask]:
    """The field and its gaps, lengthened to a size that transforms quickly."""
    extra = ((0, fft.next_fast_len(len(seen) + _PAD_HOURS, real=True) - len(seen)), (0, 0))
    return np.pad(anomalies, extra), np.pad(~seen, extra, constant_values=True)


@dataclass(frozen=True)
class Estimate:
    values: HourlyVectors  # (hour, cell)
    between: Numbers  # (cell, cell) covariance
    autocorrelation: Floats  # by lag


def interpolate(values: HourlyVectors, apart: Floats, wanted: slice) -> Estimate:
    """Estimate the `wanted` hours of hourly (hour, cell) u + iv, learning from all its hours.

    `apart` is (cell, cell) in grid spacings.
    """
    cells = values.shape[1]
    ample = np.isfinite(values).sum() / cells >= DETAILED_HOURS_A_CELL * cells
    recipe = DETAILED if ample and cells <= DETAILED_CELLS else CAUTIOUS
    near, far, everywhere = recipe.taper
    taper = near * _gaussian(apart, 1.5) + far * _gaussian(apart, 6) + everywhere
    typical = typical_correlation(apart)
    if not recipe.by_component:
        return _solve(values, taper, typical, wanted, recipe)
    both = np.hstack([values.real, values.imag]).astype(np.complex64)
    found = _solve(both, np.tile(taper, (2, 2)), block_diag(typical, typical), wanted, recipe)
    u, v = np.split(found.values.real, 2, axis=1)
    (uu, uv), (vu, vv) = found.between.reshape(2, cells, 2, cells).transpose(0, 2, 1, 3)
    return Estimate(u + 1j * v, uu + vv + 1j * (uv - vu), found.autocorrelation)


def _solve(
    values: HourlyVectors, taper: Floats, typical: Floats, wanted: slice, recipe: Recipe
) -> Estimate:
    """The first pass fills under a typical covariance; each gives the covariance for the next."""
    seen = np.isfinite(values)
    hours = seen.sum(axis=0).astype(np.float32)
    anomalies = np.where(seen, values, 0)
    total = anomalies.sum(axis=0)
    mean = (total + 10 * total.sum() / hours.sum()) / (hours + 10)
    anomalies = (anomalies - mean) * seen
    # Noisy cells are scaled down, so that they take up fewer of the modes.
    pairs = seen[1:] & seen[:-1]
    jitter = (np.abs(np.diff(anomalies, axis=0)) ** 2 * pairs).sum(axis=0)
    usual = jitter.sum() / (pairs.sum() + 1) + 1e-12
    scale = (((jitter / usual + 10) / (pairs.sum(axis=0) + 10)) ** 0.25).astype(np.float32)
    scale *= np.sqrt(np.vdot(anomalies, anomalies).real / hours.sum()) + np.float32(1e-9)
    anomalies /= scale

    field, gaps = _padded(anomalies, seen)
    covariance = _typical(typical, len(field))
    observed = np.flatnonzero(seen.any(axis=1))
    for steps in recipe.steps[:-1]:
        _solve_gaps(field, gaps, covariance, steps)
        shift = field[observed].mean(axis=0)
        field[: len(seen)] -= shift
        mean += shift * scale
        between = _between_cells(field[observed], hours, taper, typical)
        covariance = _learned(field, between, recipe)

    field, gaps = _padded(field[: len(seen)][wanted], seen[wanted])
    _solve_gaps(field, gaps, covariance.resampled(len(field)), recipe.steps[-1])
    estimate = field[: len(seen[wanted])] * scale + mean
    return Estimate(estimate, between * np.outer(scale, scale), covariance.autocorrelation())
