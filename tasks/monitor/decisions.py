"""The operator's word that what an alert reports is meant, or real."""

from currentcast.core.errors import InputError
from currentcast.core.timesteps import day_of
from currentcast.store.catalogue import ALERTS, FORECAST, TOTALS
from currentcast.store.manifest import Transaction
from currentcast.tasks.gates.accepting import accept
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.findings import FALLBACK
from currentcast.tasks.shared.status import awaited, late


def acknowledge(context: StageContext, subject: str, transaction: Transaction) -> list[str]:
    """Accept a change, so that its alerts end at the next check.

    Returns the sources whose data come back when they are next judged.
    """
    state, name = transaction.state(ALERTS), subject.upper()
    sources, done = accept(subject, transaction), False
    alerts = [*state.open.values(), *late(context, awaited(context, transaction, transaction))]
    own = [alert for alert in alerts if alert.subject.upper() == name]
    if barring := [day_of(alert.since) for alert in own if alert.bars_training]:
        transaction.set_state(ALERTS, accepted=state.accepted | {name: max(barring)})
    elif not sources and (silent := [a for a in own if a.kind.endswith("-silent")]):
        transaction.set_state(ALERTS, retired=state.retired | {name: silent[-1].since})
        done = True
    if name == "QC" and transaction.state(TOTALS).good_before:
        transaction.set_state(TOTALS, good_before={})
        done = True
    if name == FALLBACK and (forecast := transaction.latest(FORECAST, context.at)):
        transaction.set_state(ALERTS, accepted=state.accepted | {name: forecast.issue})
        done = True
    if not (sources or barring or done):
        raise InputError(
            f"'{subject}' has no open bearing or pattern alert, and nothing else to accept; "
            "`currentcast status` says what each alert takes"
        )
    return sources
