"""Check the region's health, keep its alerts in the store, and deliver them."""

import time
from datetime import datetime
from functools import partial

from prefect.events import emit_event

from currentcast.moment import Moment
from currentcast.monitor.delivery import deliver, recipient
from currentcast.monitor.findings import KINDS, Finding
from currentcast.monitor.freshness import check_freshness
from currentcast.monitor.model import check_calibration, check_novelty
from currentcast.monitor.sites import check_bearing, check_pattern
from currentcast.pipeline.drifting import check_drift, update_signs
from currentcast.pipeline.status import find_newest
from currentcast.pipeline.wave_status import wave_findings
from currentcast.store.alerts import acknowledged, open_alerts, record_changes
from currentcast.store.manifest import Entry, Snapshot, Transaction
from currentcast.tasks.artifacts import slug
from currentcast.tasks.stage import in_flow, stage, tell
from currentcast.timesteps import DAY

SITE_DAYS = 30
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


def update_alerts(moment: Moment, transaction: Transaction) -> list[Entry]:
    """Record what changed since the last check. A check of an earlier time changes nothing."""
    if (transaction.latest("alerts") or {}).get("time", "") > moment.key:
        return []
    findings = _check_currents(moment, transaction) if moment.region.radar else []
    findings += wave_findings(moment, transaction)
    urls = [] if moment.replay else moment.region.alerts.urls
    return record_changes(transaction, moment.key, findings, [recipient(url) for url in urls])


def _check_currents(moment: Moment, outputs: Transaction) -> list[Finding]:
    inputs = moment.inputs_beside(outputs)
    alerts, today = open_alerts(outputs), moment.at.astype("M8[D]")
    newest = find_newest(moment, inputs, outputs)
    found: list[Finding | None] = [*check_freshness(newest, moment.at, moment.region)]
    found += _check_sites(moment, inputs, outputs)
    if failure := outputs.state("training").get("failure"):
        found.append(Finding("retraining-failed", failure, outputs.state("training")["at"]))
    days = update_signs(moment, outputs)
    issues = outputs.entries("forecast", str(today - 2 * DAY), moment.key)
    found += [
        check_drift(moment, outputs, days),
        check_calibration(days, alerts.get("calibration")),
        check_novelty(list(issues.values()), alerts.get("unseen-state")),
    ]
    return [finding for finding in found if finding]


def _check_sites(moment: Moment, inputs: Snapshot, outputs: Snapshot) -> list[Finding | None]:
    """Only whole days are judged, so that a replay never sees a later hour."""
    alerts, accepted = open_alerts(outputs), acknowledged(outputs)
    today = moment.at.astype("M8[D]")
    sites: dict[str, dict[str, Entry]] = {
        alert.subject: {} for alert in alerts.values() if KINDS[alert.kind].bars_training
    }
    for day, entry in inputs.entries(
        "totals", str(today - SITE_DAYS * DAY), str(today - DAY)
    ).items():
        for site, health in entry.get("sites", {}).items():
            if day > accepted.get(site.upper(), ""):
                sites.setdefault(site, {})[day] = health

    def still_open(kind: str, site: str) -> Finding | None:
        alert = alerts.get(f"{kind} {site}")
        return alert if alert and alert.since[:10] > accepted.get(site.upper(), "") else None

    limit = moment.region.monitor.bearing_degrees
    return [
        finding
        for site, days in sites.items()
        for finding in (
            check_bearing(site, days, limit, still_open("site-bearing", site)),
            check_pattern(site, days, still_open("site-pattern", site)),
        )
    ]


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
