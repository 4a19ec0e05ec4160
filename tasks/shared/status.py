"""The age of everything, from the manifest alone: no partition is opened."""

from collections import defaultdict
from itertools import islice

import numpy as np

from currentcast.core.timesteps import DAY, hour_of, last_hour
from currentcast.monitor.checks.freshness import Awaited, overdue
from currentcast.records.alert_kinds import AWAITED
from currentcast.records.alerts import AlertsState, Finding, worst_first
from currentcast.records.status import Status
from currentcast.store.catalogue import (
    ALERTS,
    BUOYS,
    SCORES,
    TOTALS,
    UPKEEP,
    WAVES,
    product_named,
)
from currentcast.store.history import newest_hour, published_forecast
from currentcast.store.manifest import Snapshot
from currentcast.store.registry import CURRENTS_REGISTRY, WAVES_REGISTRY, Registry
from currentcast.tasks.shared.context import StageContext, issued_by
from currentcast.tasks.shared.findings import (
    faulty_inputs,
    forecast_trouble,
    rejected_vectors,
    watched_inputs,
)
from currentcast.tasks.shared.scans import failing_feeds

STATION_MEMORY = 60 * DAY  # of a site or buoy that is silent for longer, only its alert is left
SKILL_DAYS = 7 * DAY


def awaited(context: StageContext, inputs: Snapshot, outputs: Snapshot) -> list[Awaited]:
    """Everything that should keep coming, with its last hour. A backfill replays no waves."""
    region, at, limits = context.region, context.at, context.region.monitor
    things, alerts = [], outputs.state(ALERTS)
    if region.radar:
        things.append(Awaited("radar", newest_hour(inputs, TOTALS, at), limits.silent_hours))
        for name, delay in context.delays.items():
            limit = getattr(limits, f"{name}_late_hours")
            limit += round(getattr(region, name).available_after_hours)
            things.append(Awaited(name, _newest_run(inputs, name, at, delay), limit))
        forecast = published_forecast(outputs, at)
        things.append(Awaited("forecast", forecast.issue if forecast else None, limits.stale_hours))
        days = inputs.entries(TOTALS, at - STATION_MEMORY, at).items()
        heard = {day: {name: site.hours for name, site in e.sites.items()} for day, e in days}
        things += _stations("site", heard, at, limits.silent_hours, alerts)
    if region.waves and not context.replay:
        limit = region.waves.silent_hours
        things.append(Awaited("waves", newest_hour(outputs, WAVES, at), limit))
        heard = {day: e.hours for day, e in inputs.entries(BUOYS, at - STATION_MEMORY, at).items()}
        things += _stations("buoy", heard, at, limit, alerts)
    return things


def late(context: StageContext, things: list[Awaited]) -> list[Finding]:
    """What should have come and has not. Nothing is expected of a site that is excluded."""
    radar, hour = context.region.radar, context.at.item()
    excluded = [
        t for t in things if radar and t.thing == "site" and radar.qc.excludes(t.name, hour)
    ]
    return overdue([thing for thing in things if thing not in excluded], context.at)


def due(
    context: StageContext, inputs: Snapshot, outputs: Snapshot, things: list[Awaited]
) -> list[Finding]:
    """Every alert that the manifest alone shows to be due, and one for each cause."""
    missing, faulty = late(context, things), faulty_inputs(context, inputs)
    stopped = {f.subject for f in faulty if f.kind == "input-set-aside"}
    stopped |= {"radar"} if "totals" in stopped else set()
    absent = {f.kind.split("-")[0] for f in missing} | stopped
    # What has been set aside has not failed to come, unless it was awaited before.
    awaited_before = outputs.state(ALERTS).open
    missing = [
        f
        for f in missing
        if f.name in awaited_before or (f.subject or f.kind.split("-")[0]) not in stopped
    ]
    found: list[Finding | None] = [*missing, *faulty, *store_trouble(context, inputs)]
    found += failing_feeds(context, inputs)
    if context.region.radar:
        found += [rejected_vectors(context, inputs), *forecast_trouble(context, outputs, absent)]
    return [finding for finding in found if finding]


def store_trouble(context: StageContext, inputs: Snapshot) -> list[Finding]:
    """What housekeeping or a run has found wrong with the store."""
    upkeep = inputs.state(UPKEEP)
    damage = "; ".join(f"{name} is {fault}" for name, fault in islice(upkeep.damage.items(), 3))
    found = {} if context.replay else {"store-damaged": damage, "sweep-refused": upkeep.refused}
    since = upkeep.since or context.at
    return [Finding(kind=kind, figures=text, since=since) for kind, text in found.items() if text]


def _stations(
    thing: str,
    heard: dict[np.datetime64, dict[str, list[int]]],
    at: np.datetime64,
    limit: int,
    alerts: AlertsState,
) -> list[Awaited]:
    newest: dict[str, np.datetime64] = {}
    for day, stations in reversed(heard.items()):
        for name in stations.keys() - newest.keys():
            if hour := last_hour(day, stations[name], at):
                newest[name] = hour
    silent = (a for a in alerts.open.values() if a.kind == AWAITED[thing][0] and a.since <= at)
    newest = {alert.subject: alert.since for alert in silent} | newest
    retired = {name for name, hour in newest.items() if alerts.retired.get(name.upper()) == hour}
    return [Awaited(thing, newest[name], limit, name) for name in sorted(newest.keys() - retired)]


def _newest_run(
    snapshot: Snapshot, product: str, at: np.datetime64, delay: float
) -> np.datetime64 | None:
    for _, entry in snapshot.backwards(product_named(product), at):
        times = [run for run in entry.runs if run <= hour_of(issued_by(at, delay))]
        if entry.unreferenced:
            times.append(min(entry.last, at))
        if times:
            return max(times)
    return None


def _verdicts(sources: list[str], found: list[Finding]) -> dict[str, str]:
    verdicts = dict.fromkeys(sources, "sound")
    for kind, verdict in (("input-doubted", "doubted"), ("input-set-aside", "set aside")):
        subjects = (finding.subject for finding in found if finding.kind == kind)
        verdicts |= {subject if subject in sources else "radials": verdict for subject in subjects}
    return verdicts


def status(context: StageContext) -> Status:
    """Freshness, coverage, skill, the model, and the alerts that are open or due."""
    outputs = context.outputs.snapshot()
    return status_of(context, context.inputs_beside(outputs), outputs)


def status_of(context: StageContext, inputs: Snapshot, outputs: Snapshot) -> Status:
    region, at = context.region, context.at
    things, alerts = awaited(context, inputs, outputs), outputs.state(ALERTS)
    found = due(context, inputs, outputs, things)
    registry: Registry = CURRENTS_REGISTRY if region.radar else WAVES_REGISTRY
    forecast, totals = published_forecast(outputs, at), inputs.latest(TOTALS, at)
    errors: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for entry in outputs.entries(SCORES, at - SKILL_DAYS, at).values():
        for name, pair in entry.errors.items():
            errors[name] += pair
    return Status(
        region=region.name,
        time=at,
        simulated=region.simulated,
        newest={thing.thing: thing.newest for thing in things if not thing.name},
        sites={site.name: site.newest for site in things if site.thing == "site" and site.newest},
        coverage=totals.good / max(totals.cells * len(totals.hours), 1) if totals else None,
        basis=forecast.hours_from if forecast else None,
        model=registry.champion(outputs, at),
        held=registry.held(outputs),
        rmse={name: float(np.sqrt(error2 / n)) for name, (n, error2) in errors.items() if n},
        undelivered=len(alerts.outbox),
        inputs=_verdicts(watched_inputs(context), found),
        alerts=worst_first((alerts.open | {finding.name: finding for finding in found}).values()),
    )
