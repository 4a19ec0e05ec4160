"""Describe the 10 m wind of GRIB 1 and 2 files, whatever else they hold."""

import os
import threading
from collections.abc import Generator
from contextlib import closing
from typing import Any, NamedTuple

import eccodes
import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
lazy from pyproj import Proj

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Variable
from currentcast.formats.sources import Source
from currentcast.radar.geometry import wrapped

_LOCK = threading.Lock()  # ecCodes keeps the state of multi-field messages in a global
_GRIDS: LRUCache = LRUCache(maxsize=2)  # every file of a model repeats its grid
_REANALYSES = ("ea", "ei", "e4", "e5", "e6", "er", "l5", "rr")  # ECMWF's classes

# By the WMO's numbers, since ecCodes has no names for some centres' local tables.
_GRIB1_NAMES = frozendict({31: "wind_direction", 32: "wind_speed", 33: "u10", 34: "v10"})
_ECMWF_NAMES = frozendict({165: "u10", 166: "v10"})
_GRIB2_NAMES = frozendict({0: "wind_direction", 1: "wind_speed", 2: "u10", 3: "v10"})
_PAIRS = (("u10", "v10"), ("wind_speed", "wind_direction"))
_ENSEMBLE_MEANS = (0, 1, 6)  # code table 4.7
_NO_VALUES = frozendict({5: "a probability", 6: "a forecast error", 7: "an analysis error"})  # 4.3
_ALONG_GRID_BIT = 8  # flag table 3.3
_UNPROJECTED = ("regular_ll", "regular_gg", "reduced_gg", "reduced_ll")
_PROJECTED = ("lambert", "polar_stereographic", "mercator")

type Stamps = tuple[np.datetime64 | None, np.datetime64]  # the reference time and the valid time


class _Message(NamedTuple):
    stamps: Stamps
    values: Variable
    grid: list[Variable]


def describe_wind(source: Source) -> Generator[Description]:
    """One description for each run and step: of u and v, or else of speed and direction."""
    remarks: list[str] = []
    with source.on_disk() as path:
        for pair in _PAIRS:
            waiting: dict[Stamps, dict[str, _Message]] = {}
            done = set()
            with closing(_messages(path, pair, remarks)) as messages:
                for message in messages:
                    if (stamps := message.stamps) not in done:
                        waiting.setdefault(stamps, {}).setdefault(message.values.name, message)
                        if len(waiting[stamps]) == 2:
                            done.add(stamps)
                            yield _described(waiting.pop(stamps), remarks)
            if waiting and (done or pair != _PAIRS[0]):
                (_, time), held = next(iter(waiting.items()))
                (lacking,) = set(pair) - held.keys()
                raise InputError(
                    f"the 10 m wind of {time.astype('M8[m]')} lacks {lacking}; is it cut short?"
                )
            yield from (_described(held, remarks) for held in waiting.values())
            if done or waiting:
                return
    raise InputError("; ".join(["no 10 m wind among its GRIB messages", *remarks]))


def _described(held: dict[str, _Message], remarks: list[str]) -> Description:
    one, *others = held.values()
    if any(other.values.sizes != one.values.sizes for other in others):
        raise InputError("u and v lie on different grids")
    times = [
        Variable.of(name, (), stamp, time_zone="UTC")
        for name, stamp in zip(("reference_time", "valid_time"), one.stamps, strict=True)
        if stamp is not None
    ]
    values = (message.values for message in held.values())
    return Description.of(*values, *one.grid, *times, remarks=remarks)


def _messages(path: str, names: tuple[str, str], remarks: list[str]) -> Generator[_Message]:
    """Those with these names; of an ensemble, those of each run's first member in the file."""
    with open(path, "rb") as stream:
        stream.seek(max(0, os.path.getsize(path) - 4096))
        if not stream.read().rstrip(b"\0\x03\r\n ").endswith(b"7777"):
            raise InputError("the last GRIB message is cut short")
    members: dict[np.datetime64 | None, tuple] = {}

    def wanted(message: int) -> _Message | None:
        if (name := _name(message)) not in names:
            return None
        stamps = _stamps(message)
        member = _get(message, "perturbationNumber") or 0, _get(message, "derivedForecast")
        remark = None
        if statistic := _statistic(message):
            remark = f"{name} is {statistic}, which is no wind"
        elif members.setdefault(stamps[0], member) != member:
            remark = "all but the first member of the ensemble"
        if remark:
            remarks.extend({remark} - set(remarks))
            return None
        return _Message(stamps, *_decoded(message, str(name)))

    with open(path, "rb") as stream, _LOCK:
        eccodes.codes_grib_multi_support_on()  # NCEP packs u and v into one message
        try:
            while (message := eccodes.codes_grib_new_from_file(stream)) is not None:
                try:
                    found = wanted(message)
                finally:
                    eccodes.codes_release(message)
                if found:
                    yield found
        except InputError:
            raise
        except (eccodes.GribInternalError, ValueError) as error:
            raise InputError(f"a damaged or unsupported GRIB message ({error})") from None
        finally:
            eccodes.codes_grib_multi_support_reset_file(stream)
            eccodes.codes_grib_multi_support_off()


def _get(message: int, key: str, kind: type = int) -> Any:
    return eccodes.codes_get(message, key, kind) if eccodes.codes_is_defined(message, key) else None


def _name(message: int) -> str | None:
    """Which quantity of the instantaneous or mean 10 m wind a message holds, if any."""
    if _get(message, "edition") == 1:
        number = _get(message, "indicatorOfParameter")
        if _get(message, "table2Version") == 128 and number in _ECMWF_NAMES:
            return _ECMWF_NAMES[number]
        level = _get(message, "indicatorOfTypeOfLevel"), _get(message, "level")
        return _GRIB1_NAMES.get(number) if level == (105, 10) else None
    keys = ("discipline", "parameterCategory", "typeOfFirstFixedSurface", "level")
    wind = [_get(message, key) for key in keys] == [0, 2, 103, 10]
    if wind and _get(message, "stepType", str) in ("instant", "avg"):
        return _GRIB2_NAMES.get(_get(message, "parameterNumber"))
    return None


def _statistic(message: int) -> str | None:
    """What a message holds in place of the values that its parameter names, if anything."""
    derived = _get(message, "derivedForecast")
    if derived not in (None, *_ENSEMBLE_MEANS) or _get(message, "marsType", str) in ("es", "taes"):
        return "the spread of an ensemble or another statistic"
    for key, name in (("probabilityType", "a probability"), ("percentileValue", "a percentile")):
        if eccodes.codes_is_defined(message, key):
            return name
    return _NO_VALUES.get(_get(message, "typeOfGeneratingProcess"))


def _stamps(message: int) -> Stamps:
    def stamp(prefix: str) -> np.datetime64:
        text = f"{_get(message, prefix + 'Date'):08}{_get(message, prefix + 'Time'):04}"
        return np.datetime64(f"{text[:4]}-{text[4:6]}-{text[6:8]}T{text[8:10]}:{text[10:]}", "ns")

    reanalysis = _get(message, "marsClass", str) in _REANALYSES
    return None if reanalysis else stamp("data"), stamp("validity")


def _decoded(message: int, name: str) -> tuple[Variable, list[Variable]]:
    """A message's values, and the variables that describe its grid."""
    grid_type = _get(message, "gridType", str)
    if grid_type == "unstructured_grid":
        raise InputError(
            "an unstructured grid with no positions, as ICON's own; "
            "take the regular-lat-lon product"
        )
    sizes = {"y": _get(message, "Nj") or 0, "x": _get(message, "Ni") or 0}
    if _get(message, "jPointsAreConsecutive"):
        sizes = dict(reversed(sizes.items()))
    if sizes["x"] * sizes["y"] != (count := _get(message, "numberOfDataPoints")):
        sizes = {"point": count}  # a reduced grid
    dims, shape = tuple(sizes), tuple(sizes.values())
    eccodes.codes_set(message, "missingValue", 1e20)
    values = eccodes.codes_get_values(message).astype(np.float32).reshape(shape)
    values[values > 1e19] = np.nan
    if _get(message, "alternativeRowScanning"):
        if grid_type not in _PROJECTED:
            raise InputError("rows that are scanned in turns are not supported on this grid")
        values[1::2] = values[1::2, ::-1]
    if (key := _get(message, "md5GridSection", str)) not in _GRIDS:
        lat, lon = _positions(message, grid_type, sizes)
        _GRIDS[key] = [
            Variable.of("lat", dims, lat.reshape(shape)),
            Variable.of("lon", dims, wrapped(lon).reshape(shape)),
            Variable.of("x", ("x",), _steps(message, "x", sizes.get("x", 0))),
        ]
    # Not every template has the key uvRelativeToGrid, but all have the flags.
    along_grid = (_get(message, "resolutionAndComponentFlags") or 0) & _ALONG_GRID_BIT
    attrs = {
        "units": "degree" if name == "wind_direction" else "m/s",
        "GRIB_uvRelativeToGrid": bool(along_grid) and grid_type not in _UNPROJECTED,
    }
    return Variable.of(name, dims, values, **attrs), _GRIDS[key]


def _steps(message: int, axis: str, count: int) -> NDArray:
    """How many steps along x or y each point lies from the first."""
    back = (
        _get(message, "iScansNegatively") if axis == "x" else not _get(message, "jScansPositively")
    )
    return np.arange(count) * (-1 if back else 1)


def _positions(message: int, grid_type: str, sizes: dict[str, int]) -> tuple[NDArray, NDArray]:
    # On a projection, ecCodes assumes rows that run west to east and follow each other northward.
    usual_scanning = 0b0100_0000
    if grid_type not in _PROJECTED or _get(message, "scanningMode") == usual_scanning:
        return tuple(eccodes.codes_get_array(message, name) for name in ("latitudes", "longitudes"))
    projection = Proj(_get(message, "projString", str))
    first = (
        _get(message, f"{name}OfFirstGridPointInDegrees", float)
        for name in ("longitude", "latitude")
    )
    axes = {}
    for (axis, index), start in zip((("x", "i"), ("y", "j")), projection(*first), strict=True):
        step = _get(message, f"D{index if grid_type == 'mercator' else axis}InMetres", float)
        axes[axis] = start + step * _steps(message, axis, sizes[axis])
    x, y = np.meshgrid(axes["x"], axes["y"], indexing="xy" if next(iter(sizes)) == "y" else "ij")
    lon, lat = projection(x, y, inverse=True)
    return lat, lon
