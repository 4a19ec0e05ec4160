"""Alerts in the store: those open, a log of every change, and the messages still to deliver."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from currentcast.core.errors import InputError
from currentcast.core.log import log
from currentcast.monitor.delivery import Message, deliver, recipient
from currentcast.records.alert_kinds import KINDS
from currentcast.records.alerts import AlertChange, Finding, Undelivered, is_silenced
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
    # Format version 1 did not note who had heard; all had.
    if added := [] if state.recipients is None else sorted({*recipients} - {*state.recipients}):
        for key in _firing_keys(transaction, state.open.keys() & found.keys()):
            outbox[key] = Undelivered(to=[*(outbox[key].to if key in outbox else ()), *added])
    transaction.set_state(
        ALERTS,
        recipients=recipients,
        open={name: state.open.get(name, finding) for name, finding in found.items()},
        outbox=dict(sorted(outbox.items())[-MAX_OUTBOX:]),
        changes=state.changes + len(changes),
    )
    return changes


def _firing_keys(transaction: Transaction, names: set[str]) -> Iterator[str]:
    """The keys of the changes by which these open alerts fired."""
    for key, change in transaction.backwards(ALERTS):
        if not names:
            return
        if change.name in names:
            names = names - {change.name}
            yield key


def silence(name: str, until: np.datetime64, transaction: Transaction) -> None:
    """Hold back the messages of alerts whose names start so. A past `until` lifts it."""
    kind = name.partition(" ")[0]
    if kind and kind not in KINDS:
        raise InputError(f"no alert '{kind}'; choose from {', '.join(KINDS)}")
    silences = transaction.state(ALERTS).silences | {name: until}
    transaction.set_state(ALERTS, silences=silences)


def send_test_alert(context: StageContext) -> list[str]:
    """Fire and resolve an alert at every URL, past the store. Returns what went wrong."""
    if not (urls := context.region.alerts.urls):
        raise InputError("[alerts] has no urls")
    body = "This is a test of `currentcast monitor --test-alert`. Nothing to do."
    firing, over = (
        Message(context.region.name, "test", "", s, body) for s in ("firing", "resolved")
    )
    causes = (deliver(url, firing) or deliver(url, over) for url in urls)
    return [f"[alerts] url {number}: {cause}" for number, cause in enumerate(causes, 1) if cause]


def deliver_waiting(context: StageContext) -> None:
    """Send each waiting message, in order, to each recipient that has not had it yet."""
    store, region = context.outputs, context.region
    urls = {recipient(url): (n, url) for n, url in enumerate(region.alerts.urls, 1)}
    failed: set[str] = set()
    for key in store.transact(partial(_due, context.at)):
        if (claimed := store.transact(partial(_claim, key))) is None:
            return  # another monitor is at it, and will keep the order
        change, waiting = claimed
        body = f"{change.message_for(region.argument)} (as of {change.time}:00 UTC)"
        message = Message(region.name, change.kind, change.subject, change.state, body)
        for name in set(waiting) & urls.keys() - failed:
            number, url = urls[name]
            if cause := deliver(url, message):
                failed.add(name)
                log.warning(f"[alerts] url {number}: {cause}; the next check tries again")
        store.transact(partial(_settle, key, [name for name in waiting if name in failed]))


def _due(at: np.datetime64, transaction: Transaction) -> list[str]:
    """The messages to send now. An alert that came and went within a silence is never told."""
    state = transaction.state(ALERTS)
    outbox, held = dict(state.outbox), dict[str, str]()
    for key in state.outbox:
        change = transaction.entry(ALERTS, key)
        if change.state != "firing" and change.name in held:
            unaware = outbox.pop(held.pop(change.name)).to
            outbox[key] = Undelivered(to=[name for name in outbox[key].to if name not in unaware])
        elif change.state == "firing" and is_silenced(state.silences, change.name, change.time):
            held[change.name] = key
    outbox = {key: message for key, message in outbox.items() if message.to}
    silences = {name: end for name, end in state.silences.items() if end > at}
    transaction.set_state(ALERTS, outbox=outbox, silences=silences)
    quiet = {key for name, key in held.items() if is_silenced(silences, name, at)}
    return [key for key in outbox if key not in quiet]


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
