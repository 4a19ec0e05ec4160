"""Radials in NetCDF, as hfradarpy and the European node write them."""

import numpy as np
import xarray as xr

from currentcast.core.errors import InputError
from currentcast.formats import units
from currentcast.formats.lluv.parsing import Header, as_radials
from currentcast.formats.netcdf.dataset import named, positions, times
from currentcast.formats.options import ReadOptions
from currentcast.formats.provider_flags import OVERALL_FLAGS, translate
from currentcast.radar.radials import Radials

_STANDARD_NAME = "radial_sea_water_velocity_(away_from|toward)_instrument"


def velocity_name(dataset: xr.Dataset) -> str | None:
    """The variable of radial velocity, if there is one."""
    return next(iter(named(dataset, "rdva", _STANDARD_NAME)), None)


def netcdf_radials(dataset: xr.Dataset) -> Radials:
    """Read a table of radials, or a grid of range by bearing."""
    if (name := velocity_name(dataset)) is None:
        raise InputError("no radial velocity among its variables")
    velocity = dataset.variables[name]
    time, _ = times(dataset, name, ReadOptions())
    if time.size != 1:
        raise InputError(f"radials of {time.size} times; one file should hold one")
    lat, lon = positions(dataset, name, ReadOptions())
    variables = {"LATD": lat, "LOND": lon, "VELO": velocity}
    # The stored heading is passed over: hfradarpy writes it a tenth of its size.
    for code, pattern in (
        ("VFLG", "vector_flag"),
        ("BEAR", "bearing|bear"),
        ("RNGE", "range|rnge"),
    ):
        if names := named(dataset, pattern):
            variables[code] = dataset.variables[names[0]]
    columns = {
        code: variable.to_base_variable().set_dims(velocity.sizes).values.astype(float).ravel()
        for code, variable in variables.items()
    }
    for flag in named(dataset, OVERALL_FLAGS)[:1]:
        values = dataset.variables[flag].to_base_variable().set_dims(velocity.sizes).values
        columns["PRIM"] = translate(values.ravel(), flag, dataset.variables[flag].attrs)
    sign = 1 if "toward" in str(velocity.attrs.get("standard_name")) else -1
    scale = sign * units.speed_factor(velocity.attrs.get("units"), None)
    columns["VELO"] = units.to_speed(columns["VELO"], scale, "current")
    present = np.isfinite(columns["VELO"])
    columns = {code: values[present] for code, values in columns.items()}
    return as_radials(_header(dataset), time.values.ravel()[0], columns)


def _header(dataset: xr.Dataset) -> Header:
    """hfradarpy keeps the LLUV header as attributes; the European node has names of its own."""
    keys = {str(key): str(value) for key, value in dataset.attrs.items()}
    keys.setdefault("Site", keys.get("platform_code", "").split("-")[-1])
    if {"SLTR", "SLNR"} <= dataset.variables.keys():
        keys.setdefault(
            "Origin", " ".join(str(dataset[n].values.flat[0]) for n in ("SLTR", "SLNR"))
        )
    return Header(keys)
