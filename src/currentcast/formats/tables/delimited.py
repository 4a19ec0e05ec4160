"""Describe delimited text as people save it: numbers as numbers, and times in UTC."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.description import ROW, Description, Variable
from currentcast.formats.options import ReadOptions
from currentcast.formats.provider_flags import from_words
from currentcast.formats.sources import Location, Source, opened
from currentcast.formats.tables.cells import TEXT_COLUMNS, Cells, decode, refuse, split_cells
from currentcast.formats.tables.columns import MEASURED, Heading, interpret
from currentcast.formats.tables.dates import parse_times
from currentcast.formats.tables.preamble import parse_preamble
from currentcast.radar.geometry import wrapped

MAX_BYTES = 2**30

_STRAY_SHARE = 0.05  # of rows, which may lack a time or a position: a buoy loses its fix at times
_CLOCK = ("year", "month", "day", "hour", "minute")
_LEVELS = ("depth", "z", "height", "bin")
_LOST_FIXES = (99.999, 999, 999.9, 999.99, 999.999, 9999, 9999.9, 99999)
_BLANKS = r"(?i)[-—–.?]*|mm|n/?a|n\.a\.|#n/a|nan|nd|null|none|missing|\\n|-?inf|#\w+(/0)?!"
_DEGREES = (
    r"(?i)^([NSEW]?)([+-]?)([\d.]+)[°o\ufffd]?(?:([\d.]+)['′](?:([\d.]+)(?:\"|′′|'')?)?)?([NSEW]?)$"
)


def read_table(path: Location, required: Sequence[str]) -> pd.DataFrame:
    """Read some of the columns that `tables.columns` knows, all of which must be there."""
    with opened(path) as source:
        return columns_of(source, required)


def columns_of(source: Source, required: Sequence[str]) -> pd.DataFrame:
    """As `read_table`, from an open file. Rows that lack a value are left out."""
    file = describe_table(source, ReadOptions(), only=required)
    if missing := [name for name in required if name not in file.variables]:
        raise InputError(f"no column for {', '.join(missing)}; found {file.attrs['header']}")
    table = pd.DataFrame({name: file.variables[name].read() for name in required}).dropna()
    if table.empty:
        raise InputError(f"no row has all of {', '.join(required)}")
    return table


def describe_table(
    source: Source, options: ReadOptions, only: Sequence[str] | None = None
) -> Description:
    """The known columns under their standard names, each with its heading and unit."""
    cells = split_cells(decode(source, MAX_BYTES), options, whole=source.packed)
    headings = {name: one for name, one in cells.headings.items() if not only or name in only}
    preamble = parse_preamble(cells.preamble)
    table = pd.DataFrame(index=cells.table.index)
    for name, heading in headings.items():
        if name not in TEXT_COLUMNS:
            table[name] = _numbers(cells.table[name], heading)
    if "bin" in table and (table["bin"] % 1).any():  # a water level, then
        del table["bin"]
    if "station" in headings:
        table["station"] = cells.table["station"].fillna("").str.strip()
    if preamble.positions and "lat" not in table and "lon" not in table:
        several = "station" in table and "" not in preamble.positions
        stations = table["station"] if several else pd.Series("", table.index)
        for n, name in enumerate(("lat", "lon")):
            table[name] = stations.map({key: place[n] for key, place in preamble.positions.items()})
            headings[name] = Heading(name, "", f"the {name} above the header")
    for name in table.columns.intersection(["lat", "lon"]):
        table[name] = _in_degrees(table[name].to_numpy(float), headings[name])
    attrs: dict[str, dict[str, str]] = {
        name: {"heading": one.text, "long_name": one.stem, "units": one.unit}
        for name, one in headings.items()
    }
    places = table.filter(["lat", "lon", "station", *_LEVELS])
    for name, (stamps, unit) in ({} if only else _time_cells(cells, table)).items():
        if not unit or re.search("(?i)yy|hh|iso", unit):
            unit = _zone_column(cells) or preamble.zone or unit
        table[name], zone = parse_times(stamps, unit, options, places)
        refuse(table[name].isna() & stamps.notna(), stamps, "is no time")
        attrs[name] = {"heading": attrs.get(name, {}).get("heading", name), "time_zone": zone}
    _check_placed(table)
    for name in attrs.keys() & {*MEASURED, *(options.variables or ())}:
        flag = f"{interpret(headings[name].text).name}_flag"
        attrs[name] |= {"coordinates": " ".join(_LEVELS), "ancillary_variables": flag}
        if re.fullmatch("(?i)[uv]o|(ew|ns)ct|[ch]\\w{3}", headings[name].stem):
            attrs[name]["long_name"] += " current"
    variables = [
        Variable.of(name, (ROW,), table[name].to_numpy(), **attrs[name])
        for name in table.columns.difference([*_CLOCK, "gust"], sort=False)
        if name != "station" or table["station"].ne("").any()
    ]
    return Description.of(
        *variables,
        attrs={"header": cells.header},
        kind="model" if "reference_time" in table else "totals",
        stations=True,
        remarks=[f"the columns {', '.join(cells.unknown[:12])}"] * bool(cells.unknown),
    )


def _check_placed(table: pd.DataFrame) -> None:
    """Refuse a table in which more than a few values lack a time or a position."""
    for name in ("time", "lat", "lon"):
        if name in table and table[name].hasnans:
            lacking = table[name].isna() & table.filter(list(MEASURED)).notna().any(axis=1)
            if lacking.sum() > max(1, _STRAY_SHARE * len(table)):
                cause = f"is missing, in {lacking.sum()} rows"
                refuse(lacking, pd.Series(name, table.index), cause)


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
    if str(heading.name).endswith("flag"):
        values = values.fillna(text.map(from_words))
    lenient = heading.name in (*_LEVELS, *_CLOCK, "gust")
    wrong = (values.isna() & ~blank & (not lenient)).to_numpy()[codes]
    refuse(pd.Series(wrong, cells.index), cells, f"in column '{heading.text}' is no number")
    return np.where(np.isinf(values), np.nan, values.to_numpy(float))[codes]


def _in_degrees(values: NDArray, heading: Heading) -> NDArray:
    limit = 90 if heading.name == "lat" else 360
    if (beyond := np.abs(values) > limit).any():
        values = np.where(beyond & np.isin(np.abs(values), _LOST_FIXES), np.nan, values)
    if (np.abs(values) > limit).any():
        worst = values[np.nanargmax(np.abs(values))]
        raise InputError(
            f"{worst:g} in column '{heading.text}' is not in degrees of {heading.name}"
        )
    if re.search(
        r"(?i)(deg\w*?|°|^)[ _]?(w|west|s|south)$", heading.unit.replace("degrees", "deg")
    ):
        values = -np.abs(values)
    return wrapped(values) if heading.name == "lon" else values


def _zone_column(cells: Cells) -> str:
    zones = cells.table["zone"].dropna().str.strip().unique() if "zone" in cells.table else []
    return " and ".join(zones[:3])


def _time_cells(cells: Cells, numbers: pd.DataFrame) -> dict[str, tuple[pd.Series, str]]:
    """The text and unit of each time column, joined where date and time of day stand apart."""
    found = {
        name: (cells.table[name], cells.headings[name].unit)
        for name in ("time", "date", "reference_time")
        if name in cells.table
    }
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
        dated = clock.str.match(r"\d+[-/.]\d+[-/.]\d{2,}[ T]|\d{9}")
        date = clock.where(dated, date + " " + clock)
    elif "hour" in numbers:
        date = date + " " + padded("hour") + ":" + padded("minute")
        unit = cells.headings["hour"].unit
    return found | {"time": (date, unit)}
