"""Currents and wind from NetCDF on regular, projected or listed positions, WRF included."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.errors import InputError
from currentcast.formats import netcdf, units
from currentcast.formats.fields import FIRST_PART, SECOND_PART, WHOLE, Field, Window
from currentcast.formats.layouts import Layout, surface_levels
from currentcast.formats.netcdf import named
from currentcast.formats.options import ReadOptions
from currentcast.formats.provider_flags import from_vector_flag, translate
from currentcast.formats.rotation import grid_turn
from currentcast.radar.flags import overall

# For each form, the standard names and then the usual names of its two variables. {a/b} reads
# as a for the first and b for the second.
_FORMS = {
    "current": (
        ("earth", "(surface_)?{east/north}ward_sea_water_velocity", "{u/v}_{east/north}ward"),
        ("earth", "", "{u/v}o|{u/v}cur|{ew/ns}ct|water_{u/v}|ss{u/v}|{u/v}total|{u/v}_?(vel|comp)"),
        ("earth", "", ".*{east/north}ward_sea_water_velocity|{u/v}_?current|{u/v}os"),
        ("grid", "(surface_)?sea_water_(surface_)?{x/y}_velocity|{x/y}_sea_water_velocity", ""),
        ("polar", "{sea_water_speed/sea_water_velocity_\\w+_direction}", "water_{spd/dir}"),
        ("polar", "{sea_water_speed/direction_of_sea_water_velocity}", "{cspd/cdir}|{hcsp/hcdt}"),
        ("polar", "", "(sea_water_|current_)?{speed/dir(ection)?}"),
        ("earth", "", "{u/v}"),
    ),
    "wind": (
        (
            "earth",
            "",
            "{u/v}_?10_?(m)?|10{u/v}|{u/v}as|{u/v}grd_?10m.*|air_{u/v}|{u/v}_?wi?nd(_10m)?",
        ),
        (
            "earth",
            "",
            "wind_{u/v}|{u/v}-component_of_wind_height_above_ground|{east/north}ward_wind",
        ),
        ("grid", "", "{x/y}_wind(_10m)?"),
        ("earth", "{east/north}ward_wind", ""),
        ("grid", "{x/y}_wind|grid_{east/north}ward_wind", ""),
        ("polar", "wind_{speed/\\w+_direction}", "wind_{sp(ee)?d/dir(ection)?}|w{spd/dir}"),
    ),
}
_QUALITY = {
    "gdop": "gdop|hdop",
    "n_radials": "number_of_radials|n(um)?_radials",
    "n_sites": "number_of_sites|n(um)?_sites",
    "u_error": "ewcs|uacc|stdu|u_std|u_error|.*eastward.*_standard_error",
    "v_error": "nscs|vacc|stdv|v_std|v_error|.*northward.*_standard_error",
}
_OVERALL_FLAGS = "qcflag|(qc_)?primary_flag(_qc)?|qartod_primary_flag|prim|provider_flag|flag"
_RADAR_WORDS = r"radar|codar|seasonde|\bwera\b|\bhfr|buoy|moor|adcp"
_MODEL_WORDS = (
    r"model|hycom|nemo|glorys|mercator|roms|ncom|fvcom|forecast|analysis|cmems|copernicus"
)


class Components(NamedTuple):
    medium: str
    form: str  # earth, grid or polar
    first: str | None
    second: str | None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.first, self.second) if name]


def find_components(
    dataset: xr.Dataset, options: ReadOptions, want: str | None
) -> Components | None:
    """The variables that hold the wanted vectors; currents first if nothing is wanted."""
    media = ["wind"] if want == "wind" else ["current"] if want else ["current", "wind"]
    if options.variables:
        if missing := [name for name in options.variables if name not in dataset.variables]:
            raise InputError(f"no variable '{missing[0]}', which the setting 'variables' names")
        return Components(media[0], "earth", *options.variables)
    found = []
    for medium in media:
        for form, standard, usual in _FORMS[medium]:
            first, second = (
                next((name for name in names if _holds(dataset, name, medium)), None)
                for names in (named(dataset, _side(usual, n), _side(standard, n)) for n in (1, 2))
            )
            if (first and second) or ((first or second) and form != "polar"):
                found.append(Components(medium, form, first, second))
    if want == "wind" and not found and all(name in dataset for name in "uv"):
        about = f"{dataset['u'].attrs} {dataset['u'].dims}".lower()
        if not re.search("water|current|momentum|_rho|_u", about):  # plain u and v under [wind]
            found = [Components("wind", "earth", "u", "v")]
    return max(found, key=lambda one: len(one.names), default=None)


def _side(pattern: str, side: int) -> str:
    return re.sub(r"\{(.*?)/(.*?)\}", lambda found: found[side], pattern)


def _holds(dataset: xr.Dataset, name: str, medium: str) -> bool:
    """Whether nothing says that a variable with a fitting name is something else."""
    attrs = dataset.variables[name].attrs
    words = f"{attrs.get('standard_name', '')} {attrs.get('long_name', '')}".lower()
    if medium == "wind":
        return "stress" not in words
    return "U10" not in dataset.variables and not re.search(r"\b(\w+_)?wind\b", words)


def fields(dataset: xr.Dataset, found: Components, options: ReadOptions) -> Iterator[Field]:
    """One field, or one for each time where the positions move, as in a moving WRF nest."""
    name = found.names[0]
    if len({dataset.variables[one].dims for one in found.names}) > 1:
        raise InputError(f"{' and '.join(found.names)} lie on different grids")
    lat, lon = netcdf.positions(dataset, name, options)
    time, reference = netcdf.times(dataset, name, options)
    dims = dataset.variables[name].dims
    timed = time.dims + (() if reference is None else reference.dims)
    records = tuple(dim for dim in dims if dim in timed)
    grid = tuple(dim for dim in dims if dim in lat.dims + lon.dims and dim not in records)
    if len(grid) > 2 or len(records) > 2:
        raise InputError(f"{name} has too many dimensions: {', '.join(map(str, dims))}")
    fixed = surface_levels(dataset, name, records + grid, found.medium)
    sizes = {dim: dataset.sizes[dim] for dim in records}
    stamps, references = (
        None if one is None else one.set_dims(sizes).values.ravel() for one in (time, reference)
    )
    assert stamps is not None
    moving = [dim for dim in records if dim in lat.dims + lon.dims]
    if moving and not grid:  # a moored buoy that reports its own position
        lat, lon, moving = lat.median(), lon.median(), []
    elif moving and all((one == one.isel({moving[0]: 0})).all() for one in (lat, lon)):
        lat, lon, moving = lat.isel({moving[0]: 0}), lon.isel({moving[0]: 0}), []
    kind = "wind" if found.medium == "wind" else _kind(dataset, name, bool(grid))
    shape = {dim: dataset.sizes[dim] for dim in grid}
    for step in range(len(stamps)) if moving else [None]:
        here = {} if step is None else {moving[0]: step}
        layout = Layout(dataset, () if here else records, grid, fixed | here)
        own_lat, own_lon = (
            np.atleast_1d(one.isel(here, missing_dims="ignore").set_dims(shape).values)
            for one in (lat, lon)
        )
        which = slice(None) if step is None else slice(step, step + 1)
        field = Field(
            kind,
            stamps[which],
            own_lat,
            own_lon,
            partial(_vectors, layout, found, options, own_lat, own_lon),
            None if references is None else references[which],
            WHOLE if len(found.names) == 2 else FIRST_PART if found.first else SECOND_PART,
            stations=own_lat.ndim == 1 and own_lat.size < 100,
        )
        field.quality = partial(_quality, layout, found, options, field.everywhere)
        yield field


def _kind(dataset: xr.Dataset, name: str, gridded: bool) -> str:
    about = " ".join(str(value)[:300] for value in dataset.attrs.values()).lower()
    if not gridded or re.search(_RADAR_WORDS, about) or named(dataset, _QUALITY["gdop"]):
        return "totals"
    return "model" if re.search(_MODEL_WORDS, about) or name in ("uo", "water_u") else "totals"


def speeds(
    layout: Layout, name: str, medium: str, options: ReadOptions, records: slice, window: Window
) -> NDArray[np.float32]:
    """A variable in m/s."""
    stated = str(layout.dataset.variables[name].attrs.get("units", "")).strip()
    scale = units.speed_factor(stated, options.speed_unit)
    return units.to_speed(layout.read(name, records, window), scale, medium)


def _vectors(
    layout: Layout,
    found: Components,
    options: ReadOptions,
    lat: NDArray,
    lon: NDArray,
    records: slice,
    window: Window,
) -> NDArray[np.complex64]:
    dataset = layout.dataset

    def component(name: str | None) -> NDArray | int:
        return speeds(layout, name, found.medium, options, records, window) if name else 0

    if found.form == "polar":
        attrs = dataset.variables[found.second].attrs
        stated = (
            units.stated_sense(str(attrs.get(key, ""))) for key in ("standard_name", "long_name")
        )
        usual = options.direction or ("from" if found.medium == "wind" else "to")
        degrees = layout.read(found.names[1], records, window)
        degrees = np.degrees(degrees) if "rad" in str(attrs.get("units")) else degrees
        vectors = units.from_polar(
            component(found.first), degrees, next(filter(None, stated), usual)
        )
    else:
        vectors = np.asarray(component(found.first) + 1j * component(found.second), np.complex64)
    if _follows_grid(dataset, found):
        vectors *= _turn(layout, lat, lon, records, window)
    return units.plausible(vectors, found.medium)


def _follows_grid(dataset: xr.Dataset, found: Components) -> bool:
    attrs = dataset.variables[found.names[0]].attrs
    standard = str(attrs.get("standard_name"))
    if found.form == "polar" or attrs.get("GRIB_uvRelativeToGrid") == 1:
        return found.form != "polar"
    if re.match(r"(surface_)?(east|north)ward_", standard):
        return False
    # WRF's and ROMS's winds follow their grids and do not say so.
    wrf = "MAP_PROJ" in dataset.attrs and found.names[0] in ("U10", "V10")
    roms = "xi_rho" in dataset.variables[found.names[0]].dims and found.first == "Uwind"
    return wrf or roms or found.form == "grid" or bool(re.search(r"^grid_|(^|_)[xy]_", standard))


def _turn(layout: Layout, lat: NDArray, lon: NDArray, records: slice, window: Window) -> NDArray:
    dataset = layout.dataset
    if {"COSALPHA", "SINALPHA"} <= dataset.variables.keys():
        cos, sin = (layout.read(name, records, window) for name in ("COSALPHA", "SINALPHA"))
        return cos + 1j * sin
    across = [re.fullmatch(r"(?i)x\w?|r?lon\w*|west_east", str(dim)) for dim in layout.grid]
    axis = 0 if across[:1] and across[0] and not across[-1] else 1
    turn = grid_turn(lat, lon, window, axis=axis)
    x = dataset.variables.get(layout.grid[axis])
    return -turn if x is not None and np.median(np.diff(x.values)) < 0 else turn


def _quality(
    layout: Layout, found: Components, options: ReadOptions, window: Window
) -> dict[str, NDArray]:
    """The provider's measures of geometry and error, and its flag on the QARTOD scale."""
    dataset = layout.dataset
    dims = set(dataset.variables[found.names[0]].dims)

    def present(pattern: str) -> list[str]:
        return [
            name for name in named(dataset, pattern) if set(dataset.variables[name].dims) <= dims
        ]

    def read(name: str) -> NDArray:
        return layout.read(name, slice(None), window).astype(np.float32)

    quality = {}
    for measure, pattern in _QUALITY.items():
        for name in present(pattern)[:1]:
            values, unit = read(name), str(dataset.variables[name].attrs.get("units", ""))
            if "error" in measure:
                values *= units.factor(unit, "m/s") or np.nan
                values[values >= units.NO_ESTIMATE_M_S] = np.nan
            elif unit.lower().startswith("deg"):  # IMOS gives the angle at which the beams cross
                values = 1 / np.maximum(np.abs(np.sin(np.radians(values))), 0.01)
            quality[measure] = np.where(
                (values < 0) | (values == 999) | (values > 1e9), np.nan, values
            )
    if "gdop" not in quality and len(parts := present("dopx|dopy")) == 2:
        quality["gdop"] = np.hypot(*map(read, parts))
    if counts := [np.nan_to_num(read(name)) for name in present(r"seasonde_lluv_s\d+cn")]:
        quality |= {"n_radials": sum(counts), "n_sites": np.count_nonzero(counts, axis=0)}
    own = "|".join(f"{re.escape(name)}_(qc|quality_control|qc_agg|flag)" for name in found.names)
    listed = " ".join(
        str(dataset[name].attrs.get("ancillary_variables", "")) for name in found.names
    )
    described = [
        name
        for name in present(".*")
        if name in re.split(r"[\s,]+", listed) and "flag_values" in dataset.variables[name].attrs
    ]
    names = present(_OVERALL_FLAGS)[:1] or present(own) + described
    flags = [translate(read(name), name, dataset.variables[name].attrs) for name in names]
    flags += [from_vector_flag(read(name)) for name in present("seasonde_lluv_vflg|vector_flag")]
    if flags:
        quality["provider_flag"] = overall(np.array(np.broadcast_arrays(*flags)))
    return quality
