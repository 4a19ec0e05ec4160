"""Products as rows of text: CSV, and GeoJSON points."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from currentcast.radar.geometry import wrapped
from currentcast.records.variables import About

ROWS_AT_ONCE = 300_000
DECIMALS = {"lat": 7, "lon": 7, "direction": 1}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

type Columns = dict[str, xr.Variable]


def csv(dataset: xr.Dataset, product: About) -> Iterator[bytes]:
    """Yield a CSV file in pieces: `time,lat,lon`, the product's values, then the rest."""
    yield ",".join(_columns(dataset, product)).encode() + b"\n"
    for rows in _rows(dataset, product):
        yield csv_lines(rows)


def csv_lines(rows: Columns) -> bytes:
    fields = [_texts(name, column, quote="", missing="") for name, column in rows.items()]
    return _joined([b"", *[b","] * (len(fields) - 1)], fields, b"\n")


def geojson(dataset: xr.Dataset, product: About) -> Iterator[bytes]:
    """Yield a FeatureCollection in pieces, with one point for each time and place."""
    about = {name: value for name, value in dataset.attrs.items() if isinstance(value, str | int)}
    about.pop("Conventions", None)
    about |= {"product": product.name, "units": "UTC, m, m/s; direction: degrees true, toward"}
    yield b'{"type":"FeatureCollection","metadata":%s,"features":[' % json.dumps(about).encode()
    skip = 1  # the comma before the first feature
    for rows in _rows(dataset, product):
        rows = {"lon": wrapped(rows.pop("lon")), "lat": rows.pop("lat"), **rows}
        if "u" in rows:
            u, v = rows["u"].values, rows["v"].values
            rows["speed"] = xr.Variable("row", np.hypot(u, v))
            rows["direction"] = xr.Variable("row", np.degrees(np.arctan2(u, v)) % 360)
        before = [
            b',\n{"type":"Feature","geometry":{"type":"Point","coordinates":[',
            b",",
            b']},"properties":{"time":',
            *(b",%s:" % json.dumps(name).encode() for name in list(rows)[3:]),
        ]
        fields = [_texts(name, column, quote='"', missing="null") for name, column in rows.items()]
        yield _joined(before, fields, b"}}")[skip:]
        skip = 0
    yield b"\n]}\n"


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a DataFrame as CSV. Text that a spreadsheet would run gets an apostrophe in front."""

    def as_text(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{cell}" if risky else cell

    texts = table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]).columns
    table = table.assign(**{name: table[name].map(as_text) for name in texts})
    table.to_csv(path, index=False, date_format="%Y-%m-%dT%H:%M:%SZ", lineterminator="\r\n")


def _columns(dataset: xr.Dataset, product: About) -> Columns:
    """Pick all that varies with time, place or both. Each QC test gets a column of its own."""
    leading = product.values
    dims = set(dataset[leading[0]].dims)
    columns: Columns = {}
    coords = sorted(dataset.coords, key=lambda name: name == "arrived")  # others keep their place
    for name in map(str, ("time", "lat", "lon", *leading, *dataset.data_vars, *coords)):
        variable = dataset.variables[name]
        if set(variable.dims) <= dims and variable.dtype.kind in "fiubM":
            columns[name] = variable
    if "flags" in dataset:
        flags = dataset["flags"]
        tests = flags.attrs["tests"].split() if "tests" in flags.attrs else flags["test"].values
        columns |= {f"flag_{test}": flags.variable.isel(test=i) for i, test in enumerate(tests)}
    return columns


def _rows(dataset: xr.Dataset, product: About) -> Iterator[Columns]:
    """Yield the rows that hold a value as flat columns, a bounded number at once."""
    (along,), (across,) = dataset["time"].dims, dataset["lat"].dims
    step = max(1, ROWS_AT_ONCE // max(dataset.sizes[across], 1))
    for start in range(0, dataset.sizes[along], step):
        piece = dataset.isel({along: slice(start, start + step)}).compute()
        sizes = {dim: piece.sizes[dim] for dim in (along, across)}
        kept = np.isfinite(piece[product.values[0]].variable.set_dims(sizes).values)
        if kept.any():
            yield {
                name: xr.Variable("row", column.set_dims(sizes).values[kept], column.attrs)
                for name, column in _columns(piece, product).items()
            }


def _texts(name: str, column: xr.Variable, *, quote: str, missing: str) -> NDArray[np.bytes_]:
    """Format each distinct value once, which is many times faster than formatting each row."""
    values = column.values
    if values.dtype.kind == "f":
        rounded = values.astype(float).round(DECIMALS.get(name, 5)) + 0.0
        values = np.where(np.isfinite(rounded), rounded, np.nan)
    codes, distinct = pd.factorize(values)
    if values.dtype.kind == "M":
        texts = [f"{quote}{time}Z{quote}" for time in np.datetime_as_string(distinct, "s")]
    elif "flag_meanings" in column.attrs and "flag" not in name:  # QARTOD's numbers are well known
        words = dict(
            zip(column.attrs["flag_values"], column.attrs["flag_meanings"].split(), strict=True)
        )
        texts = [f"{quote}{words[code]}{quote}" if code in words else missing for code in distinct]
    else:
        texts = list(map(repr, (distinct + 0).tolist()))
    return np.array([*texts, missing], "S")[codes]  # a missing value has the code -1


def _joined(before: list[bytes], fields: list[NDArray[np.bytes_]], end: bytes) -> bytes:
    """Lay the fields of each row side by side, each after its separator, and drop the padding."""
    count = len(fields[0])

    def repeated(text: bytes) -> NDArray[np.uint8]:
        return np.broadcast_to(np.frombuffer(text, np.uint8), (count, len(text)))

    blocks = []
    for separator, field in zip(before, fields, strict=True):
        blocks += [repeated(separator), field.view(np.uint8).reshape(count, -1)]
    return np.hstack([*blocks, repeated(end)]).tobytes().translate(None, b"\0")
