"""Wave height from buoys or a wave model: NDBC text, NetCDF and tables."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.fields import check_size
from currentcast.formats.options import ReadOptions
from currentcast.formats.sources import Location, Source, opened
from currentcast.formats.units import from_polar
from currentcast.formats.waves.stations import locate, name_in, read_stations, station_name
from currentcast.radar.geometry import cartesian_km, position_keys, wrapped
lazy from currentcast.formats.netcdf.dataset import open_netcdf
lazy from currentcast.formats.tables.delimited import parse_table, require
lazy from currentcast.formats.tables.ndbc import parse_ndbc
lazy from currentcast.formats.waves.netcdf import parse_waves

MAX_POINTS = 100_000
SWING_KM = 5  # how far the fixes of one mooring lie apart
# What a sea can be, by NDBC's headings. The highest that a buoy has measured is 19 m.
_RANGES = {
    "hs": (0, 25),
    "DPD": (1, 35),
    "APD": (1, 35),
    "MWD": (0, 360),
    "WSPD": (0, 80),
    "WDIR": (0, 360),
    "PRES": (850, 1100),
}
_PLAIN = {"hs": "hs", "DPD": "peak_period", "APD": "mean_period", "PRES": "pressure"}


def read_waves(path: Location, options: ReadOptions | None = None) -> xr.Dataset:
    """Read `hs (time, point)` in metres at the file's own stamps, without its dry points.

    A buoy may also give `peak_period`, `mean_period`, `pressure`, and the vectors `wave_east`,
    `wave_north` (of length one), `wind_east`, `wind_north`. `station` names the points where that
    is known. A position that the file lacks comes from the options' `stations` table or
    `position`, and is otherwise NaN.
    """
    options = options or ReadOptions()
    table = getattr(options, "stations", None)
    stations = read_stations(table) if table else {}
    with opened(path) as source:
        waves = _checked(_parse(source, options))
        if np.isnan(waves["lat"]).all():
            names = waves["station"].values.tolist() if "station" in waves else []
            if len(names) <= 1 and not set(names) & set(stations):
                own = name_in(path, stations)
                names = [own] if own in stations or not names else names
            lat, lon = locate(names, stations, options.position)
            places = {"station": names, "lat": lat, "lon": lon}
            waves = waves.assign_coords({key: ("point", value) for key, value in places.items()})
    return waves.assign_coords(lon=wrapped(waves["lon"])).assign_attrs(kind="waves")


def _parse(source: Source, options: ReadOptions) -> xr.Dataset:
    if source.format == "netcdf":
        with open_netcdf(source) as dataset:
            return parse_waves(dataset, options)
    if source.format == "ndbc":
        table = parse_ndbc(source).rename(columns={"WVHT": "hs"}).reset_index()
        if "hs" not in table:
            raise InputError("NDBC text with no WVHT column")
    elif source.format == "table":
        table = parse_table(source, options)
        require(table, ["time", "hs"])
        table = table.rename(columns={"wind_speed": "WSPD", "wind_direction": "WDIR"})
        table = table[~table["flag"].isin([3, 4])] if "flag" in table else table
        if "reference_time" in table:  # the latest run last, where runs overlap
            table = table.sort_values("reference_time", kind="stable")
    else:
        raise InputError(
            f"wave height is read from NDBC text, NetCDF or tables, not {source.format}"
        )
    return _gathered(table)


def _gathered(table: pd.DataFrame) -> xr.Dataset:
    """Rows onto (time, point). Of two rows for the same time and place, the later one counts."""
    if table.empty:
        raise InputError("holds no wave height")
    if "lat" not in table or "lon" not in table:
        table = table.assign(lat=np.nan, lon=np.nan)
    row, times = pd.factorize(table["time"], sort=True)
    coords: dict = {"time": times.to_numpy("M8[ns]")}
    if "station" in table and table["station"].ne("").all():
        codes, spellings = pd.factorize(table["station"])
        merged, names = pd.factorize(spellings.map(station_name))
        point, coords["station"] = merged[codes], ("point", names.tolist())
    else:
        lat, lon = np.nan_to_num(table[["lat", "lon"]].to_numpy().T)
        point = _points(lat, lon, int(np.bincount(row).max()))
    places = table[["lat", "lon"]].groupby(point).median()
    coords |= {name: ("point", places[name].to_numpy()) for name in places}
    check_size(len(times), len(places))
    columns = {}
    for name in table.columns.intersection(list(_RANGES)):
        given, values = table[name].to_numpy(), np.full((len(times), len(places)), np.nan, "f4")
        known = np.isfinite(given)
        values[row[known], point[known]] = given[known]
        columns[name] = (("time", "point"), values)
    return xr.Dataset(columns, coords)


def _points(lat: NDArray, lon: NDArray, at_once: int) -> NDArray[np.intp]:
    """Number the positions. Far more of them than one time has are the fixes of swinging buoys."""
    point = pd.factorize(position_keys(lat, lon, 5))[0]
    if point.max() < 3 * at_once:
        return point
    places, point = cartesian_km(lat, lon), np.full(lat.size, -1)
    for number in range(100):
        left = np.flatnonzero(point < 0)
        point[left[np.linalg.norm(places[left] - places[left[0]], axis=1) <= SWING_KM]] = number
        if point.min() >= 0:
            return point
    raise InputError(
        "its position changes with time; only moored buoys and fixed points can be used"
    )


def _checked(raw: xr.Dataset) -> xr.Dataset:
    """In time order, in range, and under the names of `read_waves`."""
    hs = raw["hs"].values
    known = np.count_nonzero((hs > 0) & ~np.isin(hs, (99, 999, 9999)) & (hs < 3000))
    if (
        np.count_nonzero((hs > _RANGES["hs"][1]) & ~np.isin(hs, (99, 999)) & (hs < 3000))
        > known / 2
    ):
        raise InputError("most wave heights are over 25 m; state their unit, as in 'hs (cm)'")
    good = {
        str(name): np.where(
            (data >= _RANGES[str(name)][0]) & (data <= _RANGES[str(name)][1]), data, np.nan
        )
        for name, data in raw.items()
    }
    columns: dict[str, NDArray] = {
        _PLAIN[name]: data for name, data in good.items() if name in _PLAIN
    }
    for name, size, direction in (("wave", 1, "MWD"), ("wind", good.get("WSPD"), "WDIR")):
        if size is not None and direction in good:
            vectors = from_polar(np.asarray(size), good[direction], "from")
            columns |= {f"{name}_east": vectors.real, f"{name}_north": vectors.imag}
    wet = np.isfinite(good["hs"]).any(axis=0)
    wet &= np.isfinite(raw["lat"].values + raw["lon"].values) | np.isnan(raw["lat"].values).all()
    if not wet.any():
        raise InputError("holds no wave height")
    if wet.sum() > MAX_POINTS:
        raise InputError(f"{wet.sum():,} sea points; cut it to the region, {MAX_POINTS:,} at most")
    kept = {k: (("time", "point"), data) for k, data in columns.items() if np.isfinite(data).any()}
    waves = xr.Dataset(kept, raw.coords).isel(point=wet, time=~np.isnat(raw["time"].values))
    waves["hs"].attrs = {"standard_name": "sea_surface_wave_significant_height", "units": "m"}
    return waves.drop_duplicates("time", keep="last").sortby("time")
