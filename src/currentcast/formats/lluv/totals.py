"""Describe the totals of LLUV files and of WERA's .cur_asc."""

import re
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Variable
from currentcast.formats.lluv.parsing import FILLS, Header, first_table

_TOTAL_CODES = re.compile(r"LOND|LATD|VEL[UVO]|HEAD|VFLG|[UV]QAL|GDOP|PRIM|S\d+CN|S\d\dC")
_WERA_KM_PER_DEGREE = 60 * 1.852
_WERA_STAMP = r"(\d\d?-[A-Za-z]{3}-\d{4} +\d\d?:\d\d) +(\w+)"
_STANDARD_NAMES = frozendict(
    VELU="surface_eastward_sea_water_velocity",
    VELV="surface_northward_sea_water_velocity",
    VELO="sea_water_speed",
    HEAD="sea_water_velocity_to_direction",
)


def describe_lluv(data: bytes, header: Header | None = None) -> Description:
    """The columns of an LLUV totals file, with its speeds in m/s."""
    header = header or Header.parse(data)
    columns, _ = first_table(data, header, _TOTAL_CODES.fullmatch)
    if not header.holds_totals:
        raise InputError("holds radials, not totals" if header.holds_radials else "not totals")
    if {"VELU", "VELV"} <= columns.keys():
        columns["VELU"][np.isin(columns["VELU"], FILLS) & np.isin(columns["VELV"], FILLS)] = np.nan
    elif not {"VELO", "HEAD"} <= columns.keys():
        raise InputError("the table has neither VELU and VELV nor VELO and HEAD")
    for code in columns.keys() & {"VELU", "VELV", "VELO", "UQAL", "VQAL"}:
        columns[code] = columns[code] * header.speed_scale
    counts = [values for code, values in columns.items() if re.fullmatch(r"S\d+CN?", code)]
    if np.any(counts):  # some writers leave the counters at zero
        columns["n_radials"] = np.sum(counts, axis=0)
        columns["n_sites"] = np.count_nonzero(counts, axis=0).astype(float)
    return _one_time(header.time, header.keys.get("TimeZone", "UTC"), columns)


def describe_wera(data: bytes) -> Description:
    """The columns of a WERA .cur_asc file, whose cells lie on a grid counted from its top left."""
    text = data.decode("latin-1")
    stamp = re.search(_WERA_STAMP, text)
    layout = re.search(r"(?s)LAT\(1,1\).*?-{5,}\s+(.*?)IX +IY(.*?)-{5,}(.*)", text)
    try:
        if not stamp or not layout:
            raise ValueError
        time = np.datetime64(datetime.strptime(stamp[1], "%d-%b-%Y %H:%M"), "ns")
        top, left, spacing_km, _, rows, count = map(float, layout[1].split())
        cells = np.array(layout[3].split(), float)
        if not (np.abs([top, left, spacing_km, rows, count, *cells]) < 1e7).all():
            raise ValueError
    except ValueError:
        raise InputError("a damaged or cut WERA file") from None
    if stamp[2].upper() not in ("UTC", "GMT"):
        raise InputError(f"times are in '{stamp[2]}', not UTC")
    width = 2 + len(layout[2].split())
    if len(cells) != count * width or width < 4:
        raise InputError(f"cut short: {len(cells) // width} of the {count:.0f} rows announced")
    table = cells.reshape(-1, width).T
    # The grid is regular in degrees, with square cells at its middle latitude.
    step = spacing_km / _WERA_KM_PER_DEGREE
    lat = top - (table[1] - 1) * step
    lon = left + (table[0] - 1) * step / np.cos(np.radians(top - (rows - 1) / 2 * step))
    columns = {"LATD": lat, "LOND": lon, "VELU": table[2], "VELV": table[3]}
    return _one_time(
        time, "UTC", columns | ({"UQAL": table[5], "VQAL": table[6]} if width > 6 else {})
    )


def _one_time(time: np.datetime64, zone: str, columns: dict[str, NDArray]) -> Description:
    names = {"LATD": "lat", "LOND": "lon", "UQAL": "u_error", "VQAL": "v_error"}
    placed = (np.abs(columns["LATD"]) <= 90) & (np.abs(columns["LOND"]) <= 360)
    variables = [
        Variable.of(
            names.get(code, code),
            ("point",),
            values[placed],
            heading=code,
            standard_name=_STANDARD_NAMES.get(code, ""),
            units="m/s" if code.startswith("VEL") or code.endswith("QAL") else "",
        )
        for code, values in columns.items()
    ]
    stamp = Variable.of("time", (), time, heading="the header's stamp", time_zone=zone)
    return Description.of(stamp, *variables, kind="totals", stations=True)
