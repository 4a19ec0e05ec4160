"""Rotary spectra as sums of damped oscillators, slow, inertial and tidal, with non-negative powers.

That takes far fewer numbers than a regression on lags, so a month of data supports weeks of memory.
The powers maximise the Whittle likelihood of the periodogram as the gaps would blur it
(Sykulski et al. 2019), under a prior.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from currentcast.core.arrays import Floats, Numbers, Vectors, as_pairs
from currentcast.forecast.regression import power

LAGS = 1024
RECENT_HOURS = 200  # how fast the past stops counting when powers are brought up to date
PRIOR_SAMPLES = 1.0  # how many independent samples a trained power is then worth
FIT_ROUNDS, UPDATE_ROUNDS = 60, 6
SIDEREAL_DAY_HOURS = 23.9345
_DAY, _M2, _S2, _O1, _N2 = 1 / 24, 1 / 12.4206, 1 / 12, 1 / 25.8193, 1 / 12.6583


def inertial_frequency(lat: float) -> float:
    """Cycles an hour; negative, which is clockwise, in the north."""
    return float(-2 * np.sin(np.deg2rad(lat)) / SIDEREAL_DAY_HOURS)


@lru_cache(maxsize=4)
def oscillators(lat: float) -> tuple[Numbers, Numbers]:
    """Each oscillator's autocorrelation (oscillator, lag), and its share in a typical sea."""
    table = [(0.0, hours, 1.0) for hours in (0.01, 1.5, 4, 12, 36, 100, 300, 1500)]
    table += [(inertial_frequency(lat), hours, 0.3) for hours in (6, 16, 40, 100)]
    minor = (_S2, _O1, _N2, _M2 + _S2, 2 * _M2 + _S2, 3 * _DAY)
    for sign in (1, -1):
        table += [(sign / period, period * 0.35, 0.1) for period in (40, 72, 130, 250)]
        table += [(sign * f, hours, 0.05) for f in (_DAY, _M2) for hours in (8, 30, 120, 600)]
        table += [(sign * f, 400, 0.02) for f in minor]
        table += [(sign * n * _M2, hours, 0.01) for n in (1.5, 2, 3, 4) for hours in (8, 60, 600)]
    frequency, hours, share = np.array(table).T
    lag = np.arange(LAGS)
    decay = np.maximum(-lag / hours[:, None], -30)
    return np.exp(decay + 2j * np.pi * frequency[:, None] * lag), share / share.sum()


def _lagged_products(series: Vectors) -> tuple[Numbers, Numbers]:
    """Σ x(t + k) x*(t) of (hour, series) values with gaps, and the mean number of pairs."""
    seen = np.isfinite(series.T)
    size = fft.next_fast_len(len(series) + LAGS)
    products = fft.ifft(power(fft.fft(np.where(seen, series.T, 0), size)))[:, :LAGS]
    pairs = fft.irfft(power(fft.rfft(seen.astype(np.float32), size)).mean(axis=0), size)[:LAGS]
    return products, pairs


def fit_powers(series: Vectors, lat: float, *, pooled: bool = False) -> Floats:
    """Powers (series, oscillator) of (hour, series) values; one set for all if `pooled`."""
    products, pairs = _lagged_products(series)
    if pooled:
        products = products.mean(axis=0, keepdims=True)
    hours = max(pairs[0], 1)
    correlation, typical = oscillators(lat)
    taper = 1 - np.arange(LAGS) / LAGS

    def spectrum(covariance: Numbers) -> Floats:
        tapered = (covariance * taper).astype(np.complex64)
        return np.maximum(fft.hfft(tapered, 2 * LAGS), 1e-6)

    shapes = spectrum(correlation * (np.maximum(pairs, np.arange(LAGS) == 0) / hours))
    observed = spectrum(products / (products[:, :1].real + 1e-20))
    weight, prior = np.float32(hours / (3 * LAGS)), typical.astype(np.float32)
    powers = np.tile(prior, (len(observed), 1))
    for _ in range(FIT_ROUNDS):
        inverse = 1 / (powers @ shapes)
        gain = weight * powers * ((observed * inverse**2) @ shapes.T)
        loss = weight * powers * (inverse @ shapes.T)
        powers *= (gain + 1) / (loss + (powers / prior) ** 0.5)
    return powers


def update_powers(trained: Floats, recent: Vectors, lat: float) -> Floats:
    """Move (series, oscillator) powers toward what `recent` (series, hour) values show.

    An instrument is replaced, or summer brings inertial motion, long before the next training.
    """
    length = recent.shape[1]
    age = np.arange(length, dtype=np.float32)[::-1]
    window = np.exp(-age / (2 * RECENT_HOURS)) * np.minimum(1, (age + 1) / 4)
    window = window * np.minimum(1, (length - age) / 24) * np.isfinite(recent)
    observed = power(fft.fft(np.nan_to_num(recent) * window, 2 * length)) + 1e-12
    pairs = fft.irfft(power(fft.rfft(window, 2 * length)))[:, :length]
    hours = pairs[:, :1] + 1e-6
    weight = hours**2 / ((window**4).sum(axis=1, keepdims=True) + 1e-6) / (2 * length)
    pairs /= hours
    pairs[:, 0] = 1
    correlation = as_pairs(oscillators(lat)[0][:, :length])
    both_signs = pairs * np.where(age[::-1] == 0, np.float32(1), np.float32(2))

    def overlap(spectra: Floats) -> Floats:
        """The product of `spectra` with each oscillator's blurred spectrum, taken by lag."""
        by_lag = fft.ihfft(spectra)[:, :length] * (2 * length * both_signs)
        return (by_lag.view(np.float32) @ correlation.T).clip(0)

    powers = trained
    for _ in range(UPDATE_ROUNDS):
        expected = fft.hfft((powers @ correlation).view(np.complex64) * pairs, 2 * length)
        inverse = 1 / np.maximum(expected, 1e-5)
        ratio = observed * inverse
        ratio /= ratio.mean(axis=1, keepdims=True)  # only the spectrum's shape matters
        gain, loss = (weight * powers * overlap(x) for x in (ratio * inverse, inverse))
        powers = powers * (gain + PRIOR_SAMPLES) / (loss + PRIOR_SAMPLES * powers / trained)
    return powers
