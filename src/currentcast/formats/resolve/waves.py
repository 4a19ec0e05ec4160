"""From a file's description to its wave height, with what else a buoy measures."""

import re

import numpy as np
from numpy.typing import NDArray
lazy import xarray as xr

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Variable
from currentcast.formats.fields import Grounds, check_size
from currentcast.formats.options import ReadOptions
from currentcast.formats.resolve.layouts import Axes
from currentcast.formats.resolve.positions import station_name
from currentcast.formats.resolve.quality import find_flag
from currentcast.formats.resolve.vectors import direction_in_degrees
from currentcast.formats.units import factor, speed_factor, stated_sense, to_speed
from currentcast.radar.flags import FAIL, SUSPECT

# The whole sea's height, under the names of WAVEWATCH III, ERA5, Copernicus, NDBC, CDIP and SWAN.
_HEIGHT = "hs hm0 swh vhm0 wvht wave_height wavehs htsgw(sfc|_surface)? hsign? thgt hwave vavh wssh"
_HEIGHT_STANDARD = "sea_surface_wave_significant_height|significant_height_of_wind_and_swell_waves"
# What else a buoy gives, with its unit and its usual names.
_OTHERS = frozendict(
    peak_period=("s", "peak_period dominant_wpd dpd vtpk wavetp tp pp1d"),
    mean_period=("s", "mean_period average_wpd apd vtm02 vtza waveta mp2"),
    wave_direction=("degree", "wave_direction mean_wave_dir mwd vmdr wavedp"),
    wind_speed=("m/s", "wind_spd wspd wind_speed"),
    wind_direction=("degree", "wind_dir wdir wind_from_direction wind_direction"),
    pressure=("hPa", "air_pressure atms"),
)
_STATION_ATTRIBUTES = ("station", "station_id", "platform_code", "cdip_station_id", "name")
MAX_BUOYS = 1000  # past this it is a model, of which only the height is used


def find_height(file: Description) -> Variable | None:
    """The variable of total wave height: by its usual name first, as parts share standard names."""
    found = file.named(*_HEIGHT.split(), standard=_HEIGHT_STANDARD)
    return next((one for one in found if one.numeric), None)


def resolve_waves(
    file: Description, height: Variable, options: ReadOptions
) -> tuple[xr.Dataset, Grounds]:
    """`hs` and the others on (time, point), the latest run last. Positions may be NaN."""
    axes = Axes(file, height, "waves", options.model_copy(update={"position": None}))
    layout, *others = axes.layouts()
    if others:
        raise InputError("its position changes with time; only fixed points can be used")
    shape, grounds = (len(layout.time), layout.lat.size), axes.grounds
    check_size(*shape)

    def read(variable: Variable, unit: str) -> NDArray[np.float32]:
        also = ["waveFlagPrimary"] if variable is height else []
        flag, flags = find_flag(file, [variable], *also)
        if variable is height:
            grounds["flags"] = flags
        values = _converted(variable, unit, options)
        if flag:
            values = values.map(
                lambda x, by: np.where(np.isin(by, (SUSPECT, FAIL)), np.nan, x), flag
            )
        found = layout.reader(values, None)(values, slice(None), ())
        return np.broadcast_to(found, (shape[0], *layout.lat.shape)).reshape(shape).astype("f4")

    if not factor(height.units or "m", "m"):
        raise InputError(f"'{height.units}' is not a unit of wave height")
    columns, used = {"hs": read(height, "m")}, [height.label]
    for name, (unit, names) in _OTHERS.items() if shape[1] <= MAX_BUOYS else ():
        for one in [one for one in file.named(*names.split()) if one.dims == height.dims][:1]:
            columns[name] = read(one, unit)
            used.append(one.label)
    grounds |= {"variables": ", ".join(used), "units": height.units or "m, assumed"}
    places = {"lat": layout.lat.ravel(), "lon": layout.lon.ravel()}
    stated = [file.attrs[key] for key in _STATION_ATTRIBUTES if file.attrs.get(key)]
    if stations := [station_name(one) for one in layout.names or stated[: shape[1] == 1]]:
        places["station"] = np.array(stations)
    order = np.argsort(layout.reference_time.view(np.int64), stable=True)
    waves = xr.Dataset(
        {name: (("time", "point"), values[order]) for name, values in columns.items()},
        {"time": layout.time[order]} | {name: ("point", one) for name, one in places.items()},
    )
    return waves, grounds


def is_wave_model(file: Description) -> bool:
    """Whether any currents in the file are only what a wave model was given."""
    about = " ".join(str(file.attrs.get(key, "")) for key in ("title", "source", "History"))
    return bool(re.search(r"(?i)\bswan\b|wavewatch|\bww3\b", about) or file.named("xcur"))


def _converted(variable: Variable, unit: str, options: ReadOptions) -> Variable:
    if unit == "degree":  # where waves and wind come from
        turned = stated_sense(variable.standard_name) == "to"
        degrees = direction_in_degrees(variable)
        return degrees.map(lambda values: (values + 180) % 360) if turned else degrees
    if unit == "m/s":
        speed = speed_factor(variable.units, options.speed_unit)
        return variable.valid().map(lambda values: to_speed(values, speed, "wind"))
    scale = factor(variable.units or unit, unit) or 1.0
    return variable.valid().map(lambda values: values * scale)
