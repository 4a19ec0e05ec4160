"""Wave height from NetCDF: a model's grid or points, or buoys."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.fields import check_size
from currentcast.formats.netcdf.dataset import named, positions, times
from currentcast.formats.netcdf.layouts import Layout
from currentcast.formats.options import ReadOptions
from currentcast.formats.units import factor
from currentcast.formats.waves.stations import station_name

# The whole sea's height, under the names of WAVEWATCH III, ERA5, Copernicus, NDBC, CDIP and SWAN.
_HEIGHT = (
    r"hs|hm0|swh|vhm0|wvht|wave_height|wavehs|htsgw(sfc|_surface)?|hsig(n)?|thgt|hwave|vavh",
    r"sea_surface_wave_significant_height|significant_height_of_wind_and_swell_waves",
)
# Under NDBC's headings, with its units.
_OTHERS = {
    "DPD": ("dominant_wpd|dpd|vtpk|wavetp|tp|pp1d", "s"),
    "APD": ("average_wpd|apd|vtm02|vtza|waveta|mp2", "s"),
    "MWD": ("mean_wave_dir|mwd|vmdr|wavedp", "degree"),
    "WSPD": ("wind_spd|wspd|wind_speed", "m/s"),
    "WDIR": ("wind_dir|wdir|wind_from_direction", "degree"),
    "PRES": ("air_pressure|atms", "hPa"),
}
_STATION_ATTRIBUTES = ("station", "station_id", "platform_code", "cdip_station_id", "name")
MAX_BUOYS = 1000  # past this it is a model, of which only the height is used


def height_name(dataset: xr.Dataset) -> str | None:
    """The variable of total wave height: by its usual name first, as parts share standard names."""
    names = named(dataset, _HEIGHT[0]) + named(dataset, "", _HEIGHT[1])
    return next(iter(names), None)


def parse_waves(dataset: xr.Dataset, options: ReadOptions) -> xr.Dataset:
    """`hs` and NDBC's other columns on (time, point); `lat` and `lon` are NaN if it has none."""
    if (name := height_name(dataset)) is None:
        raise InputError(f"no wave height among {', '.join(map(str, list(dataset)[:12]))}")
    variable = dataset.variables[name]
    time, reference = times(dataset, name, options)
    lat, lon = (_moored(one, time.dims) for one in _positions(dataset, name, options, time))
    # A buoy's values may lie along a depth axis, of which they fill one level.
    levels = [dim for dim in variable.dims if str(dim).lower().startswith("dep")]
    grid = tuple(
        dim
        for dim, size in variable.sizes.items()
        if dim not in time.dims + tuple(levels)
        and (dim in lat.dims + lon.dims or _lists(dataset, dim))
    )
    shape = {dim: variable.sizes[dim] for dim in grid}
    lat, lon = (one.set_dims(shape).values.ravel() for one in (lat, lon))
    check_size(time.size, lat.size)
    members = set(variable.dims) - {*time.dims, *grid, *levels, "expver"}
    fixed = dict.fromkeys(members, 0)

    def read(one: str, unit: str) -> NDArray[np.float32]:
        stated = str(dataset.variables[one].attrs.get("units", "")).strip()
        scale = factor(stated or unit, unit)
        if not scale and one == name:
            raise InputError(f"'{stated}' is not a unit of wave height")
        values = np.full((time.size, lat.size), np.nan, np.float32)
        for level in range(variable.sizes[levels[0]] if levels else 1):
            layout = Layout(dataset, time.dims, grid, fixed | dict.fromkeys(levels, level))
            layer = layout.read(one, slice(None), ()).reshape(-1, lat.size) * (scale or 1)
            if flags := named(dataset, f"{one}_qc" + "|waveFlagPrimary" * (one == name)):
                flag = layout.read(flags[0], slice(None), ()).reshape(len(layer), -1)
                layer = np.where(np.isin(flag, (3, 4)), np.nan, layer)  # bad on every scale
            np.copyto(values, layer, where=np.isnan(values), casting="unsafe")
        return values

    columns = {"hs": read(name, "m")}
    for heading, (pattern, unit) in _OTHERS.items() if lat.size <= MAX_BUOYS else ():
        alike = [one for one in named(dataset, pattern) if dataset[one].dims == variable.dims]
        if alike:
            columns[heading] = read(alike[0], unit)
    coords: dict = {"time": time.values.ravel(), "lat": ("point", lat), "lon": ("point", lon)}
    if names := _station_names(dataset, grid, lat.size):
        coords["station"] = ("point", names)
    waves = xr.Dataset({key: (("time", "point"), data) for key, data in columns.items()}, coords)
    if reference is not None:  # the latest run last, where runs overlap
        waves = waves.isel(
            time=np.argsort(reference.set_dims(time.sizes).values.ravel(), stable=True)
        )
    return waves


def _positions(
    dataset: xr.Dataset, name: str, options: ReadOptions, time: xr.Variable
) -> tuple[xr.Variable, xr.Variable]:
    if not named(dataset, r".*lat(itude)?(_\w+|c)?", "latitude"):
        x, y = (dataset.variables.get(axis) for axis in "xy")
        if x is not None and y is not None and "m" not in str(x.attrs.get("units", "")):
            if abs(y).max() <= 90 and abs(x).max() <= 360:  # MIKE names degrees so
                dataset = dataset.rename(x="lon", y="lat")
        elif "grid_mapping" not in dataset[name].attrs:
            return xr.Variable((), np.nan), xr.Variable((), np.nan)
    fixes = [named(dataset, f"(metaDeploy|gps)?{axis}", axis) for axis in ("latitude", "longitude")]
    if all(fixes) and not set(dataset[fixes[0][0]].dims) <= set(dataset[name].dims):
        # A buoy's own fixes, on an axis of their own.
        return xr.Variable((), dataset[fixes[0][0]].median()), xr.Variable(
            (), dataset[fixes[1][0]].median()
        )
    return positions(dataset, name, options)


def _moored(degrees: xr.Variable, clock: tuple) -> xr.Variable:
    """One position for all times."""
    moving = [dim for dim in degrees.dims if dim in clock]
    if not moving:
        return degrees
    if (degrees.quantile(0.9, moving) - degrees.quantile(0.1, moving)).max() > 0.3:
        raise InputError("its position changes with time; only moored buoys can be used")
    return degrees.median(moving)


def _lists(dataset: xr.Dataset, dim: object) -> bool:
    return str(dim).lower().startswith(("station", "buoy"))


def _station_names(dataset: xr.Dataset, grid: tuple, count: int) -> list[str]:
    for name in named(dataset, "station(_?(name|id))?|buoy(_?(name|id))?", "platform_name"):
        variable = dataset.variables[name]
        # A bare 1, 2, 3 counts the stations of this file and names none.
        counter = variable.dtype.kind in "iuf" and variable.values.max() <= count
        if variable.size == count and set(variable.dims) <= set(grid) and not counter:
            return [station_name(text) for text in variable.values.ravel().tolist()]
    stated = [dataset.attrs[key] for key in _STATION_ATTRIBUTES if dataset.attrs.get(key)]
    return [station_name(stated[0])] if stated and count == 1 else []
