"""The points of an operator's grid."""

import io
import re

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Variable
from currentcast.formats.lluv.parsing import MAX_BYTES
from currentcast.formats.lluv.totals import describe_lluv, describe_wera
from currentcast.formats.options import ReadOptions
from currentcast.formats.resolve.components import find_components
from currentcast.formats.resolve.positions import find_positions
from currentcast.formats.sources import Source
from currentcast.radar.geometry import position_keys, wrapped
lazy from currentcast.formats.netcdf.dataset import open_netcdf
lazy from currentcast.formats.tables.cells import decode
lazy from currentcast.formats.tables.delimited import columns_of

MAX_POINTS = 1_000_000
_DISABLED_BIT = 1  # of the flag in a SeaSonde grid, as in VFLG
_NUMBER = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
# The last header line of a SeaSonde grid counts the rows of x, y, flag, longitude and latitude.
_SEASONDE = re.compile(
    rf"(?m)^[ \t]*(\d+)[ \t]*!.*\n(?=[ \t]*(?:{_NUMBER}[ \t]+){{4}}{_NUMBER}\s+!)"
)


def grid_points(source: Source) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each point once, in the file's order."""
    if source.format in ("lluv", "wera"):
        describe = describe_lluv if source.format == "lluv" else describe_wera
        lat, lon = _described(describe(source.read(MAX_BYTES)))
    elif source.format == "netcdf":
        with open_netcdf(source) as file:
            lat, lon = _described(file)
    else:
        lat, lon = _listed(source)
    placed = (np.abs(lat) <= 90) & (np.abs(lon) <= 360)
    lat, lon = lat[placed], wrapped(lon[placed])
    first = np.sort(np.unique(position_keys(lat, lon, 5), return_index=True)[1])
    if not 0 < len(first) <= MAX_POINTS:
        raise InputError(f"a grid of {len(first):,} points; it needs from 1 to {MAX_POINTS:,}")
    return lat[first], lon[first]


def is_seasonde_grid(head: bytes) -> bool:
    return bool(_SEASONDE.search(head.decode("latin-1").replace("\r\n", "\n").replace("\r", "\n")))


def _listed(source: Source) -> tuple[NDArray, NDArray]:
    if is_seasonde_grid(source.head):
        return _seasonde(decode(source, MAX_BYTES))
    start = source.head.decode("latin-1").replace("\r", "\n").lstrip("\xef\xbb\xbf")
    bare = re.fullmatch(r"[-+\d.eE\s]+", re.sub(r"(?m)^\s*[%#].*\n", "", start))
    if not bare or re.search(r"(?im)^[%#]\W*l(at|on)\w*\W+l(at|on)", start):
        table = columns_of(source, ("lat", "lon"))
        return table["lat"].to_numpy(), table["lon"].to_numpy()
    # HFR_Progs' grid files have no header, and longitude first.
    text = io.StringIO(decode(source, MAX_BYTES))
    try:
        lon, lat = np.loadtxt(text, comments=("%", "#"), ndmin=2, unpack=True)
    except ValueError:
        raise InputError("a grid without a header must have two columns: lon lat") from None
    if (np.abs(lat) > 90).any():
        raise InputError("a grid without a header must have longitude first; or add 'lat lon'")
    return lat, lon


def _seasonde(text: str) -> tuple[NDArray, NDArray]:
    """The points of a combine grid that are not disabled."""
    header = _SEASONDE.search(text)
    assert header
    try:
        rows = io.StringIO(text[header.end() :])
        flag, lon, lat = np.loadtxt(rows, comments="!", usecols=(2, 3, 4), ndmin=2, unpack=True)
    except ValueError:
        raise InputError("a damaged row in the SeaSonde grid") from None
    if len(lat) < int(header[1]):
        raise InputError(f"cut short: {len(lat)} of the {header[1]} points announced")
    enabled = (flag.astype(int) & _DISABLED_BIT) == 0
    return lat[enabled], lon[enabled]


def _described(file: Description) -> tuple[NDArray, NDArray]:
    """All points of a totals file, seen or not; or those of a grid file that its mask calls sea."""
    found = find_components(file, ReadOptions(), "totals")
    masks = [] if found else file.named("mask_sea|sea_?mask|mask_rho", standard="sea_binary_mask")
    # Where there is nothing but coordinates, a variable on all of them stands in.
    anywhere = Variable("", {dim: n for one in file for dim, n in one.sizes.items()}, np.asarray)
    variable = [*(found.held if found else masks), anywhere][0]
    if (positions := find_positions(file, variable, (), ReadOptions())) is None:
        raise InputError("no latitude and longitude")
    dims, shape = tuple(positions.sizes), tuple(positions.sizes.values())
    if np.prod(shape) > 20 * MAX_POINTS:
        raise InputError(f"a grid of more than {MAX_POINTS:,} points")
    lat, lon = np.broadcast_arrays(positions.lat.read(dims), positions.lon.read(dims))
    if masks:
        lat = np.where(masks[0].read(dims) > 0.5, lat, np.nan)
    return lat.ravel(), lon.ravel()
