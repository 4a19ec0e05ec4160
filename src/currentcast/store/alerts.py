"""Alerts in the store: those open, a log of every change, and the messages still to deliver."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from currentcast.core.errors import InputError
from currentcast.monitor.findings import KINDS, Finding
from currentcast.store.manifest import Entry, Snapshot, Transaction

if TYPE_CHECKING:
    import pandas as pd

MAX_OUTBOX = 200  # a service that is gone for good must not grow the manifest for ever


def open_alerts(snapshot: Snapshot) -> dict[str, Finding]:
    """By name, such as `site-bearing BIBI`, each as it was found when it fired."""
    return {name: Finding(**f) for name, f in snapshot.state("alerts").get("open", {}).items()}


def acknowledged(snapshot: Snapshot) -> dict[str, str]:
    """For each site whose change an operator accepted, the day from which it is the new normal."""
    return snapshot.state("alerts").get("accepted", {})


def record_changes(
    transaction: Transaction, at: str, findings: Sequence[Finding], recipients: Sequence[str]
) -> list[Entry]:
    """Fire the findings that are not open, resolve the open ones not found, and queue messages."""
    before, found = open_alerts(transaction), {finding.name: finding for finding in findings}
    changes = [_change(at, f, "firing") for name, f in found.items() if name not in before]
    changes += [_change(at, f, "resolved") for name, f in before.items() if name not in found]
    if not changes:
        return []
    state = transaction.state("alerts")
    outbox, count = dict(state.get("outbox", {})), state.get("changes", 0)
    for number, change in enumerate(changes, count + 1):
        transaction.put("alerts", key := f"{at}.{number:06d}", change)
        if recipients:
            outbox[key] = {"to": list(recipients), "claimed": 0}
    transaction.set_state(
        "alerts",
        open={name: asdict(before.get(name, finding)) for name, finding in found.items()},
        outbox=dict(sorted(outbox.items())[-MAX_OUTBOX:]),
        changes=count + len(changes),
    )
    return changes


def _change(at: str, finding: Finding, state: str) -> Entry:
    return {
        "time": at,
        "kind": finding.kind,
        "state": state,
        "subject": finding.subject,
        "message": finding.message if state == "firing" else finding.all_clear,
    }


def acknowledge(transaction: Transaction, site: str) -> None:
    """Accept a site's change: its alerts resolve at the next check and its hours train again."""
    days = [
        finding.since[:10]
        for finding in open_alerts(transaction).values()
        if finding.subject.upper() == site.upper() and KINDS[finding.kind].bars_training
    ]
    if not days:
        raise InputError(f"site '{site}' has no open bearing or pattern alert")
    transaction.set_state("alerts", accepted=acknowledged(transaction) | {site.upper(): max(days)})


def alert_table(snapshot: Snapshot, first: str = "", last: str = "9") -> pd.DataFrame:
    """One row for each change."""
    import pandas as pd

    rows = list(snapshot.entries("alerts", first, last).values())
    table = pd.DataFrame(
        rows, columns=["time", "kind", "state", "subject", "message"], dtype=object
    )
    return table.assign(time=pd.to_datetime(table["time"], format="%Y-%m-%dT%H"))
