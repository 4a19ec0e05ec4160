"""Which variables hold the currents or the wind."""

import re
from dataclasses import dataclass
from functools import cache

from currentcast.core.errors import InputError
from currentcast.formats.description import ROW, Description, Variable, labels
from currentcast.formats.options import ReadOptions
from currentcast.formats.units import factor

WIND_HEIGHT_M, HIGHEST_WIND_M = 10.0, 50.0

# The usual names and the standard names of each pair of variables, best first.
# {a/b} reads as a for the first variable and b for the second.
_PAIRS = frozendict(
    current=(
        ("{u/v}_?tot(al)?", ""),  # beside a total, uo is the circulation without tide and waves
        ("{u/v}_sur(f|face)?_{east/north}ward", "surface_{east/north}ward_sea_water_velocity"),
        ("{u/v}_{east/north}ward", "(baroclinic_)?{east/north}ward_(sea_)?water_velocity"),
        ("{u/v}_sur(f|face)?|surf_{u/v}|ss{u/v}|{u/v}os|{sozocrtx/somecrty}", ""),
        ("{u/v}o|{u/v}cur|{ew/ns}ct|water_{u/v}|{u/v}[-_]?(vel|comp)|{u/v}_?current", ""),
        (".*{east/north}ward_sea_water_velocity|{u/v}_velocity|{vozocrtx/vomecrty}|{u/v}oce", ""),
        ("{east/north}(ward)?_vel(ocity)?|vel(ocity)?_{east/north}|{u_1205/v_1206}", ""),
        ("", "(surface_)?(sea_water_(surface_)?{x/y}|{x/y}_sea_water)_velocity(_at_._location)?"),
        ("{u/v}", ""),
        ("{u/v}bar", ""),
    ),
    wind=(
        ("{u/v}_?10_?m?|10{u/v}|{u/v}as|{u/v}grd_?10m.*|{u/v}wind_{east/north}ward", ""),
        ("air_{u/v}|{u/v}_?wi?nd(_10m|_speed)?|wind_{u/v}|{east/north}ward_wind|wind{x/y}", ""),
        ("{u/v}-component_of_wind_height_above_ground", ""),
        ("wnd_{u/v}cmp_height_above_ground|wnd{e/n}wd|var{165/166}|wsp{e/n}", ""),
        ("{x/y}_wind_10m", ""),
        ("", "{east/north}ward_wind"),
        ("{x/y}_wind", "{x/y}_wind|grid_{east/north}ward_wind"),
    ),
)
_POLAR_PAIRS = frozendict(
    current=(
        (
            "water_{spd/dir}|c{spd/dir}|hc{sp/dt}",
            r"{sea_water_speed/(sea_water_(velocity_)?\w+_direction|direction_of_sea_water_velocity)}",
        ),
        ("(sea_water_|current_)?{speed/dir(ection)?}", ""),
    ),
    wind=(
        ("{wind/wdir}_10maboveground|{si/wdir}10|wind_{speed/direction}_10m", ""),
        ("wind_{speed/direction_from_which_blowing}_height_above_ground", ""),
        ("wind_{sp(ee)?d/dir(ection)?}|w{spd/dir}", r"wind_{speed/(\w+_)?direction}"),
    ),
)
# The last resort: what long names say, in lower case.
_WAY = "{(eastward|zonal|u)/(northward|meridional|v)}"
_LONG_NAMES = frozendict(
    current=rf"(surface )?{_WAY} (surface |sea |water )*(current|velocity)( velocity)?",
    wind=rf"(10 ?m(et..)? )?{_WAY}[ -](component of )?wind( component)?( at 10 ?m)?",
)
_NO_VELOCITY = re.compile(
    r"stress|gust|spread|standard (deviation|error)|variance|uncertainty|anomaly|\bflag"
)
_PART = re.compile(r"due to|geostrophic|(?<!navier.)stokes|ekman|\btid(e|al)\b|bottom (cur|vel)")
_DEPTH_MEAN = re.compile(r"(depth|vertical(ly)?)[ -](averag|integr|mean)|barotropic|^[uv]bar\b")
_WATER = re.compile(r"water|current|ocean|momentum")
_HEIGHT = re.compile(r"^[uv]_?(\d{2,4})\b|^(\d{2,3})[uv]\b|(?<![\d.])(\d+) ?m(?:et|above|\b(?!.s))")


@dataclass(frozen=True)
class Components:
    """Two components, or a speed and a direction. A file may hold just one component."""

    medium: str  # current or wind
    polar: bool
    first: Variable | None
    second: Variable | None

    @property
    def held(self) -> list[Variable]:
        return [variable for variable in (self.first, self.second) if variable]


def find_components(file: Description, options: ReadOptions, want: str | None) -> Components | None:
    """The variables that hold the wanted vectors; currents first if nothing is wanted."""
    media = ["wind"] if want == "wind" else ["current"] if want else ["current", "wind"]
    if options.variables:
        return _as_set(file, options.variables, media)
    lone = None
    for medium in media:
        for polar, table in ((False, _PAIRS), (True, _POLAR_PAIRS)):
            for usual, standard in table[medium]:
                first, second = (
                    [one for one in _fitting(file, usual, standard, n) if _is(file, one, medium)]
                    for n in (1, 2)
                )
                if first and second:
                    return Components(
                        medium, polar, _best(first, medium, 1), _best(second, medium, 2)
                    )
                if (one := first or second) and not polar and one[0].dims != (ROW,):
                    sides = (one[0], None) if first else (None, one[0])
                    lone = lone or Components(medium, False, *sides)
    for medium in () if lone else media:
        first, second = (
            [
                one
                for one in file
                if re.fullmatch(_side(_LONG_NAMES[medium], n), one.text("long_name").lower())
                and _is(file, one, medium)
            ]
            for n in (1, 2)
        )
        if first and second:
            return Components(medium, False, _best(first, medium, 1), _best(second, medium, 2))
    for names in (("u", "v"), ("speed", "direction")) if want == "wind" else ():
        plain = [one for name in names for one in file.named(name)[:1] if _is(file, one, "wind")]
        if len(plain) == 2 and not _WATER.search(plain[0].words) and not file.convention:
            return Components("wind", "speed" in names, *plain)
    return lone


def passed_over(file: Description) -> list[str]:
    """The variables that are named like a velocity but are something else, with the reason."""
    return [
        f"{one.label} {reason}"
        for one in file
        if one.words
        and (reason := _other_quantity(one))
        and (
            _rank(one, "current", 1)
            or _rank(one, "wind", 1)
            or re.search("velocity|wind", one.words)
        )
    ]


def stated_height(variable: Variable) -> float | None:
    """The height in metres that a wind's name or long name gives, as u100 does."""
    found = _HEIGHT.search(f"{variable.name.lower()} {variable.words}")
    found = found or _HEIGHT.search(variable.name.lower().replace("_", " "))
    return float(found[found.lastindex or 0]) if found else None


def is_depth_mean(variable: Variable) -> bool:
    return bool(_DEPTH_MEAN.search(f"{variable.name.lower()} {variable.words}"))


def _as_set(file: Description, names: tuple[str, str], media: list[str]) -> Components:
    if missing := [name for name in names if name not in file.variables]:
        raise InputError(f"no variable '{missing[0]}', which the setting 'variables' names")
    first, second = (file.variables[name] for name in names)
    windy = "wind" in f"{first.name.lower()} {first.words}" or _rank(first, "wind", 1)
    polar = re.search(r"(?i)^deg|^rad|°", second.units) or (
        not factor(second.units, "m/s") and "dir" in f"{second.name.lower()} {second.words}"
    )
    return Components(media[-1] if windy else media[0], bool(polar), first, second)


@cache
def _side(pattern: str, side: int) -> str:
    return re.sub(r"\{(.*?)/(.*?)\}", lambda found: found[side], pattern)


def _fitting(file: Description, usual: str, standard: str, side: int) -> list[Variable]:
    return file.named(_side(usual, side), standard=_side(standard, side))


def _rank(variable: Variable, medium: str, side: int) -> int:
    """How usual a name is, from 0 for one that is not."""
    pairs = _PAIRS[medium] + _POLAR_PAIRS[medium]
    fits = (re.fullmatch(_side(usual, side), variable.name, re.I) for usual, _ in pairs)
    return next((len(pairs) - n for n, fit in enumerate(fits) if fit), 0)


def _other_quantity(variable: Variable) -> str | None:
    """Why a variable is no whole velocity, if it says so."""
    about = f"{variable.words} {variable.text('cell_methods').replace('_', ' ')}"
    if found := _NO_VELOCITY.search(about):
        return f"is no velocity ({found[0]})"
    if variable.text("GRIB_dataType") == "es":
        return "is no velocity (spread)"
    about = variable.standard_name.replace("_", " ") or variable.words
    if _PART.search(about) and not re.search(r"total|\+|includ|with", about):
        return "is one part of the current"
    height = stated_height(variable) if "wind" in variable.words else None
    return f"is {height:g} m up" if height and height > HIGHEST_WIND_M else None


def _is(file: Description, variable: Variable, medium: str) -> bool:
    """Whether nothing says that a variable with a fitting name is something else."""
    if not variable.numeric or _other_quantity(variable):
        return False
    if medium == "wind":
        return (stated_height(variable) or 0) <= HIGHEST_WIND_M
    if _WATER.search(variable.words):
        return True
    # Beside a 10 m wind, a weather model's U is the wind on its levels.
    aloft = any(one.dims != variable.dims for one in file.named("u10"))
    return not ("wind" in variable.words or (aloft and variable.name.lower() in ("u", "v")))


def _best(candidates: list[Variable], medium: str, side: int) -> Variable:
    def merit(one: Variable) -> tuple[float, ...]:
        off = abs((stated_height(one) or WIND_HEIGHT_M) - WIND_HEIGHT_M) * (medium == "wind")
        return not is_depth_mean(one), -off, _rank(one, medium, side), "surface" in one.words

    if len(candidates) == 1:
        return candidates[0]
    best = [one for one in candidates if merit(one) == max(map(merit, candidates))]
    if len(best) > 1:
        raise InputError(
            f"each of {labels(best)} could be the {medium}; "
            "set variables = ['east', 'north'] to the pair that is"
        )
    return best[0]
