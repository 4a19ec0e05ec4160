"""Where a variable's values lie: by latitude and longitude, by a map projection, or by station."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
lazy import pyproj

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Dims, Variable
from currentcast.formats.options import ReadOptions
from currentcast.formats.units import factor
from currentcast.radar.geometry import wrapped

MOORED_DEGREES = 0.3  # how far apart four fixes in five may lie for a platform that stays put

_NAMES = frozendict(
    latitude=r"(nav_|x|u|t|gps|metaDeploy)?lat(itude)?(_\d|_rho|c|_grid_\w)?",
    longitude=r"(nav_|x|u|t|gps|metaDeploy)?lon(g|gitude)?(_\d|_rho|c|_grid_\w)?",
)
_PROJECTED = frozendict(
    x=("x|rlon|xc|lon", "projection_x_coordinate|grid_longitude"),
    y=("y|rlat|yc|lat", "projection_y_coordinate|grid_latitude"),
)
_STATION = r"(station|buoy|platform)(_?(name|id|code))?"
_STATION_ROLES = ("timeseries_id", "trajectory_id")


@dataclass(frozen=True)
class Positions:
    """Latitude and longitude in memory, NaN where they are unknown."""

    lat: Variable
    lon: Variable
    ground: str
    from_setting: bool = False

    @property
    def sizes(self) -> dict[str, int]:
        return {**self.lat.sizes, **self.lon.sizes}


def find_positions(
    file: Description, variable: Variable, time_dims: Dims, options: ReadOptions
) -> Positions | None:
    """The positions of a variable's values, if it has any, on their own dimensions."""
    lat, lon = (_coordinate(file, variable, axis, time_dims) for axis in _NAMES)
    mapping = grid_mapping(file, variable)
    if lat and lon:
        north, east = lat.read(), lon.read()
        if _extent(north) > 90 and mapping and not re.match("(?i)deg", lat.units):
            return _projected(file, variable, mapping)  # metres, under the names lat and lon
        if north.size and not (north.any() or east.any()):  # 0, 0 stands for no position
            return _as_set(options)
        return _checked(lat.dims, north, lon.dims, east, f"{lat.label}, {lon.label}")
    if mapping and (projected := _projected(file, variable, mapping)):
        return projected
    if lat or lon:
        raise InputError(f"a {'latitude but no longitude' if lat else 'longitude but no latitude'}")
    return _plain(file, variable) or _stated(file) or _as_set(options)


def grid_mapping(file: Description, variable: Variable) -> Variable | None:
    """The variable that describes the map projection."""
    stated = file.variables.get(variable.text("grid_mapping").split(":")[0])
    return stated or next((one for one in file if "grid_mapping_name" in one.attrs), None)


def to_degrees(mapping: Variable, metres_per_unit: float = 1.0) -> pyproj.Transformer:
    """The transformation from a grid mapping's x and y to longitude and latitude."""
    attrs = dict(mapping.attrs)
    for name in attrs.keys() & {"false_easting", "false_northing"}:  # in the unit of x and y
        attrs[name] = attrs[name] * metres_per_unit
    stated = next((attrs[key] for key in ("proj4", "proj4_string") if attrs.get(key)), None)
    if not stated and attrs.get("epsg"):
        stated = f"EPSG:{attrs['epsg']}"
    try:
        crs = pyproj.CRS(stated) if stated else pyproj.CRS.from_cf(attrs)
        return pyproj.Transformer.from_crs(crs, crs.source_crs or crs.geodetic_crs, always_xy=True)
    except (pyproj.exceptions.ProjError, KeyError) as error:
        raise InputError(f"the grid mapping '{mapping.label}' cannot be used: {error}") from None


def find_stations(file: Description, variable: Variable) -> Variable | None:
    """The variable that names the station of each value."""
    named = [one for one in file if one.text("cf_role") in _STATION_ROLES]
    for one in file.named(_STATION, standard="platform_name") + named:
        # A bare 1, 2, 3 counts the stations of this file and names none.
        if one.within(variable.dims) and not (one.numeric and _extent(one.read()) <= one.size):
            return one
    return None


def station_name(text: object) -> str:
    """One spelling for each: NDBC writes ids in either case, a spreadsheet 42001.0 or 42,001."""
    text = (text.decode(errors="replace") if isinstance(text, bytes) else str(text)).strip(" \0")
    if re.fullmatch(r"\d\d?([,.\s]\d{3})+", text):
        return re.sub(r"\D", "", text)
    return re.sub(r"^urn:.*:|(?<=\d)\.0$", "", text).upper()


def _extent(values: NDArray) -> float:
    """The largest size of the values that are present."""
    highest, lowest = (end.reduce(values, axis=None, initial=0) for end in (np.fmax, np.fmin))
    return max(float(highest), -float(lowest))


def _coordinate(file: Description, variable: Variable, axis: str, times: Dims) -> Variable | None:
    named = file.named(_NAMES[axis])
    found = [
        one
        for one in named + [one for one in file if one.axis == axis]
        if one.numeric
        and not re.fullmatch(r"projection_\w+|grid_l\w+tude", one.standard_name)
        and (not one.units or one.units.lower().startswith("deg") or not factor(one.units, "m"))
    ]
    if fitting := [one for one in found if set(one.dims) <= set(variable.dims)]:
        return max(fitting, key=lambda one: (variable.lists(one), one in named, len(one.dims)))
    for one in found:  # a platform's fixes, on an axis of their own
        if len(one.dims) > 1 and one.size > 1:
            continue
        if along := [dim for dim in times if variable.sizes.get(dim) == one.size > 1]:
            return one.renamed({one.dims[0]: along[0]})
        fixes = one.read().astype(float)
        fixes = fixes[(np.abs(fixes) <= 360) & ((fixes != 0) | (one.size == 1))]
        if fixes.size and np.ptp(np.quantile(fixes, (0.1, 0.9))) <= MOORED_DEGREES:
            return replace(Variable.of(one.name, (), np.median(fixes)), attrs=one.attrs)
    return None


def _projected(file: Description, variable: Variable, mapping: Variable) -> Positions | None:
    found = []
    for usual, standard in _PROJECTED.values():
        named = file.named(standard=standard) + file.named(usual)
        fitting = [one for one in named if one.within(variable.dims)]
        found += sorted(fitting, key=variable.lists, reverse=True)[:1]
    if len(found) < 2:
        return None
    x, y = found
    dims = [dim for dim in variable.dims if dim in x.dims + y.dims]
    scale = factor(x.units or "m", "m") or 1.0
    plane = np.broadcast_arrays(*(one.read(dims).astype(float) * scale for one in (x, y)))
    lon, lat = to_degrees(mapping, scale).transform(*plane)
    ground = f"{x.label}, {y.label} in the projection {mapping.label}"
    return _checked(dims, np.asarray(lat), dims, np.asarray(lon), ground)


def _plain(file: Description, variable: Variable) -> Positions | None:
    """Degrees under the names x and y, as MIKE writes them, unless they may be a model's own."""
    found = [one for one in file.named("y", "x") if one.numeric and one.within(variable.dims)]
    if len(found) != 2 or any(one.units[:3].lower() not in ("", "deg") for one in found):
        return None
    y_dims, x_dims = ([dim for dim in one.dims if dim in variable.dims] for one in found)
    y, x = found[0].read(y_dims), found[1].read(x_dims)
    likely = found[0].units or x.size == 1 or "wave" in variable.words or variable.units == "m"
    if not likely or _extent(y) > 90 or _extent(x) > 360 or not (x.any() or y.any()):
        return None
    return _checked(y_dims, y, x_dims, x, "y, x")


def _stated(file: Description) -> Positions | None:
    """The one position that the file's attributes give."""
    attrs = {name.lower(): value for name, value in file.attrs.items()}
    for names in (
        ["latitude", "latitude", "longitude", "longitude"],
        [f"geospatial_{axis}_{end}" for axis in ("lat", "lon") for end in ("min", "max")],
    ):
        try:
            south, north, west, east = (float(np.ravel(attrs[name])[0]) for name in names)
        except KeyError, ValueError:
            continue
        if (south, west) == (north, east) != (0, 0) and abs(south) <= 90 and abs(west) <= 360:
            return _checked((), np.array(south), (), np.array(west), f"{names[0]}, {names[2]}")
    return None


def _as_set(options: ReadOptions) -> Positions | None:
    if not options.position:
        return None
    lat, lon = map(np.array, options.position)
    return replace(_checked((), lat, (), lon, "the setting position"), from_setting=True)


def _checked(lat_dims: Dims, lat: NDArray, lon_dims: Dims, lon: NDArray, ground: str) -> Positions:
    lat, lon = lat.astype(float, copy=False), lon.astype(float, copy=False)
    if _extent(lat) > 90:
        lat = np.where(np.abs(lat) <= 90, lat, np.nan)
    if _extent(lon) > 180:
        lon = wrapped(np.where(np.abs(lon) <= 720, lon, np.nan))
    if tuple(lat_dims) == tuple(lon_dims) and (equator := lat == 0).any():
        # 0, 0 is how a lost fix is written, except in a grid that runs through that point.
        null, near = equator & (lon == 0), equator | (lon == 0) | (np.hypot(lat, lon) < 1.5)
        if (near & ~null).sum() == 0 and not null.all():
            lat, lon = np.where(null, np.nan, lat), np.where(null, np.nan, lon)
    if lat.size and (np.isnan(lat).all() or np.isnan(lon).all()):
        raise InputError(f"the positions ({ground}) hold no degrees")
    return Positions(Variable.of("lat", lat_dims, lat), Variable.of("lon", lon_dims, lon), ground)
