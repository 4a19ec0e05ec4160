"""The part of a large dataset that a region needs: its own cells, and the new hours."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.timesteps import DAY
from currentcast.formats.options import Box, ReadOptions
from currentcast.formats.sources import Served
from currentcast.formats.times import decode_times

type Window = dict[str, tuple[int, int]]  # the start and stop of some dimensions

_NAMES = frozendict(
    north=("lat_rho", "lat", "latitude", "nav_lat"), east=("lon_rho", "lon", "longitude", "nav_lon")
)


class Tail(NamedTuple):
    dataset: xr.Dataset
    last: np.datetime64 | None  # of the whole dataset
    empty: bool


def later_than(dataset: xr.Dataset, after: np.datetime64 | None, options: ReadOptions) -> Tail:
    """The records after a time. The axis is read from its end, since it may span decades."""
    axes = [
        (str(name), one)
        for name, one in dataset.variables.items()
        if one.ndim == 1 and one.dims[0] in _main_dims(dataset)
        if " since " in str(one.attrs.get("units"))
    ]
    if not axes:
        return Tail(dataset, None, False)
    _, axis = min(
        axes, key=lambda item: (item[0] != item[1].dims[0], "time" not in item[0].lower())
    )
    units, calendar = axis.attrs["units"], str(axis.attrs.get("calendar", ""))
    times, count = np.empty(0, "M8[s]"), 2
    while times.size < axis.size and not (times.size and (after is None or times[0] <= after)):
        stop = axis.size - times.size
        numbers = axis[max(0, stop - count) : stop].values
        read = pd.DatetimeIndex(decode_times(numbers, units, calendar, options)).round("s")
        times, count = np.concatenate([read.to_numpy("M8[s]"), times]), count * 8
    if after is None or not times.size:
        return Tail(dataset, times[-1] if times.size else None, not times.size)
    new = np.flatnonzero(times > after)
    start = axis.size - times.size + (new[0] if new.size else times.size)
    return Tail(dataset.isel({axis.dims[0]: slice(start, None)}), times[-1], not new.size)


def last_day(served: Served) -> Served:
    last = later_than(served.dataset, None, options := ReadOptions()).last
    return Served(served, later_than(served.dataset, last and last - DAY, options).dataset)


def grid_shape(dataset: xr.Dataset) -> dict[str, int]:
    """The horizontal dimensions, if the dataset has one grid that can be cut."""
    found = _positions(dataset)
    sizes = {str(dim): size for one in found for dim, size in one.sizes.items()}
    return sizes if len(found) == len(sizes) == 2 else {}


def window_of(dataset: xr.Dataset, box: Box, margin: int) -> Window:
    """The smallest part of the grid that holds the box, and `margin` points more on each side."""
    lat, lon = _positions(dataset)
    dims, centre = tuple(grid_shape(dataset)), (box.west + box.east) / 2
    ys, xs = lat.values.astype(float), centre + (lon.values - centre + 180.0) % 360 - 180
    if lat.ndim == 1:
        spans = [_along(ys, box.south, box.north, margin), _along(xs, box.west, box.east, margin)]
    else:
        inside = (ys >= box.south) & (ys <= box.north) & (xs >= box.west) & (xs <= box.east)
        corners = [(y, x) for y in (box.south, box.north) for x in (box.west, box.east)]
        for y, x in corners if margin or not inside.any() else ():
            inside.flat[np.nanargmin(np.hypot(ys - y, (xs - x) * np.cos(np.radians(y))))] = True
        spans = [_span(inside.any(axis=1), margin), _span(inside.any(axis=0), margin)]
    window = dict(zip(dims, spans, strict=True))
    for dim, (start, stop) in list(window.items()):
        for point in ("u", "v", "psi") if dim.endswith("_rho") else ():  # the faces of a C grid
            if (other := dim.replace("_rho", f"_{point}")) in dataset.sizes:
                window[other] = start, stop - dataset.sizes[dim] + dataset.sizes[other]
    return window


def _along(axis: NDArray, low: float, high: float, margin: int) -> tuple[int, int]:
    inside = (axis >= low) & (axis <= high)
    if margin or not inside.any():
        inside[[np.nanargmin(np.abs(axis - edge)) for edge in (low, high)]] = True
    return _span(inside, margin)


def _span(inside: NDArray, margin: int) -> tuple[int, int]:
    held = np.flatnonzero(inside)
    return max(0, int(held[0]) - margin), min(inside.size, int(held[-1]) + margin + 1)


def _main_dims(dataset: xr.Dataset) -> set[object]:
    """Those of the data, as against those of a list of sites or of time bounds."""
    most = max((one.ndim for one in dataset.variables.values()), default=0)
    return {
        dim for one in dataset.variables.values() if one.ndim >= min(most, 3) for dim in one.dims
    }


def _positions(dataset: xr.Dataset) -> list[xr.Variable]:
    if {"lat_rho", "lon_rho"} <= dataset.variables.keys():
        return [dataset.variables["lat_rho"], dataset.variables["lon_rho"]]
    main = _main_dims(dataset)
    variables = {str(k).lower(): v for k, v in dataset.variables.items() if set(v.dims) <= main}
    return [
        one
        for way, names in _NAMES.items()
        for name, one in variables.items()
        if one.ndim and (name in names or one.attrs.get("units") == f"degrees_{way}")
    ]
