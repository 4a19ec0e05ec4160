"""The 33 h low-pass, for measured series and for forecasts that are only 72 h long."""

from functools import lru_cache
from typing import Any

import numpy as np

from currentcast.core.arrays import Floats, HourlyVectors
from currentcast.som.lowpass import HALF_WIDTH_HOURS, lowpass

MIN_LEADS = 36
# (variance, period in hours, memory in hours) of what a coastal current holds.
_MEAN_VARIANCE = 100  # so large that the mean is free
_PRIOR = ((1.0, np.inf, 60), (2.0, 12.42, 300), (0.5, 24.5, 150), (0.2, 17.0, 40), (0.1, 6.21, 300))


def lowpass_measured(vectors: HourlyVectors) -> HourlyVectors:
    """Low-passed values only where something was measured, so that no filled value is scored."""
    smooth = lowpass(vectors.real) + 1j * lowpass(vectors.imag)
    return np.where(np.isfinite(vectors), smooth, np.nan).astype(np.complex64)


def lowpass_forecast(forecast: Floats) -> Floats:
    """Filter (component, forecaster, lead, cell) along the leads that each forecaster covers."""
    smooth = np.full_like(forecast, np.nan)
    for index, leads in enumerate(np.isfinite(forecast[0]).any(axis=-1)):
        if leads.sum() >= MIN_LEADS:
            rows = slice(None) if leads.all() else leads
            smooth[:, index, rows] = _operator(leads.tobytes()) @ forecast[:, index, rows]
    return smooth


@lru_cache(maxsize=128)
def _operator(leads: bytes) -> Floats:
    """The filter applied to the likeliest continuation of a forecast past both its ends.

    Cutting the filter short there instead would let a quarter of the tide through.
    """
    hours = np.flatnonzero(np.frombuffer(leads, bool))
    lag = np.arange(-HALF_WIDTH_HOURS, len(leads) + HALF_WIDTH_HOURS)[:, None] - hours
    covariance: Any = _MEAN_VARIANCE + sum(
        variance * np.cos(2 * np.pi * lag / period) * np.exp(-np.abs(lag) / memory)
        for variance, period, memory in _PRIOR
    )
    inner = hours + HALF_WIDTH_HOURS
    operator = lowpass(covariance - _MEAN_VARIANCE)[inner] + _MEAN_VARIANCE
    return (operator @ np.linalg.inv(covariance[inner])).astype(np.float32)
