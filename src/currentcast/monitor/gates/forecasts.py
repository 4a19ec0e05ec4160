"""The gate on a forecast: complete, physically possible, and made from what it claims."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from currentcast.core.arrays import Index
from currentcast.core.timesteps import HOUR
from currentcast.forecast.inputs import ForecastInputs
from currentcast.forecast.issuing import BASES, RADAR_DOWN_HOURS
from currentcast.forecast.runs import LONGEST_STEP_HOURS
from currentcast.records.currents import WITH_RADAR, WITH_WIND


class Verdict(NamedTuple):
    refused: str  # why it may not be published; empty if it may
    unused: float  # the share of the newest vectors that lie where the model knows none, if most


def judge_forecast(
    issued: xr.Dataset, inputs: ForecastInputs, trained_cells: Index, speed_limit: float
) -> Verdict:
    """Judge what one issue would publish, without trusting what the forecaster says of itself."""
    issue = issued["issue_time"].values[0]
    # `combined` is built on `hybrid`, so a fault in either counts.
    judged = np.isin(issued["forecaster"].values, ["hybrid", issued.attrs["published"]])
    u, v = (issued[name].values[judged, 0][..., trained_cells] for name in "uv")
    speed = np.hypot(u, v).max(axis=0)
    lacking = ~np.isfinite(speed + issued["radius90"].values[0][:, trained_cells])
    basis = np.array(BASES)[issued["basis"].values[0]]
    times = inputs.totals["time"].values
    recent = (times <= issue) & (times >= issue - RADAR_DOWN_HOURS * HOUR)
    measured = np.isfinite(inputs.totals["u"].values[recent])
    measured = measured[measured.any(axis=1)]
    windy = issue + issued["lead"].values[np.isin(basis, WITH_WIND)] * HOUR
    refused = ""
    if lacking.any():
        refused = f"it lacks {lacking.sum():,} of its {lacking.size:,} vectors"
    elif speed.max() > speed_limit:
        refused = f"it holds an impossible speed of {speed.max():.1f} m/s (limit {speed_limit:g})"
    elif np.isin(basis, WITH_RADAR).any() and not measured[:, trained_cells].any():
        refused = f"it claims the radar, which measured nothing in {RADAR_DOWN_HOURS} h"
    elif windy.size and not _has_wind(inputs.wind, windy[-1]):
        refused = f"it claims wind up to {windy[-1].astype('M8[h]')}:00, where there is none"
    newest = measured[-1:]  # a few stray vectors, in an hour of bad reception, tell nothing
    enough = newest.sum() >= max(len(trained_cells) / 10, 1)
    known = newest[:, trained_cells].sum() / newest.sum() if enough else 1
    return Verdict(refused, round(1 - float(known), 2) if known < 0.5 else 0)


def _has_wind(wind: xr.Dataset | None, time: np.datetime64) -> bool:
    if wind is None:
        return False
    near = np.abs(wind["time"].values - time) <= LONGEST_STEP_HOURS * HOUR
    return bool(np.isfinite(wind["u"].values[near]).any())
