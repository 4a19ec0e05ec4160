"""The status site: static pages that need no server and make no outside request."""

from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from currentcast.config import Region
from currentcast.core.timesteps import HOUR
from currentcast.forecast.model import Model
from currentcast.moment import Moment
from currentcast.pipeline.status import status
from currentcast.report import charts, skill
from currentcast.report.charts import Spec, when
from currentcast.report.forecast import PAST_HOURS, forecast_view
from currentcast.report.geography import Geography
from currentcast.report.health import health
from currentcast.report.models import decisions, models_view
from currentcast.report.pages import render
from currentcast.report.patterns import patterns_view
from currentcast.report.radar import first_hour, radar_view
from currentcast.report.waves import waves_view
from currentcast.store.history import read_cells, read_totals
from currentcast.store.manifest import Store
from currentcast.store.partitions import read_partition
from currentcast.store.registry import CURRENTS, WAVES
from currentcast.store.scores import recent_scores, sums_by_valid_day
from currentcast.store.series import day, read_series

if TYPE_CHECKING:
    from currentcast.pipeline.hindcasting import Hindcast

# These bound what is read, however long the history.
CHART_DAYS = np.timedelta64(180, "D")
COVERAGE_HOURS = 5 * 24
ALERT_CHANGES = 12
WAVE_DAYS = 5


def build_site(region: Region, store: Store, now: np.datetime64) -> dict[str, bytes]:
    """Return the site's files by relative path. `store` is the region's, or its replay's."""
    replay = store.url == region.open_store(replay=True).url
    moment = Moment(region, np.datetime64(now).astype("M8[h]"), replay=replay)
    if replay and (last := store.snapshot().latest("forecast", moment.key)):
        moment = moment.moved(
            np.datetime64(last["issue"])
        )  # a replay is not stale for having ended
    sources = _Sources(moment)
    views: dict[str, Spec | None] = {"now": sources.now()}
    if region.radar:
        views |= {
            "skill": sources.skill(),
            "patterns": sources.patterns(),
            "radar": sources.radar(),
            "models": models_view(sources.outputs, moment.key),
        }
    if region.waves and not replay:
        views["waves"] = sources.waves()
    return render(
        region,
        views,
        mode="Replay" if replay else None,
        as_of=when(moment.at),
        stale_hours=None if replay else region.monitor.stale_hours,
        perfect=["wind"] if (sources.issue or {}).get("perfect_wind") else [],
    )


def build_skill_site(region: Region, hindcast: Hindcast) -> dict[str, bytes]:
    """Return the skill and pattern pages of a hindcast, by relative path."""
    sums = hindcast.sums
    geography = Geography(sums["lat"].values, sums["lon"].values, {}, _land(region))
    scores = skill.skill_view(sums, geography)
    history = skill.over_time(skill.by_issue_day(sums), {}, [])
    views = {
        "skill": scores and scores | history,
        "patterns": patterns_view(hindcast.model, geography, sums, None),
    }
    shared = {"as_of": None, "stale_hours": None, "perfect": hindcast.perfect}
    return render(region, views, mode="Hindcast", **shared)


def _land(region: Region) -> str | None:
    return region.radar.land if region.radar else None


class _Sources:
    """Reads what the pages show from one snapshot, each thing once."""

    def __init__(self, moment: Moment) -> None:
        self.moment, self.region = moment, moment.region
        self.outputs = moment.outputs.snapshot()
        self.inputs = moment.inputs_beside(self.outputs)
        self.issue = self.outputs.latest("forecast", moment.key)
        self.status = status(moment)

    @cached_property
    def geography(self) -> Geography:
        sites = self.inputs.state("grid").get("sites", {})
        return Geography(*read_cells(self.inputs), sites, _land(self.region))

    @cached_property
    def issued(self) -> xr.Dataset | None:
        entries = {self.issue["issue"]: self.issue} if self.issue else {}
        return read_series(self.outputs.store, "forecast", entries)

    @cached_property
    def sums(self) -> xr.Dataset | None:
        return recent_scores(self.outputs)

    def now(self) -> Spec:
        forecast = None
        if self.issued is not None:
            issue_time = self.issued["issue_time"].values[0]
            past = read_totals(self.inputs, issue_time - PAST_HOURS * HOUR, issue_time)
            forecast = forecast_view(self.issued, past, self.geography)
        changes = self.outputs.entries("alerts", day(self.moment.at - CHART_DAYS), self.moment.key)
        return {
            "health": health(self.status, wind=self.region.wind is not None),
            "currents": self.region.radar is not None,
            "forecast": forecast,
            "changes": [
                [when(change["time"]), change["state"], change["message"]]
                for change in list(changes.values())[: -ALERT_CHANGES - 1 : -1]
            ],
        }

    def skill(self) -> Spec | None:
        newest = self.outputs.latest("scores", self.moment.key[:10])
        view = newest and self.sums and skill.skill_view(self.sums, self.geography)
        if not newest or not view:
            return None
        first, last = day(np.datetime64(newest["day"]) - CHART_DAYS), self.moment.key
        days = sums_by_valid_day(self.outputs.entries("scores", first, last[:10]))
        days = {key: sums for key, sums in days.items() if key <= last}
        first = min(days, default=first)
        log = self.outputs.entries(CURRENTS.log_product, first, last).values()
        alerts = self.outputs.entries("alerts", first, last).values()
        promoted = [
            (entry["time"], f"{entry['model']} {entry['action']}")
            for entry in log
            if entry["action"] in ("promoted", "rolled back")
        ]
        fired = [
            (entry["time"], f"{entry['kind']} {entry['subject']}".strip())
            for entry in alerts
            if entry["state"] == "firing"
        ]
        marked = charts.marks("new champion", charts.GREEN, "triangle", promoted)
        marked += charts.marks("alert", charts.VERMILION, "diamond", fired)
        levels = self.outputs.entries("drift", first, last[:10])
        drift = {key: entry["level"] for key, entry in levels.items()}
        return view | skill.over_time(days, drift, marked)

    def patterns(self) -> Spec | None:
        """The map of the model behind the latest forecast, even if a newer one is champion."""
        entry = self.issue and self.outputs.get(CURRENTS.product, self.issue["model"])
        entry = entry or CURRENTS.champion(self.outputs, self.moment.key)
        if not entry:
            return None
        model = Model.from_dataset(read_partition(self.outputs.store, entry["path"]))
        # A unit's number means nothing in another model's map.
        scored = self.sums is not None and self.sums.attrs["model"] == entry["id"]
        view = patterns_view(model, self.geography, self.sums if scored else None, self.issued)
        return view | {"model": entry["id"]}

    def radar(self) -> Spec | None:
        newest = self.inputs.latest("totals", self.moment.key[:10])
        if newest is None:
            return None
        # After a long silence, show the days that led up to it.
        end = min(self.moment.at, np.datetime64(newest["day"], "h") + 47 * HOUR)
        days = self.inputs.entries("totals", day(end - CHART_DAYS), day(end))
        start = max(end - (COVERAGE_HOURS - 1) * HOUR, min(first_hour(days), end))
        return radar_view(days, read_totals(self.inputs, start, end), self.geography)

    def waves(self) -> Spec | None:
        at = self.moment.key
        days = dict(islice(self.outputs.backwards("waves", at[:10]), WAVE_DAYS))
        recent = read_series(self.outputs.store, "waves", dict(sorted(days.items())))
        if recent is None or not (past := recent["time"].values <= self.moment.at).any():
            return None
        champion = WAVES.champion(self.outputs, at)
        view = waves_view(recent.isel(time=past), champion, _land(self.region))
        return view | {"decisions": decisions(self.outputs, WAVES, at)}
