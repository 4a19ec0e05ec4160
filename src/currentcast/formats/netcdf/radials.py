"""Radials in NetCDF, as hfradarpy and the European node write them."""

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats import units
from currentcast.formats.description import Description, Variable
from currentcast.formats.lluv.parsing import Header, as_radials
from currentcast.formats.options import ReadOptions
from currentcast.formats.provider_flags import OVERALL_FLAGS, translate
from currentcast.formats.resolve.positions import find_positions
from currentcast.formats.resolve.times import find_clock
from currentcast.radar.radials import Radials

_STANDARD_NAME = "radial_sea_water_velocity_(away_from|toward)_instrument"
# The stored heading is passed over: hfradarpy writes it a tenth of its size.
_COLUMNS = frozendict(VFLG="vector_flag", BEAR="bearing|bear", RNGE="range|rnge")


def radial_velocity(file: Description) -> Variable | None:
    """The variable of radial velocity, if there is one."""
    return next(iter(file.named("rdva", standard=_STANDARD_NAME)), None)


def netcdf_radials(file: Description) -> Radials:
    """Read a table of radials, or a grid of range by bearing."""
    if (velocity := radial_velocity(file)) is None:
        raise InputError("no radial velocity among its variables")
    time = find_clock(file, velocity, ReadOptions()).time
    if time.size != 1:
        raise InputError(f"radials of {time.size} times; one file should hold one")
    if (positions := find_positions(file, velocity, (), ReadOptions())) is None:
        raise InputError("no latitude and longitude")

    def column(variable: Variable) -> NDArray:
        values = variable.read(velocity.dims).astype(float)
        return np.broadcast_to(values, tuple(velocity.sizes.values())).ravel()

    variables = {"LATD": positions.lat, "LOND": positions.lon, "VELO": velocity.valid()}
    variables |= {code: one for code, names in _COLUMNS.items() for one in file.named(names)[:1]}
    columns = {code: column(variable) for code, variable in variables.items()}
    for flag in file.named(*OVERALL_FLAGS)[:1]:
        columns["PRIM"] = translate(column(flag), flag.name, flag.attrs)
    sign = 1 if "toward" in velocity.standard_name else -1
    scale = sign * units.speed_factor(velocity.units, None)
    columns["VELO"] = units.to_speed(columns["VELO"], scale, "current")
    present = np.isfinite(columns["VELO"])
    columns = {code: values[present] for code, values in columns.items()}
    return as_radials(_header(file), time.read().ravel()[0], columns)


def _header(file: Description) -> Header:
    """hfradarpy keeps the LLUV header as attributes; the European node has names of its own."""
    keys = {str(key): str(value) for key, value in file.attrs.items()}
    keys.setdefault("Site", keys.get("platform_code", "").split("-")[-1])
    if len(site := file.named("SLTR", "SLNR")) == 2:
        keys.setdefault("Origin", " ".join(str(one.read(())) for one in site))
    return Header(keys)
