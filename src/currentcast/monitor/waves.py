"""Buoys that have fallen silent, and a wave estimate that has stopped."""

from collections.abc import Mapping

import numpy as np

from currentcast.monitor.checks.freshness import overdue
from currentcast.monitor.findings import Finding


def check_waves(
    buoys: Mapping[str, str], estimate: str | None, at: np.datetime64, limit_hours: int
) -> list[Finding]:
    """`buoys` and `estimate` give the last hour of each, as ISO text."""
    due = [("waves-stale", "", "wave estimate", estimate, limit_hours)]
    due += [("buoy-silent", name, "wave height", time, limit_hours) for name, time in buoys.items()]
    return overdue(due, at)
