"""Currents and wind from text: tables, NDBC buoys, LLUV totals and WERA's .cur_asc."""

import re
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.fields import Field, from_rows
from currentcast.formats.lluv.parsing import FILLS, Header, first_table
from currentcast.formats.options import ReadOptions
from currentcast.formats.provider_flags import from_vector_flag, translate
from currentcast.formats.tables.delimited import require
from currentcast.formats.units import NO_ESTIMATE_M_S, from_polar, plausible, stated_sense
from currentcast.radar.flags import overall
from currentcast.radar.geometry import cartesian_km, wrapped

_LAYOUTS = {
    "current": (("u", "v"), ("speed", "direction")),
    "wind": (("u10", "v10"), ("wind_speed", "wind_direction")),
}
_SWING_KM = 1.5  # how far a moored buoy's own GPS fixes stray from its anchor
_TOTAL_CODES = re.compile(r"LOND|LATD|VEL[UVO]|HEAD|VFLG|[UV]QAL|GDOP|PRIM|S\d+CN|S\d\dC")
_WERA_KM_PER_DEGREE = 60 * 1.852
_WERA_STAMP = r"(\d\d?-[A-Za-z]{3}-\d{4} +\d\d?:\d\d) +(\w+)"


def table_field(table: pd.DataFrame, options: ReadOptions, want: str | None) -> Field:
    """Take the currents of a table, or its wind if that is wanted or all that it has."""
    held = [
        (medium, layout)
        for medium in (("wind", "current") if want == "wind" else ("current", "wind"))
        for layout in _LAYOUTS[medium]
        if set(layout) <= set(table)
    ]
    if not held:  # name the partner of a column that is there
        pairs = (*_LAYOUTS["wind" if want == "wind" else "current"], *_LAYOUTS["wind"])
        require(table, next((pair for pair in pairs if set(pair) & set(table)), pairs[0]))
    medium, (first, second) = held[0]
    headings = table.attrs["headings"]
    if len(empty := [name for name in (first, second) if table[name].isna().all()]) == 1:
        raise InputError(f"column '{headings[empty[0]]}' holds no values")
    if want == "wind":  # plain u and v under [wind] are wind
        if medium == "current" and re.search("(?i)water|cur", headings[first]):
            raise InputError("holds currents, not wind")
        medium = "wind"
    elif want and medium == "wind":
        raise InputError("holds wind, not currents")
    require(table, ["time"])
    if "depth" in table and table["depth"].notna().any():
        depth = table["depth"].abs()
        table = table.loc[depth.sort_values(ascending=False, kind="stable").index]  # top comes last
    if "direction" in second:
        usual = options.direction or ("from" if medium == "wind" else "to")
        sense = stated_sense(headings[second]) or usual
        vectors = from_polar(table[first].to_numpy(), table[second].to_numpy(), sense)
    else:
        vectors = table[first].to_numpy() + 1j * table[second].to_numpy()
    if want is None and medium == "current" and "reference_time" in table:
        want = "model"
    quality = {"gdop": table["gdop"].to_numpy()} if "gdop" in table else {}
    if "flag" in table:
        quality["provider_flag"] = translate(table["flag"].to_numpy(), headings["flag"])
    return from_rows(
        "wind" if medium == "wind" else want or "totals",
        table["time"].to_numpy(),
        *_positions(table, options, needed=medium == "current"),
        plausible(vectors, medium),
        reference_time=table["reference_time"].to_numpy() if "reference_time" in table else None,
        quality=quality,
    )


def _positions(table: pd.DataFrame, options: ReadOptions, needed: bool) -> tuple[NDArray, NDArray]:
    if "lat" not in table and "lon" not in table:
        if needed and not options.position:
            raise InputError("no lat and lon columns; for one station, set position = [lat, lon]")
        lat, lon = options.position or (np.nan, np.nan)
        return np.full(len(table), lat), np.full(len(table), wrapped(lon))
    require(table, ("lat", "lon"))
    lat, lon = table["lat"].to_numpy(), table["lon"].to_numpy()
    if table["time"].is_unique and (np.ptp(lat) or np.ptp(lon)):
        anchor = np.median(lat), np.median(lon)
        swing = np.linalg.norm(cartesian_km(lat, lon) - cartesian_km(*anchor), axis=1) <= _SWING_KM
        if swing.mean() > 0.9 and len(np.unique(lat + 1j * lon)) > 4:
            return np.where(swing, anchor[0], lat), np.where(swing, anchor[1], lon)
    return lat, lon


def ndbc_field(table: pd.DataFrame, options: ReadOptions) -> Field:
    """The wind of an NDBC buoy, at its anemometer's height."""
    if not {"WSPD", "WDIR"} <= set(table):
        raise InputError("NDBC text without wind (WSPD and WDIR)")
    vectors = from_polar(table["WSPD"].to_numpy(), table["WDIR"].to_numpy(), "from")
    return from_rows("wind", table.index.to_numpy(), *_positions(table, options, False), vectors)


def lluv_field(data: bytes) -> Field:
    """The vectors of an LLUV totals file."""
    header = Header.parse(data)
    columns, _ = first_table(data, header, _TOTAL_CODES.fullmatch)
    if not header.holds_totals:
        raise InputError("holds radials, not totals" if header.holds_radials else "not totals")
    vectors: NDArray
    if {"VELU", "VELV"} <= columns.keys():
        vectors = columns["VELU"] + 1j * columns["VELV"]
    elif {"VELO", "HEAD"} <= columns.keys():
        vectors = from_polar(columns["VELO"], columns["HEAD"], "to")
    else:
        raise InputError("the table has neither VELU and VELV nor VELO and HEAD")
    vectors[np.isin(vectors.real, FILLS) & np.isin(vectors.imag, FILLS)] = np.nan
    flags = [from_vector_flag(columns["VFLG"])] if "VFLG" in columns else []
    flags += [translate(columns["PRIM"], "PRIM")] if "PRIM" in columns else []
    quality: dict[str, NDArray] = {"provider_flag": overall(np.array(flags))} if flags else {}
    for name, code in (("u_error", "UQAL"), ("v_error", "VQAL")):
        if code in columns:
            error = columns[code] * header.speed_scale
            quality[name] = np.where(error < NO_ESTIMATE_M_S, error, np.nan)
    if "GDOP" in columns:
        quality["gdop"] = np.where(columns["GDOP"] == 999, np.nan, columns["GDOP"])
    counts = [values for code, values in columns.items() if re.fullmatch(r"S\d+CN?", code)]
    if np.any(counts):  # some writers leave the counters at zero
        quality["n_radials"] = np.sum(counts, axis=0)
        quality["n_sites"] = np.count_nonzero(counts, axis=0)
    return _one_time(
        header.time, columns["LATD"], columns["LOND"], vectors * header.speed_scale, quality
    )


def wera_field(data: bytes) -> Field:
    """The vectors of a WERA .cur_asc file, which lie on a grid counted from its top left."""
    text = data.decode("latin-1")
    stamp = re.search(_WERA_STAMP, text)
    layout = re.search(r"(?s)LAT\(1,1\).*?-{5,}\s+(.*?)IX +IY(.*?)-{5,}(.*)", text)
    try:
        if not stamp or not layout:
            raise ValueError
        time = np.datetime64(datetime.strptime(stamp[1], "%d-%b-%Y %H:%M"), "ns")
        top, left, spacing_km, _, rows, count = map(float, layout[1].split())
        cells = np.array(layout[3].split(), float)
        if (
            not (np.abs([top, left, spacing_km, rows, count]) < 1e7).all()
            or (abs(cells) > 1e7).any()
        ):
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
    quality = {"u_error": table[5], "v_error": table[6]} if width > 6 else {}
    return _one_time(time, lat, lon, table[2] + 1j * table[3], quality)


def _one_time(
    time: np.datetime64, lat: NDArray, lon: NDArray, vectors: NDArray, quality: dict
) -> Field:
    placed = (np.abs(lat) <= 90) & (np.abs(lon) <= 360)
    quality = {name: values[placed][None] for name, values in quality.items()}
    values = vectors[placed][None].astype(np.complex64)
    return Field(
        "totals",
        np.array([time]),
        lat[placed],
        wrapped(lon[placed]),
        lambda records, window: values[records, *window],
        stations=True,
        quality=lambda: quality,
    )
