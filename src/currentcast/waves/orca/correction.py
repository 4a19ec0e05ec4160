"""Orca as a correction to kriging: from the buoys' series to a factor at every point."""

import json
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import safetensors.torch
import torch
import xarray as xr
from torch import Tensor

from currentcast.core.arrays import Floats, Heights, Index, Mask
from currentcast.waves.layout import Layout, matching
from currentcast.waves.orca.inputs import (
    STRIDE_HOURS,
    WINDOW_HOURS,
    Recipe,
    buoy_codes,
    feature_array,
    patches,
    window_starts,
)
from currentcast.waves.orca.network import Network

WINDOWS_AT_ONCE = 16
POINTS_AT_ONCE = 2000
NEAR_KM = 25  # the correction fades towards a live buoy, where there is nothing to correct


def pack(tensors: dict[str, Tensor], facts: dict) -> bytes:
    """A safetensors file of the tensors, with the facts as JSON in its header."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(plain, {"facts": json.dumps(facts)})


def unpack(data: bytes) -> tuple[dict[str, Tensor], dict]:
    # The library hands out the header only for a file on disk.
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return safetensors.torch.load(data), json.loads(header["__metadata__"]["facts"])


@dataclass(frozen=True)
class Scales:
    """Statistics of the training period. The field names are stored with the weights."""

    features: list[str]
    mean: list[float]
    spread: list[float]  # standard deviations
    error: float  # the baseline's RMSE over the mean height


@dataclass(frozen=True)
class Encoded:
    """Windows as the language model left them, on (window, buoy, patch, ...)."""

    channels: Tensor
    live: Tensor


class Orca:
    def __init__(self, recipe: Recipe, scales: Scales, layout: Layout) -> None:
        self.recipe, self.scales, self.layout = recipe, scales, layout
        self.device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(recipe.seed)
            network = Network(recipe, scales.features, len(layout.distance_km))
        self.network = network.to(self.device)
        self.codes = self.tensor(buoy_codes(layout))

    def tensor(self, values: Floats) -> Tensor:
        return torch.as_tensor(values.astype(np.float32), device=self.device)

    def states(self, series: Floats, starts: Index) -> tuple[Tensor, Tensor]:
        """`Network.encode` of the windows of (time, buoy, feature) that start at these rows."""
        standard = (patches(series, starts) - self.scales.mean) / self.scales.spread
        return self.network.encode(self.tensor(standard).movedim(-1, 2), self.codes)

    def encode(self, series: Floats, starts: Index) -> Encoded:
        states, live = self.states(series, starts)
        return Encoded(self.network.condense(states), live)

    def factors(self, encoded: Encoded, points: Index, hidden: Mask | None = None) -> Tensor:
        """What multiplies the baseline, on (window × hour, point)."""
        live = encoded.live
        if hidden is not None:
            live = live & torch.as_tensor(~hidden, device=self.device)[:, None]
        km, bearing = self.layout.distance_km[points], self.layout.bearing[points]
        near = 1 / (1 + (km / NEAR_KM) ** 2)
        kernels = np.stack([near, near * np.sin(bearing), near * np.cos(bearing), np.ones_like(km)])
        index = torch.as_tensor(points, device=self.device)
        field = self.network.project(encoded.channels, live, self.tensor(kernels), index)
        room = 1 - torch.einsum("pb,wbs->wsp", self.tensor(near), live.float()).clamp(max=1)
        field = field * room.repeat_interleave(STRIDE_HOURS, dim=1)
        return 1 + 0.5 * torch.tanh(2 * self.scales.error * field.flatten(0, 1))

    @torch.no_grad()
    def correct(
        self, baseline: Heights, buoys: xr.Dataset, rows: Index, points: Index | slice
    ) -> Heights:
        """The baseline's heights (row, point), corrected."""
        series = feature_array(buoys, self.scales.features)
        points = np.arange(len(self.layout.distance_km))[points]
        starts, window = np.unique(window_starts(buoys["time"].values, rows), return_inverse=True)
        corrected = baseline.copy()
        for first in range(0, starts.size, WINDOWS_AT_ONCE):
            encoded = self.encode(series, starts[first : first + WINDOWS_AT_ONCE])
            here = np.flatnonzero((window >= first) & (window < first + WINDOWS_AT_ONCE))
            hours = (window[here] - first) * WINDOW_HOURS + rows[here] - starts[window[here]]
            for column in range(0, points.size, POINTS_AT_ONCE):
                some = slice(column, column + POINTS_AT_ONCE)
                corrected[here, some] *= self.factors(encoded, points[some]).cpu().numpy()[hours]
        return corrected

    def save(self, layout: Layout) -> bytes:
        """The trained weights. Points that only `layout` has get the shared projection alone."""
        weights = self.network.trained()
        found = torch.as_tensor(matching(layout.points, self.layout.points), device=self.device)
        weights["own"] = weights["own"][found] * (found >= 0)[:, None]
        return pack(weights, {"recipe": asdict(self.recipe), "scales": asdict(self.scales)})

    @classmethod
    def load(cls, data: bytes, layout: Layout) -> Self:
        weights, facts = unpack(data)
        orca = cls(Recipe(**facts["recipe"]), Scales(**facts["scales"]), layout)
        orca.network.load_state_dict(weights, strict=False)
        return orca
