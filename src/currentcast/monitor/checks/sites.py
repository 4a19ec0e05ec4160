"""A site whose bearings or antenna pattern have changed, from its daily health."""

from collections.abc import Mapping

import numpy as np

from currentcast.radar.geometry import wrapped
from currentcast.records.alerts import Finding, Reference
from currentcast.records.currents import SiteHealth

type Days = Mapping[np.datetime64, SiteHealth]  # one site's health by day, oldest first
LASTING_DAYS = 2
MIN_REFERENCE_DAYS = 3
MIN_HOURS = 6
SIGMAS, MAD_TO_SIGMA = 4, 1.48  # a shift must exceed this many times the usual scatter


def check_bearing(site: str, days: Days, limit: float, alert: Finding | None) -> Finding | None:
    """The mean bearing has lain to one side of its usual value, beyond its usual scatter."""
    usable = {
        day: health.mean_bearing
        for day, health in days.items()
        if health.mean_bearing is not None and len(health.hours) >= MIN_HOURS
    }
    bearings = np.array(list(usable.values()))
    earlier, recent = bearings[:-LASTING_DAYS], bearings[-LASTING_DAYS:]
    if alert:  # judged against the reference of the time, which the fault has not moved
        offsets = np.abs(wrapped(recent - np.asarray(alert.reference.usual)))
        return None if recent.size and (offsets < alert.reference.limit / 2).all() else alert
    if earlier.size < MIN_REFERENCE_DAYS:
        return None
    usual = float(earlier[0] + np.median(wrapped(earlier - earlier[0]))) % 360
    limit = max(limit, SIGMAS * MAD_TO_SIGMA * float(np.median(np.abs(wrapped(earlier - usual)))))
    offsets = wrapped(recent - usual)
    if not ((offsets > limit).all() or (offsets < -limit).all()):
        return None
    shifted = np.abs(wrapped(bearings - usual)) > limit / 2
    since = list(usable)[np.flatnonzero(~shifted)[-1] + 1]
    figures = (
        f"its mean bearing has been {offsets.mean():+.0f}° from the usual {usual:.0f}° "
        f"since {since} (limit {limit:.0f}°)"
    )
    reference = Reference(usual=usual, limit=limit)
    return Finding(
        kind="site-bearing", figures=figures, since=since, subject=site, reference=reference
    )


def check_pattern(site: str, days: Days, alert: Finding | None) -> Finding | None:
    """The date of the antenna pattern differs from the one before it."""
    dates = [(day, health.pattern_date) for day, health in days.items() if health.pattern_date]
    if alert:
        return None if dates and dates[-1][1] == alert.reference.usual else alert
    if not dates or dates[-1][1] == dates[0][1]:
        return None
    newest = dates[-1][1]
    last_old = max(index for index, (_, date) in enumerate(dates) if date != newest)
    usual, since = dates[last_old][1], dates[last_old + 1][0]
    figures = f"since {since} its files name a pattern of {newest}, in place of {usual}"
    reference = Reference(usual=usual)
    return Finding(
        kind="site-pattern", figures=figures, since=since, subject=site, reference=reference
    )
