"""Signs that the model no longer describes the sea, other than its skill."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from currentcast.monitor.findings import Finding

Entries = Sequence[Mapping[str, Any]]
# Novelty is 1 at the training period's 95th percentile.
UNSEEN, SEEN_AGAIN = 2.0, 1.2
MIN_ISSUES = 4
CALIBRATION_DAYS = 21  # shorter periods are one or two spells of weather, which vary this much
MISCALIBRATED, CALIBRATED = (0.7, 0.995), (0.8, 0.985)


def check_novelty(forecasts: Entries, alert: Finding | None) -> Finding | None:
    """Over the last days' forecasts, the currents lay far from their best matching unit."""
    known = [entry for entry in forecasts if entry["novelty"] is not None]
    if len(known) < MIN_ISSUES:
        return alert
    novelty = float(np.median([entry["novelty"] for entry in known]))
    if novelty < (SEEN_AGAIN if alert else UNSEEN):
        return None
    figures = (
        f"they lie {novelty:.1f} times as far from the nearest pattern as 95% of the training hours"
    )
    return alert or Finding("unseen-state", figures, known[0]["issue"])


def check_calibration(scores: Entries, alert: Finding | None) -> Finding | None:
    """`radius90` held far fewer, or far more, than nine in ten measured vectors."""
    recent = [entry for entry in scores if entry["inside_radius"][0]][-CALIBRATION_DAYS:]
    if len(recent) < CALIBRATION_DAYS:
        return alert
    count, inside = np.sum([entry["inside_radius"] for entry in recent], axis=0)
    low, high = CALIBRATED if alert else MISCALIBRATED
    if low <= inside / count <= high:
        return None
    figures = f"radius90 held {inside / count:.1%} of the measured vectors in {len(recent)} days"
    return alert or Finding("calibration", figures, recent[0]["day"])
