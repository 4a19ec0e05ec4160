"""The analysis of a region that has no radials: its filled totals, less their noise."""

import numpy as np

from currentcast.core.arrays import Floats, HourlyVectors, Positions
from currentcast.gapfill.gaussian import gaussian_weights, spacing_km, weighted_mean

LEAST_ERROR = 0.005  # m/s
PRIOR_HOURS = 6  # a cell measured this long trusts its own noise as much as the typical one


class Denoiser:
    """Takes the noise off the measured vectors of cells at some positions.

    Each measured vector has a kink: how far it is from the mean of the hours either side, less
    the same among its neighbours. Noise makes one hour's kink oppose the next, which a tide or a
    front does not. That tells each cell's noise, and so how much of its kinks to take off.
    """

    def __init__(self, positions: Positions) -> None:
        self._neighbours = gaussian_weights(positions, spacing_km(positions))
        self._neighbours.setdiag(0)

    def __call__(self, filled: HourlyVectors, fill_error: Floats) -> tuple[HourlyVectors, Floats]:
        """Vectors and their RMS errors, from (hour, cell) ones whose error is 0 where measured."""
        kink = np.full_like(filled, np.nan)
        kink[1:-1] = filled[1:-1] - (filled[2:] + filled[:-2]) / 2
        kink[fill_error != 0] = np.nan
        kink -= np.nan_to_num(weighted_mean(kink, self._neighbours))
        size = _typical(kink.real**2 + kink.imag**2) + np.float32(1e-12)
        # White noise of variance n gives kinks of variance 1.5 n, and of covariance -n in time.
        noise = np.clip(-_typical((kink[1:] * kink[:-1].conj()).real), 0, size / 1.5)
        gain = noise / size
        left = np.maximum(size / 1.5 * (1 - gain * np.isfinite(kink)), LEAST_ERROR**2)
        return filled - gain * np.nan_to_num(kink), np.sqrt(left + fill_error**2, dtype=np.float32)


def _typical(values: Floats) -> Floats:
    """Each cell's mean over the hours that have a value, drawn toward that of all cells."""
    total, count = np.nansum(values, axis=0), np.isfinite(values).sum(axis=0, dtype=np.float32)
    return (total + PRIOR_HOURS * total.sum() / max(count.sum(), 1)) / (count + PRIOR_HOURS)
