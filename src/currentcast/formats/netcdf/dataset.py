"""Open NetCDF safely, and find its positions and times however sparsely they are described."""

import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import xarray as xr
lazy from cf_xarray.accessor import CFDatasetAccessor
lazy from pyproj import CRS, Transformer
lazy from pyproj.exceptions import CRSError
lazy from scipy.io import netcdf_file

from currentcast.core.errors import InputError
from currentcast.formats.options import ReadOptions
from currentcast.formats.sources import Source
from currentcast.formats.times import decode_times
from currentcast.formats.units import factor
from currentcast.radar.geometry import wrapped

LOCK = threading.RLock()
"""The NetCDF and HDF5 libraries crash under threads: hold this from opening to closing."""

_POSITION_NAMES = {
    "latitude": r"(nav_|x|u|t)?lat(itude)?(_\d|_rho|c)?",
    "longitude": r"(nav_|x|u|t)?lon(g|gitude)?(_\d|_rho|c)?",
}
_TIME_NAMES = r"valid_?time|ocean_time|time\d*|scrum_time|time_counter|xtime|mt|t|datetime"
_REFERENCE_NAMES = r"forecast_reference_time|ref(erence)?_?time\d*|time_run|(init|run)_?time"
_LONGEST_FORECAST = np.timedelta64(17, "D")


@contextmanager
def open_netcdf(source: Source) -> Iterator[xr.Dataset]:
    """Open a file lazily, unpacked and masked, with its times left as numbers."""
    with source.on_disk() as path, LOCK, warnings.catch_warnings(action="ignore"):
        try:
            with xr.open_dataset(
                path,
                engine="netcdf4",
                decode_times=False,
                decode_timedelta=False,
                create_default_indexes=False,
                cache=False,
            ) as dataset:
                if source.head.startswith(b"CDF"):
                    _check_whole(path, source.head[3], dataset)
                yield dataset
        except InputError:
            raise
        except (OSError, RuntimeError, ValueError, IndexError, KeyError, TypeError) as error:
            cause = getattr(error, "strerror", None) or str(error)[:150]
            raise InputError(f"damaged, cut short or irregular NetCDF ({cause})") from error


def _check_whole(path: str, version: int, dataset: xr.Dataset) -> None:
    """The NetCDF library reads the missing end of a classic file as zeros."""
    if version == 5:  # which scipy cannot open; its data alone must fit
        needed = sum(v.size * v.encoding["dtype"].itemsize for v in dataset.variables.values())
        if os.path.getsize(path) < needed:
            raise InputError("the NetCDF file is cut short")
        return
    with open(path, "rb") as stream:
        try:
            netcdf_file(stream, mmap=True).close()  # maps every variable, and reads none
        except ValueError, TypeError, IndexError:
            raise InputError("the NetCDF file is cut short") from None


def named(dataset: xr.Dataset, pattern: str, standard: str | None = None) -> list[str]:
    """The variables with a standard name, then those whose name fits the alternatives in order."""
    names = [str(name) for name in dataset.variables]
    found = [
        name
        for name in names
        if standard
        and re.fullmatch(standard, str(dataset.variables[name].attrs.get("standard_name")))
    ]
    for option in re.split(r"\|(?![^(]*\))", pattern):
        found += [name for name in names if re.fullmatch(option, name, re.IGNORECASE)]
    return list(dict.fromkeys(found))


def positions(
    dataset: xr.Dataset, name: str, options: ReadOptions
) -> tuple[xr.Variable, xr.Variable]:
    """The latitude and longitude of a variable's values, on the dimensions that they have."""
    variable = dataset.variables[name]
    listed = str(variable.encoding.get("coordinates", "")).split()
    found = []
    for axis, pattern in _POSITION_NAMES.items():
        for candidates in (named(dataset, pattern), _cf_coordinates(dataset, axis)):
            fitting = [
                one for one in candidates if set(dataset.variables[one].dims) <= set(variable.dims)
            ]
            if fitting:
                best = max(fitting, key=lambda one: (one in listed, dataset.variables[one].ndim))
                found.append(dataset.variables[best])
                break
    if len(found) < 2 or found[0].attrs.get("standard_name") == "grid_latitude":
        found = _projected(dataset, name) or _station(dataset, options)
    lat, lon = (one.to_base_variable().load().astype(float) for one in found)
    lat, lon = lat.where(abs(lat) <= 90), lon.where(abs(lon) <= 720)
    if not (lat.notnull().any() and lon.notnull().any()):
        raise InputError("latitude and longitude hold no degrees")
    return lat, wrapped(lon)


def _cf_coordinates(dataset: xr.Dataset, axis: str) -> Iterator[str]:
    """Coordinates known only by their CF attributes. Lazy, since the search is slow."""
    accessor = CFDatasetAccessor(dataset.set_coords(list(dataset.data_vars)))
    yield from map(str, accessor.coordinates.get(axis, []))


def _projected(dataset: xr.Dataset, name: str) -> list[xr.Variable]:
    """Positions from projection coordinates and a CF grid mapping."""
    mapping = dataset.variables.get(dataset[name].attrs.get("grid_mapping", ""))
    xs = named(dataset, "x|rlon|xc", "projection_x_coordinate|grid_longitude")
    ys = named(dataset, "y|rlat|yc", "projection_y_coordinate|grid_latitude")
    if mapping is None or not xs or not ys:
        return []
    try:
        proj = mapping.attrs.get("proj4") or mapping.attrs.get("proj4_string")
        crs = CRS(proj) if proj else CRS.from_cf(dict(mapping.attrs))
    except (CRSError, KeyError) as error:
        raise InputError(
            f"no latitude and longitude, and an unusable grid mapping: {error}"
        ) from None
    y, x = xr.broadcast(
        dataset[ys[0]].reset_coords(drop=True), dataset[xs[0]].reset_coords(drop=True)
    )
    scale = factor(str(x.attrs.get("units", "m")), "m") or 1.0
    transformer = Transformer.from_crs(crs, crs.source_crs or crs.geodetic_crs, always_xy=True)
    lon, lat = transformer.transform(x.values.astype(float) * scale, y.values.astype(float) * scale)
    return [xr.Variable(y.dims, lat), xr.Variable(y.dims, lon)]


def _station(dataset: xr.Dataset, options: ReadOptions) -> list[xr.Variable]:
    """The position of a station whose values do not lie along its coordinates."""
    found = [named(dataset, pattern, axis) for axis, pattern in _POSITION_NAMES.items()]
    if all(names and dataset[names[0]].size == 1 for names in found):
        return [dataset.variables[names[0]].to_base_variable().squeeze() for names in found]
    if not options.position:
        raise InputError("no latitude and longitude; for one station, set position = [lat, lon]")
    return [xr.Variable((), degrees) for degrees in options.position]


def times(
    dataset: xr.Dataset, name: str, options: ReadOptions
) -> tuple[xr.Variable, xr.Variable | None]:
    """A variable's valid times, and its runs' reference times if it is a forecast."""
    dims = set(dataset.variables[name].dims)

    def fitting(pattern: str, standard: str) -> list[str]:
        found = named(dataset, pattern, standard)
        sizes = [dataset.variables[one].sizes for one in found]
        own = [all(dim in dims or n == 1 for dim, n in size.items()) for size in sizes]
        return [one for one, fits in zip(found, own, strict=True) if fits]

    def decoded(one: str) -> xr.Variable:
        variable = _decoded(dataset.variables[one], options)
        return variable.squeeze([dim for dim in variable.dims if dim not in dims])

    references = fitting(_REFERENCE_NAMES, "forecast_reference_time")
    leads = fitting("step|lead(_?time)?|forecast_period", "forecast_period")
    valid = [one for one in fitting(_TIME_NAMES, "time") if one not in references + leads]
    valid = valid or [  # CF knows a time by its units alone
        one
        for one in fitting(".*", "")
        if "since" in _units(dataset.variables[one]) and one not in references + leads
    ]
    # An origin that the file states beats a setting, and a series beats a single stamp.
    valid.sort(key=lambda one: (-dataset[one].size, "since" not in _units(dataset.variables[one])))
    reference = decoded(references[0]) if references else _stated_start(dataset)
    if "Times" in dataset.variables:  # WRF
        time = decoded("Times")
    elif (
        reference is not None
        and leads
        and not (valid and dataset[valid[0]].size >= dataset[leads[0]].size)
    ):
        time = reference + _durations(dataset.variables[leads[0]], options)
    elif valid and leads and not set(dataset[leads[0]].dims) <= set(dataset[valid[0]].dims):
        reference = decoded(valid[0])
        time = reference + _durations(dataset.variables[leads[0]], options)
    elif valid or references:
        time = decoded((valid or references)[0])
    elif "time_coverage_start" in dataset.attrs:
        time = _decoded(xr.Variable((), str(dataset.attrs["time_coverage_start"])), options)
    else:
        raise InputError("no time variable")
    if reference is not None:
        lead = (time - reference).values
        lead = lead[~np.isnat(lead)]
        # A string of analyses, or a simulation of months, is no forecast.
        if not lead.size or lead.max() > _LONGEST_FORECAST or (lead.size > 1 and not lead.any()):
            reference = None
    return time, reference


def _units(variable: xr.Variable) -> str:
    return str(variable.attrs.get("units", ""))


def _decoded(variable: xr.Variable, options: ReadOptions) -> xr.Variable:
    values = np.atleast_1d(variable.values)
    if values.dtype.kind in "SUO":
        text = np.char.replace(values.astype(str), "_", "T").ravel()
        stamps = pd.to_datetime(text, utc=True, format="ISO8601").tz_localize(None)
        return xr.Variable(variable.dims, stamps.to_numpy("M8[ns]").reshape(variable.shape))
    if not _units(variable):
        raise InputError("time has no units")
    stamps = decode_times(values, _units(variable), variable.attrs.get("calendar"), options)
    return xr.Variable(variable.dims, stamps.reshape(variable.shape))


def _durations(variable: xr.Variable, options: ReadOptions) -> xr.Variable:
    units = f"{_units(variable) or 'hours'} since 1970-01-01"
    stamps = _decoded(xr.Variable(variable.dims, variable.values, {"units": units}), options)
    return stamps - np.datetime64(0, "ns")


def _stated_start(dataset: xr.Dataset) -> xr.Variable | None:
    """The start of the run, where WRF or HYCOM or an operator gives it in an attribute."""
    names = ("SIMULATION_START_DATE", "forecast_reference_time", "reference_time")
    stated = [dataset.attrs.get(name) for name in names]
    stated.append(dataset["tau"].attrs.get("time_origin") if "tau" in dataset.variables else None)
    for text in stated:
        if isinstance(text, str):
            stamp = pd.to_datetime(text.replace("_", "T"), utc=True, errors="coerce")
            if not pd.isna(stamp):
                return xr.Variable((), stamp.tz_localize(None).as_unit("ns").to_datetime64())
    return None
