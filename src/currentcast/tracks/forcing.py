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
from currentcast.forecast.hours import last_seen, to_hours, to_times, vectors
from currentcast.forecast.inputs import ForecastInputs
from currentcast.forecast.model import Model
from currentcast.forecast.runs import Runs
from currentcast.formats.regrid.regular_grid import interpolation
from currentcast.gapfill import filling
from currentcast.radar.geometry import cell_coordinates
from currentcast.tracks.ensemble import Ensemble

PAST_HOURS = 48
OFFSETS = np.arange(-PAST_HOURS, HORIZON_HOURS + 1)  # hours from the issue
STATUSES = ("measured", "filled", "forecast")
MEASURED, FILLED, FORECAST = range(3)
UNCOVERED = -1
WIND_STATUSES = ("measurement", "model_run", "extrapolated")
EXTRAPOLATED = WIND_STATUSES.index("extrapolated")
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
            "status": (dims, self.status, _flags("origin of the current", STATUSES)),
        }
        if self.wind is not None:
            flags = _flags("origin of the wind", WIND_STATUSES)
            variables |= {"u10": (dims, self.wind.real), "v10": (dims, self.wind.imag)}
            variables |= {"wind_status": (dims[:1], self.wind_status, flags)}
        times = {"time": to_times(self.issue + OFFSETS), "issue_time": to_times(self.issue)}
        return xr.Dataset(variables, times | cell_coordinates(self.lat, self.lon))


def _flags(long_name: str, meanings: tuple[str, ...]) -> dict[str, object]:
    return {
        "long_name": long_name,
        "standard_name": "status_flag",
        "flag_values": list(range(len(meanings))),
        "flag_meanings": " ".join(meanings),
    }


def assemble(
    forecast: xr.Dataset, model: Model, inputs: ForecastInputs, *, method: str, fill: str
) -> Forcing:
    """Join one issued forecast (time, cell) to its past. `inputs` must end at the issue.

    Gaps are filled from the hours up to the issue alone. What cannot be is forecast by `method`.
    """
    issue, cells = int(to_hours(forecast["issue_time"].values)), forecast.sizes["cell"]
    lat, lon = forecast["lat"].values, forecast["lon"].values
    ahead = vectors(forecast, "time", "cell")
    known = np.isfinite(ahead).all(axis=0)

    first = issue - PAST_HOURS
    bridges = inputs.forecast(model, to_times(np.arange(first - 1, issue, BRIDGE_HOURS)), [method])
    bridges = bridges.isel(forecaster=0, lead=slice(BRIDGE_HOURS))
    bridge, bridge_radius = (
        values.reshape(-1, cells)[: PAST_HOURS + 1]
        for values in (vectors(bridges, "issue_time", "lead", "cell"), bridges["radius90"].values)
    )
    totals = inputs.totals.isel(cell=slice(cells), time=slice(-filling.RECORD_HOURS, None))
    filled = filling.fill_gaps(totals, method=fill, hours=slice(to_times(first), None))
    found = [filled["status"].values == status for status in (filling.MEASURED, filling.FILLED)]
    past = np.where(found[0] | found[1], vectors(filled, "time", "cell"), bridge)
    noise = np.vstack([bridge_radius, forecast["radius90"].values[:1]]).min(axis=0)
    radius = np.select(found, [noise, RADIUS_PER_RMS * filled["error"].values], bridge_radius)
    status = np.vstack(
        [np.select(found, [MEASURED, FILLED], FORECAST), np.full(ahead.shape, FORECAST)]
    )

    wind, wind_status = None, None
    if (runs := wind_runs(inputs)) and inputs.wind is not None:
        wind, wind_status = wind_known_at(runs, issue, issue + OFFSETS)
        if wind is not None:
            points = np.isfinite(wind).all(axis=0)
            north, east = (inputs.wind[name].values[points] for name in ("lat", "lon"))
            wind = (interpolation(north, east, lat, lon) @ wind[:, points].T).T.astype(np.complex64)
    return Forcing(
        issue=issue,
        lat=lat,
        lon=lon,
        currents=np.where(known, np.vstack([past, ahead]), NO_VECTOR).astype(np.complex64),
        status=np.where(known, status, UNCOVERED).astype(np.int8),
        radius=np.vstack([radius, forecast["radius90"].values]).astype(np.float32),
        wind=wind,
        wind_status=wind_status,
    )


def wind_runs(inputs: ForecastInputs) -> Runs | None:
    if inputs.wind is None or not inputs.wind["u"].size:
        return None
    return Runs(inputs.wind, inputs.wind_after_hours, perfect="wind" in inputs.perfect)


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


def wind_errors(runs: Runs, issue: int, past_issues: Hours) -> Vectors:
    """(hour, field): by how much the region's mean wind differed from that known at past issues."""
    errors = np.zeros((OFFSETS.size, past_issues.size), np.complex64)
    for field, past in enumerate(past_issues):
        hours = past + OFFSETS
        then, (later, status) = (
            wind_known_at(runs, past, hours)[0],
            wind_known_at(runs, issue, hours),
        )
        if then is not None and later is not None:
            points = np.isfinite(then[0] + later[0])
            miss = (later - then)[:, points].mean(axis=1)
            errors[:, field] = np.where(status == EXTRAPOLATED, 0, miss)
    return errors
