"""The radar page: when each site was on the air, coverage, and what quality control removed."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import xarray as xr

from currentcast.core.timesteps import DAY, HOUR, day_of, hour_of, hours_between, last_hour
from currentcast.records.currents import TotalsDay
from currentcast.report import charts
from currentcast.report.charts import CM, Spec, figure, when
from currentcast.report.geography import Geography

RECENT_DAYS = 30

type Days = Mapping[np.datetime64, TotalsDay]


def radar_view(days: Days, recent: xr.Dataset, geography: Geography) -> Spec:
    """`days` are the manifest's entries of `totals`, and `recent` the last days' vectors."""
    end = hour_of(recent["time"].values[-1])
    month = {day: entry for day, entry in days.items() if day > end - RECENT_DAYS * DAY}
    start = day_of(end) - (RECENT_DAYS - 1) * 24 * HOUR
    sites = sorted({site for entry in month.values() for site in entry.sites})
    counts = np.zeros((max(len(sites), 1), 24 * (RECENT_DAYS + 1)))
    for day, entry in month.items():
        offset = hours_between(start, day)
        for site, health in entry.sites.items():
            counts[sites.index(site), offset + np.array(health.hours, int)] = health.count
        if not sites and entry.hours:
            counts[0, offset + np.array(entry.hours)] = entry.good / len(entry.hours)
    first = min(max(start, first_hour(days)), end)
    counts = counts[:, hours_between(start, first) : hours_between(start, end) + 1]
    failed: Counter[str] = sum((Counter(entry.failed) for entry in month.values()), Counter())
    seen, good = (
        sum(getattr(entry, name) for entry in month.values()) for name in ("seen", "good")
    )
    covered = 100 * recent["u"].notnull().mean("time").values
    label = "Good radials an hour" if sites else "Good vectors an hour"
    return {
        "period": _period(counts.shape[1]),
        "strips": {
            "kind": "strips",
            "names": sites or ["currents"],
            "values": charts.pack(counts, max(counts.max(), 1) / 30_000),
            "start": charts.milliseconds(first),
            "scale": charts.scale("share", label, counts),
        },
        "sites": [
            _site_row(site, month, float((up > 0).mean()), end)
            for site, up in zip(sites, counts, strict=False)
        ],
        "map_period": _period(recent.sizes["time"]),
        "map": charts.layered_map(
            geography.spec(),
            {"coverage": covered},
            charts.scale("sea", "Hours with a good vector (%)", covered, high=100),
        ),
        "history": _history(days, end),
        "seen": f"{seen:,}",
        "removed": figure((seen - good) / seen if seen else None, ".1%"),
        "tests": [
            [test.replace("_", " "), f"{count:,}", figure(count / seen, ".2%")]
            for test, count in failed.most_common()
        ],
    }


def first_hour(days: Days) -> np.datetime64:
    """When the record begins. The hours before it are no outage."""
    entry = days[min(days)]
    heard = [hour for health in entry.sites.values() for hour in health.hours]
    return min(days) + min([*entry.hours, *heard], default=0) * HOUR


def _period(hours: int) -> str:
    return f"{hours} h" if hours < 48 else f"{round(hours / 24)} days"


def _site_row(site: str, month: Days, share: float, end: np.datetime64) -> list[str]:
    days = {day: entry.sites[site] for day, entry in month.items() if site in entry.sites}
    last = max(
        filter(None, (last_hour(day, h.hours, end) for day, h in days.items())), default=None
    )

    def usual(name: str) -> float | None:
        values = [x for health in days.values() if (x := getattr(health, name)) is not None]
        return float(np.median(values)) if values else None

    newest = days[max(days)]
    return [
        site,
        when(last) if last else "–",
        figure(share, ".1%"),
        figure(usual("count"), ".0f"),
        figure(usual("share_failed"), ".1%"),
        figure(usual("misfit"), factor=CM),
        figure(newest.mean_bearing, ".0f"),
        str(newest.pattern_date or "–"),
    ]


def _history(days: Days, end: np.datetime64) -> Spec | None:
    every_day = np.arange(min(days), day_of(end) + DAY)
    good, removed = np.zeros((2, every_day.size))
    for index, day in enumerate(every_day):
        if entry := days.get(day):
            so_far = min(24, hours_between(day, end) + 1)
            hours = max([so_far, *(hour + 1 for hour in entry.hours)])
            hours -= hours_between(day, first_hour(days)) if index == 0 else 0
            share = 100 / (entry.cells * max(hours, 1))
            good[index] = share * entry.good
            removed[index] = share * (entry.seen - entry.good)
    noon = charts.milliseconds(every_day + np.timedelta64(12, "h"))
    shown = [
        charts.series("good vectors", noon, good, (charts.BLUE, "solid", 2)),
        charts.series("removed by quality control", noon, removed, (charts.VERMILION, "dashed", 2)),
    ]
    return charts.lines(shown, "Share of all cells and hours (%)")
