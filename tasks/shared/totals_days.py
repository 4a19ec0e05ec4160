"""What the manifest keeps of a day of `totals`."""

import numpy as np
import xarray as xr

from currentcast.core.timesteps import day_of
from currentcast.radar.flags import FAIL, MISSING
from currentcast.radar.totals_qc import TESTS
from currentcast.records.currents import SiteHealth, TotalsDay

HEALTH = ("count", "share_failed", "mean_bearing", "misfit", "pattern_date")


def describe_day(totals: xr.Dataset) -> TotalsDay:
    """A day in brief, so that monitoring and the site need not open it."""
    flag = totals["flag"].values
    seen = np.isfinite(totals["u"].values) & (flag != MISSING)
    good = seen & (flag != FAIL)
    failed = ((totals["flags"].values == FAIL) & seen).sum(axis=(1, 2))
    health = {name: totals[name].values for name in HEALTH if "count" in totals}
    return TotalsDay(
        day=day_of(totals["time"].values[0]),
        hours=np.flatnonzero(good.any(axis=1)).tolist(),
        cells=flag.shape[1],
        seen=seen.sum(),
        good=good.sum(),
        failed={test: count for test, count in zip(TESTS, failed, strict=True) if count},
        sites={
            str(site): _describe_site({name: array[:, index] for name, array in health.items()})
            for index, site in enumerate(totals["site"].values if health else ())
            if (health["count"][:, index] > 0).any()
        },
    )


def _describe_site(health: dict[str, np.ndarray]) -> SiteHealth:
    up = health["count"] > 0
    bearing = np.nansum(np.exp(1j * np.radians(health["mean_bearing"][up])))
    dates = health["pattern_date"][up & ~np.isnat(health["pattern_date"])]

    def typical(name: str) -> float | None:
        values = health[name][up & np.isfinite(health[name])]
        return round(float(np.median(values)), 4) if values.size else None

    return SiteHealth(
        hours=np.flatnonzero(up).tolist(),
        count=typical("count") or 0,
        share_failed=typical("share_failed"),
        misfit=typical("misfit"),
        mean_bearing=round(float(np.degrees(np.angle(bearing)) % 360), 2) if bearing else None,
        pattern_date=day_of(dates[-1]) if dates.size else None,
    )
