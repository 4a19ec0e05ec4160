"""A linear map from the buoys' recent heights to every point, whichever buoys are silent."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xarray as xr

from currentcast.core.arrays import Floats, Heights, Index, Mask
from currentcast.waves.gaps import complete

_DIMS = {
    "windows": ("window", "edge"),
    "power": (),
    "centre": ("feature",),
    "scale": ("feature",),
    "precision": ("feature", "other_feature"),
    "weights": ("feature", "point"),
    "mean": ("point",),
}


def lagged(hourly: Heights, windows: Index, rows: Index, power: float = 1) -> Floats:
    """Each series' mean over each window of hours back from each row: (row, window × series)."""
    means = []
    for first, last in windows:
        before = rows[:, None] - np.arange(first, last + 1)
        values = hourly[np.maximum(before, 0)].astype(float) ** power
        seen = np.isfinite(values) & (before >= 0)[..., None]
        count = seen.sum(axis=1)
        means.append(np.where(seen, values, 0).sum(axis=1) / np.where(count, count, np.nan))
    return np.hstack(means)


@dataclass(frozen=True)
class Linear:
    """hs^power = mean + features · weights, a missing feature being its conditional mean."""

    windows: Index
    power: float
    centre: Floats
    scale: Floats
    precision: Floats
    weights: Floats
    mean: Floats

    def at(self, points: Index | slice) -> Self:
        return replace(self, weights=self.weights[:, points], mean=self.mean[points])

    def features(self, hs: Heights, rows: Index, hidden: Mask | None = None) -> Floats:
        """Standardised and complete, from hourly heights (time, buoy) less the hidden buoys'."""
        values = lagged(hs, self.windows, rows, self.power)
        if hidden is not None:
            values[:, np.tile(hidden, len(self.windows))] = np.nan
        return complete((values - self.centre) / self.scale, self.precision)[0]

    def heights(self, features: Floats) -> Heights:
        return np.maximum(self.mean + features @ self.weights, 0) ** (1 / self.power)

    def predict(self, hs: Heights, rows: Index, hidden: Mask | None = None) -> Heights:
        return self.heights(self.features(hs, rows, hidden))

    def to_variables(self, name: str) -> dict[str, xr.Variable]:
        return {
            f"{name}_{key}": xr.Variable(
                [dim if dim == "point" else f"{name}_{dim}" for dim in dims], getattr(self, key)
            )
            for key, dims in _DIMS.items()
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, name: str) -> Self:
        fields: dict[str, Any] = {key: dataset[f"{name}_{key}"].values[()] for key in _DIMS}
        return cls(**fields)
