"""Find the header of delimited text, and cut its rows into cells."""

import csv
import io
import re
import warnings
from typing import NamedTuple

import pandas as pd
import webencodings

from currentcast.core.errors import InputError
from currentcast.formats.options import ReadOptions
from currentcast.formats.sources import Source
from currentcast.formats.tables.columns import MEASURED, Heading, interpret

TEXT_COLUMNS = ("time", "date", "reference_time", "zone", "station")
_HEADER_WITHIN_LINES = 200
# A spreadsheet's last rows.
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|mean|average|min|max)\b")
_TIMES = {"time", "date", "year"}
_VALUES_BONUS = 100  # a header of times and values beats one of locations, however long
_RARE_SHARE = 0.02  # of a column's cells, which may be as short as a whole last one
_LEAST_INTEGERS = 5  # to tell from their lengths that the last one is cut


class Cells(NamedTuple):
    """A table's known columns, indexed by line number, and what else its text holds."""

    table: pd.DataFrame
    headings: dict[str, Heading]
    header: str
    preamble: list[str]  # the lines above the header
    unknown: list[str]  # the headings of the other columns


def decode(source: Source, limit: int) -> str:
    """The text of a file, in UTF-8 or as its byte-order mark says, with plain line ends."""
    text, _ = webencodings.decode(source.read(limit), "utf-8")
    if "\0" in text:
        raise InputError("neither text nor a known format (LLUV, WERA, NetCDF, GRIB)")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def _header(lines: list[str], options: ReadOptions) -> tuple[int, str, list[Heading]]:
    """The line and separator that give the most known headings, so that a title is passed over."""
    best: tuple[int, int, str, list[Heading]] = (1, 0, "", [])
    for number, line in enumerate(lines):
        if best[3] and re.match(r"\W*\d", line):
            if _TIMES & {heading.name for heading in best[3]}:
                break
            continue  # a table of locations may stand above the table of values
        for separator in (mark for mark in ",;\t| " if mark in line and len(line) < 10_000):
            headings = [interpret(cell) for cell in _split(line, separator)]
            for name in options.variables or ():
                headings = [
                    one._replace(name=name) if name in (one.text, one.stem) else one
                    for one in headings
                ]
            names = {heading.name for heading in headings} - {None}
            known = len(names)
            prose = separator == " " and known * 2 <= len(headings) and known < 4
            prose |= separator == " " and number == best[1] and bool(best[3])  # as in "a, b, c"
            known += _VALUES_BONUS * bool(names & _TIMES and names & MEASURED)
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


def split_cells(text: str, options: ReadOptions, *, whole: bool) -> Cells:
    """Cut a table up, without blank rows, notes or repeated headers.

    Unless it is known to be `whole`, as a packed file is, its end is checked for a cut.
    """
    lines = text[: 2**20].split("\n")[: _HEADER_WITHIN_LINES + 1]
    row, separator, headings = _header(lines[:_HEADER_WITHIN_LINES], options)
    header, preamble = lines[row].strip(), lines[:row]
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
    if last and not whole and headings[: len(last)][-1].name not in (None, "station", "zone"):
        rows = [_split(line, separator) for line in body[-100_000:].split("\n")[-1000:]]
        rows = [row for row in rows if len(row) >= len(last)]
        if len(rows) > 1 and all(any(row[len(last) :]) for row in rows[:-1]):
            raise InputError("the last row is cut short")
        check_last_cell([row[len(last) - 1] for row in rows] or last[-1:])
    if separator == " " and any(heading.name == "time" for heading in headings):
        joint = r"(\d+[-/.]\d+[-/.]\d+) (\d+:\d\S*)"
        dated = any(heading.name == "date" for heading in headings)
        body = body if dated else re.sub(joint, r'"\1 \2"', body)
    known = _by_name(headings, options)
    cells = _read(body, separator, len(headings), known)
    cells.index += row + 2
    if cells[len(headings)].notna().any():
        refuse(cells[len(headings)].notna(), cells[len(headings)], "is past the last column")
    present = cells.notna()
    notes = (present.sum(axis=1) == 1) & present[0]
    notes[notes] = ~cells[0][notes].astype(str).str.match(r"\s*[+-]?\d")
    if cells[0].dtype.kind == "O" and known.get("station") != 0:
        notes |= cells[0].isin([one for one in cells[0].unique() if _SUMMARY.match(str(one))])
    cells = cells[present.any(axis=1) & ~notes][list(known.values())].set_axis(list(known), axis=1)
    if cells.empty:
        raise InputError("a table with no rows")
    unknown = [one.text for n, one in enumerate(headings) if one.text and n not in known.values()]
    named = {name: headings[index]._replace(name=name) for name, index in known.items()}
    return Cells(cells, named, header[:200], preamble, unknown)


def check_last_cell(column: list[str]) -> None:
    """Refuse a file with no final line end whose last cell is shorter than those above it."""
    *above, last = (cell.strip(' "+-') for cell in column)
    above = [cell for cell in above if re.match(r"\.?\d", cell)]
    decimal = [re.fullmatch(r"\d*([.,]\d*(?:[eE].*)?)?", cell) for cell in (*above, last)]
    if all(decimal) and any(found and found[1] for found in decimal):
        *lengths, length = (len((found and found[1]) or "") for found in decimal)
        enough = len(above) > 1 or length + 1 < max(lengths, default=0)
    else:
        lengths, length = [len(cell) for cell in above], len(last)
        enough = len(above) >= (_LEAST_INTEGERS if all(decimal) else 1)
    shorter = sum(one <= length for one in lengths) <= _RARE_SHARE * len(lengths)
    if re.match(r"\.?\d", last) and (last[-1] in ".,eE:" or (enough and shorter)):
        raise InputError(
            f"the last row is cut short: it ends in '{column[-1].strip()}' and no line end; "
            "if it is whole, add one"
        )


def _are_units(cells: list[str], headings: list[Heading]) -> bool:
    """Whether a row holds the columns' units, as ERDDAP's second row does."""
    words = [cell for cell in cells if cell.strip()]
    return (
        len(cells) == len(headings)
        and len(words) > 1
        and not any(re.match(r"\W*\d\S", cell) or interpret(cell).name == "lat" for cell in words)
        and any(re.search(r"(?i)deg|°|utc|m\W?s|knot|^\W*c?m\W*$", cell) for cell in words)
    )


def _by_name(headings: list[Heading], options: ReadOptions) -> dict[str, int]:
    """Each name's column. Of one quantity in two units or zones, the first or the one in UTC."""
    known: dict[str, int] = {}
    for index, heading in enumerate(headings):
        if not heading.name:
            continue
        first = headings[known.setdefault(heading.name, index)]
        measured = heading.name in MEASURED
        if first is heading or not (measured or heading.name in ("lat", "lon", *_TIMES)):
            continue
        # CO-OPS heads both the degrees and the compass point "Direction".
        repeated = heading.name == "direction" and first.text == heading.text
        if first.unit == heading.unit and not repeated and not (measured and options.variables):
            raise InputError(
                f"both '{first.text}' and '{heading.text}' could be {heading.name}"
                + "; set variables = ['east', 'north'] to the pair to read" * measured
            )
        if re.fullmatch("(?i)utc|gmt|z", heading.unit):
            known[heading.name] = index
    if "gust" in known and not known.keys() & {"wind_speed", "u10"}:  # then its speed is the wind's
        known = {f"wind_{n}" if n in ("speed", "direction") else n: at for n, at in known.items()}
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
                dtype={index: object for name, index in known.items() if name in TEXT_COLUMNS},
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


def refuse(wrong: pd.Series, cells: pd.Series, cause: str) -> None:
    """Name the first line that is wrong, if any."""
    if wrong.any():
        line = wrong.idxmax()
        raise InputError(f"line {line}: '{str(cells[line])[:40]}' {cause}")
