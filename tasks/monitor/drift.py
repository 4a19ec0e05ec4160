"""Keep each day's indicators of drift in the store, and decide whether skill has drifted."""

from functools import partial
from itertools import groupby, islice

import numpy as np

from currentcast.core.digests import digest
from currentcast.core.timesteps import DAY, HORIZON_HOURS, HOUR, day_of, hour_of
from currentcast.monitor.drift.detection import (
    USUAL_DAYS,
    WINDOW_DAYS,
    Days,
    drift_found,
    recovered,
    strongest,
)
from currentcast.monitor.drift.indicators import daily_indicators
from currentcast.records.alerts import Finding
from currentcast.records.currents import DriftDay, TotalsDay
from currentcast.records.gates import Spell
from currentcast.records.models import CurrentsModel
from currentcast.store.catalogue import ALERTS, DRIFT, GATES, TOTALS
from currentcast.store.manifest import Transaction
from currentcast.store.registry import CURRENTS_REGISTRY
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.inputs import load_model, read_inputs
from currentcast.tasks.shared.refresh import outdated

LEAST_HOURS = 6  # of currents, for a day to count
PAST_ALERTS = 10  # whose days are kept out of what is usual
LONGEST_GAP = 10 * DAY  # within the days that are forecast in one go


def prepare_drift(context: StageContext) -> None:
    """Work out a first model's usual indicators, so that no cycle has to wait for them."""
    context.outputs.transact(partial(update_indicators, context))


def check_drift(context: StageContext, transaction: Transaction, days: Days) -> Finding | None:
    """The open drift alert, a new one, or None. Only whole days are judged."""
    champion = CURRENTS_REGISTRY.champion(transaction, context.at)
    alert = transaction.state(ALERTS).open.get("skill-drift")
    if champion is None:
        return alert
    if alert is None:
        return drift_found(days, champion, context.region.monitor.drift_sensitivity)
    retrained = bool(day_of(champion.end) > alert.since) and champion.id != alert.reference.model
    if not recovered(days, alert, retrained=retrained):
        return alert
    if retrained:  # what has followed the change is the new normal
        transaction.set_state(DRIFT, normal_from=alert.since, relearned=context.at)
    else:
        spans = [*transaction.state(DRIFT).unusual, (alert.since, max(days))]
        transaction.set_state(DRIFT, unusual=spans[-PAST_ALERTS:])
    return None


def _without_wind(day: np.datetime64, spells: list[Spell]) -> bool:
    """Whether a day's forecasts lack wind that was set aside, so that their loss is no news."""
    return any(
        day_of(spell.aside) <= day and (not spell.over or day <= day_of(spell.over))
        for spell in spells
        if spell.aside and spell.scope != "revisions"
    )


def update_indicators(context: StageContext, transaction: Transaction) -> Days:
    """Work out the indicators of days that are new or revised, and return those that count.

    A day is forecast by the last champion that had not seen it. Days that every model has seen,
    such as the end of the first one's training period, tell what is usual.
    """
    if (champion := CURRENTS_REGISTRY.champion(transaction, context.at)) is None:
        return {}
    inputs, state = context.inputs_beside(transaction), transaction.state(DRIFT)
    alert, relearned = transaction.state(ALERTS).open.get("skill-drift"), state.relearned
    wind_spells = inputs.state(GATES["wind"]).spells

    def counting(last: np.datetime64) -> dict[np.datetime64, TotalsDay]:
        kept = (
            (day, entry)
            for day, entry in inputs.backwards(TOTALS, last)
            if len(entry.hours) >= LEAST_HOURS
            and not any(first <= day <= end for first, end in state.unusual)
            and not _without_wind(day, wind_spells)
        )
        newest = islice(kept, USUAL_DAYS + WINDOW_DAYS)
        return {day: entry for day, entry in newest if day >= (state.normal_from or day)}

    def forecaster(day: np.datetime64) -> CurrentsModel:
        before = min(max(hour_of(day) - HOUR, relearned or day - DAY), context.at)
        return CURRENTS_REGISTRY.champion(transaction, before) or champion

    totals = counting(day_of(context.at) - DAY) | (counting(alert.since) if alert else {})
    made_from = {day: digest(totals[day].digest, str(relearned or "")) for day in sorted(totals)}
    stale, stored = outdated(transaction, DRIFT, made_from), transaction.among(DRIFT, made_from)
    days = {day: stored[day].indicators if day in stored else {} for day in made_from}
    for entry, group in groupby(stale, forecaster):
        dates, model = np.array(list(group)), load_model(transaction.store, entry)
        for spell in np.split(dates, np.flatnonzero(np.diff(dates) > LONGEST_GAP) + 1):
            start, end = spell[0] - HORIZON_HOURS * HOUR, spell[-1] + 23 * HOUR
            read = read_inputs(
                inputs, start, end, context.as_of(end).delays, perfect=context.perfect, roms=False
            )
            days |= daily_indicators(spell, model, read)
    for day, mark in stale.items():
        evidence = strongest({d: values for d, values in days.items() if d <= day}, alert)
        level = (
            round(context.region.monitor.drift_sensitivity * evidence.level, 3) if evidence else 0
        )
        if relearned and day < day_of(relearned) and day in stored:
            level = stored[day].level  # the chart keeps the evidence as it then stood
        transaction.put(
            DRIFT, day, DriftDay(day=day, level=level, indicators=days[day], made_from=mark)
        )
    return days
