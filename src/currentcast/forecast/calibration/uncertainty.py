"""radius90: how far from the `hybrid` vector the measured one falls, nine times in ten."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from currentcast.forecast.hours import LEADS
from currentcast.forecast.regression import mean_present

COVERAGE = 0.9
LEAST_WIDENING = 1.02
# The exponents of a cell's usual and recent anomaly and hourly change, at lead 1 and at lead 72.
_PRIOR = np.array([[0.2, 0.8, 0.1, 0.7], [0.8, 0.2, 0.5, 0.15]])
_PRIOR_DAYS = 20
_FAR = (np.log(LEADS) / np.log(LEADS[-1]))[:, None]


def _log_scale(exponents: NDArray, conditions: NDArray, leads: NDArray = LEADS) -> NDArray:
    far = _FAR[leads - 1]
    by_lead = ((1 - far) * exponents[0] + far * exponents[1]).astype(np.float32)
    return by_lead @ conditions.transpose(0, 2, 1)


def conditions(usual: NDArray, liveliness: NDArray) -> NDArray:
    """(issue, cell, 4): the logs of each cell's usual activity, and of recent over usual."""
    return np.concatenate([np.broadcast_to(np.log(usual), liveliness.shape), liveliness], axis=-1)


@dataclass(frozen=True)
class Spread:
    exponents: NDArray  # (2, 4)
    radii: NDArray  # (radar?, wind?, lead), for conditions of zero

    def radius(self, given: NDArray, wind: NDArray, age: NDArray) -> NDArray:
        """(issue, lead, cell) in m/s; `wind` is (issue, lead) and `age` the radar's, by issue."""
        windy = wind.astype(int)
        # An old field is a forecast at a longer lead, and in the end as good as none.
        reach = LEADS + age[:, None]
        leads = np.minimum(reach, LEADS[-1])
        fresh = self.radii[1, windy, leads - 1]
        stale = np.clip(reach / LEADS[-1] - 1, 0, 1)
        radius = (1 - stale) * fresh + stale * self.radii[0, windy, -1]
        return radius.astype(np.float32)[..., None] * np.exp(
            _log_scale(self.exponents, given, leads)
        )


def fit_spread(misses: NDArray, given: NDArray, weight: NDArray, days: float) -> Spread:
    """Calibrate on held-out distances (radar?, wind?, issue, lead, cell), NaN where unmeasured."""
    exponents = _fit_exponents(misses[1, 1], given, days)
    log_scale = _log_scale(exponents, given)
    typical = log_scale.mean(axis=(0, 2))
    scaled = misses / np.exp(log_scale - typical[:, None])
    radii = np.array([[_quantiles(case, weight) for case in by_wind] for by_wind in scaled])
    # Rising with lead; either envelope alone would turn sampling noise into a bias.
    below = np.minimum.accumulate(radii[..., ::-1], axis=-1)[..., ::-1]
    radii = (np.maximum.accumulate(radii, axis=-1) + below) / 2
    radii *= 1 + 0.7 / days  # a few held-out days understate the spread of those to come
    # Sampling noise must not make a forecast look surer for having lost an input.
    if not np.array_equal(misses[:, 0], misses[:, 1], equal_nan=True):
        radii[1, 0] = np.maximum(radii[1, 0], LEAST_WIDENING * radii[1, 1])
    radii[0] = np.maximum(radii[0], LEAST_WIDENING * radii[1])
    radii[0, 0] = radii[0].max(axis=0)
    return Spread(exponents, np.maximum(radii, 1e-6) / np.exp(typical))


def _fit_exponents(misses: NDArray, given: NDArray, days: float) -> NDArray:
    """Regress the log of the (issue, lead, cell) misses on the conditions, about the prior."""
    seen = np.isfinite(misses)
    excess = np.log(misses + 0.2 * np.nanmean(misses) + 1e-9) - _log_scale(_PRIOR, given)
    excess = np.where(seen, excess - mean_present(excess, axis=(0, 2))[:, None], 0)
    centred = given - given[seen.any(axis=1)].mean(axis=0)
    ends = np.hstack([1 - _FAR, _FAR])
    shares = np.einsum("ilc,la,lb->icab", seen, ends, ends, optimize=True)
    gram = np.einsum("icab,icj,ick->ajbk", shares, centred, centred, optimize=True).reshape(8, 8)
    moment = np.einsum("ilc,la,icj->aj", excess, ends, centred, optimize=True).ravel()
    return _PRIOR + np.linalg.solve(
        gram + _PRIOR_DAYS * seen.sum() / days * np.eye(8), moment
    ).reshape(2, 4)


def _quantiles(misses: NDArray, weight: NDArray) -> NDArray:
    """By lead, the COVERAGE quantile of (issue, lead, cell) misses, pooled over nearby leads."""
    trust = np.broadcast_to(weight[..., None], misses.shape)
    leads, quantiles = [], []
    for group in np.split(LEADS - 1, [1, 2, 3, 5, 8, 12, 18, 26, 36, 48, 60]):
        seen = np.isfinite(misses[:, group])
        if seen.any():
            values, weights = (
                x[:, group][seen][:: seen.sum() // 8000 + 1] for x in (misses, trust)
            )
            leads.append(group.mean() + 1)
            quantiles.append(np.quantile(values, COVERAGE, weights=weights, method="inverted_cdf"))
    return np.interp(LEADS, leads, quantiles)
