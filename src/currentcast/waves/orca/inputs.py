"""What Orca reads: the prompt, the buoys' Z-order codes, and patches of their series."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from currentcast.core.arrays import Floats, Index, Times
from currentcast.core.timesteps import HOUR
from currentcast.waves.layout import Layout
from currentcast.waves.records import FEATURES
from currentcast.waves.settings import GPT2, Waves

WINDOW_HOURS = 24
PATCH_HOURS = 12
STRIDE_HOURS = 6
PATCHES = WINDOW_HOURS // STRIDE_HOURS
Z_BITS = 6  # for the row, and as many for the column


@dataclass(frozen=True)
class Recipe:
    """How Orca is built and trained. Turning off a switch is an ablation."""

    language_model: str = GPT2
    steps: int = Waves.model_fields["steps"].default
    alpha: float = Waves.model_fields["alpha"].default
    learning_rate: float = 5e-4
    seed: int = 0
    prompt: bool = True
    positions: bool = True
    pretrained: bool = True


@dataclass(frozen=True)
class Checkpoint:
    """Where a run of Orca keeps its state, so that it can go on after a kill."""

    load: Callable[[], bytes | None] = lambda: None
    save: Callable[[bytes], None] = lambda state: None


def prompt_text(features: list[str]) -> str:
    """The five parts: actor, information, target, features and data."""
    return " ".join(
        [
            "You are an oceanographer.",
            "Moored buoys measure the sea, and waves travel between them.",
            "Estimate the significant wave height over the whole area.",
            f"Features: {', '.join(FEATURES[name] for name in features)}.",
            f"Data: a buoy's position, then patches of {PATCH_HOURS} hourly values.",
        ]
    )


def z_order(rows: Index, columns: Index, bits: int = Z_BITS) -> Floats:
    """The binary digits of each cell's place on the Z-order curve, most significant first."""
    digits = np.stack([rows, columns], axis=1)[:, None] >> np.arange(bits)[::-1, None] & 1
    return digits.reshape(len(rows), -1).astype(np.float32)


def buoy_codes(layout: Layout) -> Floats:
    """Each buoy's code on a square grid laid over the points of the estimate."""

    def cells(buoys: Floats, points: Floats) -> Index:
        share = (buoys - points.min()) / np.maximum(np.ptp(points), 1e-6)
        return np.clip(share * 2**Z_BITS, 0, 2**Z_BITS - 1).astype(np.intp)

    origin = layout.points["lon"].values[0] - 180  # so that no region is cut by the date line
    east = [(places["lon"].values - origin) % 360 for places in (layout.buoys, layout.points)]
    return z_order(cells(layout.buoys["lat"].values, layout.points["lat"].values), cells(*east))


def feature_array(buoys: xr.Dataset, features: list[str]) -> Floats:
    """(time, buoy, feature); a feature that the buoys no longer send is missing."""
    absent = np.full(buoys["hs"].shape, np.nan, np.float32)
    return np.stack([buoys[name].values if name in buoys else absent for name in features], axis=2)


def patches(series: Floats, starts: Index) -> Floats:
    """(window, buoy, patch, hour, feature) of (time, buoy, feature), for windows at these rows.

    Patch k ends in hour k × stride of its window, the first of the hours that it is used for.
    """
    ends = starts[:, None] + STRIDE_HOURS * np.arange(PATCHES)
    rows = ends[..., None] + np.arange(1 - PATCH_HOURS, 1)
    values = series[np.clip(rows, 0, len(series) - 1)]
    values[(rows < 0) | (rows >= len(series))] = np.nan
    return values.transpose(0, 3, 1, 2, 4)


def window_starts(times: Times, rows: Index) -> Index:
    """The row at which each row's window starts: midnight, wherever the record begins."""
    return rows - (times[rows] - np.datetime64(0, "h")) // HOUR % WINDOW_HOURS
