"""Forecasts by every method at any number of issue times, each from the inputs that had arrived."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from currentcast.core.arrays import Floats, HourlyVectors, Hours, Index, Numbers
from currentcast.core.errors import InputError
from currentcast.forecast.calibration.uncertainty import log_activity
from currentcast.forecast.history import CARRY_HOURS, PAST_HOURS, fill_forward, split_history
from currentcast.forecast.hours import LEADS, hourly, to_hours, to_times
from currentcast.forecast.methods import METHODS
from currentcast.forecast.model import Model
from currentcast.forecast.runs import LONGEST_STEP_HOURS, Runs
from currentcast.forecast.situation import WIND_WINDOW, Situation
from currentcast.forecast.wind.modes import WindRuns
from currentcast.gapfill.gaussian import positions_km
from currentcast.radar.geometry import cell_coordinates

HISTORY_HOURS = int(1 - WIND_WINDOW[0]) + LONGEST_STEP_HOURS
RADAR_DOWN_HOURS = 12
RUN_OVERDUE_HOURS = 24
BASES = (
    "radar_and_wind",
    "radar_and_previous_run",
    "radar_alone",
    "wind_and_tides",
    "tides_and_mean",
)
_VALUES_AT_ONCE = 20_000  # issues × cells in a batch
_HISTORY_VALUES = 2_000_000  # hours × cells in a history


def issue(
    model: Model,
    totals: xr.Dataset,
    issue_times: ArrayLike,
    *,
    wind: xr.Dataset | None = None,
    roms: xr.Dataset | None = None,
    wind_after_hours: float = 4,
    roms_after_hours: float = 4,
    perfect: Collection[str] = (),
    methods: Sequence[str] | None = None,
) -> xr.Dataset:
    """Forecast leads 1 to 72 h from each issue time.

    Each forecast sees currents up to and including its hour and the runs published by then,
    whatever else `totals`, `wind` and `roms` hold. `som` is left out if the model has no wind,
    and `roms` unless it is given or named in `methods`; it is NaN where no run reaches.
    `combined` needs a model that was trained with `roms`. The attribute `published` names the
    method that `radius90` is about; with `combined`, both it and `hybrid` also have their own.

    Records with no reference time are known once their hour has passed. Name "wind" or "roms" in
    `perfect` to take them as a perfect forecast instead; the result's attributes then say so.
    """
    issues = np.atleast_1d(to_hours(issue_times))
    wind_runs = roms_runs = None
    if wind is not None and wind["u"].size and model.wind_modes is not None:
        wind_runs = WindRuns(wind, wind_after_hours, model.wind_modes, perfect="wind" in perfect)
    if roms is not None and roms["u"].size:
        roms_runs = Runs(roms, roms_after_hours, perfect="roms" in perfect)
    if unknown := sorted(set(methods or ()) - set(METHODS)):
        raise InputError(f"no forecast method is called {unknown[0]}; use {', '.join(METHODS)}")
    has_roms = roms is not None or methods is not None
    available = {None: True, "wind": model.wind_modes is not None, "roms": has_roms}
    available["combination"] = model.combination is not None
    names = [name for name in methods or METHODS if available[METHODS[name].needs]]

    result = _blank(model, names, issues)
    favoured = model.summary.published == "combined" and roms_runs is not None
    combines = "combined" in names
    published = "combined" if combines and (favoured or "hybrid" not in names) else "hybrid"
    result.attrs["published"] = published
    radii = {"radius90": published}
    if combines:
        radii |= {f"radius90_{name}": name for name in _RADII}
        result = result.assign({name: result["radius90"].copy() for name in radii})
    out = {name: result[name].values for name in result.data_vars}
    for rows, now in _situations(model, totals, issues, wind_runs, roms_runs, combines):
        for place, name in enumerate(names):
            forecast = model.on_all_cells(now.once(METHODS[name].predict))
            out["u"][place, rows], out["v"][place, rows] = forecast.real, forecast.imag
        for name, values in _diagnostics(now).items():
            out[name][rows] = values
        for name, method in radii.items():
            out[name][rows] = model.on_all_cells(now.once(_RADII[method]))
    for name, runs in (("perfect_wind", wind_runs), ("perfect_roms", roms_runs)):
        ahead = issues[:, None], issues[:, None] + LEADS
        result.attrs[name] = int(runs is not None and runs.is_measured(runs.find(*ahead)).any())
    return result


def _situations(
    model: Model,
    totals: xr.Dataset,
    issues: Hours,
    wind: WindRuns | None,
    roms: Runs | None,
    combined: bool,
) -> Iterator[tuple[Index, Situation]]:
    """Batches of issues that fit in memory; those near in time share one history."""
    order = np.argsort(issues, kind="stable")
    cells = len(model.trained_cells)
    spans = (issues[order] - issues[order[:1]]) // max(_HISTORY_VALUES // cells, PAST_HOURS)
    batch = int(np.clip(_VALUES_AT_ONCE // cells, 1, 128))
    for span in np.unique(spans):
        rows = order[spans == span]
        first, last = issues[rows[0]] - PAST_HOURS - CARRY_HOURS, issues[rows[-1]]
        hours, measured = np.arange(first, last + 1), hourly(totals, first, last, len(model.lat))
        situation, remainder = _on_history(model, _trained(model, measured), hours, wind), None
        if combined and roms and (combination := model.combination):
            second = combination.remainder
            modelled = combination.correction.past(roms, hours, second.trained_cells)
            remainder = _on_history(second, _trained(second, measured) - modelled, hours, wind)
        for part in np.split(rows, range(batch, len(rows), batch)):
            left = remainder(issues[part], roms=None) if remainder else None
            yield part, situation(issues[part], roms=roms, remainder=left)


def _trained(model: Model, values: HourlyVectors) -> HourlyVectors:
    cells = model.trained_cells
    return values if len(cells) == values.shape[1] else values.take(cells, axis=1)


def _on_history(
    model: Model, measured: HourlyVectors, hours: Hours, wind: WindRuns | None
) -> Callable[..., Situation]:
    """Split the history of these hours once, for the situations of any issues in it."""
    positions = positions_km(model.lat[model.trained_cells], model.lon[model.trained_cells])
    anomalies = measured - model.tides.predict(hours)
    history = split_history(anomalies, int(hours[0]), model.modes, positions)
    local = [fill_forward(series) for series in history.local]
    wind = wind if model.wind_modes is not None else None
    return partial(Situation, model, measured=measured, history=history, local=local, wind=wind)


def _radius(now: Situation) -> Floats:
    model, history = now.model, now.history
    usual = model.usual_activity
    activity = log_activity(usual, history.relative_activity(now.issues, usual))
    return model.error_radius.radius(activity, now.has_wind, history.age(now.issues))


def _combined_radius(now: Situation) -> Floats:
    """Its own where a run reaches, and elsewhere that of `hybrid`, which it then is."""
    radius = now.once(_radius).copy()
    if now.remainder is not None:
        own, places = np.isfinite(now.corrected), now.remainder_places
        radius[..., places] = np.where(own, _radius(now.remainder), radius[..., places])
    return radius


_RADII = frozendict(hybrid=_radius, combined=_combined_radius)


def _basis(now: Situation, age: Hours) -> Index:
    """Index into BASES on (issue, lead)."""
    previous = np.zeros(now.valid.shape, bool)
    if now.wind is not None:
        issues = now.issues[:, None]
        run_age = now.wind.age_hours(issues, now.wind.find(issues, now.valid))
        newest = np.where(now.has_wind, run_age, np.inf).min(axis=1, keepdims=True)
        previous = (run_age > newest) | (run_age >= RUN_OVERDUE_HOURS)
    radar = (age <= RADAR_DOWN_HOURS)[:, None]
    return np.where(radar, np.where(now.has_wind, previous, 2), np.where(now.has_wind, 3, 4))


def _diagnostics(now: Situation) -> dict[str, Any]:
    """A forecast's variables other than its vectors and their radii."""
    model, age = now.model, now.history.age(now.issues)
    present = now.daily_mean + model.tides.coefficients[0]
    return {
        "unit": now.units,
        "basis": _basis(now, age),
        "wind_speed": np.nan if now.winds is None else now.winds.speed,
        "novelty": model.patterns.distance(present) / model.novelty_limit,
    }


def _blank(model: Model, names: list[str], issues: Hours) -> xr.Dataset:
    sizes = {
        "forecaster": len(names),
        "issue_time": len(issues),
        "lead": len(LEADS),
        "cell": len(model.lat),
    }

    def variable(dims: str, dtype: type, long_name: str, **attrs: Any) -> xr.Variable:
        empty: Numbers = np.empty([sizes[dim] for dim in dims.split()], dtype)
        return xr.Variable(dims.split(), empty, {"long_name": long_name, **attrs})

    field, by_lead, speed = "forecaster issue_time lead cell", "issue_time lead", "m s-1"
    flags = {"flag_values": list(range(len(BASES))), "flag_meanings": " ".join(BASES)}
    return xr.Dataset(
        {
            "u": variable(field, np.float32, "eastward surface current", units=speed),
            "v": variable(field, np.float32, "northward surface current", units=speed),
            "radius90": variable(f"{by_lead} cell", np.float32, "90% error radius", units=speed),
            "unit": variable(by_lead, np.int16, "best matching unit, -1 if none"),
            "basis": variable(by_lead, np.int8, "what the forecast rests on", **flags),
            "wind_speed": variable(by_lead, np.float32, "area-mean wind speed", units=speed),
            "novelty": variable("issue_time", np.float32, "relative quantization error", units="1"),
        },
        {
            "forecaster": np.array(names, object),
            "issue_time": to_times(issues),
            "lead": LEADS,
            **cell_coordinates(model.lat, model.lon),
        },
    )
