"""The skill page: errors by method, lead, day and cell."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import xarray as xr

from currentcast.core.timesteps import DAY, day_of
from currentcast.records.alerts import AlertChange
from currentcast.records.currents import ScoresDay
from currentcast.records.models import Decision
from currentcast.report import charts
from currentcast.report.charts import CM, Spec, figure
from currentcast.report.geography import Geography
from currentcast.verify import measures

type ByDay = dict[np.datetime64, dict[str, np.ndarray]]  # each forecaster's sums

RMSE = "Vector RMSE (cm/s)"
_FILTERS = {"unfiltered": "Unfiltered", "low-passed": "Low-passed (33 h)"}
_SAMPLES = {
    "with-roms": "where ROMS has a value",
    "all": "all cells",
    "covered-with-roms": "60% coverage, where ROMS has a value",
    "covered": "cells with 60% coverage",
}
_OVER_TIME = ("hybrid", "som", "persistence")  # more lines at first would hide one another
_WITH_ROMS = ", where ROMS has a value"
# Heading, measure, format, factor.
_COLUMNS = (
    ("RMSE (cm/s)", "rmse", ".1f", CM),
    ("Skill over persistence", "skill_over_persistence", ".0%", 1),
    ("Skill over ROMS", "skill_over_roms", ".0%", 1),
    ("Correlation", "correlation", ".2f", 1),
    ("Veering (°)", "veering_degrees", ".0f", 1),
    ("Speed ratio", "speed_ratio", ".2f", 1),
    ("Bias east (cm/s)", "bias_u", ".1f", CM),
    ("Bias north (cm/s)", "bias_v", ".1f", CM),
    ("Particle miss at 24 h (km)", "separation_km", ".1f", 1),
)


def skill_view(sums: xr.Dataset, geography: Geography) -> Spec | None:
    """Describe merged sums, or return None if nothing has been scored."""
    overall = measures.overall(sums).transpose("filter", "sample", "forecaster")
    by_lead = measures.rmse(sums["by_lead"])["rmse"]
    single = sums.sizes["cell"] == 1
    views = [
        _view(
            f"{filter_text}, {sample_text}",
            overall.sel(filter=which, sample=sample),
            by_lead.sel(filter=which, sample=sample),
        )
        for which, filter_text in _FILTERS.items()
        for sample, sample_text in _SAMPLES.items()
        if overall["n"].sel(filter=which, sample=sample).any()
        and not (single and sample.startswith("covered"))
    ]
    if not views:
        return None
    count, inside = sums["inside_radius"].values.sum(axis=0)
    return {
        "views": views,
        "first": str(sums["day"].values[0])[:10],
        "last": str(sums["day"].values[-1])[:10],
        "coverage": figure(inside / count, ".0%") if count else None,
        "map": None if single else _error_map(sums, geography),
    }


def over_time(
    days: ByDay,
    drift: Mapping[np.datetime64, float],
    marked: Sequence[Spec],
) -> Spec:
    """Chart each method's error and the level of drift by day, on one time axis.

    `days` holds sums that start (count, squared error). A level of 1 fires the alert.
    """
    if not days:
        return {"daily": None, "drift": None}
    every_day = np.arange(min(days), max([*days, *drift]) + DAY)
    noon = charts.milliseconds(every_day + np.timedelta64(12, "h"))
    shown = []
    for name in dict.fromkeys(["hybrid", *(name for sums in days.values() for name in sums)]):
        count, error2 = np.array([days.get(d, {}).get(name, (0, 0))[:2] for d in every_day]).T
        errors = CM * np.sqrt(error2 / np.where(count, count, np.nan))
        shown.append(charts.series(name, noon, errors) | {"hidden": name not in _OVER_TIME})
    daily = charts.lines(shown, RMSE, marked=marked)
    levels = [drift.get(day, np.nan) for day in every_day]
    if daily is None or np.isnan(levels).all():
        return {"daily": daily, "drift": None}
    span = daily["span"]
    against_limit = [
        charts.series("evidence of drift", noon, levels, (charts.BLUE, "solid", 2.5)),
        charts.series("limit", span, [1, 1], (charts.VERMILION, "dashed", 1.5)),
    ]
    chart = charts.lines(against_limit, "Drift ÷ limit", marked=marked, size="short", span=span)
    return {"daily": daily, "drift": chart}


def events(decisions: Iterable[Decision], alerts: Iterable[AlertChange]) -> list[Spec]:
    """Marks for the new champions and the alerts that fired."""
    changes = [one for one in decisions if one.action in ("promoted", "rolled back")]
    promoted = [(one.time, f"{one.model} {one.action}") for one in changes]
    fired = [(alert.time, alert.name) for alert in alerts if alert.state == "firing"]
    marked = charts.marks("new champion", charts.GREEN, "triangle", promoted)
    return marked + charts.marks("alert", charts.VERMILION, "diamond", fired)


def by_valid_day(entries: Iterable[ScoresDay], until: np.datetime64) -> ByDay:
    """Add up the manifest's sums by the day that was forecast."""
    days: ByDay = defaultdict(dict)
    for entry in entries:
        for day, forecasters in entry.valid.items():
            for name, sums in forecasters.items():
                days[day][name] = days[day].get(name, 0) + np.array(sums)
    return {day: days[day] for day in sorted(days) if day <= until}


def by_issue_day(sums: xr.Dataset) -> ByDay:
    """Give merged sums the form that `over_time` takes."""
    by_day = sums["by_day"].sel(filter="unfiltered", sample="all").values
    names = sums["forecaster"].values.tolist()
    return {
        day_of(day): dict(zip(names, rows, strict=True))
        for day, rows in zip(sums["day"].values, by_day, strict=True)
    }


def _view(title: str, overall: xr.Dataset, by_lead: xr.DataArray) -> Spec:
    scores = {str(name): column.values for name, column in overall.items()}
    names = overall["forecaster"].values.tolist()
    scored = np.flatnonzero(scores["n"] > 0)
    columns = [column for column in _COLUMNS if np.isfinite(scores[column[1]]).any()]
    rows = []
    for index in scored[np.argsort(scores["rmse"][scored], kind="stable")]:
        cells = [figure(scores[name][index], form, factor) for _, name, form, factor in columns]
        excess, low, high = (
            figure(scores[f"excess{end}"][index], "+.1f", CM) for end in ("", "_low", "_high")
        )
        interval = f" ({low} to {high})" * bool(np.isfinite(scores["excess_low"][index]))
        against = "–" if names[index] == "hybrid" else excess + interval
        rows.append([names[index], cells[0], against, *cells[1:]])
    headings = [heading for heading, *_ in columns]
    leads = by_lead["lead"].values.tolist()
    shown = [charts.series(names[index], leads, CM * by_lead.values[index]) for index in scored]
    return {
        "title": title,
        "count": f"{scores['n'].max():,.0f}",
        "headings": ["Method", headings[0], "Less hybrid's, with 95% interval", *headings[1:]],
        "rows": rows,
        "chart": charts.lines(shown, RMSE, x_label="Lead (hours)"),
    }


def _error_map(sums: xr.Dataset, geography: Geography) -> Spec:
    errors = CM * measures.rmse(sums["by_cell"].sel(filter="unfiltered"))["rmse"]
    layers = {
        name + suffix: values
        for sample, suffix in (("all", ""), ("with-roms", _WITH_ROMS))
        for name, values in zip(
            errors["forecaster"].values, errors.sel(cell_sample=sample).values, strict=True
        )
        if np.isfinite(values).any() and (not suffix or name in ("hybrid", "som", "roms"))
    }
    pair = [name + _WITH_ROMS for name in ("hybrid", "roms")]
    pair = pair if pair[1] in layers else ["hybrid", "persistence"]
    shown = [index for index, name in enumerate(layers) if name in pair]
    every = np.array(list(layers.values()))
    colours = charts.scale("error", RMSE, every, charts.scale("", "", every[shown])["high"])
    return charts.layered_map(geography.spec(slice(sums.sizes["cell"])), layers, colours, shown)
