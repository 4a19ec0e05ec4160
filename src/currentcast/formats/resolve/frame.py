"""Whether components point east and north or along a grid, and the turn from one to the other."""

import re

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Dims, Picks, Variable
from currentcast.formats.options import ReadOptions
from currentcast.formats.resolve.components import Components
from currentcast.formats.resolve.positions import Positions, grid_mapping, to_degrees

RADAR_WORDS = r"radar|codar|seasonde|\bwera\b|\bhfr|buoy|moor|adcp"

_ALIGNED_DEGREES = 1.0  # a grid that is turned by less leaves nothing to decide
_X_DIMENSION = r"(?i)x|x[\dcqhtu_i].*|nx|r?lon.*|west_east|n?i|i?west"
_Y_DIMENSION = r"(?i)y|y[\dcqhtv_].*|ny|r?lat.*|south_north|n?j|eta.*"
_GRID_STANDARD = r"^grid_|(^|_)[xy]_"
_GRID_NAMES = r"(?i)[vs]o(zocrtx|mecrty)|[uv]oce|[xy]_wind.*|wind[xy]"
_GRID_WORDS = r"momentum|along [ijxy]|\b[xy][ -](component|direction|axis|vel)|grid.(relative|dir)"
_SYSTEM, _INSTRUMENT_SYSTEMS = r"(?i).*coord\w*_sys\w*", r"(?i)beam|inst\w*|xyz|ship"
_EARTH_WORDS = r"east|north|zonal|meridional|earth.relative|^(ew|ns)ct"


def find_turn(
    file: Description, found: Components, positions: Positions, time: Dims, options: ReadOptions
) -> tuple[Variable | None, str]:
    """The unit complex number that turns x + iy into east + i north, if needed, and the ground."""
    variable = found.held[0]
    if found.polar:
        return None, "none: directions are clockwise from true north"
    frame, because = _stated_frame(file, variable)
    if not frame and options.components:
        frame, because = options.components, "the setting components"
    for name, system in () if frame else file.attrs.items():
        if re.fullmatch(_SYSTEM, name) and re.fullmatch(_INSTRUMENT_SYSTEMS, str(system)):
            raise InputError(f"its velocities are in {system} coordinates, not east and north")
    if frame == "earth":
        return None, f"none: east and north, by {because}"
    turn, source = _stated_turn(file, variable)
    across = [dim for dim in variable.dims if positions.sizes.get(dim, 0) > 1 and dim not in time]
    if turn is None and _follows_meridians(positions, across):
        return None, "none: the grid's axes point east and north"
    if turn is None and len(across) == 2:
        turn, source = _grid_turn(file, positions, across), "the positions"
    if turn is None and (mapping := grid_mapping(file, variable)):
        if mapping.text("grid_mapping_name") == "latitude_longitude":
            return None, "none: the grid's axes point east and north"
        turn, source = _projection_turn(mapping, positions), f"the projection {mapping.label}"
    if not frame:
        if turn is None or re.search(RADAR_WORDS, file.about) or _largest(turn) < _ALIGNED_DEGREES:
            return None, "none: nothing says that the components follow a grid"
        raise InputError(
            f"its grid is turned by up to {_largest(turn):.0f} degrees, and nothing says which way "
            f"{variable.label} points; set components = 'grid' if along the grid, as in HRRR, NAM, "
            "WRF and NEMO, or 'earth' if east"
        )
    if turn is None and options.components == "earth":
        return None, "none: the grid's axes point east and north, by the setting components"
    if turn is None:
        raise InputError(
            f"{variable.label} follows a grid whose direction the file does not give; "
            "set components = 'earth' if its axes point east and north"
        )
    return turn, f"along the grid, by {because}; turned by {source}"


def _stated_frame(file: Description, variable: Variable) -> tuple[str | None, str]:
    if (relative := variable.attrs.get("GRIB_uvRelativeToGrid")) is not None:
        return "grid" if relative else "earth", "the GRIB flag"
    if "GRIB_gridType" in variable.attrs:  # cfgrib calls any u eastward
        return None, ""
    if re.search(r"^(?!grid_).*(east|north)ward_", variable.standard_name):
        return "earth", "the standard name"
    if re.search(_GRID_STANDARD, variable.standard_name):
        return "grid", "the standard name"
    name = variable.name.lower()
    if re.search("(east|north)ward", name):
        return "earth", "the name"
    if re.fullmatch(_GRID_NAMES, name) or re.search(_GRID_WORDS, variable.words):
        return "grid", "the name"
    if "MAP_PROJ" in file.attrs and name in ("u10", "v10"):
        return "grid", "WRF's convention"
    if file.convention == "ROMS" and not re.search(_EARTH_WORDS, variable.words):
        return "grid", "ROMS's convention"
    earth = re.search(_EARTH_WORDS, f"{name} {variable.words}")
    return ("earth", "the name") if earth else (None, "")


def _stated_turn(file: Description, variable: Variable) -> tuple[Variable | None, str]:
    def fitting(name: str) -> list[Variable]:
        return [one for one in file.named(name) if one.within(variable.dims)]

    if (cos := fitting("cosalpha")) and (sin := fitting("sinalpha")):
        return cos[0].map(lambda x, y: x + 1j * y, sin[0]), "COSALPHA and SINALPHA"
    for angle in fitting("angle") if file.convention == "ROMS" else ():
        radians = np.radians if "deg" in angle.units.lower() else np.asarray
        return angle.map(lambda values, f=radians: np.exp(1j * f(values.astype(float)))), "angle"
    return None, ""


def _follows_meridians(positions: Positions, across: Dims) -> bool:
    """Whether latitude and longitude are the grid's own axes, though they be stored in full."""
    lat, lon = positions.lat, positions.lon
    if lat.dims and lon.dims and not set(lat.dims) & set(lon.dims):
        return True
    if len(across) != 2:
        return False
    north, east = lat.read(across), lon.read(across)
    return bool(
        np.allclose(north[:, [0, north.shape[1] // 2]], north[:, -1:], atol=1e-5, rtol=0)
        and np.allclose(east[:1], east[-1:], atol=1e-5, rtol=0)
        and (np.diff(east[0]) % 360 < 180).all()
    )


def _grid_turn(file: Description, positions: Positions, across: Dims) -> Variable:
    """The direction in which x grows, taken from the positions on the sphere.

    It holds for every conformal grid: Lambert, stereographic, Mercator, rotated pole, curvilinear.
    """
    axes = {one.dims[0]: one for one in file if len(one.dims) == 1 and one.axis == "x"}
    axes |= {dim: file.variables[dim] for dim in across if dim in file.variables}
    first, last = across
    swapped = re.fullmatch(_X_DIMENSION, first) or re.fullmatch(_Y_DIMENSION, last)
    along = first if swapped or (first in axes and axes[first].axis == "x") else last
    sign = -1 if along in axes and np.median(np.diff(axes[along].read())) < 0 else 1
    sizes = positions.sizes
    dims, axis = tuple(sizes), list(sizes).index(along)

    def load(picks: Picks) -> NDArray:
        start, stop, _ = picks.get(along, slice(None)).indices(sizes[along])
        wider = slice(max(start - 2, 0), stop + 2)
        phi, lam = np.broadcast_arrays(
            *(
                np.radians(one.read(dims, {**picks, along: wider}))
                for one in (positions.lat, positions.lon)
            )
        )
        dx, dy, dz = (
            np.gradient(part, axis=axis, edge_order=2 if phi.shape[axis] > 2 else 1)
            for part in (np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi))
        )
        east = dy * np.cos(lam) - dx * np.sin(lam)
        north = dz * np.cos(phi) - (dx * np.cos(lam) + dy * np.sin(lam)) * np.sin(phi)
        turn = sign * np.exp(1j * np.arctan2(north, east)).astype(np.complex64)
        return turn.take(np.arange(start, stop) - wider.start, axis)

    return Variable("turn", sizes, load)


def _projection_turn(mapping: Variable, positions: Positions) -> Variable:
    """The direction of a projection's x axis, at points that form no grid."""
    projection = to_degrees(mapping)
    step = 1.0 if projection.source_crs and projection.source_crs.is_projected else 1e-5

    def turn(lat: NDArray, lon: NDArray) -> NDArray:
        lon, lat = np.broadcast_arrays(lon, lat)
        x, y = projection.transform(lon, lat, direction="INVERSE")
        (west, south), (east, north) = (projection.transform(x + dx, y) for dx in (0, step))
        return np.exp(1j * np.arctan2(north - south, (east - west) * np.cos(np.radians(lat))))

    return positions.lat.map(turn, positions.lon)


def _largest(turn: Variable) -> float:
    """The largest turn in degrees, judged at the corners and the middle of the grid."""
    spots = [
        {dim: slice(at := round(share * (size - 1)), at + 1) for dim, size in turn.sizes.items()}
        for share in (0, 0.5, 1)
    ]
    angles = [np.angle(turn.read(None, spot), deg=True).ravel() for spot in spots]
    return float(np.fmax.reduce(np.abs(np.concatenate(angles)), initial=0))
