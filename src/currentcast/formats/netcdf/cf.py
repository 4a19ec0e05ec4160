"""Currents and wind from NetCDF on regular, projected or listed positions, WRF included."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats import units
from currentcast.formats.fields import FIRST_PART, SECOND_PART, WHOLE, Field, Window
from currentcast.formats.netcdf.dataset import named, positions, times
from currentcast.formats.netcdf.layouts import Layout, surface_levels
from currentcast.formats.netcdf.names import Components
from currentcast.formats.netcdf.quality import quality
from currentcast.formats.options import ReadOptions
from currentcast.formats.regrid.rotation import grid_turn

_RADAR_WORDS = r"radar|codar|seasonde|\bwera\b|\bhfr|buoy|moor|adcp"
_MODEL_WORDS = (
    r"model|hycom|nemo|glorys|mercator|roms|ncom|fvcom|forecast|analysis|cmems|copernicus"
)


def fields(dataset: xr.Dataset, found: Components, options: ReadOptions) -> Iterator[Field]:
    """One field, or one for each time where the positions move, as in a moving WRF nest."""
    name = found.names[0]
    if len({dataset.variables[one].dims for one in found.names}) > 1:
        raise InputError(f"{' and '.join(found.names)} lie on different grids")
    lat, lon = positions(dataset, name, options)
    time, reference = times(dataset, name, options)
    dims = dataset.variables[name].dims
    timed = time.dims + (() if reference is None else reference.dims)
    records = tuple(dim for dim in dims if dim in timed)
    grid = tuple(dim for dim in dims if dim in lat.dims + lon.dims and dim not in records)
    if len(grid) > 2 or len(records) > 2:
        raise InputError(f"{name} has too many dimensions: {', '.join(map(str, dims))}")
    fixed = surface_levels(dataset, name, records + grid, found.medium)
    sizes = {dim: dataset.sizes[dim] for dim in records}
    stamps, references = (
        None if one is None else one.set_dims(sizes).values.ravel() for one in (time, reference)
    )
    assert stamps is not None
    moving = [dim for dim in records if dim in lat.dims + lon.dims]
    if moving and not grid:  # a moored buoy that reports its own position
        lat, lon, moving = lat.median(), lon.median(), []
    elif moving and all((one == one.isel({moving[0]: 0})).all() for one in (lat, lon)):
        lat, lon, moving = lat.isel({moving[0]: 0}), lon.isel({moving[0]: 0}), []
    kind = "wind" if found.medium == "wind" else _kind(dataset, name, bool(grid))
    shape = {dim: dataset.sizes[dim] for dim in grid}
    for step in range(len(stamps)) if moving else [None]:
        here = {} if step is None else {moving[0]: step}
        layout = Layout(dataset, () if here else records, grid, fixed | here)
        own_lat, own_lon = (
            np.atleast_1d(one.isel(here, missing_dims="ignore").set_dims(shape).values)
            for one in (lat, lon)
        )
        which = slice(None) if step is None else slice(step, step + 1)
        field = Field(
            kind,
            stamps[which],
            own_lat,
            own_lon,
            partial(_vectors, layout, found, options, own_lat, own_lon),
            None if references is None else references[which],
            WHOLE if len(found.names) == 2 else FIRST_PART if found.first else SECOND_PART,
            stations=own_lat.ndim == 1 and own_lat.size < 100,
        )
        field.quality = partial(quality, layout, found.names, field.everywhere)
        yield field


def _kind(dataset: xr.Dataset, name: str, gridded: bool) -> str:
    about = " ".join(str(value)[:300] for value in dataset.attrs.values()).lower()
    if not gridded or re.search(_RADAR_WORDS, about) or named(dataset, "gdop|hdop|dopx"):
        return "totals"
    return "model" if re.search(_MODEL_WORDS, about) or name in ("uo", "water_u") else "totals"


def _vectors(
    layout: Layout,
    found: Components,
    options: ReadOptions,
    lat: NDArray,
    lon: NDArray,
    records: slice,
    window: Window,
) -> NDArray[np.complex64]:
    dataset = layout.dataset

    def component(name: str | None) -> NDArray:
        return layout.speeds(name, records, window, found.medium, options) if name else np.zeros(())

    if found.form == "polar":
        attrs = dataset.variables[found.second].attrs
        stated = (
            units.stated_sense(str(attrs.get(key, ""))) for key in ("standard_name", "long_name")
        )
        usual = options.direction or ("from" if found.medium == "wind" else "to")
        degrees = layout.read(found.names[1], records, window)
        degrees = np.degrees(degrees) if "rad" in str(attrs.get("units")) else degrees
        vectors = units.from_polar(
            component(found.first), degrees, next(filter(None, stated), usual)
        )
    else:
        vectors = np.asarray(component(found.first) + 1j * component(found.second), np.complex64)
    if _follows_grid(dataset, found):
        vectors *= _turn(layout, lat, lon, records, window)
    return units.plausible(
        vectors, found.medium, unit_stated="units" in dataset[found.names[0]].attrs
    )


def _follows_grid(dataset: xr.Dataset, found: Components) -> bool:
    attrs = dataset.variables[found.names[0]].attrs
    standard = str(attrs.get("standard_name"))
    if found.form == "polar" or attrs.get("GRIB_uvRelativeToGrid") == 1:
        return found.form != "polar"
    if re.match(r"(surface_)?(east|north)ward_", standard):
        return False
    # WRF's and ROMS's winds follow their grids and do not say so.
    wrf = "MAP_PROJ" in dataset.attrs and found.names[0] in ("U10", "V10")
    roms = "xi_rho" in dataset.variables[found.names[0]].dims and found.first == "Uwind"
    roms = roms or "-momentum" in str(attrs.get("long_name"))  # regridded in depth only
    return wrf or roms or found.form == "grid" or bool(re.search(r"^grid_|(^|_)[xy]_", standard))


def _turn(layout: Layout, lat: NDArray, lon: NDArray, records: slice, window: Window) -> NDArray:
    dataset = layout.dataset
    if {"COSALPHA", "SINALPHA"} <= dataset.variables.keys():
        cos, sin = (layout.read(name, records, window) for name in ("COSALPHA", "SINALPHA"))
        return cos + 1j * sin
    across = [re.fullmatch(r"(?i)x\w?|r?lon\w*|west_east", str(dim)) for dim in layout.grid]
    axis = 0 if across[:1] and across[0] and not across[-1] else 1
    turn = grid_turn(lat, lon, window, axis=axis)
    x = dataset.variables.get(layout.grid[axis])
    return -turn if x is not None and np.median(np.diff(x.values)) < 0 else turn
