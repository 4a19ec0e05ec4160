"""Jointly Gaussian series with gaps: their covariance, and what a gap most likely held."""

from collections.abc import Iterator

import numpy as np

from currentcast.core.arrays import Floats, Index, Mask

# The prior counts for this many rows, which keeps pairs that seldom overlap sensible.
PRIOR_ROWS = 8


def _patterns(missing: Mask) -> Iterator[tuple[Index, Index]]:
    """Each set of missing columns, with the rows that have it."""
    packed = np.ascontiguousarray(np.packbits(missing, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1):
        if missing[rows[:1]].any():
            yield rows[:, None], np.flatnonzero(missing[rows[0]])


def complete(anomalies: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Replace each NaN by its conditional mean; also sum the covariance that this leaves out."""
    filled = np.nan_to_num(anomalies).astype(float)
    projected = filled @ precision
    unexplained = np.zeros_like(precision)
    for rows, gaps in _patterns(np.isnan(anomalies)):
        block = gaps[:, None], gaps
        covariance = np.linalg.inv(precision[block])
        filled[rows, gaps] = -projected[rows, gaps] @ covariance
        unexplained[block] += len(rows) * covariance
    return filled, unexplained


def fit_gaussian(values: Floats, prior: Floats, rounds: int = 10) -> tuple[Floats, Floats]:
    """Mean and covariance of roughly standardised rows, by expectation-maximisation.

    Covariances taken pair by pair over whatever overlaps contradict each other, and the
    regressions built on them are wild.
    """
    mean, covariance = np.zeros(len(prior)), prior
    for _ in range(rounds if np.isnan(values).any() else 1):
        filled, unexplained = complete(values - mean, np.linalg.inv(covariance))
        shift = filled.mean(axis=0)
        filled -= shift
        scatter = filled.T @ filled + unexplained + PRIOR_ROWS * prior
        mean, covariance = mean + shift, scatter / (len(values) + PRIOR_ROWS)
    return mean, covariance
