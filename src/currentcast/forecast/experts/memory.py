"""Forecasts of a series from its own past, by the Wiener predictor of its rotary spectrum."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.linalg import solve_toeplitz

from currentcast.core.arrays import Floats, Hours, Mask, Vectors, Windows
from currentcast.forecast.experts.oscillators import fit_powers, oscillators, update_powers
from currentcast.forecast.hours import LEADS, last_seen
from currentcast.forecast.regression import power

MEMORY_HOURS = 480
GAP_DECAY_HOURS = 16  # the correlation time with which gaps are interpolated
LEADING = 3  # the series, of most variance, whose spectra and gains each forecast refits
GAIN_HOURS = 400  # how fast the past stops counting in `gains`


@dataclass(frozen=True)
class WienerFilter:
    """Windows are (issue, hour, series), and ended `age` hours before their issue times."""

    lat: float
    powers: Floats  # (series, oscillator)
    filters: Vectors  # (series, lag): the prediction of the next hour

    @classmethod
    def fit(cls, *fields: Vectors, lat: float, pooled: bool = False) -> WienerFilter:
        """From gappy (hour, series) fields. If `pooled`, a field's series share one spectrum."""
        powers = np.vstack([fit_powers(field, lat, pooled=pooled) for field in fields])
        return cls(lat, powers, _filters(powers, lat))

    def predictor(self, steps: int) -> Vectors:
        """Weights (series, step, hour) on a window, oldest hour first, for 1 to `steps` ahead."""
        weights = np.zeros((steps, *self.filters.shape), np.complex64)
        weights[0] = self.filters
        for step in range(1, steps):
            weights[step] = weights[step - 1, :, :1] * self.filters
            weights[step, :, :-1] += weights[step - 1, :, 1:]
        return np.ascontiguousarray(weights.transpose(1, 0, 2)[..., ::-1])

    def forecast(self, windows: Windows, age: Hours, update: Mask) -> Windows:
        """(issue, lead, series). For issues marked `update`, the window revises the spectrum."""
        filled = interpolate_gaps(windows)
        weights = self.predictor(len(LEADS) + int(age.max()))
        result = np.empty((len(windows), len(LEADS), len(self.filters)), np.complex64)
        for hours in np.unique(age):
            past = np.ascontiguousarray(filled[age == hours].transpose(2, 1, 0))
            ahead = weights[:, hours : hours + len(LEADS)] @ past
            result[age == hours] = ahead.transpose(2, 1, 0)
        if update.any():
            recent, start = (_leading_series(x[update]) for x in (windows, filled))
            trained = np.tile(self.powers[:LEADING], (len(recent), 1))
            powers = update_powers(trained, recent.reshape(len(trained), -1), self.lat)
            filters = _filters(powers, self.lat).reshape(start.shape)
            result[update, :, :LEADING] = _iterate(filters, start, age[update])
        return result

    def gains(self, windows: Windows, regressors: list[Windows], std: list[float]) -> Vectors:
        """The complex coefficients (issue, regressor) of the windows on some regressors.

        It is generalised least squares under the spectrum, with priors of mean 0 and `std`.
        """
        seen = np.isfinite(windows[..., :1])
        whitening = fft.fft(np.insert(-self.filters[:LEADING], 0, 1, axis=1), 2 * MEMORY_HOURS)
        fade = np.exp(np.arange(1 - MEMORY_HOURS, 1, dtype=np.float32) / (2 * GAIN_HOURS))
        # The first hours measured have no past to be whitened by.
        weight = fade * (seen & (np.cumsum(seen, axis=1) > 6)).transpose(0, 2, 1)

        def whitened(values: Windows) -> Vectors:
            filled = interpolate_gaps(np.where(seen, values[..., :LEADING], np.nan))
            waves = fft.fft(_leading_series(filled), 2 * MEMORY_HOURS) * whitening
            return fft.ifft(waves, overwrite_x=True)[..., :MEMORY_HOURS] * weight

        target = whitened(windows)
        hours = (weight**2).sum(axis=2, keepdims=True) + 1
        noise = np.sqrt(power(target).sum(axis=2, keepdims=True) / hours) + np.float32(1e-4)
        design = np.stack([whitened(regressor) / noise for regressor in regressors], axis=1)
        design = design.reshape(len(windows), len(regressors), -1)
        gram = design.conj() @ design.transpose(0, 2, 1) + np.diag(np.array(std) ** -2)
        moment = design.conj() @ (target / noise).reshape(len(windows), -1, 1)
        return np.linalg.solve(gram, moment)[..., 0].astype(np.complex64)


def _leading_series(windows: Windows) -> Vectors:
    return np.ascontiguousarray(windows[..., :LEADING].transpose(0, 2, 1))


def _filters(powers: Floats, lat: float) -> Vectors:
    covariance = powers @ oscillators(lat)[0][:, : MEMORY_HOURS + 1]
    covariance[:, 0] *= 1.0001
    filters = [solve_toeplitz(c[:-1], c[1:], check_finite=False) for c in covariance]
    return np.array(filters, np.complex64)


def _iterate(filters: Vectors, past: Vectors, age: Hours) -> Windows:
    """(issue, lead, series) from (issue, series, hour) values, each with a filter of its own."""
    steps = len(LEADS) + int(age.max())
    series = np.pad(past, ((0, 0), (0, 0), (0, steps)))
    weights = filters[..., ::-1].conj()
    for step in range(steps):
        series[..., MEMORY_HOURS + step] = np.vecdot(
            weights, series[..., step:][..., :MEMORY_HOURS]
        )
    return series[np.arange(len(age))[:, None], :, MEMORY_HOURS - 1 + age[:, None] + LEADS]


def interpolate_gaps(windows: Windows) -> Windows:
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
    left = np.where(before < 0, 0, np.exp((before - hour) / GAP_DECAY_HOURS))[:, None]
    right = np.where(after >= length, 0, np.exp((hour - after) / GAP_DECAY_HOURS))[:, None]
    level = mean[issue]
    result[issue, hour] = level + (
        left * (1 - right**2) * (result[issue, before] - level)
        + right * (1 - left**2) * (result[issue, after % length] - level)
    ) / (1 - (left * right) ** 2)
    return result
