"""Inputs and forecasts that should have come and have not."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from currentcast.monitor.findings import Finding

if TYPE_CHECKING:
    from currentcast.config import Region


@dataclass(frozen=True)
class Newest:
    """The last hour of each thing, as ISO text; None where there has never been one."""

    radar: str | None
    sites: dict[str, str]
    runs: dict[str, str | None]  # by product: the reference time, or the last measurement
    forecast: str | None


def check_freshness(newest: Newest, at: np.datetime64, region: Region) -> list[Finding]:
    limits = region.monitor
    due = [
        ("radar-silent", "", "good vector", newest.radar, limits.silent_hours),
        ("forecast-stale", "", "forecast", newest.forecast, limits.stale_hours),
    ]
    due += [
        ("site-silent", site, "radial", time, limits.silent_hours)
        for site, time in newest.sites.items()
        if not (region.radar and region.radar.qc.excludes(site, at.astype(datetime)))
    ]
    for product, source, hours in (
        ("wind", region.wind, limits.wind_late_hours),
        ("roms", region.roms, limits.roms_late_hours),
    ):
        if source is not None:
            limit = hours + round(source.available_after_hours)
            due.append((f"{product}-late", "", "run", newest.runs[product], limit))
    return overdue(due, at)


def overdue(due: list[tuple[str, str, str, str | None, int]], at: np.datetime64) -> list[Finding]:
    """Each item is a kind, its subject, the thing awaited, its last hour and the limit in hours."""
    findings = []
    for kind, subject, thing, time, limit in due:
        if time is None:
            findings.append(Finding(kind, f"there is no {thing} yet", str(at), subject))
        elif (age := int((at - np.datetime64(time, "h")).astype(int))) > limit:
            figures = f"the last {thing} is of {time}:00 UTC, {age} h ago (limit {limit} h)"
            findings.append(Finding(kind, figures, time, subject))
    return findings
