"""Least squares for many gappy series that share one design."""

import numpy as np

from currentcast.core.arrays import Floats, Mask, Numbers


def masked_grams(design: Numbers, weights: Mask) -> Numbers:
    """Xᴴ diag(w) X as (series, term, term); X is (sample, term) and w (sample, series)."""
    real = design.real.dtype
    rows = np.asarray(weights.T, real)
    if len(rows) < 8:
        return np.stack([(design.conj().T * row) @ design for row in rows])
    terms = design.shape[1]
    grams = np.empty((len(rows), terms, terms), design.dtype)
    # One product a term serves every series, where one a series would be bound by memory.
    for term in range(terms):
        products = np.multiply(design[:, term, None].conj(), design[:, term:], order="C")
        grams[:, term, term:] = (rows @ products.view(real)).view(design.dtype)
        grams[:, term:, term] = grams[:, term, term:].conj()
    return grams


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
