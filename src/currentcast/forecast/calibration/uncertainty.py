"""radius90: how far from the `hybrid` vector the measured one falls, nine times in ten."""

from dataclasses import dataclass

import numpy as np

from currentcast.core.arrays import Floats, Hours, Mask
from currentcast.forecast.hours import LEADS
from currentcast.forecast.regression import mean_present

COVERAGE = 0.9
LEAST_WIDENING = 1.02  # of the radius, when an input is lost
SHORT_RECORD_DAYS = 0.7  # a few held-out days understate the errors of those to come
_LEAD_GROUPS = np.split(LEADS - 1, [1, 2, 3, 5, 8, 12, 18, 26, 36, 48, 60])
# The exponents of a cell's usual and recent anomaly and hourly change, at lead 1 and at lead 72.
_PRIOR = np.array([[0.2, 0.8, 0.1, 0.7], [0.8, 0.2, 0.5, 0.15]])
_PRIOR_DAYS = 20
_QUANTILE_SAMPLES = 8000
_FAR = (np.log(LEADS) / np.log(LEADS[-1]))[:, None]


def _log_scale(exponents: Floats, activity: Floats, leads: Hours = LEADS) -> Floats:
    far = _FAR[leads - 1]
    by_lead = ((1 - far) * exponents[0] + far * exponents[1]).astype(np.float32)
    return by_lead @ activity.transpose(0, 2, 1)


def log_activity(usual: Floats, relative: Floats) -> Floats:
    """(issue, cell, 4): the logs of each cell's usual activity, and of recent over usual."""
    return np.concatenate([np.broadcast_to(np.log(usual), relative.shape), relative], axis=-1)


@dataclass(frozen=True)
class ErrorRadius:
    """radius90 by lead, times a power law in each cell's activity."""

    exponents: Floats  # (2, 4)
    radii: Floats  # (radar?, wind?, lead), for a log activity of zero

    def radius(self, activity: Floats, wind: Mask, age: Hours) -> Floats:
        """(issue, lead, cell) in m/s; `wind` is (issue, lead) and `age` the radar's, by issue."""
        windy = wind.astype(int)
        # An old field is a forecast at a longer lead, and in the end as good as none.
        reach = LEADS + age[:, None]
        leads = np.minimum(reach, LEADS[-1])
        fresh = self.radii[1, windy, leads - 1]
        stale = np.clip(reach / LEADS[-1] - 1, 0, 1)
        radius = (1 - stale) * fresh + stale * self.radii[0, windy, -1]
        scale = np.exp(_log_scale(self.exponents, activity, leads))
        return radius.astype(np.float32)[..., None] * scale


def fit_error_radius(errors: Floats, activity: Floats, weight: Floats, days: float) -> ErrorRadius:
    """Calibrate on held-out distances (radar?, wind?, issue, lead, cell), NaN where unmeasured."""
    exponents = _fit_exponents(errors[1, 1], activity, days)
    log_scale = _log_scale(exponents, activity)
    typical = log_scale.mean(axis=(0, 2))
    scaled = errors / np.exp(log_scale - typical[:, None])
    radii = np.array([[_quantiles(case, weight) for case in by_wind] for by_wind in scaled])
    # Rising with lead; either envelope alone would turn sampling noise into a bias.
    below = np.minimum.accumulate(radii[..., ::-1], axis=-1)[..., ::-1]
    radii = (np.maximum.accumulate(radii, axis=-1) + below) / 2
    radii *= 1 + SHORT_RECORD_DAYS / days
    # Sampling noise must not make a forecast look surer for having lost an input.
    if not np.array_equal(errors[:, 0], errors[:, 1], equal_nan=True):
        radii[1, 0] = np.maximum(radii[1, 0], LEAST_WIDENING * radii[1, 1])
    radii[0] = np.maximum(radii[0], LEAST_WIDENING * radii[1])
    radii[0, 0] = radii[0].max(axis=0)
    return ErrorRadius(exponents, np.maximum(radii, 1e-6) / np.exp(typical))


def _fit_exponents(errors: Floats, activity: Floats, days: float) -> Floats:
    """Regress the log of the (issue, lead, cell) errors on the log activity, about the prior."""
    seen = np.isfinite(errors)
    excess = np.log(errors + 0.2 * np.nanmean(errors) + 1e-9) - _log_scale(_PRIOR, activity)
    excess = np.where(seen, excess - mean_present(excess, axis=(0, 2))[:, None], 0)
    centred = activity - activity[seen.any(axis=1)].mean(axis=0)
    ends = np.hstack([1 - _FAR, _FAR])
    shares = np.einsum("ilc,la,lb->icab", seen, ends, ends, optimize=True)
    gram = np.einsum("icab,icj,ick->ajbk", shares, centred, centred, optimize=True).reshape(8, 8)
    moment = np.einsum("ilc,la,icj->aj", excess, ends, centred, optimize=True).ravel()
    ridge = gram + _PRIOR_DAYS * seen.sum() / days * np.eye(8)
    return _PRIOR + np.linalg.solve(ridge, moment).reshape(2, 4)


def _quantiles(errors: Floats, weight: Floats) -> Floats:
    """By lead, the COVERAGE quantile of (issue, lead, cell) errors, pooled over nearby leads."""
    by_value = np.broadcast_to(weight[..., None], errors.shape)
    leads, quantiles = [], []
    for group in _LEAD_GROUPS:
        seen = np.isfinite(errors[:, group])
        if seen.any():
            step = seen.sum() // _QUANTILE_SAMPLES + 1
            values, weights = (x[:, group][seen][::step] for x in (errors, by_value))
            leads.append(group.mean() + 1)
            quantiles.append(np.quantile(values, COVERAGE, weights=weights, method="inverted_cdf"))
    return np.interp(LEADS, leads, quantiles)
