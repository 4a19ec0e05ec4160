"""Which gaps the measurements support, and how far off a value filled there may be."""

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d

from currentcast.core.arrays import Floats, Mask, Numbers

REACH_HOURS = 24
LEAST_SUPPORT = 0.1  # the odds of one cell that is correlated at 0.3


def _odds(squared_correlation: Floats) -> Floats:
    """Explained over unexplained variance, which adds up over independent measurements."""
    share = np.clip(squared_correlation, 1e-8, 0.999).astype(np.float32)
    return share / (1 - share)


def expected_error(seen: Mask, between: Numbers, autocorrelation: Floats | None) -> Floats:
    """The RMS vector error of a value filled at each (hour, cell); NaN where nothing supports one.

    `between` is the cells' covariance, and `autocorrelation` None if other hours were not used.
    The exact posterior variance would take a solve for each value. This form's constants were
    fitted to values hidden in radar and mooring records.
    """
    variance = between.diagonal().real
    odds = _odds(np.abs(between) ** 2 / (np.outer(variance, variance) + 1e-30))
    measured = seen.astype(np.float32)
    in_space = np.sqrt(measured @ odds**2)
    share = 1.6 * (1 + 3 * in_space) ** -0.9
    supported = in_space >= LEAST_SUPPORT
    if autocorrelation is not None:
        lags = np.abs(np.arange(-REACH_HOURS, REACH_HOURS + 1))
        by_lag = _odds(autocorrelation[np.minimum(lags, len(autocorrelation) // 2)] ** 2)
        share *= (1 + 15 * convolve1d(measured, by_lag, axis=0, mode="constant")) ** -0.35
        supported |= maximum_filter1d(seen, len(lags), axis=0, mode="constant")
    return np.where(supported, np.sqrt(variance * share), np.nan)
