"""Forecasts of each part of the training period by experts fitted on the other parts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from currentcast.core.arrays import (
    NO_VECTOR,
    Floats,
    Forecasts,
    HourlyVectors,
    Hours,
    Index,
    Mask,
    Vectors,
)
from currentcast.forecast.calibration import blend
from currentcast.forecast.calibration.uncertainty import ErrorRadius, fit_error_radius
from currentcast.forecast.experts.anomalies import LOCAL, MODAL, Experts, Forcing
from currentcast.forecast.history import History, fill_forward
from currentcast.forecast.hours import LEADS, evenly_spaced
from currentcast.forecast.methods import latest
from currentcast.forecast.modes import Modes
from currentcast.forecast.patterns import JointMap
from currentcast.forecast.regression import mean_present, power
from currentcast.forecast.situation import WIND_WINDOW
from currentcast.forecast.wind.modes import WindRuns
from currentcast.records.models import Errors

MOST_ISSUES = 300
HINDSIGHT_WEIGHT = 0.02  # of a forecast whose wind came from runs that it could not have had
PARTS = frozendict(
    wind=("wind",),
    regimes=("regimes",),
    memory=("unforced", "radar"),
    autoregression=("autoregression",),
    local=LOCAL,
)


@dataclass(frozen=True)
class Trials:
    """Held-out forecasts of the anomaly at a sample of cells."""

    issues: Hours
    forecasts: Vectors  # (wind?, expert, issue, lead, cell)
    truth: Forecasts  # (issue, lead, cell); NaN outside the issue's fold
    weight: Floats  # (issue, lead)
    foreseen: Mask  # (issue, lead): the wind was measured later, so no error may be claimed with it
    days: float

    @property
    def names(self) -> tuple[str, ...]:
        return (MODAL + LOCAL)[: self.forecasts.shape[1]]

    def blended(self, weights: Floats, wind: int) -> Forecasts:
        return np.einsum("le,eilc->ilc", weights.astype(np.float32), self.forecasts[wind])

    def as_issued(self, by_wind: Vectors) -> Forecasts:
        """Of (wind?, issue, lead, cell) values, those with wind only if it had been forecast."""
        return np.where(self.foreseen[..., None], by_wind[0], by_wind[-1])

    def misses(self, weights: Floats) -> Vectors:
        """The truth less the blend, on (radar?, wind?, issue, lead, cell)."""
        forced = np.isin(self.names, ("wind", "regimes"))
        result = np.empty((2, 2, *self.truth.shape), np.complex64)
        for radar, wind in np.ndindex(2, 2):
            case, used = min(wind, len(self.forecasts) - 1), weights[wind] * (radar or forced)
            result[radar, wind] = self.truth - self.blended(used, case)
        return result

    def rmse(self, anomaly: Vectors | float) -> float:
        return float(np.sqrt(mean_present(power(self.truth - anomaly))))


@dataclass(frozen=True)
class HeldOut:
    """A model's trials, and the means to repeat them at other issue times."""

    trials: Trials
    repeat: Callable[[Hours], Trials]
    weights: Floats
    cells: Index  # their ids
    history: History
    measured: HourlyVectors  # at those cells, on the hours of `history`
    activity: Floats  # (issue, cell, 4): see `log_activity`

    def misses(self, issues: Hours | None = None) -> Vectors:
        return (self.trials if issues is None else self.repeat(issues)).misses(self.weights)


def run_trials(
    history: History,
    modes: Modes,
    experts: list[Experts],
    folds: list[slice],
    wind: tuple[WindRuns, Vectors, JointMap] | None,
    issues: Hours | None = None,
) -> Trials:
    """`modes` covers the cells of `history`. Each issue gets the wind runs available then."""
    seen = np.flatnonzero(np.isfinite(history.amplitudes[:, 0]))
    rows = evenly_spaced(seen[min(24, len(seen) // 8) :], MOST_ISSUES)
    rows = rows if issues is None else issues - history.first_hour
    local = [fill_forward(series) for series in history.local]
    issues = history.first_hour + rows
    truth = history.windows(history.anomalies, issues + LEADS[-1], len(LEADS))
    forecasts = np.zeros((2 if wind else 1, len(MODAL) + len(local), *truth.shape), np.complex64)
    weight, foreseen = np.ones(truth.shape[:2]), np.zeros(truth.shape[:2], bool)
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
            unknown = entry < 0
            entry[unknown] = runs.find(np.inf, hours[unknown])
            weight[part] = np.where(unknown[:, -len(LEADS) :], HINDSIGHT_WEIGHT, 1)
            foreseen[part] = (unknown & runs.is_measured(entry))[:, -len(LEADS) :]
            forcing = Forcing.of(runs.windows(hours, entry), daily, joint)
            modal = fitted.modal(history, issues[part], forcing, update=False)
            forecasts[1, : len(MODAL), part] = modes.field(modal)
    return Trials(issues, forecasts, truth, weight, foreseen, len(seen) / 24)


def fit_blend(trials: Trials) -> tuple[Floats, Errors]:
    """Weights (wind?, lead, expert), and the RMSE as each part joins the mean and the tides."""
    fits = []
    for wind, forecasts in enumerate(trials.forecasts):
        weight = trials.weight if wind else np.ones_like(trials.weight)
        sums = blend.products(forecasts, trials.truth, weight)
        prior = blend.prior_weights(trials.names, wind=bool(wind))
        days = trials.days * float(weight.mean() / weight.max())
        fits.append((sums, prior, days, weight))
    weights = np.stack([blend.fit_weights(*fit[:3]) for fit in (fits[0], fits[-1])])
    mostly_foreseen = np.average(trials.foreseen, weights=trials.weight) > 0.5
    sums, prior, days, weight = fits[0 if mostly_foreseen else -1]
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
    return weights, parts


def calibrate(held_out: HeldOut) -> ErrorRadius:
    """Fit radius90 to the errors with and without radar and wind."""
    trials, errors = held_out.trials, np.sqrt(power(held_out.misses()))
    return fit_error_radius(errors, held_out.activity, trials.weight, trials.days)


def validate(
    trials: Trials, weights: Floats, history: History, measured: HourlyVectors, folds: list[slice]
) -> Errors:
    """The held-out RMSE of each method that needs no map or ocean model."""
    rows = trials.issues - history.first_hour
    tide = history.windows(measured, trials.issues + LEADS[-1], len(LEADS)) - trials.truth
    means = np.array([mean_present(np.delete(measured, fold, axis=0), axis=0) for fold in folds])
    mean = means[np.searchsorted([fold.stop for fold in folds], rows, side="right")]
    hybrid = np.stack([trials.blended(weights[0], 0), trials.blended(weights[1], -1)])
    return {
        "hybrid": trials.rmse(trials.as_issued(hybrid)),
        "eof-ar": trials.rmse(trials.as_issued(trials.forecasts[:, MODAL.index("autoregression")])),
        "tidal-persistence": trials.rmse(np.nan_to_num(history.daily_mean(trials.issues))[:, None]),
        "persistence": trials.rmse(latest(measured, rows, mean)[:, None] - tide),
        "climatology": trials.rmse(mean[:, None] - tide),
    }
