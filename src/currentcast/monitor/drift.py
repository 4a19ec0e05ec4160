"""Skill drift: the forecast has lost ground to the baselines on the same hours."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from currentcast.monitor.findings import Finding

HISTORY_DAYS = 60
WINDOW_DAYS = 5
Days = Mapping[str, Mapping[str, np.ndarray]]


def check_drift(
    days: Days, champion: Mapping[str, Any], sensitivity: float, alert: Finding | None
) -> Finding | None:
    recent = list(days)[-WINDOW_DAYS:]
    if len(recent) < WINDOW_DAYS:
        return alert
    own, baseline = (
        sum(days[day][name][1] for day in recent) for name in ("hybrid", "persistence")
    )
    usual = champion["validation"]["hybrid"] / champion["validation"]["persistence"]
    if np.sqrt(own / baseline) < usual * (1 + 0.4 / sensitivity):
        return None
    return alert or Finding("skill-drift", "its error has grown against persistence's", recent[0])
