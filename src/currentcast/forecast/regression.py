"""Least squares for many gappy series that share one design."""

import numpy as np

from currentcast.core.arrays import Floats, Mask, Numbers

_SAMPLES_AT_ONCE = 512


def masked_grams(design: Numbers, weights: Mask) -> Numbers:
    """Xᴴ diag(w) X as (series, term, term); X is (sample, term) and w (sample, series)."""
    real = design.real.dtype
    if weights.shape[1] < 8:
        return np.stack([(design.conj().T * row) @ design for row in weights.T])
    terms = design.shape[1]
    left, right = np.triu_indices(terms)
    upper = np.zeros((weights.shape[1], len(left)), design.dtype)
    # One product serves every series and pair of terms; one a series would be bound by memory.
    for first in range(0, len(design), _SAMPLES_AT_ONCE):
        part = slice(first, first + _SAMPLES_AT_ONCE)
        products = design[part].conj().take(left, axis=1) * design[part].take(right, axis=1)
        upper += (weights[part].astype(real).T @ products.view(real)).view(design.dtype)
    place = np.empty((terms, terms), int)
    place[right, left] = len(left) + np.arange(len(left))
    place[left, right] = np.arange(len(left))
    return np.hstack([upper, upper.conj()]).take(place, axis=1)


def solve_ridge(grams: Numbers, moments: Numbers, penalty: Floats | float) -> Numbers:
    """Solve (G + diag(penalty)) b = m for each series; `moments` is (series, term)."""
    diagonal = np.arange(grams.shape[-1])
    grams = grams.copy()
    grams[:, diagonal, diagonal] += penalty
    if np.iscomplexobj(moments) and not np.iscomplexobj(grams):
        parts = np.linalg.solve(grams, np.stack([moments.real, moments.imag], axis=-1))
        return parts[..., 0] + 1j * parts[..., 1]
    return np.linalg.solve(grams, moments[..., None])[..., 0]


def masked_ridge(design: Numbers, series: Numbers, penalty: Floats | float) -> Numbers:
    """Coefficients (series, term) of (sample, series) values with NaN gaps."""
    result = np.empty((series.shape[1], design.shape[1]), np.result_type(design, series))
    for first in range(0, len(result), 1024):
        block = series[:, first : first + 1024]
        seen = np.isfinite(block)
        moments = np.where(seen, block, 0).T @ design.conj()
        result[first : first + 1024] = solve_ridge(masked_grams(design, seen), moments, penalty)
    return result


def power(values: Numbers) -> Floats:
    """|values|², without the square root that `abs` takes."""
    return values.real**2 + values.imag**2


def mean_present(values: Numbers, axis: int | tuple[int, ...] | None = None) -> Numbers:
    """The mean of the finite values; zero where there are none."""
    seen = np.isfinite(values)
    count = np.maximum(seen.sum(axis=axis), 1).astype(values.real.dtype)
    return np.where(seen, values, 0).sum(axis=axis) / count
