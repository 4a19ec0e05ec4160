"""The radar page: when each site was on the air, coverage, and what quality control removed."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import xarray as xr

from currentcast.core.timesteps import DAY, HOUR, day_of, hour_of, hours_between
from currentcast.records.currents import TotalsDay
from currentcast.report import charts
from currentcast.report.availability import outage_view, outages, strips
from currentcast.report.charts import CM, Spec, figure, when
from currentcast.report.geography import Geography
from currentcast.report.words import check_name, period

RECENT_DAYS, HISTORY_DAYS = 30, 180
CURRENTS = "Currents"  # the one strip of a region that has no sites
IN_TRANSIT_HOURS = 1  # the newest hour's file may still be on its way

type Days = Mapping[np.datetime64, TotalsDay]


def radar_view(
    days: Days,
    at: np.datetime64,
    awaited: Mapping[str, np.datetime64],
    recent: xr.Dataset,
    geography: Geography,
) -> Spec:
    """`days` are the manifest's entries of `totals`, and `recent` the last vectors.

    `awaited` has the last hour of each site that should be on the air, however long ago that was.
    """
    start = min(max(hour_of(day_of(at) - (RECENT_DAYS - 1) * DAY), first_hour(days)), at)
    month = {day: entry for day, entry in days.items() if day >= day_of(start)}
    sites = sorted({*awaited, *(site for entry in month.values() for site in entry.sites)})
    names, counts, found, rows = sites or [CURRENTS], [], [], []
    for name in names:
        hourly = _hourly(days, name if sites else None, start)
        before = max((hour for hour in hourly if hour < start), default=awaited.get(name))
        counts.append(np.array([hourly.get(h, 0.0) for h in np.arange(start, at + HOUR)]))
        if before is None or before >= start:  # a new site has not been out
            before = None
            counts[-1][: np.argmax(counts[-1] > 0)] = np.nan
        found += outages(name, counts[-1], start, before)
        if sites:
            rows.append(_site_row(name, month, counts[-1], max(hourly, default=before)))
    failed: Counter[str] = sum((Counter(entry.failed) for entry in month.values()), Counter())
    seen, good = (
        sum(getattr(entry, name) for entry in month.values()) for name in ("seen", "good")
    )
    covered = 100 * recent["u"].notnull().mean("time").values
    label = "Good readings an hour" if sites else "Good currents an hour"
    return {
        "period": period(hours_between(start, at) + 1),
        "strips": strips(names, np.array(counts), start, label),
        "outages": outage_view([o for o in found if not o.ongoing or o.hours > IN_TRANSIT_HOURS]),
        "sites": rows,
        "map_period": period(recent.sizes["time"]),
        "map_end": recent["time"].values[-1],
        "map": charts.layered_map(
            geography.spec(),
            {"Measured": covered},
            charts.scale("sea", "Hours with a good measurement (%)", covered, high=100),
            "per cent of the hours",
        ),
        "history": _history(days, at),
        "seen": f"{seen:,}",
        "removed": figure((seen - good) / seen if seen else None, ".1%"),
        "tests": [
            [check_name(test), f"{count:,}", figure(count / seen, ".2%")]
            for test, count in failed.most_common()
        ],
    }


def _hourly(days: Days, site: str | None, start: np.datetime64) -> dict[np.datetime64, float]:
    """The hours in which a site, or the region, gave data, each with its day's usual count.

    They go back to the last day with data that lies wholly before `start`.
    """
    counts: dict[np.datetime64, float] = {}
    for day, entry in sorted(days.items(), reverse=True):
        if site is None and entry.hours:
            hours, count = entry.hours, entry.good / len(entry.hours)
        elif site in entry.sites:
            hours, count = entry.sites[site].hours, entry.sites[site].count
        else:
            continue
        counts |= dict.fromkeys(day + np.array(hours, "m8[h]"), count)
        if hours and day < day_of(start):
            break
    return counts


def first_hour(days: Days) -> np.datetime64:
    """When the record begins. The hours before it are no outage."""
    entry = days[min(days)]
    heard = [hour for health in entry.sites.values() for hour in health.hours]
    return min(days) + min([*entry.hours, *heard], default=0) * HOUR


def _site_row(site: str, month: Days, counts: np.ndarray, last: np.datetime64 | None) -> list[str]:
    days = {day: entry.sites[site] for day, entry in month.items() if site in entry.sites}

    def usual(name: str) -> float | None:
        values = [x for health in days.values() if (x := getattr(health, name)) is not None]
        return float(np.median(values)) if values else None

    newest = days[max(days)] if days else None
    return [
        site,
        when(last) if last else "–",
        figure((counts[np.isfinite(counts)] > 0).mean(), ".1%"),
        figure(usual("count"), ".0f"),
        figure(usual("share_failed"), ".1%"),
        figure(usual("misfit"), factor=CM),
        figure(newest and newest.mean_bearing, ".0f"),
        str((newest and newest.pattern_date) or "–"),
    ]


def _history(days: Days, end: np.datetime64) -> Spec | None:
    every_day = np.arange(min(days), day_of(end) + DAY)[-HISTORY_DAYS:]
    good, removed = np.zeros((2, every_day.size))
    for index, day in enumerate(every_day):
        if entry := days.get(day):
            so_far = min(24, hours_between(day, end) + 1)
            hours = max([so_far, *(hour + 1 for hour in entry.hours)])
            hours -= hours_between(day, first_hour(days)) if day == min(days) else 0
            share = 100 / (entry.cells * max(hours, 1))
            good[index] = share * entry.good
            removed[index] = share * (entry.seen - entry.good)
    noon = charts.milliseconds(every_day + np.timedelta64(12, "h"))
    shown = [
        charts.series("good measurements", noon, good, (charts.BLUE, "solid", 2)),
        charts.series("removed by quality control", noon, removed, (charts.VERMILION, "dashed", 2)),
    ]
    return charts.lines(shown, "Share of all cells and hours (%)")
