"""Forecasts of each part of the training period by experts fitted on the other parts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from currentcast.core.arrays import NO_VECTOR
from currentcast.forecast.calibration import blend
from currentcast.forecast.calibration.uncertainty import Spread, conditions, fit_spread
from currentcast.forecast.experts.anomalies import LOCAL, MODAL, Experts, Forcing
from currentcast.forecast.history import History, carried
from currentcast.forecast.hours import LEADS, spread_evenly
from currentcast.forecast.methods import latest
from currentcast.forecast.modes import Modes
from currentcast.forecast.patterns import JointMap
from currentcast.forecast.regression import mean_present, power
from currentcast.forecast.situation import WIND_WINDOW
from currentcast.forecast.wind.modes import WindRuns
from currentcast.records.models import Errors

MOST_ISSUES = 300
HINDSIGHT_WEIGHT = 0.02  # of a forecast whose wind came from runs that it could not have had
PARTS = {
    "wind": ("wind",),
    "regimes": ("regimes",),
    "memory": ("unforced", "radar"),
    "autoregression": ("autoregression",),
    "local": LOCAL,
}


@dataclass(frozen=True)
class Trials:
    """Held-out forecasts of the anomaly at a sample of cells."""

    issues: NDArray
    forecasts: NDArray  # (wind?, expert, issue, lead, cell)
    truth: NDArray  # (issue, lead, cell); NaN outside the issue's fold
    weight: NDArray  # (issue, lead)
    days: float

    @property
    def names(self) -> tuple[str, ...]:
        return (MODAL + LOCAL)[: self.forecasts.shape[1]]

    def blended(self, weights: NDArray, wind: int) -> NDArray:
        return np.einsum("le,eilc->ilc", weights.astype(np.float32), self.forecasts[wind])

    def rmse(self, anomaly: NDArray | float) -> float:
        return float(np.sqrt(mean_present(power(self.truth - anomaly))))


def run_trials(
    history: History,
    modes: Modes,
    experts: list[Experts],
    folds: list[slice],
    wind: tuple[WindRuns, NDArray, JointMap] | None,
) -> Trials:
    """`modes` covers the cells of `history`. Wind is taken as it was known at each issue."""
    seen = np.flatnonzero(np.isfinite(history.amplitudes[:, 0]))
    rows = spread_evenly(seen[min(24, len(seen) // 8) :], MOST_ISSUES)
    local = [carried(series) for series in history.local]
    issues = history.first_hour + rows
    truth = history.windows(history.anomalies, issues + LEADS[-1], len(LEADS))
    forecasts = np.zeros((2 if wind else 1, len(MODAL) + len(local), *truth.shape), np.complex64)
    weight = np.ones(truth.shape[:2])
    for fold, fitted in zip(folds, experts, strict=False):
        part = slice(*np.searchsorted(rows, [fold.start, fold.stop]))
        if not len(rows[part]):
            continue
        truth[part][rows[part, None] + LEADS >= fold.stop] = NO_VECTOR
        forecasts[:, len(MODAL) :, part] = fitted.by_cell(history, local, issues[part])
        modal = fitted.modal(history, issues[part], None, update=False)
        forecasts[0, : len(MODAL), part] = modes.field(modal)
        if wind:
            runs, daily, joint = wind
            hours = issues[part, None] + WIND_WINDOW
            entry = runs.find(issues[part, None], hours)
            weight[part] = np.where(entry[:, -len(LEADS) :] < 0, HINDSIGHT_WEIGHT, 1)
            entry[entry < 0] = runs.find(np.inf, hours[entry < 0])
            forcing = Forcing.of(runs.weather(hours, entry), daily, joint)
            modal = fitted.modal(history, issues[part], forcing, update=False)
            forecasts[1, : len(MODAL), part] = modes.field(modal)
    return Trials(issues, forecasts, truth, weight, len(seen) / 24)


def fit_blend(trials: Trials) -> tuple[NDArray, Errors]:
    """Weights (wind?, lead, expert), and the RMSE as each part joins the mean and the tides."""
    weights = []
    for wind, forecasts in enumerate(trials.forecasts):
        weight = trials.weight if wind else np.ones_like(trials.weight)
        sums = blend.products(forecasts, trials.truth, weight)
        prior = blend.prior_weights(trials.names, wind=bool(wind))
        days = trials.days * float(weight.mean() / weight.max())
        weights.append(blend.fit_weights(sums, prior, days))
    count = (np.isfinite(trials.truth).sum(axis=2) * weight).sum()
    parts, used = {"tides": float(np.sqrt(sums[:, -1, -1].sum() / count))}, []
    for part, members in PARTS.items():
        joining = [
            k for k, name in enumerate(trials.names) if name in members and sums[:, k, k].any()
        ]
        if joining:
            used += joining
            some = sums[:, [*used, -1]][:, :, [*used, -1]]
            error = blend.squared_error(some, blend.fit_weights(some, prior[used], days))
            parts[part] = float(np.sqrt(error.sum() / count))
    return np.stack([weights[0], weights[-1]]), parts


def calibrate(trials: Trials, weights: NDArray, history: History, usual: NDArray) -> Spread:
    """Fit radius90 to the misses with and without radar and wind."""
    forced = np.isin(trials.names, ("wind", "regimes"))
    misses = np.empty((2, 2, *trials.truth.shape), np.float32)
    for radar, wind in np.ndindex(2, 2):
        case = min(wind, len(trials.forecasts) - 1)
        forecast = trials.blended(weights[wind] if radar else weights[wind] * forced, case)
        misses[radar, wind] = np.sqrt(power(trials.truth - forecast))
    given = conditions(usual, history.liveliness(trials.issues, usual))
    return fit_spread(misses, given, trials.weight, trials.days)


def validate(
    trials: Trials, weights: NDArray, history: History, measured: NDArray, folds: list[slice]
) -> Errors:
    """The held-out RMSE of each method that needs no map or ocean model."""
    rows = trials.issues - history.first_hour
    tide = history.windows(measured, trials.issues + LEADS[-1], len(LEADS)) - trials.truth
    means = np.array([mean_present(np.delete(measured, fold, axis=0), axis=0) for fold in folds])
    mean = means[np.searchsorted([fold.stop for fold in folds], rows, side="right")]
    return {
        "hybrid": trials.rmse(trials.blended(weights[1], -1)),
        "eof-ar": trials.rmse(trials.forecasts[-1, MODAL.index("autoregression")]),
        "tidal-persistence": trials.rmse(np.nan_to_num(history.daily_mean(trials.issues))[:, None]),
        "persistence": trials.rmse(latest(measured, rows, mean)[:, None] - tide),
        "climatology": trials.rmse(mean[:, None] - tide),
    }
