"""The EOF autoregression of Frolov et al. 2012: 48 h of amplitudes and wind stress, iterated."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.linalg import solve

from currentcast.core.arrays import as_pairs
from currentcast.forecast.experts.memory import bridge
from currentcast.forecast.hours import LEADS, spread_evenly
from currentcast.som.subspace import leading_eofs

ORDER_HOURS = 48
MOST_EOFS = 12
STRESS_MODES = 2
PENALTIES = (30.0, 300.0, 3000.0)  # in hours of a typical amplitude's variance


@dataclass(frozen=True)
class Autoregression:
    eofs: NDArray  # (eof, 2 × mode): real EOFs, within the complex modes
    own: NDArray  # (hour × eof, eof)
    forced: NDArray  # (hour × stress component, eof)

    def predict(self, past: NDArray, stress: NDArray, age: NDArray) -> NDArray:
        """Amplitudes (issue, lead, mode) from gap-free `past` windows that ended `age` hours ago.

        `stress` is (issue, hour, mode) and ends at the last lead.
        """
        count, width = len(past), len(self.eofs)
        result = np.empty((count, len(LEADS), width), np.float32)
        for group in filter(len, (np.flatnonzero(age == 0), np.flatnonzero(age > 0))):
            steps = len(LEADS) + int(age[group].max())
            state = np.zeros((len(group), ORDER_HOURS + steps, width), np.float32)
            state[:, :ORDER_HOURS] = as_pairs(past[group, -ORDER_HOURS:]) @ self.eofs.T
            hours = np.arange(1 - ORDER_HOURS, steps) - len(LEADS) - age[group, None]
            push = as_pairs(stress[group[:, None], np.minimum(hours, -1), :STRESS_MODES])
            for step in range(steps):
                window = slice(step, step + ORDER_HOURS)
                state[:, ORDER_HOURS + step] = state[:, window].reshape(len(group), -1) @ self.own
                if push.size:
                    state[:, ORDER_HOURS + step] += (
                        push[:, window].reshape(len(group), -1) @ self.forced
                    )
            wanted = ORDER_HOURS - 1 + age[group, None] + LEADS
            result[group] = state[np.arange(len(group))[:, None], wanted]
        return (result @ self.eofs).view(np.complex64)


def _windows(series: NDArray, ends: NDArray, length: int) -> NDArray:
    """(window, hour, column) ending at rows `ends`, with zeros outside the series."""
    padded = np.pad(series, ((length, len(LEADS)), (0, 0)))
    return sliding_window_view(padded, length, axis=0).transpose(0, 2, 1)[ends + 1]


def fit_autoregressions(
    amplitudes: NDArray, stress: NDArray, folds: list[slice]
) -> list[Autoregression]:
    """Fit (hour, mode) amplitudes without each fold, then on everything.

    `stress` is (hour, mode), with no columns if there is no wind. The ridge penalty is the one
    whose 72 h forecasts are best on the folds left out.
    """
    seen = np.isfinite(amplitudes[:, 0])
    eofs, variance = leading_eofs(as_pairs(amplitudes[seen]), MOST_EOFS)
    bridged = bridge(amplitudes[None])[0]
    scores, push = as_pairs(bridged) @ eofs.T, as_pairs(stress[:, :STRESS_MODES])
    typical = variance.mean() + 1e-12
    scale = np.float32(np.sqrt(typical / (np.mean(push**2) + 1e-12)) / 3 if push.size else 1)
    rows = np.flatnonzero(seen[1:] & seen[:-1]) + 1
    grams, moments, trials = [], [], []
    for part in folds:
        inside = rows[(rows >= part.start) & (rows < part.stop)]
        lagged = (
            _windows(scores, inside - 1, ORDER_HOURS),
            _windows(push * scale, inside, ORDER_HOURS),
        )
        design = np.hstack([x.reshape(len(x), ORDER_HOURS * x.shape[2]) for x in lagged])
        grams.append((design.T @ design).astype(float))
        moments.append((design.T @ scores[inside]).astype(float))
        trials.append(spread_evenly(inside, 40))
    whole_gram, whole_moment = np.sum(grams, axis=0), np.sum(moments, axis=0)

    def fit(gram: NDArray, moment: NDArray, penalty: float) -> Autoregression:
        ridge = gram + penalty * typical * np.eye(len(gram))
        weights = solve(ridge, moment, assume_a="pos", check_finite=False).astype(np.float32)
        own, forced = np.split(weights, [ORDER_HOURS * len(eofs)])
        return Autoregression(eofs, own, forced * scale)

    def error(fitted: Autoregression, issues: NDArray) -> float:
        if not len(issues):
            return 0.0
        weather = _windows(stress, issues + len(LEADS), ORDER_HOURS + len(LEADS))
        ahead = fitted.predict(_windows(bridged, issues, ORDER_HOURS), weather, 0 * issues)
        truth = amplitudes[np.minimum(issues[:, None] + LEADS, len(seen) - 1)]
        return float(np.nansum(np.abs(ahead - truth) ** 2))

    fits = [
        [
            fit(whole_gram - g, whole_moment - m, penalty)
            for g, m in zip(grams, moments, strict=True)
        ]
        for penalty in PENALTIES
    ]
    best = int(np.argmin([sum(map(error, by_fold, trials, strict=False)) for by_fold in fits]))
    return [*fits[best], fit(whole_gram, whole_moment, PENALTIES[best])]
