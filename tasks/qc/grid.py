"""The cells on which radials are combined: the operator's grid, or a lattice round the sites."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import xarray as xr
from numpy.typing import NDArray
lazy import shapely

from currentcast.config.region import Radar, Region
from currentcast.core.arrays import Degrees
from currentcast.core.digests import digest
from currentcast.core.errors import InputError
from currentcast.core.files import redact
from currentcast.feeds.listing import list_files
from currentcast.formats.reading import read_grid
from currentcast.formats.sources import opened
from currentcast.radar.geometry import spacing_km
from currentcast.radar.radials import Radials
from currentcast.records.currents import Sites
from currentcast.store.catalogue import GRID
from currentcast.store.history import read_cells
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.partitions import read_partition, write_partition
from currentcast.tasks.shared.cells import Cells
lazy from currentcast.formats.coast import MAX_BYTES, land_polygons
lazy from currentcast.radar.grid import lattice

type OnLand = Callable[[Degrees, Degrees], NDArray[np.bool_]]

MOVED_DEGREES, REACH_MARGIN = 0.05, 1.1
RADIUS_IN_CELLS = 1.5


@dataclass(frozen=True)
class Grid:
    ids: NDArray[np.intp]
    lat: Degrees
    lon: Degrees
    radius_km: float
    sites: Sites


def sites_of(files: Iterable[Radials], stored: Sites) -> Sites:
    """The stored sites, with new ones added and those that moved or see clearly further revised."""
    sites = dict(stored)
    for file in files:
        reach = float(np.nanmax(file.range_km, initial=0))
        lat, lon, before = sites.get(file.site, (np.inf, np.inf, 0))
        moved = max(abs(lat - file.site_lat), abs(lon - file.site_lon)) > MOVED_DEGREES
        if len(file) and (moved or reach > before):
            sites[file.site] = [
                float(file.site_lat),
                float(file.site_lon),
                round(REACH_MARGIN * reach, 1),
            ]
    return sites


def land_version(radar: Radar) -> str:
    """A fingerprint of the user's coastline, which changes with its content and not its place."""
    if not radar.land:
        return ""

    with opened(radar.land) as source:
        return digest(np.frombuffer(source.read(MAX_BYTES), np.uint8))


def land_test(radar: Radar, sites: Sites) -> OnLand:
    """A test for land that holds wherever the sites can see."""
    lat, lon, reach = np.array(list(sites.values()) or [[0, 0, 0]]).T
    north = reach / 111 + 0.1
    east = north / np.cos(np.radians(np.minimum(np.abs(lat) + north, 85)))
    bounds = (min(lon - east), min(lat - north), max(lon + east), max(lat + north))
    rounded = tuple(round(float(edge), 2) for edge in bounds)
    return _land_test(rounded, radar.land, land_version(radar))


@lru_cache(maxsize=4)
def _land_test(
    bounds: tuple[float, float, float, float], source: str | None, _version: str
) -> OnLand:

    land = land_polygons(bounds, source)
    shapely.prepare(land)
    return lambda lat, lon: shapely.contains_xy(land, lon, lat)


def update_grid(
    region: Region, radar: Radar, seen: list[Radials], transaction: Transaction
) -> None:
    """Bring the stored grid in line with the settings and with the sites in `seen`."""

    state = transaction.state(GRID)
    sites = sites_of(seen, state.sites)
    transaction.set_state(GRID, sites=sites)
    cells = Cells(transaction)
    if radar.grid:
        files = list_files([radar.grid], region.folder, ignore=region.store)
        if not files and state.file == digest(redact(radar.grid)):
            return  # rotated away since it was read
        if not files:
            raise InputError(f"{redact(radar.grid)}: the grid file is missing")
        if len(files) > 1:
            raise InputError(f"{redact(radar.grid)}: grid must be one file, not {len(files)}")
        origin = digest(files[0].name, files[0].version)
        if origin == state.origin:
            return
        lat, lon = read_grid(files[0].url)
        choice = digest(lat, lon)
    elif radar.totals and cells.lat.size and "spacing_km" not in radar.model_fields_set:
        lat, lon, origin, choice = cells.lat, cells.lon, digest(cells.lat), "provided"
    else:
        choice = digest(radar.spacing_km, land_version(radar))
        if (origin := digest(choice, sorted(sites.items()))) == state.origin:
            return
        places = {site: (lat, lon, reach) for site, (lat, lon, reach) in sites.items()}
        lat, lon = lattice(places, radar.spacing_km, land_test(radar, sites))
    if origin == state.origin:
        return
    ids = np.unique(cells.identify(lat, lon))
    cells.save()
    path = write_partition(transaction.store, GRID, "grid", xr.Dataset({"cell_id": ("node", ids)}))
    file = digest(redact(radar.grid))
    transaction.set_state(GRID, path=path, origin=origin, choice=choice, file=file)


def read_stored_grid(snapshot: Snapshot, radar: Radar) -> Grid | None:
    state = snapshot.state(GRID)
    if not state.path:
        return None
    ids = read_partition(snapshot.store, state.path)["cell_id"].values
    lat, lon = (values[ids] for values in read_cells(snapshot))
    spacing = radar.spacing_km
    if (
        radar.search_radius_km is None
        and ids.size > 1
        and "spacing_km" not in radar.model_fields_set
    ):
        spacing = round(spacing_km(lat, lon), 1)
    return Grid(ids, lat, lon, radar.search_radius_km or RADIUS_IN_CELLS * spacing, state.sites)
