"""radius90: how far from the `hybrid` vector the measured one falls, nine times in ten."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from currentcast.forecast.hours import LEADS

COVERAGE = 0.9
# The exponents of a cell's usual and recent anomaly and hourly change, at lead 1 and at lead 72.
_PRIOR = np.array([[0.2, 0.8, 0.1, 0.7], [0.8, 0.2, 0.3, 0.35]])
_FAR = (np.log(LEADS) / np.log(LEADS[-1]))[:, None]


def _log_scale(exponents: NDArray, conditions: NDArray) -> NDArray:
    by_lead = ((1 - _FAR) * exponents[0] + _FAR * exponents[1]).astype(np.float32)
    return by_lead @ conditions.transpose(0, 2, 1)


def conditions(usual: NDArray, liveliness: NDArray) -> NDArray:
    """(issue, cell, 4): the logs of each cell's usual activity, and of the recent over the usual."""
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
        fresh = self.radii[1, windy, np.minimum(reach, LEADS[-1]) - 1]
        stale = np.clip(reach / LEADS[-1] - 1, 0, 1)
        radius = (1 - stale) * fresh + stale * self.radii[0, windy, -1]
        return radius.astype(np.float32)[..., None] * np.exp(_log_scale(self.exponents, given))


def fit_spread(misses: NDArray, given: NDArray, weight: NDArray, days: float) -> Spread:
    """Calibrate on held-out distances (radar?, wind?, issue, lead, cell), NaN where unmeasured."""
    best = misses[1, 1]
    seen = np.isfinite(best)
    excess = np.log(best + 0.2 * np.nanmean(best) + 1e-9) - _log_scale(_PRIOR, given)
    excess = np.where(seen, excess, 0)
    excess = (
        excess
        - excess.sum(axis=(0, 2), keepdims=True)
        / np.maximum(seen.sum(axis=(0, 2), keepdims=True), 1)
    ) * seen
    centred = given - given[seen.any(axis=1)].mean(axis=0)
    ends = np.hstack([1 - _FAR, _FAR])
    shares = np.einsum("ilc,la,lb->icab", seen, ends, ends, optimize=True)
    gram = np.einsum("icab,icj,ick->ajbk", shares, centred, centred, optimize=True).reshape(8, 8)
    moment = np.einsum("ilc,la,icj->aj", excess, ends, centred, optimize=True).ravel()
    pull = seen.sum() * 1.0 / days
    exponents = _PRIOR + np.linalg.solve(gram + pull * np.eye(8), moment).reshape(2, 4)

    scaled = misses / np.exp(_log_scale(exponents, given))
    trust = np.broadcast_to(weight[..., None], best.shape)
    radii = np.full((2, 2, len(LEADS)), np.nan)
    groups = np.split(np.arange(len(LEADS)), [1, 2, 3, 5, 8, 12, 18, 26, 36, 48, 60])
    groups = [group for group in groups if seen[:, group].any()]
    for case in np.ndindex(2, 2):
        quantiles = []
        for group in groups:
            picked = seen[:, group]
            values, weights = scaled[case][:, group][picked], trust[:, group][picked]
            step = len(values) // 8000 + 1
            quantiles.append(
                np.quantile(
                    values[::step], COVERAGE, weights=weights[::step], method="inverted_cdf"
                )
            )
        radii[case] = np.interp(LEADS, [LEADS[group].mean() for group in groups], quantiles)
    # Few held-out days understate the spread of the days to come.
    radii = np.maximum.accumulate(radii, axis=-1) * (1 + 1.0 / days)
    radii[1, 0] = np.maximum(
        radii[1, 0], radii[1, 1] * (1.02 if (misses[1, 0] != best)[seen].any() else 1)
    )
    radii[0] = np.maximum(radii[0], 1.02 * radii[1])
    radii[0, 0] = np.maximum(
        radii[0, 0], radii[0, 1] * radii[1, 0] / (radii[1, 1] + 1e-12) * 0 + radii[0, 1]
    )
    return Spread(exponents, np.maximum(radii, 1e-6))
