"""What the gates and quality control have found, from the manifest alone."""

from collections.abc import Collection

import numpy as np

from currentcast.core.timesteps import DAY, HORIZON_HOURS, HOUR, day_of
from currentcast.monitor.checks.forecasts import check_fallback, check_refused
from currentcast.monitor.checks.inputs import check_passing, check_settings, spell_finding
from currentcast.records.alerts import Finding
from currentcast.records.gates import Spell
from currentcast.store.catalogue import ALERTS, FORECAST, GATES, RETRACTED, TOTALS, UNDATED
from currentcast.store.manifest import Snapshot
from currentcast.tasks.shared.context import StageContext, issued_by

FALLBACK = "FORECAST"  # as `acknowledge` names it
USUAL_DAYS = 7 * DAY
USUAL_QC_DAYS = 30 * DAY


def watched_inputs(context: StageContext) -> list[str]:
    """The sources of the region that have a gate."""
    radar = context.region.radar
    own = [name for name in ("radials", "totals") if radar and getattr(radar, name)]
    return own + list(context.delays)


def faulty_inputs(context: StageContext, inputs: Snapshot) -> list[Finding]:
    """The spells that bear on the context's hour. Nothing is expected of an excluded site."""
    found, radar = [], context.region.radar
    for source in watched_inputs(context):
        for spell in inputs.state(GATES[source]).spells:
            first, last = _bearing(context, source, spell)
            excluded = radar and spell.site and radar.qc.excludes(spell.site, context.at.item())
            gone = spell.scope == "revisions" and inputs.get(RETRACTED, f"{UNDATED} {spell.file}")
            bears = spell.found <= last and (not spell.over or spell.over > first)
            if bears and not excluded and not gone:
                found.append(spell_finding(source, spell, last))
    return list({finding.name: finding for finding in found}.values())


def _bearing(
    context: StageContext, source: str, spell: Spell
) -> tuple[np.datetime64, np.datetime64]:
    """The first and last time of a source that a forecast at the context's hour starts from."""
    if spell.scope == "runs":
        newest = issued_by(context.at, context.delays[source])
        return newest, newest
    # Measured wind may stand in for its own forecast. A replay alerts when it would have come.
    ahead = source in context.perfect and not context.replay
    return context.at, context.at + ahead * HORIZON_HOURS * HOUR


def lost_to_settings(inputs: Snapshot) -> Finding | None:
    before = inputs.state(TOTALS).good_before
    return check_settings(before, inputs.among(TOTALS, before))


def rejected_vectors(context: StageContext, inputs: Snapshot) -> Finding | None:
    """Only whole days are judged, so that a replay never sees a later hour."""
    if not context.replay and (found := lost_to_settings(inputs)):
        return found
    yesterday = day_of(context.at) - DAY
    days = inputs.entries(TOTALS, yesterday - USUAL_QC_DAYS, yesterday)
    return check_passing(list(days.values())) if yesterday in days else None


def forecast_trouble(
    context: StageContext, outputs: Snapshot, explained: Collection[str]
) -> list[Finding | None]:
    """Of the newest forecast. One that is stale has an alert of its own."""
    alerts = outputs.state(ALERTS).open
    if (newest := outputs.latest(FORECAST, context.at)) is None:
        return []
    week = outputs.entries(FORECAST, newest.issue - USUAL_DAYS, newest.issue - HOUR).values()
    # In a replay, measured wind ends with the record, which no forecast of it would have done.
    earlier = [entry for entry in week if not (context.replay and entry.perfect_wind)]
    if accepted := outputs.state(ALERTS).accepted.get(FALLBACK):
        earlier = [entry for entry in earlier if entry.issue >= accepted]
    explained = {*explained} if context.region.wind else {*explained, "wind"}
    if context.at - newest.issue > context.region.monitor.stale_hours * HOUR:
        return [check_refused(newest), alerts.get("forecast-fallback")]
    alert = alerts.get("forecast-fallback")
    alert = None if alert and accepted and alert.since <= accepted else alert
    return [check_refused(newest), check_fallback(newest, earlier, explained, alert)]
