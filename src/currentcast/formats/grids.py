"""The points of an operator's grid."""

import io
import re

import numpy as np
from numpy.typing import NDArray
lazy import xarray as xr

from currentcast.core.errors import InputError
from currentcast.formats.lluv.parsing import MAX_BYTES
from currentcast.formats.options import ReadOptions
from currentcast.formats.sources import Source
from currentcast.formats.tables.delimited import decode, parse_table, require
from currentcast.formats.tables.fields import lluv_field, wera_field
from currentcast.radar.geometry import position_keys, wrapped
lazy from currentcast.formats.netcdf.dataset import named, open_netcdf, positions
lazy from currentcast.formats.netcdf.names import find_components

MAX_POINTS = 1_000_000


def grid_points(source: Source) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each point once, in the file's order."""
    if source.format in ("lluv", "wera"):
        parse = lluv_field if source.format == "lluv" else wera_field
        field = parse(source.read(MAX_BYTES))
        lat, lon = field.lat, field.lon
    elif source.format == "netcdf":
        lat, lon = _from_netcdf(source)
    else:
        lat, lon = _from_text(decode(source))
    placed = (np.abs(lat) <= 90) & (np.abs(lon) <= 360)
    lat, lon = lat[placed], wrapped(lon[placed])
    first = np.sort(np.unique(position_keys(lat, lon, 5), return_index=True)[1])
    if not 0 < len(first) <= MAX_POINTS:
        raise InputError(f"a grid of {len(first):,} points; it needs from 1 to {MAX_POINTS:,}")
    return lat[first], lon[first]


def _from_text(text: str) -> tuple[NDArray, NDArray]:
    bare = re.sub(r"(?m)^\s*[%#].*\n", "", text[:10_000])
    if not re.fullmatch(r"[-+\d.eE\s]+", bare) or re.search(
        r"(?im)^[%#]\W*l(at|on)\w*\W+l(at|on)", text[:10_000]
    ):
        table = parse_table(text, ReadOptions(), only=("lat", "lon"))
        require(table, ("lat", "lon"))
        return table["lat"].to_numpy(), table["lon"].to_numpy()
    # HFR_Progs' grid files have no header, and longitude first.
    try:
        lon, lat = np.loadtxt(io.StringIO(text), comments=("%", "#"), ndmin=2, unpack=True)
    except ValueError:
        raise InputError("a grid without a header must have two columns: lon lat") from None
    if (np.abs(lat) > 90).any():
        raise InputError("a grid without a header must have longitude first; or add 'lat lon'")
    return lat, lon


def _from_netcdf(source: Source) -> tuple[NDArray, NDArray]:
    """All points of a totals file, seen or not; or those of a grid file that its mask calls sea."""
    with open_netcdf(source) as dataset:
        found = find_components(dataset, ReadOptions(), "totals")
        masks = named(dataset, "mask_sea|sea_?mask|mask_rho", "sea_binary_mask")
        names = found.names if found else masks
        if not names:  # nothing but coordinates: a variable on all of them stands in
            dataset = dataset.assign(anywhere=xr.Variable((), 0).set_dims(dataset.sizes))
        lat, lon = positions(dataset, names[0] if names else "anywhere", ReadOptions())
        if lat.size * (1 if lat.dims == lon.dims else lon.size) > 20 * MAX_POINTS:
            raise InputError(f"a grid of more than {MAX_POINTS:,} points")
        if masks and not found:
            lat = lat.where(dataset.variables[masks[0]] > 0.5)
        sizes = {**lat.sizes, **lon.sizes}
        return lat.set_dims(sizes).values.ravel(), lon.set_dims(sizes).values.ravel()
