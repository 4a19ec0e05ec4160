"""What a series' own past says of its future: a Wiener predictor from a fitted rotary spectrum.

The spectrum is a sum of damped oscillators, slow, inertial and tidal, with non-negative powers.
That takes far fewer numbers than a regression on lags, so a month of data supports weeks of memory.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.linalg import solve_toeplitz

from currentcast.forecast.hours import LEADS, last_seen
from currentcast.forecast.regression import power

MEMORY_HOURS = 480
_LAGS = 1024
_DAY, _M2, _S2, _O1 = 1 / 24, 1 / 12.4206, 1 / 12, 1 / 25.8193


def inertial_frequency(lat: float) -> float:
    """Cycles an hour; negative, which is clockwise, in the north."""
    return float(-2 * np.sin(np.deg2rad(lat)) / 23.9345)


def _oscillators(lat: float) -> tuple[NDArray, NDArray]:
    """Each oscillator's autocorrelation (oscillator, lag), and its share in a typical sea."""
    table = [(0.0, hours, 1.0) for hours in (0.01, 1.5, 4, 12, 36, 100, 300, 1500)]
    table += [(inertial_frequency(lat), hours, 0.3) for hours in (6, 16, 40, 100)]
    for sign in (1, -1):
        table += [(sign / period, period * 0.35, 0.1) for period in (40, 72, 130, 250)]
        table += [(sign * f, hours, 0.05) for f in (_DAY, _M2) for hours in (8, 30, 120, 600)]
        table += [
            (sign * f, 400, 0.02)
            for f in (_S2, _O1, 1 / 12.6583, _M2 + _S2, 2 * _M2 + _S2, 3 * _DAY)
        ]
        table += [(sign * n * _M2, hours, 0.01) for n in (1.5, 2, 3, 4) for hours in (8, 60, 600)]
    frequency, hours, share = np.array(table).T
    rate = 2j * np.pi * frequency - 1 / hours
    return np.exp(
        np.maximum(np.outer(rate.real, np.arange(_LAGS)), -30)
        + 1j * np.outer(rate.imag, np.arange(_LAGS))
    ), share / share.sum()


def lagged_products(series: NDArray) -> tuple[NDArray, NDArray]:
    """Σ x(t + k) x*(t) of (hour, series) values with gaps, and how many pairs there were."""
    seen = np.isfinite(series.T)
    size = fft.next_fast_len(len(series) + _LAGS)
    products = fft.ifft(power(fft.fft(np.where(seen, series.T, 0), size)))[:, :_LAGS]
    pairs = fft.irfft(power(fft.rfft(seen.astype(np.float32), size)), size)[:, :_LAGS]
    return products, pairs


def fit_memory(series: NDArray, lat: float, *, pooled: bool = False) -> NDArray:
    """One-step prediction filters (series, lag) for (hour, series) values; one for all if `pooled`.

    The powers maximise the Whittle likelihood of the periodogram, as the gaps would blur it
    (Sykulski et al. 2019), with a weak pull toward a typical sea.
    """
    products, pairs = lagged_products(series)
    pairs = pairs.mean(axis=0)
    if pooled:
        products = products.mean(axis=0, keepdims=True)
    hours = max(pairs[0], 1)
    correlation, typical = _oscillators(lat)
    taper = 1 - np.arange(_LAGS) / _LAGS

    def spectrum(covariance: NDArray) -> NDArray:
        return np.maximum(fft.hfft(covariance * taper, 2 * _LAGS), 1e-6).astype(np.float32)

    shapes = spectrum(correlation * np.maximum(pairs, np.arange(_LAGS) == 0) / hours)
    observed = spectrum(products / (products[:, :1].real + 1e-20))
    weight = hours / (2 * _LAGS) / 0.3
    powers = np.tile(typical.astype(np.float32), (len(observed), 1))
    for _ in range(60):
        inverse = 1 / (powers @ shapes)
        gain = weight * powers * ((observed * inverse**2) @ shapes.T)
        loss = weight * powers * (inverse @ shapes.T)
        powers = (powers * (gain + 1) / (loss + (powers / typical) ** 0.3)).astype(np.float32)
    covariance = powers @ correlation[:, : MEMORY_HOURS + 1]
    covariance[:, 0] *= 1.0001
    return np.array([solve_toeplitz(c[:-1], c[1:]) for c in covariance], np.complex64)


def predictor(filters: NDArray, steps: int) -> NDArray:
    """Weights (series, step, hour) on a window of hours, oldest first, for 1 to `steps` ahead."""
    weights = np.zeros((steps, *filters.shape), np.complex64)
    weights[0] = filters
    for step in range(1, steps):
        weights[step] = weights[step - 1, :, :1] * filters
        weights[step, :, :-1] += weights[step - 1, :, 1:]
    return np.ascontiguousarray(weights.transpose(1, 0, 2)[..., ::-1])


def remember(filters: NDArray, windows: NDArray, age: NDArray) -> NDArray:
    """Forecast (issue, lead, series) from (issue, hour, series) windows that ended `age` hours ago."""
    weights = predictor(filters, len(LEADS) + int(age.max()))
    result = np.empty((len(windows), len(LEADS), len(filters)), np.complex64)
    for hours in np.unique(age):
        past = np.ascontiguousarray(windows[age == hours].transpose(2, 1, 0))
        result[age == hours] = (weights[:, hours : hours + len(LEADS)] @ past).transpose(2, 1, 0)
    return result


def bridge(windows: NDArray) -> NDArray:
    """Fill the empty hours of (issue, hour, series) windows from both sides.

    Short gaps get a straight line, and long ones relax to the window's mean.
    """
    seen = np.isfinite(windows[..., 0])
    length = seen.shape[1]
    result = np.where(seen[..., None], windows, 0)
    weights = (seen / (seen.sum(axis=1, keepdims=True) + 24)).astype(np.complex64)
    mean = (weights[:, None] @ result)[:, 0]
    issue, hour = np.nonzero(~seen)
    before = last_seen(seen, axis=1)[issue, hour]
    after = length - 1 - last_seen(seen[:, ::-1], axis=1)[issue, length - 1 - hour]
    fade = 16
    left = np.where(before < 0, 0, np.exp((before - hour) / fade))[:, None]
    right = np.where(after >= length, 0, np.exp((hour - after) / fade))[:, None]
    level = mean[issue]
    result[issue, hour] = level + (
        left * (1 - right**2) * (result[issue, before] - level)
        + right * (1 - left**2) * (result[issue, after % length] - level)
    ) / (1 - (left * right) ** 2)
    return result
