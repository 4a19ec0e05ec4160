"""The sums that are kept of paths and search areas, and the measures that they give.

`path_km` counts and adds the separations of every forecaster, and `path_misses` is their
histogram. `areas` is of the ensemble round the published forecast.
"""

import numpy as np
import xarray as xr

DRIFT_HOURS = np.array([6, 12, 24, 48])  # from the first lead
AREA_STATS = ["n", "area50_km2", "area90_km2", "held50", "held90"]
MISS_EDGES_KM = np.append(0, np.geomspace(0.1, 1000, 96))  # each 10% above the last
CIRCLE_HOLDS = 0.9


def blank_drift(forecasters: int) -> xr.Dataset:
    """The sums of no paths. The samples are every path, and those that ROMS can carry too."""
    dims, shape = ("cell_sample", "forecaster", "drift_hours"), (2, forecasters, DRIFT_HOURS.size)
    return xr.Dataset(
        {
            "path_km": ((*dims, "pair"), np.zeros((*shape, 2))),
            "path_misses": ((*dims, "miss"), np.zeros((*shape, MISS_EDGES_KM.size - 1), "f4")),
            "areas": ((*dims, "area_stat"), np.zeros((*shape, len(AREA_STATS)))),
        },
        {"drift_hours": DRIFT_HOURS, "area_stat": AREA_STATS},
    )


def with_drift(periods: xr.Dataset, by_day: xr.Dataset) -> xr.Dataset:
    """The sums of periods, one a day, together with the sums of those days' paths."""
    names = periods["forecaster"].values
    by_day = by_day.reindex(forecaster=names, fill_value=0).drop_vars(["day", "forecaster"])
    return periods.assign(by_day.rename(day="period"))


def drift(sums: xr.Dataset) -> xr.Dataset:
    """Measures on (sample, forecaster, drift_hours); NaN where there is nothing to measure.

    `n` paths were `separation_km` apart on average, and a circle of `circle90_km2` round the
    forecast would have held nine in ten. The areas are means, and `held` are shares of the paths.
    """
    counts, km = sums["path_misses"].astype(float), sums["path_km"]
    areas = sums["areas"].to_dataset("area_stat")
    radius = xr.apply_ufunc(_quantile, counts, input_core_dims=[["miss"]], vectorize=True)
    measures = {
        "n": counts.sum("miss"),
        "separation_km": km[..., 1] / km[..., 0].where(km[..., 0] > 0),
        "circle90_km2": np.pi * radius**2,
        **{name: areas[name] / areas["n"].where(areas["n"] > 0) for name in AREA_STATS[1:]},
    }
    return xr.Dataset(measures).rename(cell_sample="sample")


def _quantile(counts: np.ndarray) -> float:
    below = np.append(0, np.cumsum(counts))
    if not below[-1]:
        return np.nan
    edge = np.searchsorted(below, wanted := CIRCLE_HOLDS * below[-1])
    return float(np.interp(wanted, below[edge - 1 : edge + 1], MISS_EDGES_KM[edge - 1 : edge + 1]))
