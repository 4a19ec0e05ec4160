"""The records that the methods learn from, and the trials that they are scored on.

Buoys are `hs` and any other `FEATURES` on (time, point), hourly and complete, with `lat`, `lon`
and `station` along `point`. The model is `hs (time, point)` at its own whole hours.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from currentcast.core.arrays import Heights, Index, Mask, Times
from currentcast.core.errors import InputError, NotEnoughData
from currentcast.core.rows import mean_rows, sort_rows
from currentcast.core.timesteps import HOUR, nearest_hour
from currentcast.forecast.hours import evenly_spaced
from currentcast.waves.layout import Layout, evenly_covering, positions

FEATURES = {
    "hs": "significant wave height",
    "peak_period": "peak period",
    "mean_period": "mean period",
    "wave_east": "eastward wave direction",
    "wave_north": "northward wave direction",
    "wind_east": "eastward wind",
    "wind_north": "northward wind",
    "pressure": "air pressure",
}
HISTORY_HOURS = 48  # no method looks further back
MIN_REPORTS = 16
MIN_MODEL_STEPS = 8
MAX_BUOYS = 100
MAX_OFFSET_KM = 1000  # between the wave model and its nearest buoy
PSEUDO_BUOYS = 8
MAX_GROUPS = 16
MAX_SCORED_POINTS = 1000


def reported(hs: Heights) -> Index:
    """The rows in which some buoy reports."""
    return np.flatnonzero(np.isfinite(hs).any(axis=1))


def step_hours(times: Times) -> int:
    return int(np.median(np.diff(times) // HOUR)) if len(times) > 1 else 1


def to_hours(dataset: xr.Dataset) -> xr.Dataset:
    """The mean of the values nearest to each hour, without the hours that have no height."""
    hours = nearest_hour(dataset["time"].values)
    order, starts = sort_rows(hours)
    means = positions(dataset).assign_coords(time=hours[order[starts]])
    for name, data in dataset.items():
        means[name] = data.dims, mean_rows(data.values[order], starts), data.attrs
    means = means.isel(time=reported(means["hs"].values)).assign_attrs(dataset.attrs)
    if not means.sizes["time"]:
        raise InputError("holds no wave height")
    return means


def hourly(dataset: xr.Dataset) -> xr.Dataset:
    """With a row for every hour from the first to the last."""
    times = dataset["time"].values
    return dataset.reindex(time=np.arange(times.min(), times.max() + HOUR, HOUR))


def before(dataset: xr.Dataset, end: np.datetime64) -> xr.Dataset:
    return dataset.isel(time=slice(0, np.searchsorted(dataset["time"].values, end)))


def despike(buoys: xr.Dataset) -> xr.Dataset:
    """Drop a height far above all of the three hours before it, which no storm manages."""
    hs = pd.DataFrame(buoys["hs"].values)
    ceiling = 2 * hs.shift().rolling(3, min_periods=1).max() + 2
    return buoys.assign(hs=buoys["hs"].where(~(hs > ceiling).to_numpy()))


def pseudo_buoys(model: xr.Dataset, points: Index | None = None) -> xr.Dataset:
    """Some of the model's points as if they were buoys; by default a few that cover its area."""
    if points is None:
        wet = np.flatnonzero(model["hs"].count("time") >= model["hs"].count("time").max())
        count = max(1, min(PSEUDO_BUOYS, wet.size // 2))
        points = wet[evenly_covering(model.isel(point=wet), count)]
    chosen = model[["hs"]].isel(point=points)
    places = zip(chosen["lat"].values, chosen["lon"].values, strict=True)
    names = [f"model {lat:.3f} {lon:.3f}" for lat, lon in places]
    return hourly(chosen.assign_coords(station=("point", names)))


@dataclass(frozen=True)
class Trial:
    """With the hidden buoys silent, the heights at `points` should be `truth` (time, point)."""

    hidden: Mask
    points: Index
    truth: Heights

    def scored(self, hs: Heights, rows: Index) -> Index:
        """Those of the rows that have both a visible buoy and a true value."""
        has_input = np.isfinite(hs[rows][:, ~self.hidden]).any(axis=1)
        return rows[has_input & np.isfinite(self.truth[rows]).any(axis=1)]


class Records:
    """Buoys and model with enough data to learn from. Without a model, give the `points`."""

    def __init__(
        self, buoys: xr.Dataset, model: xr.Dataset | None, points: xr.Dataset | None = None
    ) -> None:
        buoys = buoys.isel(point=(buoys["hs"].count("time") >= MIN_REPORTS).values)
        if not buoys.sizes["point"]:
            raise NotEnoughData(f"no buoy has {MIN_REPORTS} hours of wave height to train on")
        if buoys.sizes["point"] > MAX_BUOYS:
            raise InputError(f"{buoys.sizes['point']} buoys; a region may have {MAX_BUOYS}")
        if model is not None:
            steps = model["hs"].count("time").values
            # Mostly dry or frozen, or left from an earlier grid: too little to relate to the rest.
            wet = steps >= max(MIN_MODEL_STEPS, steps.max() / 4)
            points = model if wet.all() or not wet.any() else model.isel(point=wet)
            model = points if wet.any() else None  # too short to learn from; its points remain
        self.buoys, self.model = buoys, model
        self.hs: Heights = buoys["hs"].values
        self.times = buoys["time"].values
        self.layout = Layout(buoys, buoys if points is None else points)
        if (apart := self.layout.offset_km.min()) > MAX_OFFSET_KM:
            raise InputError(
                f"the nearest buoy is {apart:,.0f} km from the wave model; check their positions"
            )
        self.model_only = self._buoys_are_the_model()

    def modelled(self, points: Index) -> Heights:
        """The model at some points on the buoys' hours, NaN where it has none."""
        if self.model is None:
            return np.full((self.times.size, len(points)), np.nan, np.float32)
        return self.model["hs"].isel(point=points).reindex(time=self.times).values

    def _buoys_are_the_model(self) -> bool:
        """No real buoy agrees with a model to within a centimetre."""
        difference = self.modelled(self.layout.nearest) - self.hs
        difference = difference[np.isfinite(difference)]
        return bool(difference.size and np.sqrt(np.mean(difference**2)) < 0.01)

    def withholding(self, count: int = MAX_GROUPS) -> list[Trial]:
        """A trial for each group of buoys, at the points nearest to them."""
        return [
            Trial(group, self.layout.nearest[group], self.hs[:, group])
            for group in self.layout.groups(count)
            if not group.all()
        ]

    def on_model(self, beside: Mask | slice = slice(None)) -> list[Trial]:
        """The trial with every buoy, at the model's other points; none if they share no hour."""
        layout = self.layout
        others = np.setdiff1d(np.arange(len(layout.distance_km)), layout.nearest[beside])
        points = evenly_spaced(others, MAX_SCORED_POINTS)
        trial = Trial(np.zeros(self.hs.shape[1], bool), points, self.modelled(points))
        return [trial] if np.isfinite(trial.truth).any() else []

    def trials(self, count: int = MAX_GROUPS) -> list[Trial]:
        """Measurements where there are enough to withhold; else the model."""
        if self.model_only:
            return self.on_model() or self.withholding(count)
        return self.withholding(count) or self.on_model()
