"""Errors of estimates, pooled over trials."""

from collections import defaultdict

import numpy as np

from currentcast.core.arrays import Floats, Heights

HIGH_SEA_M = 3


class Tally:
    """Each method's errors so far."""

    def __init__(self) -> None:
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros(3))
        self._intervals: dict[str, Floats] = defaultdict(lambda: np.zeros(5))

    def add(self, method: str, estimate: Heights, truth: Heights) -> None:
        errors = (estimate - truth)[np.isfinite(truth)].astype(float)
        if errors.size:
            self._sums[method] += errors.size, np.abs(errors).sum(), errors @ errors

    def add_interval(
        self, method: str, estimate: Heights, bounds: tuple[Heights, Heights], truth: Heights
    ) -> None:
        (low, high), known = bounds, np.isfinite(truth)
        held, rough = (low <= truth) & (truth <= high), known & (estimate > HIGH_SEA_M)
        counts = (mask.sum() for mask in (known, held, rough, held & rough))
        self._intervals[method] += *counts, (high - low)[known].sum(dtype=float)

    def intervals(self, method: str) -> dict[str, float]:
        """The share of heights that the interval held, also in high seas, and its width in m."""
        count, held, rough, held_rough, width = self._intervals[method].tolist()
        return {
            "held": held / count,
            "held_above_3m": held_rough / rough if rough else np.nan,
            "width": width / count,
        }

    def scores(self) -> dict[str, dict[str, float]]:
        """MAE and RMSE in m, MSE in m², and the number of values."""
        return {
            method: {"mae": absolute / n, "mse": square / n, "rmse": (square / n) ** 0.5, "n": n}
            for method, (n, absolute, square) in ((m, s.tolist()) for m, s in self._sums.items())
        }

    def rmse(self) -> dict[str, float]:
        return {method: score["rmse"] for method, score in self.scores().items()}
