"""The SOM's page: its atlas, the forecast's path through it, and each unit against ROMS."""

from itertools import groupby

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from currentcast.forecast.model import Model
from currentcast.formats.export.cf import one_forecast
from currentcast.report import charts
from currentcast.report.charts import CM, Spec, numbers, pack
from currentcast.report.geography import Geography
from currentcast.verify import measures

MAP_VALUES = 40_000  # units times cells, for each field
TILE_ARROWS = 90
SHEET_ARROWS = 4000
LEAST_GAP = 0.05  # between arrows, in tile widths


def patterns_view(
    model: Model, geography: Geography, sums: xr.Dataset | None, issued: xr.Dataset | None
) -> Spec:
    """`sums` and `issued`, the latest forecast, must come from this model."""
    atlas = model.atlas()
    units = atlas.sizes["unit"]
    known = np.isfinite(atlas["u"].values).all(axis=0)
    cells, every = geography.thinned(known, max(MAP_VALUES // units, 50))
    u, v = (CM * atlas[name].values[:, cells] for name in "uv")
    speeds = charts.scale("lines", "Speed (cm/s)", np.hypot(u, v))
    frequency = 100 * atlas["frequency"].values
    by_wind = issued is not None and bool((issued["unit"] >= 0).any())
    path = []
    if issued is not None:
        path = _path(issued["unit"].values[0] if by_wind else _nearest(issued, cells, u, v))
    chart = {
        "shape": list(atlas.attrs["shape"]),
        "geo": geography.spec(cells, every),
        "u": pack(u, 0.1),
        "v": pack(v, 0.1),
        "scale": speeds,
        "frequency": numbers(frequency),
        "sample": _tile_layout(geography, cells, min(TILE_ARROWS, SHEET_ARROWS // units)),
        "path": path,
        "unit": path[0]["unit"] if path else int(frequency.argmax()),
        "panels": _panels(sums, cells, speeds | {"palette": "sea"}),
    }
    labels = [f"Pattern {unit}: {share:.1f}% of the time" for unit, share in enumerate(frequency)]
    if "wind_u" in atlas:
        wind = np.column_stack([atlas[f"wind_{name}"].mean("point").values for name in "uv"])
        chart["wind"] = numbers(wind)
        source = np.degrees(np.arctan2(*-wind.T)).round() % 360
        labels = [
            f"{label}, wind {speed:.0f} m/s from {degrees:.0f}°"
            for label, speed, degrees in zip(labels, np.hypot(*wind.T), source, strict=True)
        ]
    return {
        "chart": chart,
        "labels": labels,
        "by_wind": by_wind,
        "correlation": model.summary.pattern_correlation if known.sum() > 1 else None,
        "by_unit": None if sums is None else _by_unit(sums),
    }


def _nearest(issued: xr.Dataset, cells: NDArray[np.intp], u: NDArray, v: NDArray) -> NDArray:
    """The pattern most like the forecast at each lead, once a 25 h mean has removed its tides."""
    forecast = one_forecast(issued).isel(cell=cells)
    current = CM * (forecast["u"].values + 1j * forecast["v"].values)
    means = np.pad(
        sliding_window_view(current, 25, axis=0).mean(axis=-1), ((12, 12), (0, 0)), "edge"
    )
    return np.nansum(np.abs(means[:, None] - (u + 1j * v)) ** 2, axis=-1).argmin(axis=1)


def _path(units_ahead: NDArray) -> list[Spec]:
    stays, lead = [], 1
    for unit, hours in groupby(units_ahead.tolist()):
        first, lead = lead, lead + len(list(hours))
        if unit >= 0:
            stays.append({"unit": unit, "first": first, "last": lead - 1})
    return stays


def _tile_layout(geography: Geography, cells: NDArray[np.intp], most: int) -> Spec:
    """Place a few of the cells in a unit square, y downward, clear of the tile's labels."""
    chosen, _ = geography.thinned(np.isin(np.arange(geography.lat.size), cells), most)
    points = np.array([geography.lon[chosen] * geography.cosine, -geography.lat[chosen]])
    points -= (points.min(axis=1, keepdims=True) + points.max(axis=1, keepdims=True)) / 2
    points /= max((np.ptp(points, axis=1) / [0.8, 0.66]).max(), 1e-9)
    spaced = np.unique(points // LEAST_GAP, axis=1, return_index=True)[1]  # a narrow region
    chosen, points = chosen[spaced], points[:, spaced]
    apart = np.hypot(*(points[:, :, None] - points[:, None])) + np.eye(chosen.size)
    return {
        "cell": np.searchsorted(cells, chosen).tolist(),
        "x": numbers(0.5 + points[0], 3),
        "y": numbers(0.56 + points[1], 3),
        "gap": float(np.clip(np.median(apart.min(axis=1)), LEAST_GAP, 0.4)),
    }


def _panels(sums: xr.Dataset | None, cells: NDArray[np.intp], speeds: Spec) -> list[Spec]:
    """Maps of one unit, as in figure 4 of Vilibić et al. (2016)."""
    if sums is None or not sums["unit_map"].sel(field="n").any():
        return [{"title": "The pattern", "scale": speeds}]
    fields = sums["unit_map"].isel(cell=cells).to_dataset("field")

    def mean(name: str) -> NDArray:
        count = fields["roms_n" if name.startswith("roms") else "n"].values
        return fields[name].values / np.where(count > 0, count, np.nan)

    def vectors(prefix: str) -> Spec:
        return {name: pack(CM * mean(f"{prefix}_{name}"), 0.1) for name in "uv"}

    som, roms = (CM * np.sqrt(mean(f"{name}_error2")) for name in ("som", "roms"))
    errors = charts.scale("error", "Typical error (cm/s)", [som, roms])
    panels = [
        {"title": "The pattern and its error", "scale": errors, "error": pack(som, 0.1)},
        {"title": "Mean measured current", "scale": speeds, **vectors("m")},
    ]
    if np.isfinite(roms).any():
        title = "The ocean model's mean and its error"
        panels.insert(1, {"title": title, "scale": errors, "error": pack(roms, 0.1)})
        panels[1] |= vectors("roms")
    return panels


def _by_unit(sums: xr.Dataset) -> Spec | None:
    """Error and frequency of each unit, as in figure 3 of Vilibić et al. (2016)."""
    errors = CM * measures.typical_error(sums["by_unit"].sel(filter="low-passed"))
    with_roms = bool(errors.sel(sample="with-roms").notnull().any())
    errors = errors.sel(sample="with-roms" if with_roms else "all").dropna("forecaster", how="all")
    names = errors["forecaster"].values.tolist()
    if not names:
        return None
    shown = [charts.series(name, [], row) for name, row in zip(names, errors.values, strict=True)]
    hours = sums["unit_hours"].values
    often = charts.series("share of forecast hours", [], 100 * hours / hours.sum(), _GREY)
    return {
        "errors": charts.bars(shown, "Typical error (cm/s)"),
        "shares": charts.bars([often], "Share (%)", "short"),
        "methods": names,
        "with_roms": with_roms,
    }


_GREY = ("#8a96a3", "solid", 1)
