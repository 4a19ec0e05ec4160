"""How a NetCDF variable's dimensions map to records, a grid, and the level nearest the surface."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.fields import Window
from currentcast.formats.netcdf.dataset import named
from currentcast.formats.options import ReadOptions
from currentcast.formats.units import factor, speed_factor, to_speed

DEEPEST_SURFACE_M, HIGHEST_WIND_M = 20.0, 50.0

_MEMBERS = r"number|realization|member|ensemble(_member)?|ens"
_LEVELS = r"z\w?|(dep[th]|p?lev|height|alt|isobaric)\w*|.*(layer|_level)|sig(ma|lay)"


@dataclass
class Layout:
    """Reads variables as (record, *grid)."""

    dataset: xr.Dataset
    records: tuple[Hashable, ...]  # the dimensions of time: none, one, or run and step
    grid: tuple[Hashable, ...]
    fixed: dict[Hashable, int]

    def read(self, name: str, records: slice, window: Window) -> NDArray:
        """A variable's values. One that lacks a dimension comes with length 1 in its place."""
        variable = self.dataset.variables[name]
        picks = self.fixed | dict(zip(self.grid, window, strict=False))
        if len(self.records) == 1:
            picks[self.records[0]] = records
        variable = variable.isel(picks, missing_dims="ignore")
        if "expver" in variable.dims:  # ERA5 and ERA5T, of which each time has one
            variable = variable.reduce(np.fmax.reduce, "expver")
        variable = variable.squeeze([d for d in variable.dims if d not in self.records + self.grid])
        values = variable.load().set_dims((*self.records, *self.grid)).values
        grid = values.shape[len(self.records) :] or (1,)
        if len(self.records) > 1:
            sizes = [self.dataset.sizes[dim] for dim in self.records]
            return np.broadcast_to(values, (*sizes, *values.shape[2:])).reshape(-1, *grid)[records]
        return values.reshape(-1, *grid)

    def speeds(
        self, name: str, records: slice, window: Window, medium: str, options: ReadOptions
    ) -> NDArray[np.float32]:
        """As `read`, in m/s."""
        stated = str(self.dataset.variables[name].attrs.get("units", "")).strip()
        scale = speed_factor(stated, options.speed_unit)
        return to_speed(self.read(name, records, window), scale, medium)


def surface_levels(
    dataset: xr.Dataset, name: str, known: tuple[Hashable, ...], medium: str
) -> dict[Hashable, int]:
    """For each of a variable's other dimensions, the index of the surface, 10 m or first member."""
    picks: dict[Hashable, int] = {}
    for dim, size in dataset.variables[name].sizes.items():
        if dim in known or dim == "expver":
            continue
        axis = dataset.variables.get(dim)
        attrs = {} if axis is None else axis.attrs
        vertical = re.fullmatch(_LEVELS, str(dim), re.I) or "positive" in attrs
        if axis is None and (depths := named(dataset, "depth|deph|z|height", "depth|height")):
            axis = next((dataset.variables[d] for d in depths if dataset[d].dims == (dim,)), None)
            vertical = vertical or axis is not None
        if vertical and axis is not None:
            column = axis.isel({other: 0 for other in axis.dims if other != dim})  # as in FVCOM
            picks[dim] = _nearest_surface(str(dim), column, medium)
        elif size == 1 or re.fullmatch(_MEMBERS, str(dim), re.I):
            picks[dim] = 0
        else:
            raise InputError(f"cannot tell which of the {size} values of '{dim}' is the surface")
    return picks


def _nearest_surface(dim: str, axis: xr.Variable, medium: str) -> int:
    units = str(axis.attrs.get("units", ""))
    levels = np.abs(axis.values.astype(float)) * (factor(units, "m") or 1.0)
    if medium == "current":
        index = int(np.argmin(np.nan_to_num(levels)))
        if levels[index] > DEEPEST_SURFACE_M:
            raise InputError(f"no surface level: the top one is {levels[index]:g} m deep")
        return index
    index = int(np.argmin(np.abs(np.nan_to_num(levels) - 10)))
    if re.fullmatch(r"(?i)h?pa|m(illi)?b(ar)?s?", units) or levels[index] > HIGHEST_WIND_M:
        raise InputError(f"no 10 m wind: the nearest '{dim}' is {levels[index]:g} {units}")
    return index
