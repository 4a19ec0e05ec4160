"""Nearest buoy, inverse distance, and ridge regression fitted on the wave model."""

import numpy as np

from currentcast.core.arrays import Floats, Heights, Index
from currentcast.waves.layout import Layout
from currentcast.waves.linear import Linear

# Ridge penalties to try, as shares of the model's variance at the buoys.
PENALTIES = (0.05, 0.2, 0.01, 0.001)


def nearest_buoy(hs: Heights, distance_km: Floats) -> Heights:
    """The height at the nearest buoy that reports: (time, buoy), (point, buoy) → (time, point)."""
    ranked = np.argsort(distance_km, axis=1)
    estimate = hs[:, ranked[:, 0]]
    for buoys in ranked.T[1:]:
        rows, points = np.nonzero(np.isnan(estimate))
        estimate[rows, points] = hs[rows, buoys[points]]
    return estimate


def inverse_distance(hs: Heights, distance_km: Floats) -> Heights:
    """The mean of the buoys that report, weighted by one over distance squared."""
    weights = np.maximum(distance_km.T, 1e-3) ** -2
    total = np.isfinite(hs) @ weights
    return np.nan_to_num(hs) @ weights / np.where(total > 0, total, np.nan)


def anomalies(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and the departures from it, with zero for a gap."""
    mean = np.nanmean(values, axis=0, dtype=float)
    return mean, np.nan_to_num(values - mean.astype(values.dtype), copy=False)


class RidgeMoments:
    """The wave model's covariance between the points under the buoys and all its points."""

    def __init__(self, model: Floats, layout: Layout) -> None:
        self.mean, departures = anomalies(model)
        self.nearest = layout.nearest
        self.cross = (departures[:, self.nearest].T @ departures).astype(float) / len(model)
        # A buoy outside the model's area is not what its nearest point describes.
        self.used = layout.covered | ~layout.covered.any()

    def ridge(self, penalty: float, points: Index | slice = slice(None)) -> Linear:
        """Filling gaps from the penalised covariance equals a regression on the buoys present."""
        covariance = self.cross[:, self.nearest] * np.outer(self.used, self.used)
        variance = max(covariance.diagonal()[self.used].mean(), 1e-6)
        precision = np.linalg.inv(covariance + penalty * variance * np.eye(len(covariance)))
        return Linear(
            windows=np.array([[0, 0]]),
            power=1.0,
            centre=self.mean[self.nearest],
            scale=np.ones(len(covariance)),
            precision=precision,
            weights=precision @ (self.cross[:, points] * self.used[:, None]),
            mean=self.mean[points],
        )
