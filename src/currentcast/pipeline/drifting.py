"""Keep each day's signs of drift in the store, and decide from them whether skill has drifted."""

from itertools import groupby, islice

import numpy as np

from currentcast.core.timesteps import DAY, HORIZON_HOURS, HOUR
from currentcast.moment import Moment
from currentcast.monitor.drift.detection import (
    USUAL_DAYS,
    WINDOW_DAYS,
    Days,
    drift_found,
    recovered,
    strongest,
)
from currentcast.monitor.drift.indicators import signs_of
from currentcast.monitor.findings import Finding
from currentcast.pipeline.known import load_model, read_known
from currentcast.store.alerts import open_alerts
from currentcast.store.manifest import Entry, Transaction
from currentcast.store.partitions import digest
from currentcast.store.registry import CURRENTS
from currentcast.store.series import day as day_of

LEAST_HOURS = 6


def check_drift(moment: Moment, transaction: Transaction, days: Days) -> Finding | None:
    """The open drift alert, a new one, or None. Only whole days are judged."""
    champion = CURRENTS.champion(transaction, moment.key)
    alert = open_alerts(transaction).get("skill-drift")
    if champion is None:
        return alert
    if alert is None:
        return drift_found(days, champion, moment.region.monitor.drift_sensitivity)
    retrained = champion["end"][:10] > alert.since and champion["id"] != alert.memory["model"]
    if not recovered(days, alert, retrained=retrained):
        return alert
    if retrained:  # what has followed the change is the new normal
        transaction.set_state("drift", normal_from=alert.since, relearned=moment.key)
    else:
        spans = [*transaction.state("drift").get("unusual", [])[-9:], [alert.since, max(days)]]
        transaction.set_state("drift", unusual=spans)
    return None


def update_signs(moment: Moment, transaction: Transaction) -> Days:
    """Work out the signs of days that are new or revised, and return those that count.

    A day is forecast by the last champion that had not seen it. Days that every model has seen,
    such as the end of the first one's training period, tell what is usual.
    """
    if CURRENTS.champion(transaction, moment.key) is None:
        return {}
    inputs = moment.inputs_beside(transaction)
    state, alert = transaction.state("drift"), open_alerts(transaction).get("skill-drift")
    yesterday, relearned = day_of(moment.at.astype("M8[D]") - DAY), state.get("relearned", "")

    def counting(last: str) -> dict[str, Entry]:
        kept = (
            (day, entry)
            for day, entry in inputs.backwards("totals", last)
            if len(entry["hours"]) >= LEAST_HOURS
            and not any(first <= day <= end for first, end in state.get("unusual", []))
        )
        newest = islice(kept, USUAL_DAYS + WINDOW_DAYS)
        return {day: entry for day, entry in newest if day >= state.get("normal_from", "")}

    totals = counting(yesterday)
    if alert:
        totals |= counting(alert.since)
    bases = {day: digest(totals[day]["digest"], relearned) for day in sorted(totals)}
    stored = {day: transaction.get("drift", day) or {} for day in bases}
    days = {day: entry.get("signs", {}) for day, entry in stored.items()}
    stale = [day for day, basis in bases.items() if stored[day].get("basis") != basis]

    def judge(day: str) -> Entry | None:
        unseen = CURRENTS.champion(transaction, min(max(day, relearned), moment.key))
        return unseen or CURRENTS.champion(transaction, moment.key)

    for entry, group in groupby(stale, judge):
        assert entry is not None
        dates = np.array(list(group), "M8[D]")
        model = load_model(transaction.store, entry)
        for spell in np.split(dates, np.flatnonzero(np.diff(dates).astype(int) > 10) + 1):
            start, end = spell[0] - HORIZON_HOURS * HOUR, spell[-1] + 23 * HOUR
            known = read_known(inputs, start, end, moment.moved(end).delays, roms=False)
            days |= signs_of(spell, model, **known)
    for day in stale:
        evidence = strongest({d: signs for d, signs in days.items() if d <= day}, alert)
        level = moment.region.monitor.drift_sensitivity * evidence.level if evidence else 0
        level = stored[day].get("level", level) if day < relearned[:10] else round(level, 3)
        facts = {"day": day, "level": level, "signs": days[day], "basis": bases[day]}
        transaction.put("drift", day, facts)
    return days
