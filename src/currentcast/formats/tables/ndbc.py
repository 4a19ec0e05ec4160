"""NDBC standard meteorological text: historical and real-time, in the layouts since 1970."""

import io

import numpy as np
import pandas as pd

from currentcast.core.errors import InputError
from currentcast.formats.sources import Source

MAX_BYTES = 128 * 2**20

_TODAYS_NAMES = {"YYYY": "YY", "WD": "WDIR", "BAR": "PRES"}
_CLOCK = {"YY": "year", "MM": "month", "DD": "day", "hh": "hour", "mm": "minute"}
_LATEST = {"year": 2200, "month": 12, "day": 31, "hour": 24, "minute": 59}
# Historical files fill a gap with nines, but 99 is a real direction and 999 a real pressure.
_FILLS = {"WDIR": (999,), "MWD": (999,), "PRES": (9999,)}
_USUAL_FILLS = (99, 999, 9999)


def parse_ndbc(source: Source) -> pd.DataFrame:
    """Read every column, under today's names and in NDBC's units, with NaN for what is missing.

    The index is `time`: naive UTC, ascending and unique.
    """
    if source.format != "ndbc":
        raise InputError("not NDBC text: the first line should start with '#YY  MM DD hh'")
    text = source.read(MAX_BYTES).decode("utf-8-sig", errors="replace").lstrip()
    header, *lines = text.splitlines()
    names = [_TODAYS_NAMES.get(name, name) for name in header.lstrip("#").split()]
    rows = [line for line in lines if line.strip() and not line.lstrip().startswith(("#", "YY"))]
    if not rows:
        raise InputError("NDBC text with no rows")
    # TIDE joined the layout in the middle of 2000, so old rows may lack that one column.
    if len(rows[-1].split()) < len(names) - (names[-1] == "TIDE"):
        raise InputError("the last row is cut short")
    try:
        table = pd.read_csv(
            io.StringIO("\n".join(rows)), sep=r"\s+", names=names, na_values="MM", dtype=float
        )
        if not isinstance(table.index, pd.RangeIndex):
            raise ValueError("rows have more columns than the header")
        clock = table[[name for name in _CLOCK if name in table]].rename(columns=_CLOCK)
        if not ((clock >= 0) & (clock <= clock.columns.map(_LATEST))).all(axis=None):
            raise ValueError("a date or a time of day is impossible")
        clock["year"] += np.where(clock["year"] < 100, 1900, 0)
        time = pd.DatetimeIndex(pd.to_datetime(clock.astype(int)), name="time").as_unit("ns")
    except (ValueError, OverflowError) as error:
        raise InputError(f"damaged NDBC rows: {str(error).splitlines()[0][:120]}") from None
    table = table.drop(columns=list(_CLOCK), errors="ignore").set_index(time)
    for name in table:
        filled = table[name].isin(_FILLS.get(name, _USUAL_FILLS))
        table[name] = table[name].mask(filled | (table[name].abs() > 1e4))
    return table[~time.duplicated(keep="last")].sort_index()
