"""Alerts in the store: those open, a log of every change, and the messages still to deliver."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from currentcast.core.log import log
from currentcast.monitor.delivery import deliver, recipient
from currentcast.records.alerts import AlertChange, Finding, Undelivered
from currentcast.store.catalogue import ALERTS
from currentcast.store.manifest import Transaction
from currentcast.tasks.shared.context import StageContext

MAX_OUTBOX = 200  # a service that is gone for good must not grow the manifest for ever
CLAIM_S = 300  # how long a message is left to the process that set out to deliver it


def record_changes(
    transaction: Transaction,
    at: np.datetime64,
    findings: Sequence[Finding],
    recipients: list[str],
    unwatched: Callable[[Finding], str],
) -> list[AlertChange]:
    """Fire the findings that are not open, resolve the open ones not found, and queue messages.

    One for which `unwatched` has a reason is dismissed: nothing says that its cause is gone.
    """
    state, found = transaction.state(ALERTS), {finding.name: finding for finding in findings}
    fired = [(f, "firing", f.message) for name, f in found.items() if name not in state.open]
    over = [
        (f, "dismissed", f.dismissal(why))
        if (why := unwatched(f))
        else (f, "resolved", f.all_clear)
        for name, f in state.open.items()
        if name not in found
    ]
    changes, outbox = [], dict(state.outbox)
    for number, (finding, now, message) in enumerate(fired + over, state.changes + 1):
        about = dict(finding) | {"state": now, "message": message}
        changes.append(AlertChange.model_validate(about | {"time": at}))
        transaction.put(ALERTS, key := f"{at}.{number:06d}", changes[-1])
        if recipients:
            outbox[key] = Undelivered(to=recipients)
    transaction.set_state(
        ALERTS,
        open={name: state.open.get(name, finding) for name, finding in found.items()},
        outbox=dict(sorted(outbox.items())[-MAX_OUTBOX:]),
        changes=state.changes + len(changes),
    )
    return changes


def deliver_waiting(context: StageContext) -> None:
    """Send each waiting message, in order, to each recipient that has not had it yet."""
    store, region = context.outputs, context.region
    urls = {recipient(url): (n, url) for n, url in enumerate(region.alerts.urls, 1)}
    failed: set[str] = set()
    for key in store.snapshot().state(ALERTS).outbox:
        if (claimed := store.transact(partial(_claim, key))) is None:
            return  # another monitor is at it, and will keep the order
        change, waiting = claimed
        title = f"[{change.state}] {region.name}: {change.name}"
        body = f"{change.message} (as of {change.time}:00 UTC)"
        for name in set(waiting) & urls.keys() - failed:
            number, url = urls[name]
            if cause := deliver(url, title, body, firing=change.state == "firing"):
                failed.add(name)
                log.warning(f"[alerts] url {number}: {cause}; the next check tries again")
        store.transact(partial(_settle, key, [name for name in waiting if name in failed]))


def _claim(key: str, transaction: Transaction) -> tuple[AlertChange, list[str]] | None:
    outbox = transaction.state(ALERTS).outbox
    if key not in outbox or time.time() - outbox[key].claimed < CLAIM_S:
        return None
    claimed = Undelivered(to=outbox[key].to, claimed=time.time())
    transaction.set_state(ALERTS, outbox=outbox | {key: claimed})
    return transaction.entry(ALERTS, key), claimed.to


def _settle(key: str, waiting: list[str], transaction: Transaction) -> None:
    outbox = transaction.state(ALERTS).outbox | {key: Undelivered(to=waiting)}
    transaction.set_state(ALERTS, outbox={key: item for key, item in outbox.items() if item.to})
