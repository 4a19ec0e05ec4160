"""The 10 m wind of GRIB 1 and 2 files, whatever else they hold."""

import os
import threading
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import eccodes
import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.fields import FIRST_PART, NAN, SECOND_PART, WHOLE, Field, Window
from currentcast.formats.regrid.rotation import grid_turn
from currentcast.formats.sources import Source
from currentcast.radar.geometry import wrapped

_LOCK = threading.Lock()  # ecCodes keeps the state of multi-field messages in a global
_GRIDS: LRUCache = LRUCache(maxsize=2)  # every file of a model repeats its grid
_REANALYSES = ("ea", "ei", "e4", "e5", "e6", "er", "l5", "rr")  # ECMWF's classes


@dataclass
class _Component:
    values: NDArray[np.float32]
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    along_grid: bool
    x_axis: int
    x_sign: int


def wind_fields(source: Source) -> Generator[Field]:
    """One field for each run and step. Of an ensemble, the first member is taken."""
    waiting: dict[tuple, dict[int, _Component]] = {}
    done = set()
    with source.on_disk() as path, closing(_components(path)) as components:
        for key, part, component in components:
            if key not in done:
                waiting.setdefault(key, {}).setdefault(part, component)
                if len(waiting[key]) == 2:
                    done.add(key)
                    yield _field(key, waiting.pop(key))
    if not done and not waiting:
        raise InputError("no 10 m wind among its GRIB messages")
    if done and waiting:
        (_, time), parts = next(iter(waiting.items()))
        lacking = "v" if FIRST_PART in parts else "u"
        raise InputError(
            f"the 10 m wind of {time.astype('M8[m]')} lacks {lacking}; is it cut short?"
        )
    yield from (_field(key, parts) for key, parts in waiting.items())


def _components(path: str) -> Generator[tuple[tuple, int, _Component]]:
    with open(path, "rb") as stream:
        stream.seek(max(0, os.path.getsize(path) - 4096))
        if not stream.read().rstrip(b"\0\x03\r\n ").endswith(b"7777"):
            raise InputError("the last GRIB message is cut short")
    with open(path, "rb") as stream, _LOCK:
        eccodes.codes_grib_multi_support_on()  # NCEP packs u and v into one message
        try:
            while (message := eccodes.codes_grib_new_from_file(stream)) is not None:
                try:
                    found = (part := _part(message)) and (_times(message), part, _read(message))
                finally:
                    eccodes.codes_release(message)
                if found:
                    yield found
        except (eccodes.GribInternalError, ValueError) as error:
            raise InputError(f"a damaged or unsupported GRIB message ({error})") from None
        finally:
            eccodes.codes_grib_multi_support_reset_file(stream)
            eccodes.codes_grib_multi_support_off()


def _get(message: int, key: str, kind: type = int) -> Any:
    return eccodes.codes_get(message, key, kind) if eccodes.codes_is_defined(message, key) else None


def _part(message: int) -> int | None:
    """Which component of the instantaneous 10 m wind a message holds, if any.

    It goes by the WMO's numbers, since ecCodes has no names for some centres' local tables.
    """
    if _get(message, "edition") == 1:
        number, table = _get(message, "indicatorOfParameter"), _get(message, "table2Version")
        level = _get(message, "indicatorOfTypeOfLevel"), _get(message, "level")
        if table == 128 and number in (165, 166):
            return number - 164
        return number - 32 if number in (33, 34) and level == (105, 10) else None
    keys = (
        "discipline",
        "parameterCategory",
        "parameterNumber",
        "typeOfFirstFixedSurface",
        "level",
    )
    discipline, category, number, surface, level = (_get(message, key) for key in keys)
    wind = (discipline, category, surface, level) == (0, 2, 103, 10) and number in (2, 3)
    return number - 1 if wind and _get(message, "stepType", str) in ("instant", "avg") else None


def _times(message: int) -> tuple[np.datetime64 | None, np.datetime64]:
    def stamp(prefix: str) -> np.datetime64:
        text = f"{_get(message, prefix + 'Date'):08}{_get(message, prefix + 'Time'):04}"
        return np.datetime64(f"{text[:4]}-{text[4:6]}-{text[6:8]}T{text[8:10]}:{text[10:]}", "ns")

    reanalysis = _get(message, "marsClass", str) in _REANALYSES
    return None if reanalysis else stamp("data"), stamp("validity")


def _read(message: int) -> _Component:
    columns, rows = _get(message, "Ni") or 0, _get(message, "Nj") or 0
    by_columns = bool(_get(message, "jPointsAreConsecutive"))
    shape: tuple[int, ...] = (columns, rows) if by_columns else (rows, columns)
    if rows * columns != _get(message, "numberOfDataPoints"):
        shape = (-1,)  # a reduced grid
    if _get(message, "alternativeRowScanning"):
        raise InputError("rows that are scanned in turns are not supported; repack with grib_set")
    eccodes.codes_set(message, "missingValue", 1e20)
    values = eccodes.codes_get_values(message).astype(np.float32).reshape(shape)
    values[values > 1e19] = np.nan
    key = _get(message, "md5GridSection", str)
    if key not in _GRIDS:
        lat, lon = (eccodes.codes_get_array(message, name) for name in ("latitudes", "longitudes"))
        _GRIDS[key] = lat.reshape(shape), wrapped(lon).reshape(shape)
    plain = _get(message, "gridType", str) in (
        "regular_ll",
        "regular_gg",
        "reduced_gg",
        "reduced_ll",
    )
    along_grid = bool(_get(message, "uvRelativeToGrid")) and not plain
    sign = -1 if _get(message, "iScansNegatively") else 1
    return _Component(values, *_GRIDS[key], along_grid, int(not by_columns), sign)  # type: ignore[call-arg]


def _field(key: tuple, parts: dict[int, _Component]) -> Field:
    one = next(iter(parts.values()))
    if any(other.values.shape != one.values.shape for other in parts.values()):
        raise InputError("u and v lie on different grids")

    def read(records: slice, window: Window) -> NDArray[np.complex64]:
        x, y = (parts[n].values[window] if n in parts else 0 for n in (FIRST_PART, SECOND_PART))
        vectors = np.asarray(x + 1j * y, np.complex64)
        if one.along_grid:
            vectors *= one.x_sign * grid_turn(one.lat, one.lon, window, axis=one.x_axis)
        return np.where(np.isnan(vectors), NAN, vectors)[None][records]

    reference, time = (np.array([stamp], "M8[ns]") for stamp in key)
    part = WHOLE if len(parts) == 2 else next(iter(parts))
    return Field("wind", time, one.lat, one.lon, read, reference, part)
