"""Read from the store what the status site shows, and hand it to `report`."""

from functools import cached_property
from itertools import islice

import numpy as np
import xarray as xr

from currentcast.config.region import Region
from currentcast.core.timesteps import DAY, HOUR, day_of
from currentcast.forecast.model import Model
from currentcast.records.base import Record
from currentcast.report import skill
from currentcast.report.charts import Spec, when
from currentcast.report.forecast import PAST_HOURS, forecast_view
from currentcast.report.geography import Geography
from currentcast.report.health import health
from currentcast.report.models import decision_rows, models_view
from currentcast.report.pages import render
from currentcast.report.patterns import patterns_view
from currentcast.report.radar import first_hour, radar_view
from currentcast.report.waves import waves_view
from currentcast.store import catalogue
from currentcast.store.catalogue import ALERTS, FORECAST, MODELS, SCORES, TOTALS, WAVES, Product
from currentcast.store.history import published_forecast, read_cells, read_totals
from currentcast.store.registry import CURRENTS_REGISTRY, WAVES_REGISTRY
from currentcast.store.scores import recent_scores
from currentcast.store.series import read_series
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.inputs import load_model
from currentcast.tasks.shared.status import status

# These bound what is read, however long the history.
CHART_DAYS = 180 * DAY
COVERAGE_HOURS = 5 * 24
ALERT_CHANGES, MODELS_SHOWN, WAVE_DAYS = 12, 30, 5


def build_site(context: StageContext) -> dict[str, bytes]:
    """The site's files by relative path: static pages that make no outside request."""
    region, replay = context.region, context.replay
    last = context.outputs.snapshot().latest(FORECAST, context.at) if replay else None
    pages = _Pages(context.as_of(last.issue if last else context.at))  # a replay has an end
    views: dict[str, Spec | None] = {"now": pages.now()}
    if region.radar:
        views |= {name: getattr(pages, name)() for name in ("skill", "patterns", "radar", "models")}
    if region.waves and not replay:
        views["waves"] = pages.waves()
    return render(
        views,
        region=region.name,
        simulated=region.simulated,
        mode="Replay" if replay else None,
        as_of=when(pages.at),
        stale_hours=None if replay else region.monitor.stale_hours,
        perfect=pages.issue.perfect if pages.issue else [],
    )


def hindcast_pages(
    region: Region, model: Model, sums: xr.Dataset, perfect: list[str]
) -> dict[str, bytes]:
    """The skill and pattern pages of a hindcast, by relative path."""
    geography = Geography(sums["lat"].values, sums["lon"].values, {}, region.land)
    scores = skill.skill_view(sums, geography)
    views = {
        "skill": scores and scores | skill.over_time(skill.by_issue_day(sums), {}, []),
        "patterns": patterns_view(model, geography, sums, None),
    }
    labels = {"region": region.name, "simulated": region.simulated, "perfect": perfect}
    return render(views, mode="Hindcast", as_of=None, stale_hours=None, **labels)


class _Pages:
    """Reads what the pages show from one snapshot, each thing once."""

    def __init__(self, context: StageContext) -> None:
        self.context, self.region, self.at = context, context.region, context.at
        self.outputs = context.outputs.snapshot()
        self.inputs = context.inputs_beside(self.outputs)
        self.issue = published_forecast(self.outputs, self.at)
        self.champion = CURRENTS_REGISTRY.champion(self.outputs, self.at)
        self.sums = recent_scores(self.outputs)
        entries = {self.issue.issue: self.issue} if self.issue else {}
        self.issued = read_series(self.outputs.store, FORECAST, entries)

    @cached_property
    def geography(self) -> Geography:
        sites = self.inputs.state(catalogue.GRID).sites
        return Geography(*read_cells(self.inputs), sites, self.region.land)

    def newest[K, E: Record](self, product: Product[K, E], count: int = MODELS_SHOWN) -> list[E]:
        return [entry for _, entry in islice(self.outputs.backwards(product, self.at), count)]

    def now(self) -> Spec:
        forecast = None
        if self.issue and self.issued is not None:
            past = read_totals(self.inputs, self.issue.issue - PAST_HOURS * HOUR, self.issue.issue)
            forecast = forecast_view(self.issued, past, self.geography)
        changes = self.outputs.entries(ALERTS, day_of(self.at - CHART_DAYS), self.at).values()
        return {
            "health": health(status(self.context), wind=self.region.wind is not None),
            "currents": self.region.radar is not None,
            "forecast": forecast,
            "changes": [
                [when(c.time), c.state, c.message] for c in [*changes][::-1][:ALERT_CHANGES]
            ],
        }

    def skill(self) -> Spec | None:
        newest, outputs = self.outputs.latest(SCORES, self.at), self.outputs
        if not newest or not self.sums or not (view := skill.skill_view(self.sums, self.geography)):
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
        model = load_model(self.outputs.store, entry)
        return patterns_view(model, self.geography, sums, self.issued) | {"model": entry.id}

    def radar(self) -> Spec | None:
        if (newest := self.inputs.latest(TOTALS, self.at)) is None:
            return None
        end = min(self.at, newest.day + 47 * HOUR)  # after a long silence, the days that led to it
        days = self.inputs.entries(TOTALS, end - CHART_DAYS, end)
        start = max(end - (COVERAGE_HOURS - 1) * HOUR, min(first_hour(days), end))
        return radar_view(days, read_totals(self.inputs, start, end), self.geography)

    def models(self) -> Spec:
        view = models_view(self.champion, self.newest(MODELS), self.outputs.state(MODELS))
        return view | {"decisions": decision_rows(self.newest(CURRENTS_REGISTRY.decisions))}

    def waves(self) -> Spec | None:
        days = dict(sorted(islice(self.outputs.backwards(WAVES, self.at), WAVE_DAYS)))
        recent = read_series(self.outputs.store, WAVES, days)
        if recent is None or not (past := recent["time"].values <= self.at).any():
            return None
        champion = WAVES_REGISTRY.champion(self.outputs, self.at)
        view = waves_view(recent.isel(time=past), champion, self.region.land)
        return view | {"decisions": decision_rows(self.newest(WAVES_REGISTRY.decisions))}
