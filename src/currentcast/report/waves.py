"""The waves page: the latest estimate with its interval, the buoys, and the gaps in both."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from currentcast.core.arrays import Heights, Times
from currentcast.core.timesteps import HOUR
from currentcast.records.models import WavesModel
from currentcast.report import charts
from currentcast.report.availability import outage_view, outages, strips
from currentcast.report.charts import Spec, figure
from currentcast.report.geography import Geography
from currentcast.waves.records import step_hours

HEIGHT = "Significant wave height (m)"
MOST_VALUES = 400_000  # hours × points in the page; a large region has a shorter history
LONGEST_AXIS = 30 * 24 * HOUR
LEAST_OUTAGE_HOURS = 3  # buoys often skip an hour or two


class Buoy(NamedTuple):
    """What has come from a buoy, whether or not an estimate was made from it."""

    hours: Times  # those with a height, from well before the estimate's first
    last: np.datetime64 | None
    silent: bool


def waves_view(
    recent: xr.Dataset,
    at: np.datetime64,
    champion: WavesModel | None,
    buoys: Mapping[str, Buoy],
    land: str | None,
) -> Spec:
    """`recent` holds the last days of the estimate, and the heights that went into it."""
    times = recent["time"].values.astype("M8[h]")
    recent, model_only = recent.assign_coords(time=times), bool(recent["source"].values[-1])
    step = step_hours(times) if model_only else 1  # a wave model has a step of its own
    hours = np.arange(max(times[0], times[-1] - LONGEST_AXIS), at + HOUR)
    charted = hours[hours <= times[-1] + LONGEST_AXIS]
    span = charts.milliseconds([charted[0] - HOUR, charted[-1] + HOUR])
    regular = np.union1d(hours[hours <= times[-1]][::-step], times[times >= hours[0]])
    estimate = recent.reindex(time=regular)
    gaps = outages("The estimate", np.isin(hours, times).astype(float), hours[0])
    gaps = [gap for gap in gaps if gap.hours >= step + gap.ongoing]
    used = recent["buoy"].values.tolist()
    if not model_only:
        buoys = dict.fromkeys(used, Buoy(times[:0], None, True)) | dict(buoys)
    for name, buoy in buoys.items():
        before = max((h for h in (*buoy.hours, buoy.last) if h and h < hours[0]), default=None)
        found = outages(name, np.isin(hours, buoy.hours).astype(float), hours[0], before)
        gaps += [gap for gap in found if gap.hours >= LEAST_OUTAGE_HOURS]
    method = recent["method"].attrs["flag_meanings"].split()[int(recent["method"][-1])]
    validation = champion.validation if champion else {}
    silent = [name for name, buoy in buoys.items() if buoy.silent]
    heights = recent["buoy_hs"].reindex(buoy=sorted(buoys))
    return {
        "time": times[-1],
        "method": method,
        "methods": list(dict.fromkeys([method, *validation])),
        "model_only": model_only,
        "has_interval": bool(np.isfinite(recent["hs_high"].values[-1]).any()),
        "calibrated": bool(champion and champion.intervals),
        "chart": _map_and_points(estimate, silent, land) | {"span": span},
        "history": _history(estimate["hs"], span),
        "strips": _strips(heights.reindex(time=charted), buoys) if buoys else None,
        "buoys": [
            _row(name, buoys[name], heights.sel(buoy=name).values, used=name in used)
            for name in sorted(buoys, key=lambda name: (name not in silent, name))
        ],
        "outages": outage_view(gaps),
        "validation": charts.ranking(validation, ".3f"),
    }


def _history(hs: xr.DataArray, span: list[float]) -> Spec | None:
    x = charts.milliseconds(hs["time"].values)
    shown = [
        charts.series("highest point", x, hs.max("point"), (charts.VERMILION, "dashed", 2)),
        charts.series("mean of all points", x, hs.mean("point"), (charts.BLUE, "solid", 3)),
    ]
    return charts.lines(shown, "Wave height (m)", span=span, size="short", decimals=2)


def _strips(heights: xr.DataArray, buoys: Mapping[str, Buoy]) -> Spec:
    names, hours = heights["buoy"].values.tolist(), heights["time"].values.astype("M8[h]")
    came = np.array([np.isin(hours, buoys[name].hours) for name in names])
    values = np.where(came, heights.values.T, 0)
    return strips(names, values, hours[0], "Measured height (m)", decimals=2)


def _map_and_points(estimate: xr.Dataset, silent: Collection[str], land: str | None) -> Spec:
    places = np.column_stack([estimate["buoy_lat"].values, estimate["buoy_lon"].values])
    stations = {
        name: place
        for name, place in zip(estimate["buoy"].values.tolist(), places, strict=True)
        if np.isfinite(place).all()
    }
    geography = Geography(estimate["lat"].values, estimate["lon"].values, stations, land, silent)
    shown = estimate.isel(time=slice(-max(MOST_VALUES // estimate.sizes["point"], 1), None))
    hs, low, high = (shown[name].values for name in ("hs", "hs_low", "hs_high"))
    return {
        "geo": geography.spec(),
        "scale": charts.scale("sea", HEIGHT, [hs[-1], high[-1]]),
        "times": charts.milliseconds(shown["time"].values),
        "last": len(hs) - 1,
        "point": int(np.nan_to_num(hs[-1]).argmax()),
        "hs": charts.pack(hs, 0.01),
        "low": charts.pack(low, 0.01),
        "high": charts.pack(high, 0.01),
    }


def _row(name: str, buoy: Buoy, heights: Heights, *, used: bool) -> Spec:
    heights = heights[np.isfinite(heights)]
    return {
        "name": name,
        "state": "silent" if buoy.silent else "reporting" if used else "not used yet",
        "heard": buoy.last,
        "newest": figure(heights[-1] if heights.size else None, ".2f"),
        "highest": figure(heights.max() if heights.size else None, ".2f"),
    }
