"""Surface currents from ROMS and CROCO: destaggered, masked, and turned to east and north."""

import re
from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats import units
from currentcast.formats.fields import NAN, Field, Window
from currentcast.formats.netcdf.dataset import open_netcdf, times
from currentcast.formats.netcdf.layouts import Layout, surface_levels
from currentcast.formats.options import ReadOptions
from currentcast.formats.regrid.rotation import grid_turn
from currentcast.formats.sources import opened
from currentcast.radar.geometry import wrapped

_EARTH_PAIRS = (("u_sur_eastward", "v_sur_northward"), ("u_eastward", "v_northward"))
_GRID_PAIRS = (("u_sur", "v_sur"), ("u_surf", "v_surf"), ("u", "v"), ("ubar", "vbar"))
_GRID_NAMES = ("lat_rho", "lon_rho", "angle", "mask_rho", "mask_u", "mask_v")
_LOWEST_SURFACE_S = -0.26  # the top of a column of two layers


def components(dataset: xr.Dataset) -> tuple[str, str] | None:
    """The names of the currents, if this is ROMS or CROCO output."""
    for u, v in _EARTH_PAIRS + _GRID_PAIRS:
        if u in dataset.variables and v in dataset.variables:
            dims = dataset.variables[u].dims + dataset.variables[v].dims
            if u == "ubar" and "s_rho" in dataset.sizes:
                raise InputError("holds only the depth mean (ubar, vbar), not the surface current")
            if any(str(dim).endswith(("_rho", "_u", "_v")) for dim in dims):
                return u, v
    return None


def field(dataset: xr.Dataset, names: tuple[str, str], options: ReadOptions) -> Field:
    """The top layer's currents at the rho points."""
    top, causes = {}, []
    try:
        top = _top_level(dataset, names[0])
    except InputError as error:
        causes.append(str(error))
    try:
        time, reference = times(dataset, names[0], options)
    except InputError as error:
        causes.append(str(error))
    if causes:  # all at once, so that nobody mends one to no avail
        raise InputError("; and ".join(causes))
    grid = _grid(dataset, options)
    _check_shapes(dataset, names, grid)
    stamps = time.values.ravel()
    return Field(
        "model",
        stamps,
        grid["lat_rho"],
        wrapped(grid["lon_rho"]),
        partial(_vectors, dataset, names, grid, time.dims, top, options),
        None if reference is None else reference.set_dims(time.sizes).values.ravel(),
    )


def _top_level(dataset: xr.Dataset, name: str) -> dict:
    """The index of the top layer, after checking that the file was not cut below it."""
    if "s_rho" not in dataset.variables or not (
        "s_rho" in dataset.variables[name].dims or name in ("u", "u_eastward")
    ):
        *outer, _, _ = dims = dataset.variables[name].dims
        depths = [dim for dim in outer if re.fullmatch(r"(?i)z|z_?lev\w*|depth\w*", str(dim))]
        known = tuple(dim for dim in dims if dim not in depths)
        top = {dim: -1 for dim in outer if str(dim).startswith("s_")}
        return top | surface_levels(dataset, name, known, "current")
    levels = np.atleast_1d(dataset.variables["s_rho"].values)
    if levels.max() < _LOWEST_SURFACE_S and dataset.sizes.get("s_w") != len(levels) + 1:
        raise InputError(f"no surface level: the highest s_rho is {levels.max():.2f}, not near 0")
    return {"s_rho": int(levels.argmax())}


def _grid(dataset: xr.Dataset, options: ReadOptions) -> dict[str, NDArray]:
    """Positions, angle (radians) and masks, from the file or else from the grid file."""

    def arrays(source: xr.Dataset) -> dict[str, NDArray]:
        found = {}
        for name in set(_GRID_NAMES) & source.variables.keys():
            variable = source.variables[name]
            values = variable[(0,) * (variable.ndim - 2)].values.astype(float)
            degrees = name == "angle" and "deg" in str(variable.attrs.get("units", "")).lower()
            found[name] = np.radians(values) if degrees else values
        return found

    grid = arrays(dataset)
    if options.grid_file:
        with opened(options.grid_file) as source, open_netcdf(source) as separate:
            grid = arrays(separate) | grid
    if not {"lat_rho", "lon_rho"} <= grid.keys():
        raise InputError("no lat_rho and lon_rho; set grid_file to the model's grid file")
    return grid


def _check_shapes(dataset: xr.Dataset, names: tuple[str, str], grid: dict[str, NDArray]) -> None:
    rows, columns = grid["lat_rho"].shape
    u, v = (dataset.variables[name].shape[-2:] for name in names)
    wanted = {"mask_u": u, "mask_v": v} if names in _GRID_PAIRS else {}
    fits = u in ((rows, columns - 1), (rows, columns)) and v in (
        (rows - 1, columns),
        (rows, columns),
    )
    for name, values in grid.items():
        if name in wanted or name not in ("mask_u", "mask_v"):
            fits = fits and values.shape == wanted.get(name, (rows, columns))
    if not fits:
        raise InputError(
            f"{names[0]} is {u[0]} x {u[1]} and {names[1]} is {v[0]} x {v[1]}, which does not fit "
            f"a grid of {rows} x {columns} rho points; is grid_file the right one?"
        )


def _vectors(
    dataset: xr.Dataset,
    names: tuple[str, str],
    grid: dict[str, NDArray],
    time_dims: tuple,
    top: dict,
    options: ReadOptions,
    records: slice,
    window: Window,
) -> NDArray[np.complex64]:
    def layout(name: str) -> Layout:
        dims = dataset.variables[name].dims
        return Layout(dataset, time_dims, dims[-2:], top)

    def water(point: str, part: Window) -> NDArray | bool:
        if (name := f"wetdry_mask_{point}") in dataset.variables:
            return layout(name).read(name, records, part) > 0.5
        return grid[f"mask_{point}"][part] > 0.5 if f"mask_{point}" in grid else True

    def at_rho(name: str, point: str, axis: int) -> NDArray:
        dims = dataset.variables[name].dims
        if all(str(dim).endswith("_rho") for dim in dims[-2:]) or names in _EARTH_PAIRS:
            return layout(name).speeds(name, records, window, "current", options)
        # Face i lies between rho points i and i + 1.
        span, part = window[axis], list(window)
        part[axis] = slice(max(span.start - 1, 0), min(span.stop, dataset.sizes[dims[axis - 2]]))
        faces = layout(name).speeds(name, records, tuple(part), "current", options)
        # No water crosses a coast, whatever the file holds there.
        faces = np.where(_open_faces(grid, axis, tuple(part)) & water(point, tuple(part)), faces, 0)
        ends = [(0, 0)] * 3
        ends[axis + 1] = (int(span.start == 0), span.stop - part[axis].stop)
        faces = np.moveaxis(np.pad(faces, ends, mode="edge"), axis + 1, 0)
        before, after = faces[:-1], faces[1:]
        either = np.fmax(before, after) / 2  # a face of NaN is a coast in a file without masks
        return np.moveaxis(
            np.where(np.isnan(before + after), either, (before + after) / 2), 0, axis + 1
        )

    vectors = at_rho(names[0], "u", 1) + 1j * at_rho(names[1], "v", 0)
    if names in _GRID_PAIRS and "angle" in grid:
        vectors = vectors * np.exp(1j * grid["angle"][window])
    elif names in _GRID_PAIRS:
        vectors = vectors * grid_turn(grid["lat_rho"], grid["lon_rho"], window)
    vectors = np.where(water("rho", window), vectors, NAN).astype(np.complex64)
    return units.plausible(vectors, "current", unit_stated="units" in dataset[names[0]].attrs)


def _open_faces(grid: dict[str, NDArray], axis: int, part: Window) -> NDArray | bool:
    """Whether there is water on both sides of each face, for files that have no mask of faces."""
    if "mask_rho" not in grid:
        return True
    faces = np.arange(part[axis].start, part[axis].stop)
    across = grid["mask_rho"][(part[0], slice(None)) if axis else (slice(None), part[1])] > 0.5
    return across.take(faces, axis) & across.take(faces + 1, axis, mode="clip")
