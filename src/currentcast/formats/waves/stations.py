"""The names and positions of buoys whose files do not hold them."""

import re

import numpy as np

from currentcast.core.errors import InputError
from currentcast.core.files import redact
from currentcast.formats.resolve.positions import station_name
from currentcast.formats.sources import Location
from currentcast.formats.tables.delimited import read_table

type Stations = dict[str, tuple[float, float]]


def read_stations(path: Location) -> Stations:
    """A station,lat,lon table, by name in upper case."""
    table = read_table(path, ["station", "lat", "lon"])
    stations: Stations = {}
    for name, *place in table[["station", "lat", "lon"]].itertuples(index=False):
        if name and stations.setdefault(station_name(name), tuple(place)) != tuple(place):
            raise InputError(f"{redact(path)}: station '{name}' has two positions")
    return stations


def name_in(path: Location, stations: Stations) -> str:
    """The station that a file, or else its folder, is named after: 42001h2008.txt.gz is 42001."""
    parts = redact(path).upper().replace("\\", "/").split("/")
    for part in parts[:-3:-1]:
        pattern = r"(?<![A-Z0-9]){}(?![A-Z0-9])|^{}[A-Z0-9]?(19|20)\d\d"
        found = [
            name for name in stations if re.search(pattern.replace("{}", re.escape(name)), part)
        ]
        if found:
            return max(found, key=len)
    return re.sub(r"(?<=^\w{5})\w(19|20)\d\d.*|\..*", "", parts[-1])


def locate(names: list[str], stations: Stations, default: tuple[float, float] | None) -> np.ndarray:
    """Latitudes and longitudes (2, station); NaN where neither the table nor the default tells."""
    fallback = default if default and len(names) == 1 else (np.nan, np.nan)
    return np.array([stations.get(name, fallback) for name in names], float).T
