"""One site's radials of one time, and the form in which many of them are stored."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import xarray as xr

from currentcast.core.arrays import Degrees
from currentcast.core.timesteps import nearest_hour
from currentcast.radar.flags import CF_ATTRIBUTES, NOT_EVALUATED, overall

TESTS = (
    "syntax",
    "speed",
    "location",
    "count",
    "spatial_median",
    "temporal_gradient",
    "mean_bearing",
    "stuck",
    "signal",
    "provider",
)

_COLUMNS: dict[str, tuple[type, dict[str, str]]] = {
    "lat": (np.float64, {"standard_name": "latitude", "units": "degrees_north"}),
    "lon": (np.float64, {"standard_name": "longitude", "units": "degrees_east"}),
    "velocity": (
        np.float32,
        {"standard_name": "radial_sea_water_velocity_toward_instrument", "units": "m s-1"},
    ),
    "heading": (np.float32, {"long_name": "direction of positive velocity", "units": "degree"}),
    "bearing": (np.float32, {"long_name": "direction from the site", "units": "degree"}),
    "range_km": (np.float32, {"long_name": "distance from the site", "units": "km"}),
    "vector_flag": (np.int32, {"long_name": "the manufacturer's bit mask (VFLG)"}),
}
_METRICS = frozendict(
    provider_flag={"long_name": "the operator's own overall flag, on the QARTOD scale"},
    snr_db={"long_name": "signal-to-noise ratio in dB"},
    peak_db={"long_name": "height of the direction-of-arrival peak in dB"},
    width_degrees={"long_name": "width of the direction-of-arrival peak", "units": "degree"},
)
_HEADER = (
    "site",
    "site_lat",
    "site_lon",
    "pattern",
    "range_step_km",
    "bearing_step",
    "sound",
    "source",
    "modified",
    "aside",
)


@dataclass(slots=True, kw_only=True, eq=False)
class Radials:
    """The rows of one radial file. Speeds are m/s, angles clockwise from true north."""

    site: str
    time: np.datetime64  # the exact stamp, UTC
    site_lat: float
    site_lon: float
    lat: Degrees
    lon: Degrees
    velocity: NDArray[np.float32]  # positive toward the site
    heading: NDArray[np.float32]  # the direction of positive velocity, at the radial
    bearing: NDArray[np.float32]  # from the site to the radial
    range_km: NDArray[np.float32]
    vector_flag: NDArray[np.int32]  # zeros where the manufacturer has none
    pattern: str = "unknown"  # or "measured", "ideal"
    pattern_date: np.datetime64 | None = None
    range_step_km: float | None = None
    bearing_step: float | None = None
    sound: bool = True  # whether the header agrees with the table: the syntax test
    provider_flag: NDArray[np.float32] | None = None
    snr_db: NDArray[np.float32] | None = None
    peak_db: NDArray[np.float32] | None = None
    width_degrees: NDArray[np.float32] | None = None
    flags: NDArray[np.int8] | None = None  # (test, row), in the order of TESTS
    source: int = 0  # in a store: the number of its file's name
    modified: float = 0  # and the file's date, in seconds since 1970
    aside: int = 0  # why it is not in use, if it is not

    def __len__(self) -> int:
        return len(self.velocity)

    def __bool__(self) -> bool:
        return True  # an empty file is still a file

    @property
    def hour(self) -> np.datetime64:
        """The hour that the file belongs to."""
        return nearest_hour(self.time)

    @property
    def flag(self) -> NDArray[np.int8]:
        """The worst flag of each row."""
        if self.flags is None:
            return np.full(len(self), NOT_EVALUATED, np.int8)
        return overall(self.flags)


def joined(files: Sequence[Radials], column: str) -> NDArray[Any]:
    """One column of several files, end to end."""
    dtype = _COLUMNS[column][0]
    parts: list[NDArray] = [np.empty(0, dtype), *(getattr(file, column) for file in files)]
    return np.concatenate(parts, dtype=dtype, casting="unsafe")


def to_dataset(files: list[Radials]) -> xr.Dataset:
    """Join files into a contiguous ragged array; their headers are JSON in attrs["files"]."""
    variables: dict[str, Any] = {
        name: ("row", joined(files, name), attrs) for name, (_, attrs) in _COLUMNS.items()
    }
    for name, attrs in _METRICS.items():
        if any(getattr(file, name) is not None for file in files):
            parts = [_or_filled(getattr(file, name), len(file), np.nan) for file in files]
            variables[name] = ("row", np.concatenate(parts, dtype=np.float32), attrs)
    flags = [_or_filled(file.flags, (len(TESTS), len(file)), NOT_EVALUATED) for file in files]
    variables["flags"] = (
        ("test", "row"),
        np.concatenate([np.empty((len(TESTS), 0)), *flags], 1, dtype=np.int8, casting="unsafe"),
        {"long_name": "QARTOD flag of each test", "tests": " ".join(TESTS), **CF_ATTRIBUTES},
    )
    headers = json.dumps([_header(file) for file in files])
    return xr.Dataset(variables, attrs={"files": headers}).set_coords(["lat", "lon"])


def from_dataset(dataset: xr.Dataset) -> list[Radials]:
    """Undo `to_dataset`."""
    names = [name for name in (*_COLUMNS, *_METRICS) if name in dataset]
    columns: dict[str, Any] = {name: dataset[name].values for name in names}
    flags = dataset["flags"].values
    files, start = [], 0
    for header in json.loads(dataset.attrs["files"]):
        rows = slice(start, start := start + header["rows"])
        date = header["pattern_date"]
        files.append(
            Radials(
                time=np.datetime64(header["time"], "ns"),
                pattern_date=np.datetime64(date, "ns") if date else None,
                flags=flags[:, rows] if header["checked"] else None,
                **{name: header[name] for name in _HEADER if name in header},
                **{name: columns[name][rows] for name in (*_COLUMNS, *header["metrics"])},
            )
        )
    return files


def _header(file: Radials) -> dict[str, Any]:
    date = file.pattern_date
    return {
        **{name: np.asarray(getattr(file, name)).item() for name in _HEADER},
        "time": str(file.time.astype("M8[s]")),
        "pattern_date": None if date is None else str(date.astype("M8[s]")),
        "rows": len(file),
        "metrics": [name for name in _METRICS if getattr(file, name) is not None],
        "checked": file.flags is not None,
    }


def _or_filled(values: NDArray[Any] | None, shape: Any, fill: float) -> NDArray[Any]:
    return np.full(shape, fill) if values is None else values
