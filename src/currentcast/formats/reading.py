"""Files in, xarray out: m/s, UTC, east and north. Any fsspec URL will do, under any thread."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import NDArray
lazy import xarray as xr

from currentcast.core.errors import InputError
from currentcast.formats.fields import FIRST_PART, NAN, WHOLE, Field, check_size
from currentcast.formats.lluv.parsing import MAX_BYTES, Header, parse_radials
from currentcast.formats.options import ReadOptions
from currentcast.formats.recognition import WaveFile, recognised, vector_fields
from currentcast.formats.sources import Location, opened
from currentcast.radar.flags import CF_ATTRIBUTES, MISSING, NOT_EVALUATED
from currentcast.radar.radials import Radials, to_dataset
lazy from currentcast.formats.grids import grid_points
lazy from currentcast.formats.netcdf.dataset import open_netcdf
lazy from currentcast.formats.netcdf.radials import netcdf_radials
lazy from currentcast.formats.regrid.sampling import sample
lazy from currentcast.formats.waves.reading import waves_of

_STANDARD_NAMES = {"wind": "{}ward_wind", "currents": "surface_{}ward_sea_water_velocity"}


def read(path: Location, options: ReadOptions | None = None) -> xr.Dataset:
    """Read any supported file; attrs["kind"] says which: radials, totals, wind, model or waves.

    Currents and wind are `u, v (time, cell)` on the file's own positions and stamps, with
    `reference_time(time)` for a forecast. Radials are columns along `row`.
    """
    options = options or ReadOptions()
    with recognised(path, options) as content:
        if isinstance(content, Radials):
            dataset = to_dataset([content]).drop_vars("flags").assign_coords(time=content.time)
            return dataset.assign_attrs(kind="radials", site=content.site, pattern=content.pattern)
        if isinstance(content, WaveFile):
            return waves_of(content, path, options)[0]
        return _dataset(content.fields, None)


def read_radials(path: Location) -> Radials:
    """Read one site's radials, from LLUV or NetCDF."""
    with opened(path) as source:
        if source.format == "lluv":
            return parse_radials(source.read(MAX_BYTES))
        if source.format != "netcdf":
            raise InputError("not a radial file (LLUV or NetCDF)")
        with open_netcdf(source) as dataset:
            return netcdf_radials(dataset)


def peek_radials(path: Location) -> tuple[str, np.datetime64]:
    """A radial file's site and stamp, from its header alone where that is possible."""
    with opened(path) as source:
        if source.format == "lluv" and b"%TableStart" in source.head:
            header = Header.parse(source.head)
            if header.holds_radials:
                return header.site, header.time
    radials = read_radials(path)
    return radials.site, radials.time


def read_totals(path: Location, options: ReadOptions | None = None) -> xr.Dataset:
    """Read currents as `u, v (time, cell)`, with the provider's flag and measures of quality.

    Flagged values are kept. Cells that the file never fills are dropped.
    """
    with vector_fields(path, options or ReadOptions(), "totals") as fields:
        return _dataset(fields, "totals")


def sample_runs(
    path: Location,
    lat: NDArray,
    lon: NDArray,
    kind: Literal["wind", "model"],
    options: ReadOptions | None = None,
) -> xr.Dataset:
    """Read wind or an ocean model at some points, as `u, v (record, point)`.

    Points outside the file's grid, or on its land, are NaN; if all are outside, that is an error.
    `part(record)` is 1 or 2 where the file holds only that component: u and v are then its share
    of the east and north components, so the records of two such files add up to the whole.
    """
    with vector_fields(path, options or ReadOptions(), kind) as fields:
        return sample(fields, np.asarray(lat, float), np.asarray(lon, float), kind)


def read_grid(path: Location) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The latitudes and longitudes of a grid: a table, a list of points, or any totals file."""
    with opened(path) as source:
        return grid_points(source)


def whole(field: Field) -> Field:
    """Refuse a field that has only one component."""
    if field.part != WHOLE:
        held, lacking = "uv" if field.part == FIRST_PART else "vu"
        raise InputError(
            f"holds the {held} component but no {lacking}; "
            "it is of use only beside the file with the other one, in region.toml"
        )
    return field


def _dataset(fields: Iterable[Field], kind: str | None) -> xr.Dataset:
    read_fields, values = [], []
    for field in map(whole, fields):
        read_fields.append(field)
        check_size(sum(len(one.time) for one in read_fields), field.lat.size)
        vectors = field.read(slice(None), field.everywhere) if field.lat.size else np.empty(0)
        values.append(vectors.reshape(len(field.time), field.lat.size))
    if not read_fields or not (stamps := np.concatenate([one.time for one in read_fields])).size:
        raise InputError("holds no records")
    first, kind = read_fields[0], kind or read_fields[0].kind
    if any(one.lat.shape != first.lat.shape for one in read_fields):
        raise InputError("holds several grids")
    references = np.concatenate([one.reference_time for one in read_fields])
    order = np.lexsort([references, stamps])[: np.count_nonzero(~np.isnat(stamps))]
    vectors = np.concatenate(values, dtype=np.complex64)
    present = np.isfinite(vectors)
    cells = present[order].any(axis=0)
    moving = any(
        not np.array_equal(one.lat + one.lon, first.lat + first.lon) for one in read_fields[1:]
    )
    if not moving and first.lat.size > 1:
        cells &= np.isfinite(first.lat + first.lon).ravel()
    vectors, present = vectors.compress(cells, 1)[order], present.compress(cells, 1)[order]
    vectors[~present] = NAN

    dims, standard = ("time", "cell"), _STANDARD_NAMES["wind" if kind == "wind" else "currents"]
    variables: dict = {
        name: (dims, part.copy(), {"standard_name": standard.format(way), "units": "m s-1"})
        for name, part, way in (("u", vectors.real, "east"), ("v", vectors.imag, "north"))
    }
    coords: dict = {"time": stamps[order].astype("M8[ns]"), "cell": np.arange(cells.sum())}
    for name, unit in (("lat", "degrees_north"), ("lon", "degrees_east")):
        places = np.array(
            [getattr(one, name).ravel()[cells] for one in (read_fields if moving else [first])]
        )
        coords[name] = (
            *((dims, places[order]) if moving else ("cell", places[0])),
            {"units": unit},
        )
    if kind != "totals":
        coords["reference_time"] = ("time", references[order])
    elif moving:
        raise InputError("its positions change with time")
    else:
        quality = {"provider_flag": np.array(NOT_EVALUATED)} | first.quality()
        for name, measure in quality.items():
            measure = np.broadcast_to(measure, (len(stamps), *first.lat.shape))
            measure = measure.reshape(len(stamps), first.lat.size).compress(cells, axis=1)[order]
            if name == "provider_flag":
                variables[name] = (
                    dims,
                    np.where(present, measure, MISSING).astype(np.int8),
                    CF_ATTRIBUTES,
                )
            else:
                variables[name] = (dims, np.where(present, measure, np.nan).astype(np.float32))
    return xr.Dataset(variables, coords, attrs={"kind": kind})
