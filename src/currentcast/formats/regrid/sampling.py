"""Wind or an ocean model at a region's points. Nothing is extrapolated."""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.core.rows import mean_rows, sort_rows
from currentcast.core.timesteps import nearest_hour
from currentcast.formats.fields import NAN, Field, check_size
from currentcast.formats.regrid import stencils
from currentcast.radar.geometry import wrapped

STATION_REACH_KM = {"wind": 300.0, "model": 25.0}
"""How far the value of a station, or of a table's point, holds."""

_LEAST_WATER = 0.1  # of the weight round a point, for it to have a value


def sample(fields: Iterable[Field], lat: NDArray, lon: NDArray, kind: str) -> xr.Dataset:
    """Interpolate a file's fields to the points, as hourly or slower records of runs."""
    pieces: list[tuple[NDArray, ...]] = []
    previous, covered = None, False
    for field in fields:
        if previous is None or not _same_points(field, previous):
            stencil, nearest = _stencil(field, lat, lon, kind)
        check_size(len(field.time), len(lat))
        previous, covered = field, covered or bool(stencil.weight.any())
        part = np.full(len(field.time), field.part, np.int8)
        pieces.append((field.reference_time, field.time, part, _values(field, stencil, nearest)))
    if previous is None:
        raise InputError("holds no records")
    if not covered:
        raise InputError(
            f"covers {_extent(previous.lat, previous.lon)}, "
            f"which misses the region at {_extent(lat, lon)}"
        )
    reference, time, part, values = _hourly(*map(np.concatenate, zip(*pieces, strict=True)))
    return xr.Dataset(
        {
            "u": (("record", "point"), values.real.copy()),
            "v": (("record", "point"), values.imag.copy()),
            "part": ("record", part),
        },
        coords={
            "time": ("record", time),
            "reference_time": ("record", reference),
            "lat": ("point", lat),
            "lon": ("point", lon),
        },
        attrs={"kind": kind, "gridded": int(not previous.stations and previous.lat.size > 1)},
    )


def _same_points(one: Field, other: Field) -> bool:
    return np.array_equal(one.lat, other.lat) and np.array_equal(one.lon, other.lon)


def _extent(lat: NDArray, lon: NDArray) -> str:
    """The box round some positions, for a message."""
    lon = wrapped(lon)
    return (
        f"{np.nanmin(lat):.2f} to {np.nanmax(lat):.2f} N, "
        f"{np.nanmin(lon):.2f} to {np.nanmax(lon):.2f} E"
    )


def _stencil(field: Field, lat: NDArray, lon: NDArray, kind: str) -> tuple[stencils.Stencil, bool]:
    """The weights, and whether they rank stations instead of blending corners."""
    own_lat, own_lon = field.lat.ravel(), field.lon.ravel()
    if own_lat.size == 1 and np.isnan(own_lat[0]):  # a buoy with no position holds everywhere
        return stencils.Stencil(np.zeros((len(lat), 1), np.intp), np.ones((len(lat), 1))), True
    if field.stations or own_lat.size == 1:
        if (complete := _as_grid(own_lat, own_lon)) is not None:
            stencil = stencils.on_grid(own_lat[complete], own_lon[complete], lat, lon)
            if stencil.weight.any(axis=1).all():
                return stencil._replace(corners=complete.ravel()[stencil.corners]), False
        return stencils.at_stations(own_lat, own_lon, lat, lon, STATION_REACH_KM[kind]), True
    place = stencils.on_grid if field.lat.ndim == 2 else stencils.on_mesh
    return place(field.lat, field.lon, lat, lon), False


def _as_grid(lat: NDArray, lon: NDArray) -> NDArray[np.intp] | None:
    """The points' indices by row and column, if they fill a grid, as a model's table does."""
    rows, columns = len(np.unique(lat)), len(np.unique(lon))
    if min(rows, columns) < 2 or rows * columns != len(lat):
        return None
    return np.lexsort([lon, lat]).reshape(rows, columns)


def _values(field: Field, stencil: stencils.Stencil, nearest: bool) -> NDArray[np.complex64]:
    result = np.full((len(field.time), len(stencil.corners)), NAN)
    used = stencil.weight > 0
    if not used.any():
        return result
    indices = np.unravel_index(
        np.where(used, stencil.corners, stencil.corners[used][0]), field.lat.shape
    )
    window = tuple(slice(int(index.min()), int(index.max()) + 1) for index in indices)
    within = np.ravel_multi_index(
        [index - part.start for index, part in zip(indices, window, strict=True)],
        field.lat[window].shape,
    )
    weight = stencil.weight.astype(np.float32)
    for records in field.batches(field.lat[window].size + within.size):
        values = field.read(records, window)
        corners = values.reshape(len(values), -1)[:, within]
        share = weight * np.isfinite(corners)
        if nearest:
            share *= np.cumsum(share, axis=2) == 1
        total = share.sum(axis=2)
        blend = np.einsum("rpc,rpc->rp", np.where(share > 0, corners, 0), share)
        result[records] = np.where(total >= _LEAST_WATER, blend / np.maximum(total, 1e-9), NAN)
    return result


def _hourly(
    reference: NDArray, time: NDArray, part: NDArray, values: NDArray
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Average the records that share a run, an hour and a part."""
    if not (dated := ~np.isnat(time)).any():
        raise InputError("holds no records")
    keys = reference[dated], nearest_hour(time[dated]).astype("M8[ns]"), part[dated]
    order, starts = sort_rows(*keys)
    reference, time, part = (key[order[starts]] for key in keys)
    return reference.astype("M8[ns]"), time, part, mean_rows(values[dated][order], starts)
