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
from currentcast.report.areas import areas_view
from currentcast.report.charts import CM, Spec, figure
from currentcast.report.geography import Geography
from currentcast.report.models import decision_rows
from currentcast.report.words import method_name
from currentcast.verify import measures
from currentcast.verify.merging import BAND_HOURS
from currentcast.verify.sums import INSIDE

type ByDay = dict[np.datetime64, dict[str, np.ndarray]]  # each forecaster's sums

RMSE = "Typical error (cm/s)"
LEAD = "Hours ahead"
_FILTERS = {"unfiltered": "Hourly currents", "low-passed": "Tides removed"}
_SAMPLES = {
    "with-roms": "where the ocean model has a value",
    "all": "all cells",
    "covered-with-roms": "well measured and in the ocean model",
    "covered": "well measured cells",
}
_OWN = ("combined", "hybrid", "som")  # the methods that are set against the ocean model
_OVER_TIME = (*_OWN, "persistence")  # more lines at first would hide one another
_WITH_ROMS = ", in the ocean model's area"
_EXCESS = "More than “Radar and wind” (cm/s), 95% interval"
# Heading, measure, format, factor.
_COLUMNS = (
    (RMSE, "rmse", ".1f", CM),
    ("Less error than no change", "skill_over_persistence", ".0%", 1),
    ("Less error than the ocean model", "skill_over_roms", ".0%", 1),
    ("Correlation", "correlation", ".2f", 1),
    ("Turned left by (°)", "veering_degrees", ".0f", 1),
    ("Speed ÷ measured", "speed_ratio", ".2f", 1),
    ("Bias east (cm/s)", "bias_u", ".1f", CM),
    ("Bias north (cm/s)", "bias_v", ".1f", CM),
    ("Drift miss at 24 h (km)", "separation_km", ".1f", 1),
)


def skill_view(sums: xr.Dataset, geography: Geography, published: str) -> Spec | None:
    """Describe merged sums, or return None if nothing has been scored."""
    overall = measures.overall(sums).transpose("filter", "sample", "forecaster")
    by_lead = measures.typical_error(sums["by_lead"])
    gaps = _gaps_by_lead(sums)
    single = sums.sizes["cell"] == 1
    views = [
        _view(
            f"{filter_text}, {sample_text}",
            overall.sel(filter=which, sample=sample),
            by_lead.sel(filter=which, sample=sample),
        )
        | _against(gaps, which, sample, published)
        for which, filter_text in _FILTERS.items()
        for sample, sample_text in _SAMPLES.items()
        if overall["n"].sel(filter=which, sample=sample).any()
        and not (single and sample.startswith("covered"))
    ]
    if not views:
        return None
    radii = sums.get(INSIDE[published])
    count, inside = (0, 0) if radii is None else radii.values.sum(axis=0)
    return {
        "views": views,
        "first": str(sums["day"].values[0])[:10],
        "last": str(sums["day"].values[-1])[:10],
        "coverage": figure(inside / count, ".0%") if count else None,
        "published": published,
        "methods": overall["forecaster"].values[overall["n"].any(["filter", "sample"])].tolist(),
        "areas": areas_view(sums),
        "map": None if single else _error_map(sums, geography, published),
        "difference": None if single else _difference_map(sums, geography, published),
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
    chart = charts.lines(
        against_limit, "Evidence ÷ limit", marked=marked, size="short", span=span, decimals=2
    )
    return {"daily": daily, "drift": chart}


def events(decisions: Iterable[Decision], alerts: Iterable[AlertChange]) -> list[Spec]:
    """Marks for the new champions and the alerts that fired."""
    promoted = [
        (one.time, ", ".join(f"{model} {action}" for _, action, model, _ in decision_rows([one])))
        for one in decisions
        if one.action in ("promoted", "rolled back")
    ]
    fired = [(alert.time, alert.finding.title) for alert in alerts if alert.state == "firing"]
    marked = charts.marks("change of model", charts.GREEN, "triangle", promoted)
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
        rows.append([method_name(names[index]), cells[0], against, *cells[1:]])
    headings = [heading for heading, *_ in columns]
    leads = by_lead["lead"].values.tolist()
    shown = [charts.series(names[index], leads, CM * by_lead.values[index]) for index in scored]
    return {
        "title": title,
        "count": f"{scores['n'].max():,.0f}",
        "fewer": [
            (method_name(names[index]), figure(share, ".0%"))
            for index in scored
            if (share := scores["n"][index] / scores["n"].max()) < 0.99
        ],
        "headings": ["Method", headings[0], _EXCESS, *headings[1:]],
        "rows": rows,
        "chart": charts.lines(shown, RMSE, x_label=LEAD),
    }


def _gaps_by_lead(sums: xr.Dataset) -> dict[str, xr.Dataset]:
    """By reference method, how much more error our own have in each band of leads."""
    if "by_band" not in sums:  # until the scores are next added up
        return {}
    by_band = sums["by_band"].rename(pair="stat").assign_coords(stat=["n", "error2"])
    names, gaps = sums.indexes["forecaster"], {}
    for reference in names.intersection(["persistence", "roms"]):
        samples = [name for name in _SAMPLES if _reference(name) == reference]
        own = [name for name in _OWN if name in names]
        compared = by_band.sel(forecaster=[*own, reference], sample=samples)
        gaps[reference] = CM * measures.differences(compared, reference).sel(forecaster=own)
    return gaps


def _reference(sample: str) -> str:
    return "roms" if sample.endswith("with-roms") else "persistence"


def _against(gaps: Mapping[str, xr.Dataset], which: str, sample: str, published: str) -> Spec:
    reference, chart = _reference(sample), None
    if reference in gaps:
        gap, shown = gaps[reference].sel(filter=which, sample=sample), []
        names = gap["forecaster"].values.tolist()
        first = published if published in names else "hybrid"
        for name in names:
            one = gap.sel(forecaster=name)
            line = charts.series(name, gap["band"].values.tolist(), one["excess"])
            band = {end: charts.numbers(one[f"excess_{end}"]) for end in ("low", "high")}
            shown.append(line | band | {"hidden": name != first})
        chart = charts.lines(shown, "Difference in error (cm/s)", x_label=LEAD, size="short")
    return {"reference": reference, "gap": chart and chart | {"signed": True, "band": BAND_HOURS}}


def _cell_errors(sums: xr.Dataset, sample: str) -> dict[str, np.ndarray]:
    pairs = sums["by_cell"].sel(filter="unfiltered", cell_sample=sample)
    errors = (CM * measures.typical_error(pairs)).dropna("forecaster", how="all")
    return dict(zip(errors["forecaster"].values.tolist(), errors.values, strict=True))


def _error_map(sums: xr.Dataset, geography: Geography, published: str) -> Spec:
    shared = _cell_errors(sums, "with-roms")
    layers = {method_name(name): errors for name, errors in _cell_errors(sums, "all").items()}
    layers |= {method_name(n) + _WITH_ROMS: e for n, e in shared.items() if n in (*_OWN, "roms")}
    published = published if method_name(published) in layers else "hybrid"  # not scored yet
    pair = [method_name(name) + _WITH_ROMS for name in (published, "roms")]
    pair = pair if "roms" in shared else [method_name(name) for name in (published, "persistence")]
    shown = [index for index, name in enumerate(layers) if name in pair]
    every = np.array(list(layers.values()))
    colours = charts.scale("error", RMSE, every, charts.scale("", "", every[shown])["high"])
    geo = geography.spec(slice(sums.sizes["cell"]))
    return charts.layered_map(geo, layers, colours, "cm/s", shown)


def _difference_map(sums: xr.Dataset, geography: Geography, published: str) -> Spec | None:
    """Each of our own methods' error less the ocean model's, on the same measurements."""
    errors = _cell_errors(sums, "with-roms")
    if "roms" not in errors:
        return None
    layers = {
        f"{method_name(name)} less the ocean model": errors[name] - errors["roms"]
        for name in dict.fromkeys((published, *_OWN))
        if name in errors
    }
    colours = charts.signed_scale("Difference in error (cm/s)", next(iter(layers.values())))
    return charts.layered_map(geography.spec(slice(sums.sizes["cell"])), layers, colours, "cm/s")
