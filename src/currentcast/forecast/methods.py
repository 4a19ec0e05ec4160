"""Every forecast method, by name. Each turns a Situation into u + iv on (issue, lead, cell)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from currentcast.core.arrays import NO_VECTOR, Forecasts, HourlyVectors, Index, Vectors
from currentcast.forecast.experts.anomalies import MODAL
from currentcast.forecast.history import PAST_HOURS
from currentcast.forecast.hours import LEADS
from currentcast.forecast.situation import Situation

WIND_DECAY = 0.95  # by the hour, of the weight on the wind past the end of its run


def hybrid(now: Situation) -> Forecasts:
    """Tides, plus the experts' anomalies, blended by lead."""
    model = now.model
    leads = np.minimum(LEADS + now.history.age(now.issues)[:, None], LEADS[-1])
    wind_share = now.has_wind.astype(np.float32)
    for lead in range(1, len(LEADS)):
        wind_share[:, lead] = np.maximum(wind_share[:, lead], WIND_DECAY * wind_share[:, lead - 1])
    without, with_wind = model.weights[:, leads - 1].astype(np.float32)
    weights = without + wind_share[..., None] * (with_wind - without)
    weights = weights.transpose(2, 0, 1)[..., None]
    result = model.modes.field((weights[: len(MODAL)] * now.modal).sum(axis=0))
    local = model.experts.by_cell(now.history, now.local, now.issues)
    for weight, anomaly in zip(weights[len(MODAL) :], local, strict=True):
        anomaly *= weight
        result += anomaly
    result += now.tide
    return result


def combined(now: Situation) -> Forecasts:
    """`hybrid`, moved toward the corrected ocean model plus a forecast of what that leaves.

    Where no run reaches, it is `hybrid`.
    """
    result = now.once(hybrid).copy()
    if (remainder := now.remainder) is not None and (combination := now.model.combination):
        own = result[..., now.remainder_places]
        toward = np.nan_to_num(now.corrected + hybrid(remainder) - own)
        result[..., now.remainder_places] = own + combination.shares[:, None] * toward
    return result


def som(now: Situation) -> Forecasts:
    """The current pattern of the unit with the nearest wind (Vilibić et al. 2016)."""
    assert now.model.patterns.joint is not None
    return now.model.patterns.joint.currents[now.units]


def eof_ar(now: Situation) -> Forecasts:
    """Tides, plus an autoregression of EOF amplitudes under wind stress (Frolov et al. 2012)."""
    return now.tide + now.model.modes.field(now.modal[MODAL.index("autoregression")])


def tidal_persistence(now: Situation) -> Forecasts:
    """Tides, plus the mean of what they left over the last 25 h."""
    return now.tide + np.nan_to_num(now.daily_mean)[:, None]


def latest(measured: HourlyVectors, rows: Index, otherwise: Vectors) -> Vectors:
    """(row, cell): each cell's last value up to `rows`, within PAST_HOURS."""
    result = measured[rows]
    for values, row in zip(result, rows, strict=True):
        cells = np.flatnonzero(np.isnan(values))
        back = measured[max(row - PAST_HOURS, 0) : row + 1, cells][::-1]
        values[cells] = back[np.isfinite(back).argmax(axis=0), np.arange(len(cells))]
    return np.where(np.isnan(result), otherwise, result)


def persistence(now: Situation) -> Forecasts:
    """The last measured vector, or the mean where there is none."""
    rows = now.issues - now.history.first_hour
    return latest(now.measured, rows, now.model.climatology)[:, None]


def climatology(now: Situation) -> Forecasts:
    """The mean of the training period."""
    return now.model.climatology[None, None]


def roms(now: Situation) -> Forecasts:
    """The newest available run of the ocean model."""
    cells = now.model.trained_cells
    if now.roms is None:
        return np.full((1, 1, len(cells)), NO_VECTOR, np.complex64)
    return now.roms.at(now.issues[:, None], now.valid, cells)


@dataclass(frozen=True)
class Method:
    predict: Callable[[Situation], Forecasts]  # may leave out axes that it is constant along
    needs: Literal["wind", "roms", "combination"] | None = None


METHODS = frozendict(
    {
        "hybrid": Method(hybrid),
        "combined": Method(combined, needs="combination"),
        "som": Method(som, needs="wind"),
        "eof-ar": Method(eof_ar),
        "tidal-persistence": Method(tidal_persistence),
        "persistence": Method(persistence),
        "climatology": Method(climatology),
        "roms": Method(roms, needs="roms"),
    }
)
