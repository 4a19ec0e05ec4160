"""The EOF autoregression of Frolov et al. 2012: 48 h of amplitudes and wind stress, iterated."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solve

from currentcast.core.arrays import Amplitudes, Floats, Hours, Index, Numbers, Windows, as_pairs
from currentcast.forecast.experts.memory import interpolate_gaps
from currentcast.forecast.hours import LEADS, evenly_spaced
from currentcast.som.subspace import leading_eofs

ORDER_HOURS = 48
MOST_EOFS = 12
STRESS_MODES = 2
PENALTIES = (30.0, 300.0, 3000.0)  # in hours of a typical amplitude's variance


@dataclass(frozen=True)
class Autoregression:
    eofs: Floats  # (eof, 2 × mode): real EOFs, within the complex modes
    own: Floats  # (hour × eof, eof)
    forced: Floats  # (hour × stress component, eof)

    def predict(self, past: Windows, stress: Windows, age: Hours) -> Amplitudes:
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
            forcing = as_pairs(stress[group[:, None], np.minimum(hours, -1), :STRESS_MODES])
            for step in range(steps):
                window = slice(step, step + ORDER_HOURS)
                state[:, ORDER_HOURS + step] = state[:, window].reshape(len(group), -1) @ self.own
                if forcing.size:
                    lagged = forcing[:, window].reshape(len(group), -1)
                    state[:, ORDER_HOURS + step] += lagged @ self.forced
            wanted = ORDER_HOURS - 1 + age[group, None] + LEADS
            result[group] = state[np.arange(len(group))[:, None], wanted]
        return (result @ self.eofs).view(np.complex64)


def _windows(series: Numbers, ends: Index, length: int) -> Numbers:
    """(window, hour, column) ending at rows `ends`, with zeros outside the series."""
    padded = np.pad(series, ((length, len(LEADS)), (0, 0)))
    return sliding_window_view(padded, length, axis=0).transpose(0, 2, 1)[ends + 1]


def fit_autoregressions(
    amplitudes: Amplitudes, stress: Amplitudes, folds: list[slice]
) -> list[Autoregression]:
    """Fit (hour, mode) amplitudes without each fold, then on everything.

    `stress` is (hour, mode), with no columns if there is no wind. The ridge penalty is the one
    whose 72 h forecasts are best on the folds left out.
    """
    seen = np.isfinite(amplitudes[:, 0])
    eofs, variance = leading_eofs(as_pairs(amplitudes[seen]), MOST_EOFS)
    filled = interpolate_gaps(amplitudes[None])[0]
    scores, forcing = as_pairs(filled) @ eofs.T, as_pairs(stress[:, :STRESS_MODES])
    typical = variance.mean() + 1e-12
    scale = np.float32(np.sqrt(typical / (np.mean(forcing**2) + 1e-12)) / 3 if forcing.size else 1)
    rows = np.flatnonzero(seen[1:] & seen[:-1]) + 1
    grams, moments, trials = [], [], []
    for part in folds:
        inside = rows[(rows >= part.start) & (rows < part.stop)]
        lagged = (
            _windows(scores, inside - 1, ORDER_HOURS),
            _windows(forcing * scale, inside, ORDER_HOURS),
        )
        design = np.hstack([x.reshape(len(x), ORDER_HOURS * x.shape[2]) for x in lagged])
        grams.append((design.T @ design).astype(float))
        moments.append((design.T @ scores[inside]).astype(float))
        trials.append(evenly_spaced(inside, 40))
    whole_gram, whole_moment = np.sum(grams, axis=0), np.sum(moments, axis=0)

    def fit(gram: Floats, moment: Floats, penalty: float) -> Autoregression:
        ridge = gram + penalty * typical * np.eye(len(gram))
        weights = solve(ridge, moment, assume_a="pos", check_finite=False).astype(np.float32)
        own, forced = np.split(weights, [ORDER_HOURS * len(eofs)])
        return Autoregression(eofs, own, forced * scale)

    def error(fitted: Autoregression, issues: Index) -> float:
        if not len(issues):
            return 0.0
        winds = _windows(stress, issues + len(LEADS), ORDER_HOURS + len(LEADS))
        ahead = fitted.predict(_windows(filled, issues, ORDER_HOURS), winds, 0 * issues)
        truth = amplitudes[np.minimum(issues[:, None] + LEADS, len(seen) - 1)]
        return float(np.nansum(np.abs(ahead - truth) ** 2))

    held_in = [(whole_gram - g, whole_moment - m) for g, m in zip(grams, moments, strict=True)]
    fits = [[fit(*sums, penalty) for sums in held_in] for penalty in PENALTIES]
    best = int(np.argmin([sum(map(error, by_fold, trials, strict=False)) for by_fold in fits]))
    return [*fits[best], fit(whole_gram, whole_moment, PENALTIES[best])]
