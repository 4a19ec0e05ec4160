"""Indications that the model no longer describes the sea, other than its skill."""

from collections.abc import Sequence

import numpy as np

from currentcast.monitor.drift.detection import Days
from currentcast.records.alerts import Finding
from currentcast.records.currents import IssuedForecast

# Novelty is 1 at the training period's 95th percentile.
UNSEEN, SEEN_AGAIN = 2.0, 1.2
MIN_ISSUES = 4
CALIBRATION_DAYS = 21  # shorter periods are one or two spells of weather, which vary this much
MISCALIBRATED, CALIBRATED = (0.7, 0.995), (0.8, 0.985)


def check_novelty(forecasts: Sequence[IssuedForecast], alert: Finding | None) -> Finding | None:
    """Over the last days' forecasts, the currents lay far from their best matching unit."""
    judged = {entry.issue: entry.novelty for entry in forecasts if entry.novelty is not None}
    if len(judged) < MIN_ISSUES:
        return alert
    novelty = float(np.median(list(judged.values())))
    if novelty < (SEEN_AGAIN if alert else UNSEEN):
        return None
    figures = (
        f"they lie {novelty:.1f} times as far from the nearest pattern as 95% of the training hours"
    )
    return alert or Finding(kind="unseen-state", figures=figures, since=min(judged))


def check_calibration(days: Days, alert: Finding | None) -> Finding | None:
    """`radius90` held far fewer, or far more, than nine in ten measured vectors."""
    recent = [day for day in days if "inside_radius" in days[day]][-CALIBRATION_DAYS:]
    if len(recent) < CALIBRATION_DAYS:
        return alert
    share = np.mean([days[day]["inside_radius"] for day in recent])
    low, high = CALIBRATED if alert else MISCALIBRATED
    if low <= share <= high:
        return None
    figures = f"radius90 held {share:.1%} of the measured vectors in {len(recent)} days"
    return alert or Finding(kind="calibration", figures=figures, since=recent[0])
