"""Currents and wind for a drift model: every hour from two days before an issue to three after."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from currentcast.core.arrays import (
    NO_VECTOR,
    Degrees,
    Floats,
    HourlyVectors,
    Hours,
    Mask,
    Numbers,
    Vectors,
)
from currentcast.core.timesteps import HORIZON_HOURS
from currentcast.forecast.calibration.uncertainty import log_activity
from currentcast.forecast.hours import last_seen, to_hours, to_times, vectors
from currentcast.forecast.inputs import ForecastInputs
from currentcast.forecast.model import Model
from currentcast.forecast.regression import mean_present
from currentcast.forecast.runs import Runs
from currentcast.formats.regrid.regular_grid import interpolation
from currentcast.gapfill import filling
from currentcast.radar.geometry import cell_coordinates
from currentcast.records.variables import flag_attributes
from currentcast.tracks.ensemble import Ensemble

PAST_HOURS = 48
OFFSETS = np.arange(-PAST_HOURS, HORIZON_HOURS + 1)  # hours from the issue
STATUSES = ("measured", "filled", "forecast")
MEASURED, FILLED, FORECAST = range(3)
UNCOVERED = -1
WIND_STATUSES = ("measurement", "model_run", "extrapolated")
EXTRAPOLATED = WIND_STATUSES.index("extrapolated")
FILL_RECORD_HOURS = 168  # that the filling learns from; its cost grows in step
BRIDGE_HOURS = 13  # between the forecasts that stand in where the past cannot be filled
RADIUS_PER_RMS = np.sqrt(np.log(10))  # radius90 of a round normal error, over its RMS
WIND_FADE_HOURS = 24  # from the last known wind to the mean of the known hours


@dataclass(frozen=True)
class Forcing:
    """Arrays by hour follow OFFSETS."""

    issue: int  # hours since 1970
    lat: Degrees
    lon: Degrees
    currents: HourlyVectors  # NaN, at every hour, in the cells that are not forecast
    status: Numbers  # (hour, cell)
    radius: Floats  # (hour, cell): the 90% error
    wind: HourlyVectors | None
    wind_status: Numbers | None  # (hour,)

    @property
    def known(self) -> Mask:
        return self.status[-1] != UNCOVERED

    def members(self, ensemble: Ensemble, offset: int) -> Vectors:
        """The members' currents (member, cell) at an hour from the issue."""
        row = offset + PAST_HOURS
        if offset > 0:
            return ensemble.ahead(offset, self.currents[row], self.radius[row])
        measured = self.status[row] == MEASURED
        return ensemble.behind(-offset, self.currents[row], self.radius[row], measured)

    def to_dataset(self) -> xr.Dataset:
        dims = ("time", "cell")
        variables: dict[str, tuple] = {
            "u": (dims, self.currents.real),
            "v": (dims, self.currents.imag),
            "status": (dims, self.status, flag_attributes("origin of the current", STATUSES)),
        }
        if self.wind is not None:
            flags = flag_attributes("origin of the wind", WIND_STATUSES)
            variables |= {"u10": (dims, self.wind.real), "v10": (dims, self.wind.imag)}
            variables |= {"wind_status": (dims[:1], self.wind_status, flags)}
        times = {"time": to_times(self.issue + OFFSETS), "issue_time": to_times(self.issue)}
        return xr.Dataset(variables, times | cell_coordinates(self.lat, self.lon))


def assemble(
    forecast: xr.Dataset,
    model: Model,
    inputs: ForecastInputs,
    *,
    method: str,
    fill: str,
    past_hours: int = PAST_HOURS,
) -> Forcing:
    """Join one issued forecast (time, cell) to its past. `inputs` must end at the issue.

    A caller that needs fewer `past_hours` saves time, and gets no currents before them.
    """
    issue = int(to_hours(forecast["issue_time"].values))
    lat, lon = forecast["lat"].values, forecast["lon"].values
    shape, ahead = (OFFSETS.size, lat.size), OFFSETS > 0
    currents, radius = np.full(shape, NO_VECTOR, np.complex64), np.full(shape, np.nan, np.float32)
    currents[ahead], radius[ahead] = vectors(forecast, "time", "cell"), forecast["radius90"].values
    status = np.full(shape, FORECAST, np.int8)
    if (rows := ~ahead & (-past_hours <= OFFSETS)).any():
        past = _past(model, inputs, issue + OFFSETS[rows], method, fill)
        currents[rows], radius[rows], status[rows] = past
    unknown = np.isnan(currents[ahead]).any(axis=0)
    currents[:, unknown], status[:, unknown] = NO_VECTOR, UNCOVERED

    wind, wind_status = None, None
    if inputs.wind is not None:
        wind, wind_status = wind_known_at(_wind_runs(inputs), issue, issue + OFFSETS)
        if wind is not None:
            points = np.isfinite(wind).all(axis=0)
            north, east = (inputs.wind[name].values[points] for name in ("lat", "lon"))
            wind = (interpolation(north, east, lat, lon) @ wind[:, points].T).T.astype(np.complex64)
    return Forcing(issue, lat, lon, currents, status, radius, wind, wind_status)


def _past(
    model: Model, inputs: ForecastInputs, hours: Hours, method: str, fill: str
) -> tuple[HourlyVectors, Floats, Numbers]:
    """Currents, their 90% errors and their statuses, at the hours that end with the issue.

    Gaps are filled from nothing later than the issue. What cannot be filled is forecast by
    `method`, from a few hours before.
    """
    totals = inputs.totals.isel(cell=slice(len(model.lat)), time=slice(-FILL_RECORD_HOURS, None))
    filled = filling.fill_gaps(totals, method=fill, hours=slice(to_times(hours[0]), None))
    found = [filled["status"].values == status for status in (filling.MEASURED, filling.FILLED)]
    status = np.select(found, [MEASURED, FILLED], FORECAST)
    currents = vectors(filled, "time", "cell")
    radius = np.where(found[0], _noise_radius(model), RADIUS_PER_RMS * filled["error"].values)
    if (gaps := status == FORECAST)[:, model.trained_cells].any():
        lead = (hours - hours[-1] - 1) % BRIDGE_HOURS  # counted from 0
        issues, place = np.unique(hours - lead - 1, return_inverse=True)
        bridges = inputs.forecast(model, to_times(issues), [method]).isel(forecaster=0)
        bridge = vectors(bridges, "issue_time", "lead", "cell")[place, lead]
        currents = np.where(gaps, bridge, currents)
        radius = np.where(gaps, bridges["radius90"].values[place, lead], radius)
    return currents, radius, status


def _noise_radius(model: Model) -> Floats:
    """By cell, the 90% error of a measured value: that of the first lead, on a usual day."""
    usual = model.usual_activity
    activity = log_activity(usual, np.zeros((1, *usual.shape), usual.dtype))
    radius = model.error_radius.radius(
        activity, np.ones((1, HORIZON_HOURS), bool), np.zeros(1, int)
    )
    return model.on_all_cells(radius[0, 0])


def _wind_runs(inputs: ForecastInputs, values: Vectors | None = None) -> Runs:
    assert inputs.wind is not None
    return Runs(inputs.wind, inputs.wind_after_hours, values, perfect="wind" in inputs.perfect)


def wind_known_at(
    runs: Runs, issue: int, hours: Hours
) -> tuple[HourlyVectors, Numbers] | tuple[None, None]:
    """The wind (hour, point) that was known at an issue, and each hour's index in WIND_STATUSES.

    An hour that nothing reaches has the nearest known wind, fading to the mean.
    """
    entry = runs.find(issue, hours)
    wind = runs.take(entry)
    seen = np.isfinite(wind)
    if not seen.any():
        return None, None
    status = np.where(seen.any(axis=1), ~runs.is_measured(entry), EXTRAPOLATED).astype(np.int8)
    rows = np.arange(hours.size)[:, None]
    before, after = last_seen(seen), hours.size - 1 - last_seen(seen[::-1])[::-1]
    since = np.where(before < 0, np.inf, rows - before)
    until = np.where(after == hours.size, np.inf, after - rows)
    mean = np.where(seen, wind, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    nearest = np.where(since <= until, before, after).clip(0, hours.size - 1)
    fade = np.exp(-np.minimum(since, until) / WIND_FADE_HOURS)
    guess = mean + fade * (np.take_along_axis(wind, nearest, 0) - mean)
    return np.where(seen, wind, guess).astype(np.complex64), status


def wind_errors(inputs: ForecastInputs, issue: int, past_issues: Hours) -> Vectors:
    """(hour, field): by how much the region's mean wind differed from that known at past issues."""
    errors = np.zeros((OFFSETS.size, past_issues.size), np.complex64)
    if inputs.wind is None:
        return errors
    wind = vectors(inputs.wind, "record", "point")
    mean = np.where(np.isfinite(wind).any(axis=1), mean_present(wind, axis=1), NO_VECTOR)
    runs = _wind_runs(inputs, mean[:, None].astype(np.complex64))
    for past in np.unique(past_issues).tolist():
        hours = past + OFFSETS
        if (expected := wind_known_at(runs, past, hours)[0]) is not None:
            came = runs.take(np.where(hours <= issue, runs.find(issue, hours), -1))
            errors[:, past_issues == past] = np.nan_to_num(came - expected)
    return errors
