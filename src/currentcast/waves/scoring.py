"""Errors of estimates, pooled over trials."""

from collections import defaultdict

import numpy as np

from currentcast.core.arrays import Floats, Heights


class Tally:
    """Each method's errors so far."""

    def __init__(self) -> None:
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros(3))

    def add(self, method: str, estimate: Heights, truth: Heights) -> None:
        errors = (estimate - truth)[np.isfinite(truth)].astype(float)
        if errors.size:
            self._sums[method] += errors.size, np.abs(errors).sum(), errors @ errors

    def scores(self) -> dict[str, dict[str, float]]:
        """MAE and RMSE in m, MSE in m², and the number of values."""
        return {
            method: {"mae": absolute / n, "mse": square / n, "rmse": (square / n) ** 0.5, "n": n}
            for method, (n, absolute, square) in ((m, s.tolist()) for m, s in self._sums.items())
        }

    def rmse(self) -> dict[str, float]:
        return {method: score["rmse"] for method, score in self.scores().items()}
