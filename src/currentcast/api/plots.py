"""A quick look at currents, wind or waves, with Matplotlib."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
lazy from matplotlib import pyplot

from currentcast.api.cells import nearest_cell
from currentcast.core.errors import InputError
from currentcast.core.timesteps import Moment, utc_time
from currentcast.formats.coast import land_polygons
from currentcast.report.charts import when
from currentcast.report.geography import Geography
from currentcast.report.picture import draw_map

# The variables that are drawn, and the label of their size.
_QUANTITIES = frozendict(
    {("u", "v"): "Current (m/s)", ("u10", "v10"): "Wind (m/s)", ("hs",): "Wave height (m)"}
)


def plot_map(data: xr.Dataset, time: Moment | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw one hour, by default the last, with the coast."""
    data, names = _in_time(data)
    if "time" in data.dims:
        hours = data["time"].values
        wanted = hours.max() if time is None else np.datetime64(utc_time(time))
        if not (rows := np.flatnonzero(hours == wanted)).size:
            first, last = when(hours.min()), when(hours.max())
            raise InputError(f"the data have no {time}; they run from {first} to {last} UTC")
        data = data.isel(time=rows[-1])
    if data["lat"].dims != data["lon"].dims:  # a grid
        data = data.stack(cell=("lat", "lon"))
    parts = [np.atleast_1d(_along_one_axis(data[name])) for name in names]
    lat, lon = (np.atleast_1d(data[name].values) for name in ("lat", "lon"))
    places = Geography(lat, lon, {}, None)
    west, south, east, north = places.bounds
    ax = ax or pyplot.subplots(layout="constrained")[1]
    cells = draw_map(ax, places, land_polygons((west, south, east, north), None), parts)
    ax.figure.colorbar(cells, ax=ax, label=_QUANTITIES[names], extend="max")
    ax.set(xlabel="Longitude (°E)", ylabel="Latitude (°N)")
    ax.set_title(_title(data, f"{when(data['time'].values)} UTC"), parse_math=False)
    return ax


def plot_series(
    data: xr.Dataset, lat: float | None = None, lon: float | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the cell nearest a position through time, with its 90% band where it has one."""
    data, names = _in_time(data)
    if lat is not None and lon is not None:
        data = nearest_cell(data, lat, lon)
    data = data.squeeze([dim for dim in data["lat"].dims if data.sizes[dim] == 1])
    if data["lat"].ndim or "time" not in data.dims:
        raise InputError("a series needs times, and one cell or a `lat` and a `lon`")
    ax, times = ax or pyplot.subplots(layout="constrained")[1], data["time"].values
    for name, label in zip(names, ("east", "north"), strict=False):
        values = _along_one_axis(data[name])
        [line] = ax.plot(times, values, label=label if len(names) == 2 else "height")
        if "radius90" in data:
            band = values - data["radius90"].values, values + data["radius90"].values
        elif "hs_low" in data:
            band = data["hs_low"].values, data["hs_high"].values
        else:
            continue
        ax.fill_between(times, *band, color=line.get_color(), alpha=0.15, lw=0)
    ax.legend()
    ax.tick_params("x", rotation=30)
    ax.set(xlabel="UTC", ylabel=_QUANTITIES[names])
    place = f"{float(data['lat']):.3f}°N {float(data['lon']):.3f}°E"
    ax.set_title(_title(data, place), parse_math=False)
    return ax


def _in_time(data: xr.Dataset) -> tuple[xr.Dataset, tuple[str, ...]]:
    """The data along `time`, of overlapping runs the newest, and the variables to draw."""
    if not (names := next((some for some in _QUANTITIES if {*some} <= data.keys()), None)):
        raise InputError("the data hold no u and v, u10 and v10, or hs")
    if "time" not in data.coords:
        raise InputError("the data have no `time`")
    if "record" in data.dims:
        data = data.sortby(["time", "reference_time"]).swap_dims(record="time")
        data = data.drop_duplicates("time", keep="last")
    return data, names


def _along_one_axis(field: xr.DataArray) -> np.ndarray:
    if field.ndim > 1:
        raise InputError(f"{field.name} lies along {', '.join(map(str, field.dims))}; select one")
    return field.values


def _title(data: xr.Dataset, what: str) -> str:
    region = f"{data.attrs['region']}: " if "region" in data.attrs else ""
    return region + what + " (simulated)" * bool(data.attrs.get("simulated"))
