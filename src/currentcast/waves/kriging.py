"""Kriging in space and time, from the statistics of the wave model and of the buoys.

The buoys' long record gives their own climate, and fills in a silent one. The model, whose
record may be short, gives the pattern between them: its correlations are blended with a distance
kernel, and its mean and standard deviation are corrected towards the buoys'.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.optimize import minimize
from scipy.special import expit, logit

from currentcast.core.arrays import Floats, Index, Mask, Times
from currentcast.core.timesteps import HOUR
from currentcast.forecast.hours import evenly_spaced
from currentcast.waves.baselines import anomalies
from currentcast.waves.gaps import fit_gaussian
from currentcast.waves.layout import Layout
from currentcast.waves.linear import Linear, lagged
from currentcast.waves.records import Trial, reported, step_hours

WINDOWS = np.array([[0, 0], [1, 3], [4, 9], [10, 24]])  # hours back
POWER = 0.75  # errors grow with the sea, but more slowly than it
FIT_ROWS = 6000
TUNING_ROWS = 500
FOLDS = 3
# The model's bias as a field: its range, and the variances of its level and of its slope against
# the model's own value, relative to its local part.
BIAS_KM, BIAS_LEVEL, BIAS_SLOPE = 650, 10, 30
OFFSET_KM = 200  # how far from a buoy the nearest model point stops standing for it
MOST_BLEND, HALF_BLEND_DAYS = 0.85, 15  # the model's share, and the record that earns half of it
FLOOR = 1e-3  # keeps a flat series from dividing by zero


class Shape(NamedTuple):
    """The parameters of the covariance of standardised heights."""

    blend: float = 0.0  # the model's share; the rest is the kernel's
    range_km: float = 800
    range_hours: float = 33
    nugget: float = 0.03  # a buoy's own noise
    lag_nugget: float = 0.04
    bias_nugget: float = 0.07

    def moved(self, steps: Floats) -> Shape:
        """Steps are in the logit of the blend, and in the logarithm of the rest."""
        rest = np.array(self[1:]) * np.exp(steps[1:])
        return Shape(float(expit(logit(self.blend) + steps[0])), *rest.tolist())

    def kernel(self, km: Floats, hours: Floats) -> Floats:
        return np.exp(-np.hypot(km / self.range_km, hours / self.range_hours))


class Correlations(NamedTuple):
    """The wave model's correlations of its features at the buoys: among them, and with points."""

    among: Floats
    cross: Floats


class Kriging:
    """The statistics of one training period, from which a map is solved for any set of buoys."""

    def __init__(self, buoys: xr.Dataset, model: xr.Dataset | None, layout: Layout) -> None:
        self.layout, self.hs = layout, buoys["hs"].values
        rows = reported(self.hs)
        self.times = buoys["time"].values
        self.model_times = None if model is None else model["time"].values
        step = max(step_hours(t) for t in (self.times[rows], self.model_times) if t is not None)
        self.windows = WINDOWS[WINDOWS[:, 1] // step * step >= WINDOWS[:, 0]]
        count = self.hs.shape[1]
        self.buoy = np.tile(np.arange(count), len(self.windows))  # of each feature
        self.lag = np.repeat(self.windows.mean(axis=1), count)
        self.km = layout.between_km[np.ix_(self.buoy, self.buoy)]
        self.hours = self.lag[:, None] - self.lag
        self._fit_buoys(evenly_spaced(rows, FIT_ROWS))
        self.shape = Shape()
        self.model_mean = self.model_std = np.ones(len(layout.distance_km))
        if model is not None:
            self._fit_model(model)

    def _fit_buoys(self, rows: Index) -> None:
        values = lagged(self.hs, self.windows, rows, POWER)
        whole = self.hs.astype(float) ** POWER
        centre = np.nanmean(whole, axis=0)[self.buoy]
        scale = np.maximum(np.nanstd(whole, axis=0), FLOOR)[self.buoy]
        prior = Shape().kernel(self.km, self.hours) + Shape().nugget * np.eye(self.buoy.size)
        mean, covariance = fit_gaussian((values - centre) / scale, prior)
        std = np.sqrt(covariance.diagonal())
        self.centre, self.scale = np.maximum(centre + scale * mean, FLOOR), scale * std
        self.precision = np.linalg.inv(covariance / np.outer(std, std))

    def _fit_model(self, model: xr.Dataset) -> None:
        values = model["hs"].values ** np.float32(POWER)
        mean, self._field = anomalies(values)
        self.model_mean = np.maximum(mean, FLOOR)
        self.model_std = np.maximum(np.nanstd(values, axis=0), FLOOR)
        times = model["time"].values
        rows = (times - times[0]) // HOUR
        hourly = np.full((rows[-1] + 1, self.hs.shape[1]), np.nan)
        hourly[rows] = self._field[:, self.layout.nearest]
        self._under_buoys = np.nan_to_num(lagged(hourly, self.windows, rows)).astype(np.float32)
        self.whole = self.correlations(slice(None), slice(None))
        # A few storms say little about the pattern; even years of a model are not the sea.
        days = len(times) * step_hours(times) / 24
        self.shape = Shape(blend=MOST_BLEND * days / (days + HALF_BLEND_DAYS))

    def correlations(self, rows: Mask | slice, points: Index | slice) -> Correlations:
        features, field = self._under_buoys[rows], self._field[:, points][rows]
        features = features / np.maximum(np.linalg.norm(features, axis=0), FLOOR)
        cross = features.T @ field / np.maximum(np.linalg.norm(field, axis=0), FLOOR)
        features = features.astype(float)
        return Correlations(features.T @ features, cross.astype(float))

    def solve(
        self,
        hidden: Mask | None = None,
        points: Index | slice = slice(None),
        shape: Shape | None = None,
        correlations: Correlations | None = None,
    ) -> Linear:
        """The map to `points` that would have been made had the hidden buoys never existed."""
        shape, layout = shape or self.shape, self.layout
        kept = np.ones(self.hs.shape[1], bool) if hidden is None else ~hidden
        distance_km = layout.distance_km[points].T
        among = shape.kernel(self.km, self.hours)
        cross = shape.kernel(distance_km[self.buoy], self.lag[:, None])
        if self.model_times is not None:
            model = correlations or Correlations(self.whole.among, self.whole.cross[:, points])
            # The model's correlations apply to a buoy only if it has a point near it.
            weight = np.exp(-((layout.offset_km / OFFSET_KM) ** 2))[self.buoy]
            own = np.sqrt(1 - weight**2)
            modelled = np.outer(weight, weight) * model.among + np.outer(own, own) * among
            among = among + shape.blend * (modelled - among)
            cross = cross + shape.blend * (weight[:, None] * model.cross - cross)
        among = among + np.diag(np.where(self.lag > 0, shape.lag_nugget, shape.nugget))
        used = kept[self.buoy]
        weights = np.zeros_like(cross)
        weights[used] = np.linalg.solve(among[np.ix_(used, used)], cross[used])
        mean = self._corrected(self.model_mean, self.centre[: kept.size], kept, points, shape)
        std = self._corrected(self.model_std, self.scale[: kept.size], kept, points, shape)
        return Linear(
            self.windows, POWER, self.centre, self.scale, self.precision, weights * std, mean
        )

    def _corrected(
        self, modelled: Floats, measured: Floats, kept: Mask, points: Index | slice, shape: Shape
    ) -> Floats:
        """A statistic of the model, times the buoys' ratio to it kriged to the points."""
        layout = self.layout
        under = np.log(modelled[layout.nearest[kept]])
        here = np.log(modelled[points])
        # Buoys in open water say nothing of how the bias goes on into a sheltered bay.
        level, levels = np.clip(here, under.min(), under.max()) - under.mean(), under - under.mean()

        def covariance(km: Floats, others: Floats) -> Floats:
            return np.exp(-km / BIAS_KM) + BIAS_LEVEL + BIAS_SLOPE * np.outer(others, levels)

        noise = np.diag(shape.bias_nugget + (layout.offset_km[kept] / 100) ** 2)
        among = covariance(layout.between_km[np.ix_(kept, kept)], levels) + noise
        factors = np.linalg.solve(among, np.log(measured[kept]) - under)
        return np.exp(here + covariance(layout.distance_km[points][:, kept], level) @ factors)

    def tune(self, trials: list[Trial], penalty: float) -> None:
        """Move the shape to where the trials' error is least; `penalty` weighs its squared move.

        Each stretch of time is predicted with the model's correlations from the other stretches.
        """
        cases = []
        for stretch in np.array_split(reported(self.hs), FOLDS):
            for trial in trials:
                rows = evenly_spaced(trial.scored(self.hs, stretch), TUNING_ROWS)
                if rows.size:
                    features = self.solve(None, trial.points).features(self.hs, rows, trial.hidden)
                    others = self._outside(self.times[stretch[[0, -1]]], trial.points)
                    cases.append((trial, others, features, trial.truth[rows]))
        if not cases:
            return
        start = self.shape

        def cost(steps: Floats) -> float:
            shape, squares = start.moved(steps), 0.0
            for trial, others, features, truth in cases:
                estimate = self.solve(trial.hidden, trial.points, shape, others).heights(features)
                squares += float(np.nansum((estimate - truth) ** 2))
            return np.log(squares + 1e-9) + penalty * steps @ steps

        best = minimize(
            cost,
            np.zeros(len(start)),
            method="L-BFGS-B",
            bounds=[(-7, 7)] * len(start),
            options={"maxiter": 15, "eps": 1e-4, "ftol": 1e-5},
        )
        self.shape = start.moved(best.x)

    def _outside(self, span: Times, points: Index) -> Correlations | None:
        if self.model_times is None:
            return None
        rows = (self.model_times < span[0]) | (self.model_times > span[1])
        return self.correlations(rows, points) if rows.mean() >= 0.5 else None
