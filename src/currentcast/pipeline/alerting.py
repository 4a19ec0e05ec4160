"""Run every check of a region's health, and record the alerts that fire or resolve."""

from currentcast.core.timesteps import DAY
from currentcast.moment import Moment
from currentcast.monitor.checks.freshness import check_freshness
from currentcast.monitor.checks.model import check_calibration, check_novelty
from currentcast.monitor.checks.sites import check_bearing, check_pattern
from currentcast.monitor.delivery import recipient
from currentcast.monitor.findings import KINDS, Finding
from currentcast.pipeline.drifting import check_drift, update_signs
from currentcast.pipeline.status import find_newest
from currentcast.pipeline.wave_status import wave_findings
from currentcast.store.alerts import acknowledged, open_alerts, record_changes
from currentcast.store.manifest import Entry, Snapshot, Transaction

SITE_DAYS = 30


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
