"""Read from the store what the status site shows, and hand it to `report`."""

from collections import defaultdict
from functools import cached_property
from itertools import islice

import numpy as np
import xarray as xr

from currentcast.config.region import Region
from currentcast.core.timesteps import DAY, HOUR, day_of
from currentcast.forecast.model import Model
from currentcast.formats.export.cf import published_method
from currentcast.records.base import Record
from currentcast.report import skill
from currentcast.report.alerts import change_rows
from currentcast.report.analysis import analysis_view
from currentcast.report.charts import Spec
from currentcast.report.forecast import PAST_HOURS, forecast_view
from currentcast.report.geography import Geography
from currentcast.report.health import health
from currentcast.report.inputs import input_rows, set_aside_rows, store_row
from currentcast.report.models import decision_rows, models_view
from currentcast.report.pages import render
from currentcast.report.patterns import patterns_view
from currentcast.report.radar import first_hour, radar_view
from currentcast.store import catalogue
from currentcast.store.catalogue import (
    ALERTS,
    ANALYSIS,
    BUOYS,
    FORECAST,
    MODELS,
    SCORES,
    TOTALS,
    WAVES,
    Product,
)
from currentcast.store.history import published_forecast, read_cells, read_totals
from currentcast.store.manifest import Snapshot
from currentcast.store.registry import CURRENTS_REGISTRY, WAVES_REGISTRY
from currentcast.store.scores import RECENT, merged_scores, recent_scores
from currentcast.store.series import read_series
from currentcast.tasks.publish.rewinding import Rewound
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.findings import watched_inputs
from currentcast.tasks.shared.inputs import load_model
from currentcast.tasks.shared.scans import patterns_of
from currentcast.tasks.shared.status import awaited, status_of
lazy from currentcast.report.waves import Buoy, waves_view

# These bound what is read, however long the history.
CHART_DAYS, SET_ASIDE_DAYS = 180 * DAY, 30 * DAY
COVERAGE_HOURS = 5 * 24
ALERT_CHANGES, MODELS_SHOWN, WAVE_DAYS = 12, 30, 5


def build_site(context: StageContext, outputs: Snapshot | None = None) -> dict[str, bytes]:
    """The site's files by relative path: static pages that make no outside request.

    They show the `outputs` that are given, or else the store as it stood at the context's hour.
    """
    region, replay = context.region, context.replay
    if outputs is None:
        outputs = context.outputs.snapshot()
        last = outputs.latest(FORECAST, context.at) if replay else None
        context = context.as_of(last.issue if last else context.at)  # a replay has an end
        outputs = Rewound(outputs, context.at)
    pages = _Pages(context.as_of(context.at), outputs)
    views: dict[str, Spec | None] = {"now": pages.now()}
    if region.radar:
        views |= {name: getattr(pages, name)() for name in ("skill", "patterns", "radar", "models")}
    if region.waves and not replay:
        views["waves"] = pages.waves()
    return render(
        views,
        **_labels(region),
        mode="Replay" if replay else None,
        as_of=pages.at,
        late=pages.late,
        newest=pages.status.newest,
        perfect=pages.issue.perfect if pages.issue else [],
    )


def hindcast_pages(
    region: Region, model: Model, sums: xr.Dataset, perfect: list[str]
) -> dict[str, bytes]:
    """The skill and pattern pages of a hindcast, by relative path."""
    geography = Geography(sums["lat"].values, sums["lon"].values, {}, region.land)
    scores = skill.skill_view(sums, geography, model.summary.published)
    views = {
        "skill": scores and scores | skill.over_time(skill.by_issue_day(sums), {}, []),
        "patterns": patterns_view(model, geography, sums, None),
    }
    return render(views, **_labels(region), mode="Hindcast", as_of=None, late={}, perfect=perfect)


def _labels(region: Region) -> Spec:
    return {"region": region.name, "simulated": region.simulated, "region_file": region.argument}


class _Pages:
    """Reads what the pages show from one snapshot, each thing once."""

    def __init__(self, context: StageContext, outputs: Snapshot) -> None:
        self.context, self.region, self.at = context, context.region, context.at
        self.outputs = outputs
        self.inputs = Rewound(context.inputs.snapshot(), self.at) if context.replay else outputs
        self.status = status_of(context, self.inputs, outputs)
        self.issue = published_forecast(outputs, self.at)
        self.champion = CURRENTS_REGISTRY.champion(outputs, self.at)
        entries = {self.issue.issue: self.issue} if self.issue else {}
        self.issued = read_series(outputs.store, FORECAST, entries)
        self.published = "hybrid" if self.issued is None else published_method(self.issued)

    @cached_property
    def late(self) -> dict[str, np.datetime64]:
        """From when the page, its forecast and its wave estimate are out of date."""
        if self.context.replay:
            return {}
        region, newest = self.region, self.status.newest | {"page": self.at}
        limits = {"forecast": region.monitor.stale_hours} if region.radar else {}
        limits |= {"waves": region.waves.silent_hours} if region.waves else {}
        limits["page"] = min(limits.values())
        return {name: time + limits[name] * HOUR for name in limits if (time := newest[name])}

    @cached_property
    def sums(self) -> xr.Dataset | None:
        outputs = self.outputs
        if (sums := recent_scores(outputs)) is None and (last := outputs.latest(SCORES, self.at)):
            return merged_scores(outputs, outputs.entries(SCORES, last.day + DAY - RECENT, self.at))
        return sums

    @cached_property
    def geography(self) -> Geography:
        sites = self.inputs.state(catalogue.GRID).sites
        return Geography(*read_cells(self.inputs), sites, self.region.land, self.silent("site"))

    def silent(self, thing: str) -> set[str]:
        return {alert.subject for alert in self.status.alerts if alert.kind == f"{thing}-silent"}

    def newest[K, E: Record](self, product: Product[K, E], count: int = MODELS_SHOWN) -> list[E]:
        return [entry for _, entry in islice(self.outputs.backwards(product, self.at), count)]

    def now(self) -> Spec:
        forecast, region = None, self.region
        if self.issue and self.issued is not None:
            past = read_totals(self.inputs, self.issue.issue - PAST_HOURS * HOUR, self.issue.issue)
            forecast = forecast_view(self.issued, past, self.geography)
        changes = self.outputs.entries(ALERTS, day_of(self.at - CHART_DAYS), self.at).values()
        return {
            "health": health(
                self.status,
                self.late,
                self.outputs.state(ALERTS).silences,
                region_file=region.argument,
                wind=region.wind is not None,
                modelled=bool(forecast and forecast["modelled"]),
                published=self.published,
            ),
            "currents": region.radar is not None,
            "forecast": forecast,
            "inputs": [] if self.context.replay else self.input_states(),
            "set_aside": self.set_aside(),
            "changes": change_rows([*changes][-ALERT_CHANGES:]),
        }

    def input_states(self) -> list[list[str]]:
        scans = {
            source: self.inputs.state(product)
            for source, product in catalogue.INPUTS.items()
            if patterns_of(self.context, source)
        }
        upkeep = self.inputs.state(catalogue.UPKEEP)
        return [*input_rows(scans, self.status.inputs), store_row(upkeep)]

    def set_aside(self) -> list[list[str]]:
        since = self.at - SET_ASIDE_DAYS
        spells = {
            source: [
                spell
                for spell in self.inputs.state(catalogue.GATES[source]).spells
                if (spell.over or self.at) >= since
            ]
            for source in watched_inputs(self.context)
        }
        files = self.inputs.entries(catalogue.RETRACTED).items()
        return set_aside_rows(spells, {k.partition(" ")[2]: e for k, e in files if e.time >= since})

    def skill(self) -> Spec | None:
        newest, outputs = self.outputs.latest(SCORES, self.at), self.outputs
        if not newest or not self.sums:
            return None
        if not (view := skill.skill_view(self.sums, self.geography, self.published)):
            return None
        first = newest.day - CHART_DAYS
        days = skill.by_valid_day(outputs.entries(SCORES, first, self.at).values(), self.at)
        span: tuple[np.datetime64, np.datetime64] = (min(days, default=first), self.at)
        decisions = outputs.entries(CURRENTS_REGISTRY.decisions, *span).values()
        marked = skill.events(decisions, outputs.entries(ALERTS, *span).values())
        levels = {
            day: entry.level for day, entry in outputs.entries(catalogue.DRIFT, *span).items()
        }
        return view | skill.over_time(days, levels, marked)

    def patterns(self) -> Spec | None:
        """The map of the model behind the latest forecast, even if a newer one is champion."""
        entry = self.outputs.get(MODELS, self.issue.model) if self.issue else self.champion
        if not entry:
            return None
        # A unit's number means nothing in another model's map.
        sums = self.sums if self.sums is not None and self.sums.attrs["model"] == entry.id else None
        view = patterns_view(
            load_model(self.outputs.store, entry), self.geography, sums, self.issued
        )
        since = None if sums is None else day_of(sums["day"].values[0])
        scored = self.outputs.entries(SCORES, since, self.at).values() if since else ()
        counted_from = min((day.day for day in scored if day.model == entry.id), default=None)
        return view | {"model": entry.id, "counted_from": counted_from}

    def radar(self) -> Spec | None:
        if (newest := self.inputs.latest(TOTALS, self.at)) is None:
            return None
        end = min(self.at, newest.day + 47 * HOUR)  # after a long silence, the days that led to it
        days = self.inputs.entries(TOTALS, end - CHART_DAYS, end)
        start = max(end - (COVERAGE_HOURS - 1) * HOUR, min(first_hour(days), end))
        recent = read_totals(self.inputs, start, end)
        view = radar_view(days, self.at, self.status.sites, recent, self.geography)
        return view | {"analysis": self.analysis()}

    def analysis(self) -> Spec | None:
        newest = dict(islice(self.inputs.backwards(ANALYSIS, self.at), 1))
        day = read_series(self.inputs.store, ANALYSIS, newest)
        return None if day is None else analysis_view(day, self.at, self.geography)

    def models(self) -> Spec:
        decisions, line = self.newest(CURRENTS_REGISTRY.decisions), self.outputs.state(MODELS)
        return models_view(self.champion, self.newest(MODELS), line, decisions)

    def waves(self) -> Spec | None:
        days = dict(sorted(islice(self.outputs.backwards(WAVES, self.at), WAVE_DAYS)))
        recent = read_series(self.outputs.store, WAVES, days)
        if recent is None or not (past := recent["time"].values <= self.at).any():
            return None
        champion = WAVES_REGISTRY.champion(self.outputs, self.at)
        view = waves_view(
            recent.isel(time=past), self.at, champion, self.buoys(min(days)), self.region.land
        )
        return view | {"decisions": decision_rows(self.newest(WAVES_REGISTRY.decisions))}

    def buoys(self, first: np.datetime64) -> dict[str, Buoy]:
        hours: dict[str, list[np.datetime64]] = defaultdict(list)
        for day, entry in self.inputs.entries(BUOYS, first - WAVE_DAYS * DAY, self.at).items():
            for name, heard in entry.hours.items():
                hours[name] += [time for hour in heard if (time := day + hour * HOUR) <= self.at]
        things, silent = awaited(self.context, self.inputs, self.outputs), self.silent("buoy")
        return {
            one.name: Buoy(np.array(hours[one.name], "M8[h]"), one.newest, one.name in silent)
            for one in things
            if one.thing == "buoy"
        }
