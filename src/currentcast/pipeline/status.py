"""The age of everything, from the manifest alone: no partition is opened."""

from typing import Any

import numpy as np

from currentcast.moment import Moment, issued_by
from currentcast.monitor.checks.freshness import Newest, check_freshness
from currentcast.monitor.findings import Finding
from currentcast.pipeline.wave_status import wave_findings
from currentcast.store.alerts import open_alerts
from currentcast.store.hours import last_hour, newest_hour
from currentcast.store.manifest import Snapshot
from currentcast.store.registry import CURRENTS, WAVES

SITE_MEMORY = np.timedelta64(60, "D")  # a site silent for longer has left the network
SKILL_DAYS = np.timedelta64(7, "D")


def find_newest(moment: Moment, inputs: Snapshot, outputs: Snapshot) -> Newest:
    at = moment.key
    sites: dict[str, str] = {}
    for day, entry in inputs.entries("totals", str(moment.at - SITE_MEMORY)[:10], at[:10]).items():
        for site, health in entry.get("sites", {}).items():
            if hour := last_hour(health["hours"], day, at):
                sites[site] = hour
    runs = {}
    for product, delay in moment.delays.items():
        known = str(issued_by(moment.at, delay).astype("M8[h]"))
        runs[product] = _newest_run(inputs, product, known, at)
    forecast = outputs.latest("forecast", at)
    return Newest(
        radar=newest_hour(inputs, "totals", at),
        sites=sites,
        runs=runs,
        forecast=forecast["issue"] if forecast else None,
    )


def _newest_run(snapshot: Snapshot, product: str, known: str, at: str) -> str | None:
    for _, entry in snapshot.backwards(product, at[:10]):
        times = [run for run in entry["runs"] if run <= known]
        if entry["unreferenced"]:
            times.append(min(entry["last"], at))
        if times:
            return max(times)
    return None


def status(moment: Moment) -> dict[str, Any]:
    """Freshness, coverage, skill, the model and open alerts. Healthy: no alert open or due."""
    region, at = moment.region, moment.key
    outputs = moment.outputs.snapshot()
    inputs = moment.inputs_beside(outputs)
    alerts: dict[str, Finding] = open_alerts(outputs)
    times: dict[str, str | None] = {}
    sites: dict[str, str] = {}
    if region.radar:
        newest = find_newest(moment, inputs, outputs)
        alerts |= {found.name: found for found in check_freshness(newest, moment.at, region)}
        times = {"radar": newest.radar, **newest.runs, "forecast": newest.forecast}
        sites = newest.sites
    if region.waves and not moment.replay:
        alerts |= {found.name: found for found in wave_findings(moment, outputs)}
        times["waves"] = newest_hour(outputs, "waves", at)
    registry = CURRENTS if region.radar else WAVES
    champion = registry.champion(outputs, at)
    forecast = outputs.latest("forecast", at) or {}
    totals = inputs.latest("totals", at[:10])
    week = outputs.entries("scores", str(moment.at - SKILL_DAYS)[:10], at[:10]).values()
    errors: dict[str, Any] = {}
    for entry in week:
        for name, pair in entry["errors"].items():
            errors[name] = errors.get(name, 0) + np.array(pair)

    def dated(time: str | None) -> dict[str, Any]:
        age = int((moment.at - np.datetime64(time, "h")).astype(int)) if time else None
        return {"time": time and f"{time}:00:00Z", "age_hours": age}

    return {
        "region": region.name,
        "time": f"{at}:00:00Z",
        "healthy": not alerts,
        "simulated": region.simulated,
        "newest": {name: dated(time) for name, time in times.items()},
        "sites": {site: dated(time) for site, time in sites.items()},
        "coverage": totals and totals["good"] / max(totals["cells"] * len(totals["hours"]), 1),
        "basis": forecast.get("basis"),
        "model": champion
        and {"id": champion["id"], "held": registry.held(outputs)} | dated(champion["trained"]),
        "rmse": {name: float(np.sqrt(error2 / n)) for name, (n, error2) in errors.items() if n},
        "undelivered": len(outputs.state("alerts").get("outbox", {})),
        "alerts": [
            {"kind": a.kind, "subject": a.subject, "since": a.since, "message": a.message}
            for a in alerts.values()
        ],
    }
