"""The currents that the wind drives: a linear response with memory, and the SOM's wind regimes."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from currentcast.core.arrays import (
    Amplitudes,
    Floats,
    Index,
    Mask,
    Numbers,
    Vectors,
    Windows,
    real_times_complex,
)
from currentcast.forecast.experts.oscillators import inertial_frequency
from currentcast.forecast.regression import power
from currentcast.forecast.wind.modes import WindWindows

KERNEL_HOURS = 144
DECAY_HOURS, INERTIAL_DECAY_HOURS = (0.3, 3, 8, 20, 50), (10, 40)  # of the kernels


def daily_cycle(winds: WindWindows) -> Vectors:
    """The mean wind by hour of day, in two harmonics. The tidal fit already holds its effect."""
    angle = 2 * np.pi * np.arange(24) / 24
    terms = np.stack([np.ones(24), *(f(n * angle) for n in (1, 2) for f in (np.cos, np.sin))], 1)
    design = terms[winds.hours[winds.available] % 24]
    gram = design.T @ design + np.diag([1e-6, 24, 24, 24, 24])
    coefficients = np.linalg.solve(gram, design.T @ winds.columns[winds.available])
    return (terms @ coefficients).astype(np.complex64)


def _kernels(lat: float) -> Vectors:
    """(kernel, lag): plain decays, and those of a slab that rings at the inertial frequency."""
    lag = np.arange(KERNEL_HOURS)
    rates: list[complex] = [-1 / hours for hours in DECAY_HOURS]
    rates += [2j * np.pi * inertial_frequency(lat) - 1 / hours for hours in INERTIAL_DECAY_HOURS]
    kernels = np.exp(np.outer(rates, lag).real.clip(-30) + 1j * np.outer(rates, lag).imag)
    return (kernels / np.abs(kernels).sum(axis=1, keepdims=True)).astype(np.complex64)


def _channels(anomalies: Windows) -> Numbers:
    """Wind and stress, and their mirror images, which let a coast favour one direction."""
    return np.concatenate([anomalies[..., :-1], anomalies[..., :-1].conj()], axis=-1)


def convolve(windows: Numbers, kernels: Numbers) -> Numbers:
    """Pass (window, hour, input) through causal (lag, input, output) kernels."""
    hours = windows.shape[1]
    size = fft.next_fast_len(hours + len(kernels))
    spectrum = fft.fft(windows.transpose(1, 0, 2), size, axis=0) @ fft.fft(kernels, size, axis=0)
    return fft.ifft(spectrum, axis=0, overwrite_x=True)[:hours].transpose(1, 0, 2)


@dataclass(frozen=True)
class Response:
    kernels: Vectors  # (lag, channel, mode)
    regimes: Vectors  # (regime, mode): what each regime adds to the linear response

    def linear(self, anomalies: Windows) -> Amplitudes:
        return convolve(_channels(anomalies), self.kernels)

    def by_regime(self, memberships: Floats) -> Amplitudes:
        flat = real_times_complex(memberships.reshape(-1, len(self.regimes)), self.regimes)
        return flat.reshape(*memberships.shape[:-1], -1)


def _whiten(values: Numbers, seen: Mask) -> Numbers:
    """Take off most of the recent mean, so that slow flow of other causes does not sway the fit."""
    recent = np.append(0, np.exp(-np.arange(KERNEL_HOURS) / 12) / 12.5).astype(np.float32)
    present = np.column_stack([np.where(seen[:, None], values, 0), seen])
    sums = convolve(present.T[..., None], recent[:, None, None])[:, seen, 0].T
    return values[seen] - 0.9 * sums[:, :-1] / (sums[:, -1:].real + 0.02)


def _ridge_by_fold(design: Numbers, target: Numbers, fold: Index, folds: int) -> Numbers:
    """Coefficients (fit, term, mode) without each fold and then with all.

    Each mode's penalty is the one with the least error on the folds left out.
    """
    parts = [(design[fold == k], target[fold == k]) for k in range(folds)]
    grams = np.array([x.conj().T @ x for x, _ in parts], complex)
    moments = np.array([x.conj().T @ y for x, y in parts], complex)
    values, vectors = np.linalg.eigh(np.append(grams.sum(0) - grams, [grams.sum(0)], axis=0))
    turned = vectors.conj().transpose(0, 2, 1) @ np.append(
        moments.sum(0) - moments, [moments.sum(0)], axis=0
    )
    penalties = (values[-1].mean() + 1e-12) * np.geomspace(0.01, 1000, 11)
    fits = vectors @ (turned / (values[..., None] + penalties[:, None, None, None]))
    errors = (fits[:, :-1].conj() * (grams @ fits[:, :-1] - 2 * moments)).real.sum(axis=(1, 2))
    best = errors.argmin(axis=0)
    return fits[best, :, :, np.arange(len(best))].transpose(1, 2, 0).astype(np.complex64)


def fit_responses(
    amplitudes: Amplitudes,
    winds: WindWindows,
    daily: Vectors,
    memberships: Floats,
    folds: list[slice],
    lat: float,
) -> list[Response]:
    """The response of (hour, mode) amplitudes: without each fold, then on everything."""
    channels = _channels(winds.anomalies(daily))[0]
    kernels = _kernels(lat)
    # Wind and stress are each scaled as a whole, so that their weaker modes are shrunk more.
    kind = np.tile(np.arange(channels.shape[1] // 2) >= winds.modes, 2)
    size = np.sqrt([power(channels[:, kind == k]).sum(axis=1).mean() + 1e-12 for k in kind])
    lagged = convolve((channels / size).T[..., None].astype(np.complex64), kernels.T[:, None])
    design = lagged.transpose(1, 0, 2).reshape(len(channels), -1)

    seen = np.isfinite(amplitudes[:, 0]) & winds.available[0]
    fold = np.searchsorted([part.stop for part in folds], np.flatnonzero(seen), side="right")
    design, target = _whiten(design, seen), _whiten(amplitudes, seen)
    linear = _ridge_by_fold(design, target, fold, len(folds))
    regimes = _ridge_by_fold(
        _whiten(memberships, seen), target - design @ linear[-1], fold, len(folds)
    )
    weights = linear.reshape(len(linear), len(size), len(kernels), -1) / size[:, None, None]
    lags = np.einsum("kl,fckm->flcm", kernels, weights).astype(np.complex64)
    return [Response(*fit) for fit in zip(lags, regimes, strict=True)]
