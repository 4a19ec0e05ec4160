"""Delimited text as people save it, turned into standard columns in SI units and UTC."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import webencodings
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.options import ReadOptions
from currentcast.formats.provider_flags import from_words
from currentcast.formats.sources import Location, Source, opened
from currentcast.formats.tables.cells import TEXT_COLUMNS, refuse, split_cells
from currentcast.formats.tables.columns import Heading
from currentcast.formats.tables.dates import parse_times
from currentcast.formats.units import factor, speed_factor, to_speed
from currentcast.radar.geometry import wrapped

MAX_BYTES = 2**30

_STRAY_SHARE = 0.05  # of rows, which may lack a time or a position: a buoy loses its fix at times
_CLOCK = ("year", "month", "day", "hour", "minute")
_SPEEDS = dict.fromkeys(("u", "v", "speed"), "current") | dict.fromkeys(
    ("u10", "v10", "wind_speed"), "wind"
)
_BLANKS = r"(?i)[-—–.?]*|mm|n/?a|n\.a\.|#n/a|nan|nd|null|none|missing|\\n|-?inf|#\w+(/0)?!"
_DEGREES = (
    r"(?i)^([NSEW]?)([+-]?)([\d.]+)[°o\ufffd]?(?:([\d.]+)['′](?:([\d.]+)(?:\"|′′|'')?)?)?([NSEW]?)$"
)


def read_table(
    path: Location, required: Sequence[str], options: ReadOptions | None = None
) -> pd.DataFrame:
    """Read the columns that `formats.columns` knows, of which `required` must be there.

    `time` is naive UTC, speeds are m/s, `hs` is metres, `station` is text, `lon` is -180 to 180.
    """
    with opened(path) as source:
        table = parse_table(source, options or ReadOptions())
        require(table, required)
        return table


def require(table: pd.DataFrame, names: Sequence[str]) -> None:
    """Refuse a table that lacks any of these columns."""
    if missing := [name for name in names if name not in table]:
        raise InputError(f"no column for {', '.join(missing)}; found {table.attrs['header']}")


def decode(source: Source) -> str:
    """The text of a file, with plain line ends."""
    text, _ = webencodings.decode(source.read(MAX_BYTES), "utf-8")  # or as its byte-order mark says
    if "\0" in text:
        raise InputError("neither text nor a known format (LLUV, WERA, NetCDF, GRIB)")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def parse_table(
    source: Source | str, options: ReadOptions, only: Sequence[str] | None = None
) -> pd.DataFrame:
    """As `read_table`, from an open file or its text. attrs["headings"] has each one's text."""
    text = source if isinstance(source, str) else decode(source)
    cells, headings = split_cells(text, options)
    if only:
        cells = cells.filter(only)
        headings = {name: headings[name] for name in cells}
    table = pd.DataFrame(index=cells.index)
    for name, heading in headings.items():
        if name not in TEXT_COLUMNS:
            table[name] = _in_si(_numbers(cells[name], heading), heading, options)
    if "station" in cells:
        table["station"] = cells["station"].fillna("").str.strip()
    places = table.filter(["lat", "lon", "station", "depth"])
    for name, (stamps, unit) in _time_cells(cells, table, headings).items():
        table[name] = parse_times(stamps, unit, options, places)
        refuse(table[name].isna() & stamps.notna(), stamps, "is no time")
    table = table.drop(columns=list(_CLOCK), errors="ignore")
    keys = table.filter(["time", "lat", "lon"])
    measured = table.filter([*_SPEEDS, "hs"]).notna().any(axis=1)
    for name in keys:
        lacking = keys[name].isna() & measured
        if lacking.sum() > max(1, _STRAY_SHARE * len(table)):
            refuse(lacking, pd.Series(name, table.index), f"is missing, in {lacking.sum()} rows")
    table = table[keys.notna().all(axis=1)].reset_index(drop=True)
    if not len(table):
        raise InputError("a table with no rows")
    table.attrs["headings"] = {name: heading.text for name, heading in headings.items()}
    table.attrs["header"] = cells.attrs["header"]
    return table


def _numbers(cells: pd.Series, heading: Heading) -> NDArray[np.float64]:
    if cells.dtype.kind in "fiu":
        return np.where(np.isinf(cells), np.nan, cells.to_numpy(float))
    codes, texts = pd.factorize(cells, use_na_sentinel=False)
    text = pd.Series(texts, dtype=object).fillna("").astype(str).str.normalize("NFKC")
    text = text.str.replace(r"""\s|^['=]"?|(?<=\d)"$""", "", regex=True)
    blank = text.str.fullmatch(_BLANKS)
    text = text.str.translate(str.maketrans("−–,", "--."))
    text = text.str.replace(r"^\((.*)\)$|^([\d.]+)-$", r"-\1\2", regex=True)
    values = pd.to_numeric(text.mask(blank), errors="coerce").astype(float)
    if heading.name in ("lat", "lon", "direction", "wind_direction") and values.isna().any():
        parts = text.str.extract(_DEGREES)
        degrees, minutes, seconds = (pd.to_numeric(parts[n], errors="coerce") for n in (2, 3, 4))
        size = degrees + minutes.fillna(0) / 60 + seconds.fillna(0) / 3600
        negative = (parts[0] + parts[1] + parts[5]).str.contains("[-SWsw]", na=False)
        values = values.fillna(size.mask(negative, -size))
    if heading.name == "flag":
        values = values.fillna(text.map(from_words))
    wrong = (values.isna() & ~blank & (heading.name not in ("depth", *_CLOCK))).to_numpy()[codes]
    refuse(pd.Series(wrong, cells.index), cells, f"in column '{heading.text}' is no number")
    return values.to_numpy(float)[codes]


def _in_si(values: NDArray, heading: Heading, options: ReadOptions) -> NDArray:
    name, unit = heading.name or "", heading.unit
    if name in _SPEEDS:
        return to_speed(values, speed_factor(unit, options.speed_unit), _SPEEDS[name])
    if name == "hs":
        if not (scale := factor(unit or "m", "m")):
            raise InputError(f"'{unit}' is not a unit of wave height")
        return values * scale
    if name in ("lat", "lon"):
        if (np.abs(values) > (90 if name == "lat" else 360)).any():
            worst = values[np.nanargmax(np.abs(values))]
            raise InputError(f"{worst:g} in column '{heading.text}' is not in degrees of {name}")
        if re.search(r"(?i)(deg\w*?|°|^)[ _]?(w|west|s|south)$", unit.replace("degrees", "deg")):
            values = -np.abs(values)
        return wrapped(values) if name == "lon" else values
    return np.degrees(values) if unit.lower().startswith("rad") else values


def _time_cells(
    cells: pd.DataFrame, numbers: pd.DataFrame, headings: dict[str, Heading]
) -> dict[str, tuple[pd.Series, str]]:
    """The text and unit of each time column, joined where date and time of day stand apart."""
    found = {name: (cells[name], headings[name].unit) for name in TEXT_COLUMNS[:3] if name in cells}
    date, unit = found.pop("date", (None, ""))

    def padded(name: str) -> pd.Series:
        return numbers[name].map("{:02.0f}".format) if name in numbers else "00"

    if date is None and all(name in numbers for name in _CLOCK[:3]):
        date = padded("year") + "-" + padded("month") + "-" + padded("day")
    if date is None:
        return found
    if "time" in found:
        clock, unit = found["time"][0], found["time"][1] or unit
        clock = clock.str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
        clock = clock.str.replace(r"^(\d\d?)(\d\d)$", r"\1:\2", regex=True)
        date = clock.where(clock.str.match(r"\d+[-/.]\d+[-/.]\d{2,}[ T]"), date + " " + clock)
    elif "hour" in numbers:
        date, unit = date + " " + padded("hour") + ":" + padded("minute"), headings["hour"].unit
    return found | {"time": (date, unit)}
