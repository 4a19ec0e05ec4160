"""A file as it is read: a summary of it, or all its values as a table."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd
lazy import xarray as xr

from currentcast.core.errors import InputError
from currentcast.core.files import redact
from currentcast.formats.fields import Field, Grounds
from currentcast.formats.options import ReadOptions
from currentcast.formats.reading import read, whole
from currentcast.formats.recognition import WaveFile, recognised, vector_fields
from currentcast.formats.sources import Location
from currentcast.radar.flags import FAIL
from currentcast.radar.geometry import mean_bearing
from currentcast.radar.radials import Radials
lazy from currentcast.formats.export.text import write_table
lazy from currentcast.formats.export.writing import draft_of
lazy from currentcast.formats.waves.reading import waves_of


class Summary(TypedDict, total=False):
    """What `inspect` prints of a file. The keys after `bounds` depend on its kind."""

    kind: str
    start: str
    end: str
    max_speed: float | None
    times: int
    points: int
    bounds: list[float] | None
    vectors: int
    failed_by_provider: int
    reference_times: list[str]
    max_hs: float | None
    site: str
    site_lat: float
    site_lon: float
    pattern: str
    pattern_date: str | None
    mean_bearing: float | None
    max_range_km: float
    grounds: Grounds


def describe(path: Location, options: ReadOptions | None = None) -> Summary:
    """Summarise a file in JSON types: `kind`, `start`, `end`, `max_speed` (m/s), and more by kind.

    `max_speed` counts flagged values, and is None where there is no speed at all.
    """
    options = options or ReadOptions()
    with recognised(path, options) as content:
        if isinstance(content, Radials):
            return _radials(content)
        if not isinstance(content, WaveFile):
            return _fields(content.fields)
        summary = _waves(*waves_of(content, path, options))
    with suppress(InputError), vector_fields(path, options, "wind") as wind:
        summary["max_speed"] = _fields(wind)["max_speed"]  # a buoy or ERA5 may hold both
    return summary


def write_csv(path: Location, options: ReadOptions, to: str) -> None:
    """Write a row for each value: time, lat, lon, then u, v or u10, v10 or velocity or hs."""
    if not redact(to).lower().endswith(".csv"):
        raise InputError(f"{redact(to)}: the name must end in .csv")
    if os.path.exists(to) and os.path.exists(path) and os.path.samefile(path, to):
        raise InputError(f"{to}: is the file being read; choose another name")
    table = _as_table(read(path, options))
    with draft_of(to, ".csv") as draft:
        write_table(table, draft)


def _as_table(dataset: xr.Dataset) -> pd.DataFrame:
    kind = dataset.attrs["kind"]
    first = {"radials": ["velocity", "heading"], "waves": ["hs"]}.get(kind, ["u", "v"])
    values = dataset[first[0]].variable
    where = dict(zip(values.dims, np.nonzero(np.isfinite(values.values)), strict=True))
    names = ["time", "lat", "lon", *first, *map(str, dataset.data_vars)]
    if "reference_time" in dataset.coords and dataset["reference_time"].notnull().any():
        names.append("reference_time")
    table = pd.DataFrame(
        {
            name: dataset[name].values[tuple(where[dim] for dim in dataset[name].dims)]
            for name in names
            if set(dataset[name].dims) <= where.keys()
        }
    )
    return table.rename(columns={"u": "u10", "v": "v10"}) if kind == "wind" else table


def _summary(kind: str, time: NDArray, fastest: float, lat: NDArray, lon: NDArray) -> Summary:
    time = np.unique(time[~np.isnat(time)])
    if not time.size:
        raise InputError("holds no records")
    placed = np.isfinite(lat + lon)
    edges = (end(along[placed]) for end in (np.min, np.max) for along in (lon, lat))
    return {
        "kind": kind,
        "start": _stamp(time[0]),
        "end": _stamp(time[-1]),
        "max_speed": round(float(fastest), 5) if fastest >= 0 else None,
        "times": time.size,
        "points": lat.size,
        "bounds": [round(float(edge), 5) for edge in edges] if placed.any() else None,
    }


def _stamp(time: np.datetime64) -> str:
    return f"{time.astype('M8[s]')}Z"


def _radials(file: Radials) -> Summary:
    fastest = float(np.abs(file.velocity).max(initial=-1))
    flags = {"VFLG": file.vector_flag.any(), "PRIM": file.provider_flag is not None}
    return _summary("radials", np.array([file.time]), fastest, file.lat, file.lon) | {
        "site": file.site,
        "site_lat": file.site_lat,
        "site_lon": file.site_lon,
        "pattern": file.pattern,
        "pattern_date": None if file.pattern_date is None else _stamp(file.pattern_date),
        "mean_bearing": round(mean_bearing(file.bearing), 1) if len(file) else None,
        "max_range_km": round(float(file.range_km.max(initial=0)), 2),
        "grounds": {
            "variables": "radial velocity, positive toward the site",
            "time": "the file's stamp, moved to UTC by any zone that it states",
            "flags": ", ".join(name for name, held in flags.items() if held) or "none",
        },
    }


def _fields(fields: Iterable[Field]) -> Summary:
    """Go through the values a batch at a time, so that a file of any size can be summarised."""
    times, references, fastest, count, field = [], [], -1.0, 0, None
    for field in map(whole, fields):
        times.append(field.time)
        references.append(field.reference_time)
        for records in field.batches(field.lat.size) if field.lat.size else ():
            speed = np.abs(field.read(records, field.everywhere))
            fastest = float(np.fmax.reduce(speed, axis=None, initial=fastest))
            count += int(np.isfinite(speed).sum())
    if field is None:
        raise InputError("holds no records")
    summary = _summary(field.kind, np.concatenate(times), fastest, field.lat, field.lon)
    summary["vectors"] = count
    if field.kind != "totals":
        runs = np.unique(np.concatenate(references))
        summary["reference_times"] = [_stamp(run) for run in runs[~np.isnat(runs)]]
    elif (flag := field.quality().get("provider_flag")) is not None and count:
        present = np.isfinite(field.read(slice(None), field.everywhere))
        summary["failed_by_provider"] = int(((flag == FAIL) & present).sum())
    return summary | {"grounds": field.grounds}


def _waves(waves: xr.Dataset, grounds: Grounds) -> Summary:
    highest = float(np.fmax.reduce(waves["hs"].values, axis=None, initial=-1))
    summary = _summary("waves", waves["time"].values, -1, waves["lat"].values, waves["lon"].values)
    return summary | {"max_hs": round(highest, 3) if highest >= 0 else None, "grounds": grounds}
