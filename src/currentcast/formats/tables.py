"""Delimited text as people save it, turned into standard columns in SI units and UTC."""

import csv
import io
import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from currentcast.errors import InputError
from currentcast.formats.columns import Heading, interpret
from currentcast.formats.dates import parse_times
from currentcast.formats.options import ReadOptions
from currentcast.formats.sources import Location, Source, opened
from currentcast.formats.units import factor, speed_factor, to_speed
from currentcast.radar.geometry import wrapped

MAX_BYTES = 2**30

_HEADER_WITHIN_LINES = 200
_CLOCK = ("year", "month", "day", "hour", "minute")
_TEXT = ("time", "date", "reference_time", "station")
_SPEEDS = dict.fromkeys(("u", "v", "speed"), "current") | dict.fromkeys(
    ("u10", "v10", "wind_speed"), "wind"
)
_BLANKS = ("", "-", "--", "---", "—", "–", ".", "?", "mm", "na", "n/a", "n.a.", "#n/a", "nan", "nd")
_BLANKS += ("null", "none", "missing", "\\n", "inf", "-inf", "#value!", "#div/0!", "#num!")
_DEGREES = r"(?i)^([NSEW]?)([+-]?)([\d.]+)[°º]?(?:([\d.]+)['′](?:([\d.]+)(?:\"|″|'')?)?)?([NSEW]?)$"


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
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(source.read(MAX_BYTES), cp_isolation=encodings, threshold=1).best()
    if text is None or "\0" in str(text):
        raise InputError("neither text nor a known format (LLUV, WERA, NetCDF, GRIB)")
    return str(text).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def parse_table(
    source: Source | str, options: ReadOptions, only: Sequence[str] | None = None
) -> pd.DataFrame:
    """As `read_table`, from an open file or its text. attrs["headings"] has each one's text."""
    text = source if isinstance(source, str) else decode(source)
    cells, headings = _cells(text, options)
    if only:
        cells = cells.filter(only)
        headings = {name: headings[name] for name in cells}
    table = pd.DataFrame(index=cells.index)
    for name, heading in headings.items():
        if name not in _TEXT:
            table[name] = _in_si(_numbers(cells[name], heading), heading, options)
    if "station" in cells:
        table["station"] = cells["station"].astype(object).fillna("").str.strip()
    places = table.filter(["lat", "lon", "station", "depth"])
    for name, (stamps, unit) in _time_cells(cells, table, headings).items():
        table[name] = parse_times(stamps, unit, options, places)
        _refuse(table[name].isna() & stamps.notna(), stamps, "is no time")
    table = table.drop(columns=list(_CLOCK), errors="ignore")
    keys = table.filter(["time", "lat", "lon"])
    measured = table.filter([*_SPEEDS, "hs"]).notna().any(axis=1)
    for name in keys:
        _refuse(keys[name].isna() & measured, pd.Series(name, table.index), "is missing")
    table = table[keys.notna().all(axis=1)].reset_index(drop=True)
    if not len(table):
        raise InputError("a table with no rows")
    table.attrs["headings"] = {name: heading.text for name, heading in headings.items()}
    table.attrs["header"] = cells.attrs["header"]
    return table


def _header(lines: list[str], options: ReadOptions) -> tuple[int, str, list[Heading]]:
    """The line and separator that give the most known headings, so that a title is passed over."""
    best: tuple[int, int, str, list[Heading]] = (1, 0, "", [])
    own = dict(zip(options.variables or (), "uv", strict=False))
    for number, line in enumerate(lines):
        if best[3] and re.match(r"\W*\d", line):
            break
        for separator in (mark for mark in ",;\t| " if mark in line and len(line) < 10_000):
            headings = [interpret(cell) for cell in _split(line, separator)]
            headings = [one._replace(name=own.get(one.text, one.name)) for one in headings]
            known = len({heading.name for heading in headings} - {None})
            prose = separator == " " and known * 2 <= len(headings) and known < 4
            if known >= max(best[0] + (number == best[1]), 2) and not prose:
                best = (known, number, separator, headings)
    if not best[3]:
        raise InputError(
            "not LLUV, WERA, NetCDF or GRIB, nor a table with a header such as time,lat,lon,u,v"
        )
    return best[1:]


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":  # a bracketed unit stays with its name
        return re.findall(r'"[^"]*"|[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?', line.lstrip("#% "))
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _cells(text: str, options: ReadOptions) -> tuple[pd.DataFrame, dict[str, Heading]]:
    """The known columns, indexed by line number, without blank rows, notes or repeated headers."""
    lines = text[: 2**20].split("\n")[: _HEADER_WITHIN_LINES + 1]
    row, separator, headings = _header(lines[:_HEADER_WITHIN_LINES], options)
    header = lines[row].strip()
    below = _split(lines[row + 1], separator) if row + 1 < len(lines) else []
    if _are_units(below, headings):
        row += 1
        headings = [
            heading._replace(unit=heading.unit or unit.strip(" ()[]#-"))
            for heading, unit in zip(headings, below, strict=True)
        ]
    body = text[sum(len(line) + 1 for line in lines[: row + 1]) :]
    # Blanked, not removed, so that the line numbers in messages stay true.
    body = re.sub(rf"\n(?:[#%].*|\ufeff?{re.escape(header)}\s*?(?=\n|$))", "\n", "\n" + body)[1:]
    last = _split(body[body.rfind("\n") + 1 :][:10_000], separator)
    if last and re.search(r"\d", last[0][:2]) and any(one.name for one in headings[len(last) :]):
        raise InputError("the last row is cut short")
    if separator == " " and any(heading.name == "time" for heading in headings):
        joint = r"(\d+[-/.]\d+[-/.]\d+) (\d+:\d\S*)"
        dated = any(heading.name == "date" for heading in headings)
        body = body if dated else re.sub(joint, r'"\1 \2"', body)
    known = _by_name(headings)
    cells = _read(body, separator, len(headings), known)
    cells.index += row + 2
    if cells[len(headings)].notna().any():
        _refuse(cells[len(headings)].notna(), cells[len(headings)], "is past the last column")
    present = cells.notna()
    notes = (present.sum(axis=1) == 1) & present[0]
    notes[notes] = ~cells[0][notes].astype(str).str.match(r"\s*[+-]?\d")
    cells = cells[present.any(axis=1) & ~notes][list(known.values())].set_axis(list(known), axis=1)
    if cells.empty:
        raise InputError("a table with no rows")
    cells.attrs["header"] = header[:200]
    return cells, {name: headings[index] for name, index in known.items()}


def _are_units(cells: list[str], headings: list[Heading]) -> bool:
    """Whether a row holds the columns' units, as ERDDAP's second row does."""
    words = [cell for cell in cells if cell.strip()]
    return (
        len(cells) == len(headings)
        and len(words) > 1
        and not any(re.match(r"\W*\d\S", cell) or interpret(cell).name == "lat" for cell in words)
        and any(re.search(r"(?i)deg|°|utc|m\W?s|knot|^\W*c?m\W*$", cell) for cell in words)
    )


def _by_name(headings: list[Heading]) -> dict[str, int]:
    known: dict[str, int] = {}
    for index, heading in enumerate(headings):
        if heading.name in known and heading.name not in ("flag", "station"):
            first = headings[known[heading.name]].text
            raise InputError(f"both '{first}' and '{heading.text}' could be {heading.name}")
        if heading.name:
            known.setdefault(heading.name, index)
    return known


def _read(body: str, separator: str, width: int, known: dict[str, int]) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="ignore"):  # mixed columns are dealt with later
            return pd.read_csv(
                # A first row of full width keeps pandas from taking extra cells for an index.
                io.BytesIO(
                    (f'""{separator}' * width + '""\n' + _trimmed(body, separator)).encode()
                ),
                sep=r"\s+" if separator == " " else separator,
                names=range(width + 1),
                dtype={index: "category" for name, index in known.items() if name in _TEXT},
                skipinitialspace=True,
                skip_blank_lines=False,
            )[1:].reset_index(drop=True)
    except (ValueError, OverflowError) as error:
        cause = "more cells than the header" if "fields" in str(error) else "an unclosed quote"
        raise InputError(f"a row has {cause}; do numbers hold the separator?") from None


def _trimmed(body: str, separator: str) -> str:
    """Without the empty cells that a spreadsheet leaves at the ends of rows."""
    if separator * 2 + "\n" not in body:
        return body
    return "\n".join(line.rstrip(separator) for line in body.split("\n"))


def _numbers(cells: pd.Series, heading: Heading) -> NDArray[np.float64]:
    if cells.dtype.kind in "fiu":
        return cells.to_numpy(float)
    codes, texts = pd.factorize(cells, use_na_sentinel=False)
    text = pd.Series(texts, dtype=object).fillna("").astype(str)
    text = text.str.replace(r"""\s|^['=]"?|(?<=\d)"$""", "", regex=True)
    blank = text.str.lower().isin(_BLANKS)
    text = text.str.translate(str.maketrans("−–,", "--."))
    text = text.str.replace(r"^\((.*)\)$|^([\d.]+)-$", r"-\1\2", regex=True)
    values = pd.to_numeric(text.mask(blank), errors="coerce").astype(float)
    if heading.name in ("lat", "lon", "direction", "wind_direction") and values.isna().any():
        parts = text.str.extract(_DEGREES)
        degrees, minutes, seconds = (pd.to_numeric(parts[n], errors="coerce") for n in (2, 3, 4))
        size = degrees + minutes.fillna(0) / 60 + seconds.fillna(0) / 3600
        negative = (parts[0] + parts[1] + parts[5]).str.contains("[-SWsw]", na=False)
        values = values.fillna(size.mask(negative, -size))
    wrong = (values.isna() & ~blank).to_numpy()[codes]
    _refuse(pd.Series(wrong, cells.index), cells, f"in column '{heading.text}' is no number")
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
    found = {name: (cells[name], headings[name].unit) for name in _TEXT[:3] if name in cells}
    date, unit = found.pop("date", (None, ""))

    def padded(name: str) -> pd.Series:
        return numbers[name].map("{:02.0f}".format) if name in numbers else "00"

    if date is None and all(name in numbers for name in _CLOCK[:3]):
        date = padded("year") + "-" + padded("month") + "-" + padded("day")
    if date is None:
        return found
    date = date.astype(object)
    if "time" in found:
        clock, unit = found["time"][0].astype(object), found["time"][1] or unit
        clock = clock.str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
        clock = clock.str.replace(r"^(\d\d?)(\d\d)$", r"\1:\2", regex=True)
        date = clock.where(clock.str.match(r"\d+[-/.]\d+[-/.]\d{2,}[ T]"), date + " " + clock)
    elif "hour" in numbers:
        date, unit = date + " " + padded("hour") + ":" + padded("minute"), headings["hour"].unit
    return found | {"time": (date, unit)}


def _refuse(wrong: pd.Series, cells: pd.Series, cause: str) -> None:
    if wrong.any():
        line = wrong.idxmax()
        raise InputError(f"line {line}: '{str(cells[line])[:40]}' {cause}")
