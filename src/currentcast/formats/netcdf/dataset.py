"""Open NetCDF and Zarr safely, and describe what they hold."""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import fsspec
import numpy as np
import xarray as xr
from cf_xarray.criteria import coordinate_criteria
from numpy.typing import NDArray
from xarray.conventions import decode_cf_variable
lazy import netCDF4
lazy from scipy.io import netcdf_file

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Picks, Variable
from currentcast.formats.sources import Source

LOCK = threading.RLock()
"""The NetCDF and HDF5 libraries crash under threads: hold this from opening to closing."""

# A variable of more values than this must be backed by a byte of the file for every so many.
MAX_DECLARED_VALUES, MAX_VALUES_PER_BYTE = 25_000_000, 200

UNDECODED: dict[str, Any] = dict.fromkeys(
    ("decode_times", "decode_timedelta", "decode_coords", "create_default_indexes", "cache"), False
)
_CF_AXES = frozendict(
    latitude="latitude", longitude="longitude", vertical="vertical", Z="vertical", X="x"
)
_PACKING = frozenset({"_FillValue", "missing_value", "_Unsigned", "scale_factor", "add_offset"})
_LEAST_PACKED_STEPS = 100  # a valid range of fewer is in unpacked units, whatever its type


@contextmanager
def open_netcdf(source: Source) -> Iterator[Description]:
    """Open NetCDF or Zarr lazily, unpacked and masked, with times left as numbers."""
    with warnings.catch_warnings(action="ignore"):
        try:
            if source.served is not None:  # only the part that is read is fetched
                dataset = source.served.dataset
                yield _described(_of_xarray(dataset, True), dataset.attrs, lambda: sys.maxsize)
                return
            if url := source.zarr_url:
                filesystem, root = fsspec.url_to_fs(url)
                with xr.open_dataset(url, engine="zarr", **UNDECODED) as dataset:
                    variables = _of_xarray(dataset, False)
                    yield _described(variables, dataset.attrs, lambda: filesystem.du(root))
                return
            with source.on_disk() as path, LOCK, netCDF4.Dataset(os.path.abspath(path)) as file:
                if source.head.startswith(b"CDF"):
                    _check_whole(path, source.head[3], file)
                yield _described(_of_file(file), file.__dict__, lambda: os.path.getsize(path))
        except InputError:
            raise
        except (OSError, RuntimeError, ValueError, IndexError, KeyError, TypeError) as error:
            if isinstance(error, ConnectionError | TimeoutError):
                raise  # a network failure says nothing about the file
            cause = getattr(error, "strerror", None) or str(error)[:150]
            name = "Zarr" if source.zarr_url else "NetCDF"
            raise InputError(f"damaged, cut short or irregular {name} ({cause})") from error


def _check_whole(path: str, version: int, file: netCDF4.Dataset) -> None:
    """The NetCDF library reads the missing end of a classic file as zeros."""
    if version == 5:  # which scipy cannot open; its data alone must fit
        needed = sum(one.size * one.dtype.itemsize for one in file.variables.values())
        if os.path.getsize(path) < needed:
            raise InputError("the NetCDF file is cut short")
        return
    with open(path, "rb") as stream:
        try:
            netcdf_file(stream, mmap=True).close()  # maps every variable, and reads none
        except ValueError, TypeError, IndexError:
            raise InputError("the NetCDF file is cut short") from None


def _described(
    variables: list[Variable], attrs: Mapping[str, Any], stored_bytes: Callable[[], int]
) -> Description:
    largest = max(variables, key=lambda one: one.size, default=None)
    oversized = largest and largest.size > MAX_DECLARED_VALUES
    if largest and oversized and largest.size > MAX_VALUES_PER_BYTE * (size := stored_bytes()):
        raise InputError(
            f"declares {largest.size:,} values of {largest.name} in {size:,} bytes, so nearly all "
            f"are empty; split it by time, into at most {MAX_DECLARED_VALUES:,}"
        )
    return _unragged(Description.of(*variables, attrs=attrs))


def _of_file(file: netCDF4.Dataset) -> list[Variable]:
    """Only what is read goes through xarray, whose opening costs more than the reading."""
    file.set_auto_maskandscale(False)
    file.set_auto_chartostring(False)

    def described(name: str, stored: netCDF4.Variable) -> Variable:
        attrs, sizes = stored.__dict__, dict(zip(stored.dimensions, stored.shape, strict=True))
        dtype = np.dtype(stored.dtype)
        if spelled := dtype == "S1" and bool(sizes) and stored.dimensions[-1] not in file.variables:
            sizes.popitem()  # the characters of a text
        coding = {key: attrs[key] for key in attrs.keys() & {*_PACKING, "_Encoding"}}

        def load(picks: Picks) -> NDArray:
            raw = np.asarray(stored[*(picks.get(dim, slice(None)) for dim in sizes), ...])
            if not (coding or spelled):
                return raw.astype(raw.dtype.newbyteorder("="), copy=False)
            if dtype.kind == "f" and coding.keys() == {"_FillValue"}:
                return np.where(raw == coding["_FillValue"], np.nan, raw)
            packed = xr.Variable(stored.dimensions, raw, coding, fastpath=True)
            return decode_cf_variable(
                name, packed, decode_times=False, decode_timedelta=False, stack_char_dim=spelled
            ).values

        unpacked = dtype.kind in "iu" and coding.keys() - {"_Unsigned"}
        return _variable(name, sizes, load, attrs, dtype, "f" if unpacked else dtype.kind, True)

    return [described(name, stored) for name, stored in file.variables.items()]


def _of_xarray(dataset: xr.Dataset, default_fills: bool) -> list[Variable]:
    def described(name: str, stored: xr.Variable) -> Variable:
        sizes = {str(dim): size for dim, size in stored.sizes.items()}

        def load(picks: Picks) -> NDArray:
            return stored[tuple(picks.get(dim, slice(None)) for dim in sizes)].values

        coding = {key: stored.encoding[key] for key in stored.encoding.keys() & _PACKING}
        attrs, dtype = stored.attrs | coding, np.dtype(stored.encoding.get("dtype", stored.dtype))
        return _variable(name, sizes, load, attrs, dtype, stored.dtype.kind, default_fills)

    return [described(str(name), one.to_base_variable()) for name, one in dataset.variables.items()]


def _variable(
    name: str,
    sizes: Mapping[str, int],
    load: Callable[[Picks], NDArray],
    stated: Mapping[str, Any],
    packed_type: np.dtype,
    kind: str,
    default_fills: bool,
) -> Variable:
    attrs = {k: v for k, v in stated.items() if k not in _PACKING and not k.startswith("valid_")}
    checked = kind in "fiu" and sizes  # a scalar is a parameter
    if checked and (valid := _valid_range(stated, packed_type, default_fills)):
        attrs["valid_range"] = valid
    return Variable(name, sizes, load, attrs, kind, _axis(attrs))


def _axis(attrs: Mapping[str, Any]) -> str:
    """The axis that a variable is by CF's rules."""
    for name, axis in _CF_AXES.items():
        for key, values in coordinate_criteria[name].items():
            if isinstance(attrs.get(key), str) and attrs[key] in values:
                return axis
    return ""


def _valid_range(
    attrs: Mapping[str, Any], packed_type: np.dtype, default_fills: bool
) -> tuple[float, float] | None:
    """The bounds that a variable states, or that leave out its type's default fill, unpacked."""
    given = [np.asarray(attrs[key]) for key in attrs if key.startswith("valid_")]
    declared = attrs.keys() & {"_FillValue", "missing_value", "_Unsigned"}
    if not given and (declared or packed_type.kind == "f"):
        return None
    scale, offset = float(attrs.get("scale_factor", 1)), float(attrs.get("add_offset", 0))
    stated = np.ravel(attrs.get("valid_range", []))
    if len(stated) != 2:
        stated = np.array([attrs.get("valid_min", -np.inf), attrs.get("valid_max", np.inf)]).ravel()
    if stated.dtype.kind not in "fiu" or len(stated) != 2 or not stated[0] < stated[1]:
        stated = np.array([-np.inf, np.inf])  # text, or bounds that leave nothing
    bounds = stated.astype(float)
    if packed_type.kind == "f":
        if np.isinf(bounds).all():
            return None
        low, high = np.sort(bounds * scale + offset)
        return low - 1e-6 * abs(low), high + 1e-6 * abs(high)
    # CF wants the bounds packed like the values, but many writers give them unpacked.
    limits = np.iinfo(packed_type)
    reach = max(abs(end * scale + offset) for end in (limits.min, limits.max))
    integers = all(one.dtype.kind in "iu" for one in given) and np.isfinite(bounds).all()
    alike = integers or all(one.dtype == packed_type for one in given)
    whole = alike and np.ptp(bounds) > _LEAST_PACKED_STEPS
    if not whole and np.abs(bounds[np.isfinite(bounds)]).max(initial=0) <= reach:
        bounds = np.sort((bounds - offset) / scale)
    if default_fills and not declared and packed_type.itemsize > 1:
        fill = int(netCDF4.default_fillvals[packed_type.str[1:]])
        bounds = bounds.clip(fill + 1, None) if fill < 0 else bounds.clip(None, fill - 1)
    if "_Unsigned" in attrs or np.isinf(bounds).all():
        return None
    low, high = np.sort((bounds + np.array([-0.5, 0.5])) * scale + offset)
    return low, high


def _unragged(file: Description) -> Description:
    """With the stations of CF's ragged arrays repeated along the dimension of their values."""
    for link in list(file):
        if samples := link.text("sample_dimension"):
            counts = np.nan_to_num(link.read()).astype(int)
            if counts.sum() != max(one.sizes.get(samples, 0) for one in file):
                raise InputError(f"the counts in '{link.name}' do not add up to its values")
            stations, index = link.dims[0], np.repeat(np.arange(link.size), counts)
        elif stations := link.text("instance_dimension"):
            samples, index = link.dims[0], link.read().astype(int)
        else:
            continue
        for one in [one for one in file if one.dims == (stations,) and one is not link]:
            repeated = Variable.of(one.name, (samples,), one.read()[index])
            file.variables[one.name] = replace(repeated, attrs=one.attrs, axis=one.axis)
    return file
