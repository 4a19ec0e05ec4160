"""Which variables of a NetCDF file hold its currents or its wind."""

import re
from typing import NamedTuple

import xarray as xr

from currentcast.core.errors import InputError
from currentcast.formats.netcdf.dataset import named
from currentcast.formats.options import ReadOptions

# Each form has the standard names and the usual names of its two variables, best first.
# {a/b} reads as a for the first variable and b for the second.
_FORMS = {
    "current": (
        ("earth", "(surface_)?{east/north}ward_sea_water_velocity", "{u/v}_{east/north}ward"),
        ("earth", "", "{u/v}o|{u/v}cur|{ew/ns}ct|water_{u/v}|ss{u/v}|{u/v}total|{u/v}_?(vel|comp)"),
        ("earth", "", ".*{east/north}ward_sea_water_velocity|{u/v}_?current|{u/v}os"),
        ("earth", "", "{u/v}_velocity|surf_{u/v}|{east/north}(ward)?_vel(ocity)?"),
        ("grid", "(surface_)?sea_water_(surface_)?{x/y}_velocity|{x/y}_sea_water_velocity", ""),
        ("polar", r"{sea_water_speed/sea_water_velocity_\w+_direction}", "water_{spd/dir}"),
        ("polar", "{sea_water_speed/direction_of_sea_water_velocity}", "{cspd/cdir}|{hcsp/hcdt}"),
        ("earth", "", "{u/v}"),
        ("polar", "", "(sea_water_|current_)?{speed/dir(ection)?}"),
    ),
    "wind": (
        ("earth", "", "{u/v}_?10_?m?|10{u/v}|{u/v}as|{u/v}grd_?10m.*|{u/v}wind_{east/north}ward"),
        ("earth", "", "air_{u/v}|{u/v}_?wi?nd(_10m)?|wind_{u/v}|{east/north}ward_wind"),
        ("earth", "", "{u/v}-component_of_wind_height_above_ground"),
        ("earth", "", "wnd_{u/v}cmp_height_above_ground|wnd{e/n}wd|var{165/166}"),
        ("grid", "", "{x/y}_wind_10m|{x/y}_wind"),
        ("earth", "{east/north}ward_wind", ""),
        ("grid", "{x/y}_wind|grid_{east/north}ward_wind", ""),
        ("polar", r"wind_{speed/\w+_direction}", "wind_{sp(ee)?d/dir(ection)?}|w{spd/dir}"),
    ),
}
# The last resort: what long names say, in lower case.
_WAY = "{(eastward|zonal|u)/(northward|meridional|v)}"
_DESCRIBED = {
    "current": rf"(surface )?{_WAY} (surface |sea |water )*(current|velocity)( velocity)?",
    "wind": rf"(10 ?m(et..)? )?{_WAY}[ -](component of )?wind( component)?( at 10 ?m)?",
}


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
    for medium in () if found else media:
        first, second = (_described(dataset, _side(_DESCRIBED[medium], n)) for n in (1, 2))
        if first and second:
            found.append(Components(medium, "earth", first, second))
    if want == "wind" and not found and all(name in dataset for name in "uv"):
        about = f"{dataset['u'].attrs} {dataset['u'].dims}".lower()
        if not re.search("water|current|momentum|_rho|_u", about):  # plain u and v under [wind]
            found = [Components("wind", "earth", "u", "v")]
    return max(found, key=lambda one: len(one.names), default=None)


def _side(pattern: str, side: int) -> str:
    return re.sub(r"\{(.*?)/(.*?)\}", lambda found: found[side], pattern)


def _described(dataset: xr.Dataset, pattern: str) -> str | None:
    names = {str(v.attrs.get("long_name")).lower(): str(name) for name, v in dataset.items()}
    return next((name for words, name in names.items() if re.fullmatch(pattern, words)), None)


def _holds(dataset: xr.Dataset, name: str, medium: str) -> bool:
    """Whether nothing says that a variable with a fitting name is something else."""
    attrs = dataset.variables[name].attrs
    words = f"{attrs.get('standard_name', '')} {attrs.get('long_name', '')}".lower()
    if medium == "wind":
        return "stress" not in words
    aloft = name in ("U", "V", "u", "v") and named(dataset, "u10")  # a weather model's levels
    return bool(re.search("water|current", words)) or not (aloft or "wind" in words)
