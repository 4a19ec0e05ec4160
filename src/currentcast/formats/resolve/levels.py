"""Which level is the surface, or 10 m for wind; and which member of an ensemble is read."""

import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Dims, Variable
from currentcast.formats.options import ReadOptions
from currentcast.formats.resolve.components import (
    HIGHEST_WIND_M,
    WIND_HEIGHT_M,
    is_depth_mean,
    stated_height,
)
from currentcast.formats.units import factor

DEEPEST_SURFACE_M = 20.0
_LOWEST_SURFACE_SIGMA = 0.26  # the top of a column of two layers
_PA_PER_METRE = 1e4

_MEMBERS = r"(?i)number|realization|member|ens(emble)?(_member)?\d*"
_METRES = r"z|z_?(lev|cor|coord)\w*|(\w+_)?(dep[th]|height)\w*|alt(itude)?"
_SIGMA = r"s_rho|sig(ma|lay)\w*|\w+_sigma"
_FROM_SENSOR = r"range|distance|dist\b|above (the )?(sensor|instrument|transducer|head)|^height"
_FROM_BED = r"above (the )?(sea ?)?(bed|floor|bottom)|^[hm]ab\b"
_NUMBERS = r"p?lev\w*|\w*(layer|_level)s?|isobaric\w*|bins?|cells?|pres(sure)?|(bin|cell)_\w+"
_VERTICAL = f"{_METRES}|{_SIGMA}|{_NUMBERS}|range|dist\\w*|[hm]ab"
_SEA_FLOOR = r"floor|bottom|\bbed|bathy|geoid|water depth|total depth"
_SENSOR_DEPTH = r"(nominal|sensor|instrument|transducer|xducer|adcp)_?depth"
# The top level of models that may leave their vertical coordinate out.
_TOP_BY_DIMENSION = frozendict({r"s_\w+|nSCHISM_vgrid_layers": -1, "siglay": 0})


@dataclass
class Surface:
    """The levels that may stand for the surface. Where the best has a gap, the next one counts."""

    ground: str
    dim: str | None = None
    levels: list[int] = field(default_factory=list)  # along `dim`, best first
    distance: Variable | None = None  # of each value from the surface; NaN where it is too far
    picks: dict[str, slice] = field(default_factory=dict)  # on the dimensions that remain
    left_out: list[str] = field(default_factory=list)


def find_surface(
    file: Description,
    variable: Variable,
    known: Dims,
    medium: str,
    options: ReadOptions,
    *,
    pointwise: bool,
) -> Surface:
    """Choose along each of a variable's dimensions but the `known` ones, of time and position.

    With `pointwise`, as for moorings, depths may differ from one time and place to the next.
    """
    verticals = [one for one in file if one.axis == "vertical"]
    verticals = [one for one in verticals + file.named(_VERTICAL) if one.numeric]
    verticals.sort(key=lambda one: (not _described(one), len(one.dims)))
    others = [dim for dim in variable.dims if dim not in known and dim != "expver"]
    members = [dim for dim in others if re.fullmatch(_MEMBERS, dim)]
    others = [dim for dim in others if dim not in members]
    several = [dim for dim in others if variable.sizes[dim] != 1]
    if len(several) > 1:
        raise InputError(f"{variable.label} has too many dimensions: {', '.join(variable.dims)}")
    along = [dim for dim in several or others if several or any(dim in z.dims for z in verticals)]
    dim = along[0] if along else None
    if medium == "waves":  # a buoy's values may fill any one level of a depth axis
        surface = _any_level(variable, dim)
    else:
        coordinates = [one for one in verticals if _applies(one, variable, dim, medium, pointwise)]
        coordinates = [_profile(one, variable, dim, pointwise) for one in coordinates]
        try:
            surface = _nearest(file, variable, dim, coordinates, medium)
        except InputError as error:
            if options.level is None:
                raise InputError(f"{error}; set level to the one to use") from None
            surface = _as_set(variable, dim, coordinates, options.level)
    surface.picks = {other: slice(0, 1) for other in members + others if other != dim}
    surface.left_out += [f"all but the first '{one}'" for one in members if variable.sizes[one] > 1]
    return surface


def _described(coordinate: Variable) -> bool:
    return bool(coordinate.standard_name or coordinate.units not in ("", "1"))


def _applies(
    z: Variable, variable: Variable, dim: str | None, medium: str, pointwise: bool
) -> bool:
    """Whether a vertical coordinate is that of the variable, not of another or of the sea floor."""
    if dim:
        return dim in z.dims
    if not z.within(variable.dims) or (z.size > 1 and not pointwise):
        return False
    if medium == "wind":
        stated = variable.lists(z) and "10" not in variable.label
        return stated and not re.match(r"(?i)dep|alt", z.label)
    if re.search(_SEA_FLOOR, f"{z.name.replace('_', ' ')} {z.words}".lower()) or is_depth_mean(
        variable
    ):
        return False
    if re.search(r"(?i)^surface|_sur|^ss|^[uv]os", f"{variable.standard_name or variable.name}"):
        return False
    if re.fullmatch(r"(?i)bins?|s_rho", z.name):
        return True
    listed = variable.lists(z)
    if pointwise and not (listed or z.axis == "vertical" or z.size > 1):
        return False  # a buoy's bare depth may be that of the water
    if listed and re.fullmatch(r"(?i)z?lev(el)?", z.name):
        return True
    named = re.fullmatch(rf"(?i)(nominal_)?dep[th]\w*|z|altitude|{_SIGMA}", z.name)
    return bool(named or z.standard_name == "depth" or z.text("positive") == "down")


def _profile(z: Variable, variable: Variable, dim: str | None, pointwise: bool) -> Variable:
    """A coordinate in memory; a model's, which may be as large as its data, for one column."""
    if pointwise and z.within(variable.dims):
        dims, values = z.dims, z.read().astype(float)
    else:
        dims = (dim,) if dim else ()
        across = [other for other in z.dims if other != dim and "time" not in other.lower()]
        values = z.read((*dims, *across)).astype(float).reshape(z.sizes.get(dim or "", 1), -1)
        values = values[:, np.argmax(np.isfinite(values).sum(axis=0))].reshape(-1 if dim else ())
    return Variable.of(z.name, dims, np.where(np.abs(values) < 2e5, values, np.nan), **z.attrs)


def _nearest(
    file: Description, variable: Variable, dim: str | None, coordinates: list[Variable], medium: str
) -> Surface:
    count = variable.sizes[dim] if dim else 1
    layered = any(re.fullmatch(_SIGMA, dim) for one in file for dim in one.dims)
    if medium == "current" and layered and is_depth_mean(variable):
        raise InputError(f"holds only the depth mean ({variable.label}), not the surface current")
    for z in coordinates:
        if np.isnan(z.read()).all():
            continue
        if surface := _wind_level(z, dim) if medium == "wind" else _sea_level(file, z, dim):
            return surface
    if dim and count > 1:
        for pattern, top in _TOP_BY_DIMENSION.items():
            if re.fullmatch(pattern, dim):
                return Surface(f"the top of {count} along {dim}", dim, [top % count])
    for z in coordinates:
        if count == 1 and len(values := np.unique(z.read()[np.isfinite(z.read())])) > 1:
            raise InputError(
                f"cannot tell which {z.label} ({_listed(values)}) is nearest the surface"
            )
    if count == 1:
        height = stated_height(variable) if medium == "wind" else None
        return Surface(f"{height:g} m, by the name" if height else "the only one", dim, [0])
    held = f" ({_listed(coordinates[0].read())})" if coordinates else ""
    wanted = "10 m" if medium == "wind" else "the surface"
    raise InputError(f"cannot tell which of the {count} values of '{dim}'{held} is at {wanted}")


def _wind_level(z: Variable, dim: str | None) -> Surface | None:
    values, name = z.read(), z.name.lower()
    if re.fullmatch(r"(?i)mb|millibars?", z.units) or factor(z.units, "Pa") or "isobar" in name:
        raise InputError(f"no 10 m wind: '{z.label}' is a pressure ({_listed(values)})")
    if not (scale := factor(z.units, "m") or (re.fullmatch(_METRES, name) and 1.0)):
        return None
    height = np.abs(values) * scale
    usable = height <= HIGHEST_WIND_M
    if not usable.any():
        raise InputError(f"no 10 m wind: the lowest '{z.label}' is {np.nanmin(height):g} m")
    distance = np.where(usable, np.abs(height - WIND_HEIGHT_M), np.nan)
    ground = f"{z.label}: {height.flat[np.nanargmin(distance)]:g} m"
    if np.isfinite(distance).sum() > 1:
        ground += f", or else the value nearest {WIND_HEIGHT_M:g} m"
    return _ordered(Variable.of(z.name, z.dims, distance), dim, ground)


def _sea_level(file: Description, z: Variable, dim: str | None) -> Surface | None:
    values, name, positive = z.read(), z.name.lower(), z.text("positive").lower()
    present = values[np.isfinite(values)]
    whole = (present == np.round(present)).all()
    scale = factor(z.units, "m") or (factor(z.units, "Pa") or 0) / _PA_PER_METRE
    sigma = re.fullmatch(_SIGMA, name) or z.standard_name.startswith("ocean_s")
    fraction = np.abs(present).max() <= 1 and not whole and not re.fullmatch(_METRES, name)
    if not scale and (fraction or (sigma and np.abs(present).max() <= 1)):
        return _sigma_level(file, z, dim)
    counts = whole and present.min() in (0, 1) and (np.diff(np.unique(present)) == 1).all()
    if not scale and (re.fullmatch(_METRES, name) or (name.startswith("lev") and not counts)):
        scale = 1.0
    if scale:
        return _depth_level(file, z, dim, scale)
    if positive in ("up", "down") and dim and len(z.dims) == 1:  # numbered layers
        top = int(np.nanargmax(values) if positive == "up" else np.nanargmin(values))
        return Surface(f"{z.label} = {values[top]:g}, which counts {positive}", dim, [top])
    return None


def _sigma_level(file: Description, z: Variable, dim: str | None) -> Surface | None:
    values, positive = z.read((dim,) if dim else ()).ravel(), z.text("positive").lower()
    if np.nanmax(values) <= 0:
        below = -values
    elif positive in ("up", "down"):
        below = 1 - values if positive == "up" else values
    else:
        return None
    top = int(np.nanargmin(below))
    interfaces = [one.size for one in file.named("s_w")]
    if below[top] > _LOWEST_SURFACE_SIGMA and interfaces != [len(values) + 1]:
        raise InputError(f"no surface level: the highest {z.label} is {values[top]:.2f}")
    return Surface(f"{z.label} = {values[top]:.3g}, the top of {len(values)}", dim, [top])


def _depth_level(file: Description, z: Variable, dim: str | None, scale: float) -> Surface | None:
    metres = Variable.of(z.name, z.dims, z.read() * scale)
    values, positive = metres.read(), z.text("positive").lower()
    about = f"{z.name.lower().replace('_', ' ')} {z.words}"
    named_depth, above = re.search("dep[th]", z.name.lower()), np.nanmax(values) > 0
    if re.search(_FROM_BED, about):
        floors = file.named("h|(water|bottom|site)_depth", standard=r"sea_floor_depth\w*")
        depth = _below(floors, metres, dim, -1)
    elif dim and re.search(_FROM_SENSOR, about) and not named_depth:
        sensors = file.named("depth", _SENSOR_DEPTH, standard="depth")
        sensors = [one for one in sensors if not re.search(_SEA_FLOOR, one.words)]
        stated = f"{positive} {'up' * bool(re.search('above|height', about))} " + " ".join(
            str(value).lower()
            for name, value in file.attrs.items()
            if "orientation" in name.lower()
        )
        if not (looking := re.search("up|down", stated)):
            return None
        depth = _below(sensors, metres, dim, -1 if looking[0] == "up" else 1)
        if depth is None and (looking[0] == "down" or not above):  # it hangs from the surface
            depth = metres.map(np.abs)
    elif positive == "up" and above and not named_depth and np.nanmin(values) >= 0 and z.size > 1:
        return None  # heights above something that the file does not name
    elif np.nanmin(values) < 0 and above:
        # A depth below zero is in the air, but a model's z may follow the water above its datum.
        down = positive == "down" or (named_depth and positive != "up")
        depth = metres if down else metres.map(_under_datum)
    else:
        depth = metres.map(np.abs)
    if depth is None:
        return None
    depths = depth.read()
    usable = (depths >= 0) & (depths <= DEEPEST_SURFACE_M)
    if not usable.any():
        top = np.min(depths[depths >= 0], initial=np.inf)
        raise InputError(f"no surface level: by '{z.label}', the top one is {top:g} m deep")
    ground = f"{z.label}: {depths[usable].min():.3g} m below the surface"
    if np.ptp(depths[usable]):
        ground += f", or else the shallowest value within {DEEPEST_SURFACE_M:g} m"
    surface = _ordered(
        Variable.of(z.name, depth.dims, np.where(usable, depths, np.nan)), dim, ground
    )
    surface.left_out += [f"values deeper than {DEEPEST_SURFACE_M:g} m"] * bool(
        (depths > DEEPEST_SURFACE_M).any()
    )
    return surface


def _under_datum(height: NDArray) -> NDArray:
    """Depths from heights; those above the datum all count as the surface, the highest first."""
    return np.maximum(-height, 0) + 1e-6 * (np.nanmax(height) - height)


def _below(found: list[Variable], offset: Variable, dim: str | None, sign: int) -> Variable | None:
    """Depths, from distances to the sensor or the sea floor and the depth of that."""
    for base in found:
        if base.numeric and dim not in base.dims and base.name != offset.name:
            scale = factor(base.units or "m", "m") or 1.0
            return offset.map(lambda away, at, k=scale: np.abs(at) * k + sign * away, base.valid())
    return None


def _ordered(distance: Variable, dim: str | None, ground: str) -> Surface:
    if not dim:
        return Surface(ground, distance=distance if distance.size > 1 else None)
    values = np.moveaxis(distance.read(), distance.dims.index(dim), 0)
    nearest = np.fmin.reduce(values.reshape(len(values), -1), axis=1)
    levels = np.argsort(nearest, kind="stable")[: np.isfinite(nearest).sum()].tolist()
    return Surface(ground, dim, levels, distance if distance.size > 1 else None)


def _any_level(variable: Variable, dim: str | None) -> Surface:
    count = variable.sizes[dim] if dim else 1
    if not dim or count == 1:
        return Surface("the only one", dim, [0])
    if not re.fullmatch(_METRES, dim.lower()):
        raise InputError(f"cannot tell which of the {count} values of '{dim}' is the whole sea")
    return _ordered(Variable.of(dim, (dim,), np.arange(count, dtype=float)), dim, f"any {dim}")


def _as_set(
    variable: Variable, dim: str | None, coordinates: list[Variable], level: float
) -> Surface:
    if dim:  # an axis without values counts from 1
        coordinates = coordinates or [Variable.of(dim, (dim,), np.arange(variable.sizes[dim]) + 1)]
    for z in coordinates:
        if (chosen := np.isclose(z.read(), level, rtol=0.005)).any():
            distance = Variable.of(z.name, z.dims, np.where(chosen, 0, np.nan))
            return _ordered(distance, dim, f"{z.label} = {level:g}, by the setting level")
    held = f"{coordinates[0].label} ({_listed(coordinates[0].read())})" if coordinates else "levels"
    raise InputError(f"level = {level:g} is none of its {held}")


def _listed(values: NDArray) -> str:
    distinct = [f"{value:.4g}" for value in np.unique(values[np.isfinite(values)])]
    return ", ".join(distinct if len(distinct) < 6 else [*distinct[:3], "...", distinct[-1]])
