"""Wave height from buoys or a wave model: NDBC text, NetCDF and tables."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.core.rows import newest_rows, sort_rows
from currentcast.formats.fields import Grounds
from currentcast.formats.options import ReadOptions
from currentcast.formats.recognition import WaveFile, recognised
from currentcast.formats.resolve.waves import resolve_waves
from currentcast.formats.sources import Location
from currentcast.formats.units import from_polar
from currentcast.formats.waves.stations import locate, name_in, read_stations
from currentcast.radar.geometry import wrapped

MAX_POINTS = 100_000
# What a sea can be. The highest that a buoy has measured is 19 m.
_RANGES = frozendict(
    hs=(0, 25),
    peak_period=(1, 35),
    mean_period=(1, 35),
    pressure=(850, 1100),
    wave_direction=(0, 360),
    wind_speed=(0, 80),
    wind_direction=(0, 360),
)
_SCALARS = ("hs", "peak_period", "mean_period", "pressure")
_LEAST_FILL = 3000  # no wave is this high in centimetres either


def read_waves(path: Location, options: ReadOptions | None = None) -> xr.Dataset:
    """Read `hs (time, point)` in metres at the file's own stamps, without its dry points.

    A buoy may also give `peak_period`, `mean_period`, `pressure`, and the vectors `wave_east`,
    `wave_north` (of length one), `wind_east`, `wind_north`. `station` names the points where that
    is known. A position that the file lacks comes from the options' `stations` table or
    `position`, and is otherwise NaN.
    """
    options = options or ReadOptions()
    with recognised(path, options, "waves") as content:
        assert isinstance(content, WaveFile)
        return waves_of(content, path, options)[0]


def waves_of(content: WaveFile, path: Location, options: ReadOptions) -> tuple[xr.Dataset, Grounds]:
    """As `read_waves`, from an open file, with the grounds of each choice."""
    table = getattr(options, "stations", None)
    stations = read_stations(table) if table else {}
    raw, grounds = resolve_waves(*content, options)
    waves = _checked(raw)
    if np.isnan(waves["lat"]).all():
        names = waves["station"].values.tolist() if "station" in waves else []
        if len(names) <= 1 and not set(names) & set(stations):
            own = name_in(path, stations)
            names = [own] if own in stations or not names else names
        if len(names) != waves.sizes["point"]:
            raise InputError(f"{waves.sizes['point']} stations with neither positions nor names")
        lat, lon = locate(names, stations, options.position)
        places = {"station": names, "lat": lat, "lon": lon}
        waves = waves.assign_coords({key: ("point", value) for key, value in places.items()})
        if np.isfinite(lat).any():
            grounds["position"] = "the setting stations or position"
    return waves.assign_coords(lon=wrapped(waves["lon"])).assign_attrs(kind="waves"), grounds


def _checked(raw: xr.Dataset) -> xr.Dataset:
    """In range, in time order, and under the names of `read_waves`."""
    hs = raw["hs"].values
    given = hs[(hs > 0) & (hs < _LEAST_FILL) & ~np.isin(hs, (99, 999))]
    if np.count_nonzero(given > _RANGES["hs"][1]) > given.size / 2:
        raise InputError("most wave heights are over 25 m; state their unit, as in 'hs (cm)'")
    good = {}
    for name, variable in raw.data_vars.variables.items():
        low, high = _RANGES[str(name)]
        good[name] = np.where(
            (variable.data >= low) & (variable.data <= high), variable.data, np.nan
        )
    columns: dict[str, NDArray] = {name: good[name] for name in _SCALARS if name in good}
    for name, size in (("wave", 1), ("wind", good.get("wind_speed"))):
        if size is not None and f"{name}_direction" in good:
            vectors = from_polar(np.asarray(size), good[f"{name}_direction"], "from")
            columns |= {f"{name}_east": vectors.real, f"{name}_north": vectors.imag}
    wet = np.isfinite(good["hs"]).any(axis=0)
    wet &= np.isfinite(raw["lat"].values + raw["lon"].values) | np.isnan(raw["lat"].values).all()
    dated = np.flatnonzero(~np.isnat(time := raw["time"].values))
    if not wet.any() or not dated.size:
        raise InputError("holds no wave height")
    if wet.sum() > MAX_POINTS:
        raise InputError(f"{wet.sum():,} sea points; cut it to the region, {MAX_POINTS:,} at most")
    order, starts = sort_rows(time[dated])
    waves = xr.Dataset(
        {
            name: (("time", "point"), newest_rows(values[dated[order]][:, wet], starts))
            for name, values in columns.items()
            if np.isfinite(values).any()
        },
        {"time": time[dated[order[starts]]]}
        | {name: ("point", raw[name].values[wet]) for name in raw.coords if name != "time"},
    )
    waves["hs"].attrs = {"standard_name": "sea_surface_wave_significant_height", "units": "m"}
    return waves
