"""Add up the sums of many periods."""

import numpy as np
import xarray as xr

from currentcast.forecast.methods import METHODS

BY_UNIT = ["by_unit", "unit_map", "unit_hours"]
BAND_HOURS = 6


def as_period(sums: xr.Dataset, day: str, model: str) -> xr.Dataset:
    """Label one day's sums, so that they stack along `period`."""
    return sums.expand_dims(period=[f"{day} {model}"])


def merge(*stacks: xr.Dataset) -> xr.Dataset:
    """Add periods, or earlier results of `merge`, which must come in order of time.

    `by_day` keeps each issue day apart, and so does `by_band`, for bands of leads that are named
    by their last. Units mean something only within one map, so the sums by
    unit are those of the newest model, which attrs["model"] names.
    """
    parts = [_collapse(stack) if "period" in stack.dims else stack for stack in stacks]
    model = parts[-1].attrs["model"]
    widest = max(parts, key=lambda part: part.sizes["cell"])
    names = [name for name in METHODS if any(name in part.indexes["forecaster"] for part in parts)]
    parts = [
        part.drop_vars(["lat", "lon"]).reindex(
            forecaster=names, cell=widest["cell"].values, fill_value=0, copy=False
        )
        for part in parts
    ]
    merged = parts[-1].drop_dims("day")
    for name in list(merged.data_vars):
        arrays = [
            part[name].values
            for part in parts
            if name not in BY_UNIT or part.attrs["model"] == model
        ]
        merged[name] = merged[name].copy(data=sum(arrays[1:], arrays[0].astype(float)))
    days, place = np.unique(np.concatenate([p["day"].values for p in parts]), return_inverse=True)
    for name in ("by_day", "by_band"):
        by_day = np.zeros((days.size, *parts[-1][name].shape[1:]), parts[-1][name].dtype)
        np.add.at(by_day, place, np.concatenate([part[name].values for part in parts]))
        merged[name] = parts[-1][name].dims, by_day
    return merged.assign_coords(day=days, lat=widest["lat"].variable, lon=widest["lon"].variable)


def _collapse(stack: xr.Dataset) -> xr.Dataset:
    stack = stack.drop_vars("by_valid_day").fillna(0)
    days, models = np.array([str(period).split(" ") for period in stack["period"].values]).T
    total = stack.drop_vars(BY_UNIT).sum("period", skipna=False)
    newest = stack[BY_UNIT].isel(period=models == models[-1]).sum("period", skipna=False)
    by_day = stack["by_lead"].sum("lead", skipna=False).rename(period="day")
    by_day = by_day.assign_coords(day=days.astype("M8[ns]"))
    total = total.assign(newest).assign(by_day=by_day)
    return _with_bands(total, stack["by_lead"]).assign_attrs(model=str(models[-1]))


def _with_bands(total: xr.Dataset, by_lead: xr.DataArray) -> xr.Dataset:
    """Add each day's count and squared error by band, from which a band gets its interval."""
    bands, starts = np.unique(-(-by_lead["lead"].values // BAND_HOURS), return_index=True)
    pairs = np.add.reduceat(by_lead.values[..., :2], starts, axis=-2).astype(np.float32)
    dims = ("day", *by_lead.dims[1:-2], "band", "pair")
    return total.assign(by_band=(dims, pairs)).assign_coords(band=BAND_HOURS * bands)
