"""Describe NDBC text: weather and waves in the layouts since 1970, and current profiles."""

import io
import re

import numpy as np
import pandas as pd

from currentcast.core.errors import InputError
from currentcast.formats.description import ROW, Description, Variable
from currentcast.formats.sources import Source
from currentcast.formats.tables.cells import check_last_cell, decode

MAX_BYTES = 128 * 2**20

_TODAYS_NAMES = frozendict(YYYY="YY", WD="WDIR", DIR="WDIR", SPD="WSPD", BAR="PRES")
_CLOCK = frozendict(YY="year", MM="month", DD="day", hh="hour", mm="minute")
_LATEST = frozendict(year=2200, month=12, day=31, hour=24, minute=59)
# Each column's name, unit and fill values: 99 is a real direction and 999 a real pressure.
_NINES = (99, 999, 9999)
_COLUMNS = frozendict(
    WDIR=("wind_direction", "degree", (999,)),
    WSPD=("wind_speed", "m/s", _NINES),
    WVHT=("hs", "m", _NINES),
    DPD=("peak_period", "s", _NINES),
    APD=("mean_period", "s", _NINES),
    MWD=("wave_direction", "degree", (999,)),
    PRES=("air_pressure", "hPa", (9999,)),
)
_PROFILE = frozendict(DEP=("depth", "m"), DIR=("water_dir", "degree"), SPD=("water_spd", "cm/s"))


def describe_ndbc(source: Source) -> Description:
    """The known columns in time order, with NaN for what is missing."""
    text = decode(source, MAX_BYTES).lstrip()
    header, *lines = text.splitlines()
    names = [_TODAYS_NAMES.get(name, name) for name in header.lstrip("#").split()]
    rows = [line for line in lines if line.strip() and not line.lstrip().startswith(("#", "YY"))]
    if not rows:
        raise InputError("NDBC text with no rows")
    bins = [name for name in names if re.fullmatch(r"(DEP|DIR|SPD)\d+", name)]
    used = [name for name in names if name in _CLOCK or name in _COLUMNS or name in bins]
    # TIDE joined the layout in the middle of 2000, and a profile may end before the last bin.
    lacking = len(names) - len(rows[-1].split())
    if lacking % len(_PROFILE) if bins else lacking > (names[-1] == "TIDE"):
        raise InputError("the last row is cut short")
    if names[-1] in used and not text.endswith("\n") and not source.packed:
        check_last_cell([row.split()[-1] for row in rows[-1000:]])
    try:
        table = pd.read_csv(
            io.StringIO("\n".join(rows)),
            sep=r"\s+",
            names=names,
            na_values="MM",
            dtype=dict.fromkeys(used, float),
        )
        if not isinstance(table.index, pd.RangeIndex):
            raise ValueError("rows have more columns than the header")
        clock = table[[name for name in _CLOCK if name in table]].rename(columns=_CLOCK)
        if not ((clock >= 0) & (clock <= clock.columns.map(_LATEST.get))).all(axis=None):
            raise ValueError("a date or a time of day is impossible")
        clock["year"] += np.where(clock["year"] < 100, 1900, 0)
        time = pd.DatetimeIndex(pd.to_datetime(clock.astype(int))).as_unit("ns")
    except (ValueError, OverflowError) as error:
        raise InputError(f"damaged NDBC rows: {str(error).splitlines()[0][:120]}") from None
    table = table.set_index(time)[~time.duplicated(keep="last")].sort_index()

    def variable(columns: str | list[str], name: str, unit: str, fills: tuple) -> Variable:
        values = table[columns].to_numpy()
        values = np.where(np.isin(values, fills) | (np.abs(values) > 1e4), np.nan, values)
        heading = columns if isinstance(columns, str) else f"{columns[0]} to {columns[-1]}"
        return Variable.of(name, (ROW, "bin")[: values.ndim], values, units=unit, heading=heading)

    variables = [variable(name, *_COLUMNS[name]) for name in names if name in _COLUMNS]
    groups = {code: [name for name in bins if name.startswith(code)] for code in _PROFILE}
    if bins and len(set(map(len, groups.values()))) == 1:
        variables += [variable(groups[code], *_PROFILE[code], _NINES[1:]) for code in _PROFILE]
    stamps = Variable.of("time", (ROW,), table.index, heading="YY MM DD hh", time_zone="UTC")
    return Description.of(
        stamps, *variables, attrs={"header": header}, kind="totals", stations=True
    )
