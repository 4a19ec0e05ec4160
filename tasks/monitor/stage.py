"""Run every check of a region's health, and record the alerts that fire or resolve."""

import logging
from functools import partial

import numpy as np

from currentcast.core.errors import DamagedError
from currentcast.core.log import log
from currentcast.core.timesteps import DAY, day_of
from currentcast.monitor.checks.model import check_calibration, check_novelty
from currentcast.monitor.checks.sites import check_bearing, check_pattern
from currentcast.monitor.delivery import recipient
from currentcast.records.alerts import AlertChange, AlertsState, Finding
from currentcast.records.currents import SiteHealth
from currentcast.store.catalogue import ALERTS, FORECAST, TOTALS, TRAINING
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.tasks.monitor.alerts import deliver_waiting, record_changes
from currentcast.tasks.shared.context import StageContext, to_hour
from currentcast.tasks.shared.damage import noting_damage
from currentcast.tasks.shared.status import awaited, due
lazy from currentcast.tasks.monitor.drift import check_drift, update_indicators

_EXPLAINING = ("radar-silent", "wind-late", "input-set-aside")
SITE_DAYS, NOVELTY_DAYS = 30 * DAY, 2 * DAY


def monitor(context: StageContext) -> list[AlertChange]:
    """Fire and resolve alerts, deliver every message that is waiting, and return the changes."""
    cycles = [*map(context.as_of, context.earlier), context]
    changes = [c for cycle in cycles for c in context.outputs.transact(partial(_update, cycle))]
    for change in changes:
        if context.replay:
            log.info(f"{change.time} {change.state}: {change.name}")
        else:
            level = logging.WARNING if change.state == "firing" else logging.INFO
            log.log(level, f"{change.state}: {change.message_for(context.region.argument)}")
    if not context.replay:
        deliver_waiting(context)
        names = ", ".join(context.outputs.snapshot().state(ALERTS).open)
        log.info(f"open alerts: {names or 'none'}")
    return changes


def _update(context: StageContext, outputs: Transaction) -> list[AlertChange]:
    """Record what changed since the last check. A check of an earlier time changes nothing."""
    if (last := outputs.latest(ALERTS, to_hour(None))) and last.time > context.at:
        return []
    inputs = context.inputs_beside(outputs)
    found: list[Finding | None] = [
        *due(context, inputs, outputs, awaited(context, inputs, outputs))
    ]
    if context.region.radar:
        found += _check_sites(context, inputs, outputs) + _check_model(context, outputs)
    urls = [] if context.replay else context.region.alerts.urls
    findings = [finding for finding in found if finding]
    unwatched = partial(_why_unwatched, context, outputs.state(ALERTS), findings)
    return record_changes(outputs, context.at, findings, list(map(recipient, urls)), unwatched)


def _why_unwatched(
    context: StageContext, state: AlertsState, findings: list[Finding], alert: Finding
) -> str:
    """Why an alert is no longer found, if that is not because its cause is gone."""
    radar, name = context.region.radar, alert.subject
    if radar and radar.qc.excludes(name, context.at.item()) and not alert.bars_training:
        return "The site is excluded"
    if alert.kind.endswith("-silent") and state.retired.get(name.upper()) == alert.since:
        return "It is acknowledged to have left the network"
    worse = {f.subject for f in findings if f.kind == "input-set-aside"}
    if alert.kind == "input-doubted" and name in worse:
        return "It has now been set aside"
    if alert.kind == "forecast-fallback" and any(f.kind in _EXPLAINING for f in findings):
        return "Another alert now tells the cause"
    return ""


def _check_model(context: StageContext, outputs: Transaction) -> list[Finding | None]:
    alerts, training = outputs.state(ALERTS).open, outputs.state(TRAINING)
    failed = None
    if training.failure and training.at:
        failed = Finding(kind="retraining-failed", figures=training.failure, since=training.at)
    try:
        with noting_damage(context):
            days = update_indicators(context, outputs)
    except DamagedError as error:  # the other alerts, and the one of this damage, must still go out
        log.warning(str(error))
        return [failed, *map(alerts.get, ("skill-drift", "calibration", "unseen-state"))]
    issues = outputs.entries(FORECAST, day_of(context.at) - NOVELTY_DAYS, context.at)
    return [
        failed,
        check_drift(context, outputs, days),
        check_calibration(days, alerts.get("calibration")),
        check_novelty(list(issues.values()), alerts.get("unseen-state")),
    ]


def _check_sites(
    context: StageContext, inputs: Snapshot, outputs: Snapshot
) -> list[Finding | None]:
    """Only whole days are judged, so that a replay never sees a later hour."""
    state, today = outputs.state(ALERTS), day_of(context.at)

    def after_acceptance(site: str, time: np.datetime64) -> bool:
        accepted = state.accepted.get(site.upper())
        return accepted is None or bool(day_of(time) > accepted)

    alerts = {n: a for n, a in state.open.items() if after_acceptance(a.subject, a.since)}
    sites: dict[str, dict[np.datetime64, SiteHealth]] = {
        alert.subject: {} for alert in alerts.values() if alert.bars_training
    }
    for day, entry in inputs.entries(TOTALS, today - SITE_DAYS, today - DAY).items():
        for site, health in entry.sites.items():
            if after_acceptance(site, day):
                sites.setdefault(site, {})[day] = health
    limit, found = context.region.monitor.bearing_degrees, []
    for site, days in sites.items():
        found.append(check_bearing(site, days, limit, alerts.get(f"site-bearing {site}")))
        found.append(check_pattern(site, days, alerts.get(f"site-pattern {site}")))
    return found
