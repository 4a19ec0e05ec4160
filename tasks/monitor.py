"""Bring the alerts up to date, and deliver their messages."""

import time
from datetime import datetime
from functools import partial

from prefect.events import emit_event

from currentcast.moment import Moment
from currentcast.monitor.delivery import deliver, recipient
from currentcast.pipeline.alerting import update_alerts
from currentcast.store.alerts import open_alerts
from currentcast.store.manifest import Entry, Transaction
from currentcast.tasks.artifacts import slug
from currentcast.tasks.stage import in_flow, stage, tell

CLAIM_S = 300  # how long a message is left to the process that set out to deliver it


@stage(minutes=20)
def monitor(region_file: str, at: datetime | None = None) -> None:
    """Fire and resolve alerts, then deliver every message that is still waiting."""
    moment = Moment.of(region_file, at)
    region = moment.region
    for change in moment.outputs.transact(partial(update_alerts, moment)):
        tell(f"{change['state']}: {change['message']}", warning=change["state"] == "firing")
        if in_flow():
            resource = {"prefect.resource.id": f"currentcast.region.{slug(region.name)}"}
            emit_event(f"currentcast.alert.{change['state']}", resource, payload=change)
    deliver_waiting(moment)
    names = ", ".join(open_alerts(moment.outputs.snapshot()))
    tell(f"open alerts: {names or 'none'}")


def deliver_waiting(moment: Moment) -> None:
    """Send each waiting message, in order, to each recipient that has not had it yet."""
    store, region = moment.outputs, moment.region
    urls = {recipient(url): (n, url) for n, url in enumerate(region.alerts.urls, 1)}
    failed: set[str] = set()
    for key in store.snapshot().state("alerts").get("outbox", {}):
        if (claimed := store.transact(partial(_claim, key))) is None:
            return  # another monitor is at it, and will keep the order
        change, waiting = claimed
        about = " ".join(filter(None, (change["kind"], change["subject"])))
        title = f"[{change['state']}] {region.name}: {about}"
        body = f"{change['message']} (as of {change['time']}:00 UTC)"
        for name in set(waiting) & urls.keys() - failed:
            number, url = urls[name]
            if cause := deliver(url, title, body, firing=change["state"] == "firing"):
                failed.add(name)
                tell(f"[alerts] url {number}: {cause}; the next check tries again", warning=True)
        store.transact(partial(_settle, key, [name for name in waiting if name in failed]))


def _claim(key: str, transaction: Transaction) -> tuple[Entry, list[str]] | None:
    outbox = transaction.state("alerts")["outbox"]
    if key not in outbox or time.time() - outbox[key]["claimed"] < CLAIM_S:
        return None
    transaction.set_state("alerts", outbox=outbox | {key: outbox[key] | {"claimed": time.time()}})
    return transaction.entries("alerts", key, key)[key], outbox[key]["to"]


def _settle(key: str, waiting: list[str], transaction: Transaction) -> None:
    outbox = transaction.state("alerts")["outbox"] | {key: {"to": waiting, "claimed": 0}}
    transaction.set_state(
        "alerts", outbox={key: item for key, item in outbox.items() if item["to"]}
    )
