"""The 33 h low-pass filter that separates weather-driven flow from tides and inertial motion."""

import numpy as np

from currentcast.core.arrays import Numbers

CUTOFF_HOURS = 33
HALF_WIDTH_HOURS = 48
LEAST_WEIGHT = 0.7  # with more of the window missing, tides leak through
_BLOCK_HOURS = 192

_LAGS = np.arange(-HALF_WIDTH_HOURS, HALF_WIDTH_HOURS + 1)
_WEIGHTS = (
    np.sinc(2 * _LAGS / CUTOFF_HOURS) * np.cos(np.pi * _LAGS / (2 * HALF_WIDTH_HOURS + 2)) ** 2
)
_WEIGHTS /= _WEIGHTS.sum()


def lowpass(values: Numbers, axis: int = 0, *, step: int = 1) -> Numbers:
    """Filter hourly values, real or complex, with a cosine-Lanczos window: half amplitude at 33 h.

    The weights are renormalised over the hours present. The result is NaN where those carry under
    70% of the window's weight, as in a long gap and the few hours at each end of the record.
    `step` keeps only every so many hours.
    """
    moved = np.moveaxis(np.asarray(values), axis, 0)
    dtype = np.result_type(moved.dtype, np.float32)
    real = np.finfo(dtype).dtype
    series = moved.reshape(len(moved), int(np.prod(moved.shape[1:])))
    hours = np.arange(0, len(series), step)
    result = np.full((len(hours), series.shape[1]), np.nan, dtype)
    if dtype.kind == "c":
        result.imag = np.nan
    rows = max(_BLOCK_HOURS // step, 1)
    for first in range(0, len(hours), rows):
        wanted = hours[first : first + rows]
        start = max(int(wanted[0]) - HALF_WIDTH_HOURS, 0)
        block = series[start : wanted[-1] + HALF_WIDTH_HOURS + 1]
        lag = start + np.arange(len(block)) - wanted[:, None]
        band = np.interp(lag, _LAGS, _WEIGHTS, left=0, right=0).astype(real)
        seen = np.isfinite(block)
        weight = band @ seen.astype(real)
        total = band @ np.ascontiguousarray(np.where(seen, block, 0), dtype).view(real)
        enough = weight >= LEAST_WEIGHT
        np.divide(total.view(dtype), weight, out=result[first : first + rows], where=enough)
    return np.moveaxis(result.reshape(len(hours), *moved.shape[1:]), 0, axis)
