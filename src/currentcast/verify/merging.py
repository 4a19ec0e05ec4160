"""Add up the sums of many periods."""

import numpy as np
import xarray as xr

from currentcast.forecast.methods import METHODS

BY_UNIT = ["by_unit", "unit_map", "unit_hours"]


def as_period(sums: xr.Dataset, day: str, model: str) -> xr.Dataset:
    """Label one day's sums, so that they stack along `period`."""
    return sums.expand_dims(period=[f"{day} {model}"])


def merge(*stacks: xr.Dataset) -> xr.Dataset:
    """Add periods, or earlier results of `merge`, which must come in order of time.

    `by_day` keeps each issue day apart. Units mean something only within one map, so the sums by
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
    by_day = np.zeros((days.size, *parts[-1]["by_day"].shape[1:]))
    np.add.at(by_day, place, np.concatenate([part["by_day"].values for part in parts]))
    return merged.assign(by_day=(parts[-1]["by_day"].dims, by_day)).assign_coords(
        day=days, lat=widest["lat"].variable, lon=widest["lon"].variable
    )


def _collapse(stack: xr.Dataset) -> xr.Dataset:
    stack = stack.drop_vars("by_valid_day").fillna(0)
    days, models = np.array([str(period).split(" ") for period in stack["period"].values]).T
    total = stack.drop_vars(BY_UNIT).sum("period", skipna=False)
    newest = stack[BY_UNIT].isel(period=models == models[-1]).sum("period", skipna=False)
    by_day = stack["by_lead"].sum("lead", skipna=False).rename(period="day")
    by_day = by_day.assign_coords(day=days.astype("M8[ns]"))
    return total.assign(newest).assign(by_day=by_day).assign_attrs(model=str(models[-1]))
