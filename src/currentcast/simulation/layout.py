"""Where the simulated radars stand, what they can see, and the cells that they cover."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from pyproj import Geod
from scipy import ndimage

from currentcast.core.arrays import Floats, Index, Mask, Numbers
from currentcast.core.errors import InputError
from currentcast.formats.coast import land_polygons
from currentcast.radar.geometry import azimuths, wrapped

KM_PER_DEGREE = 111.2
RANGE_CELLS = 33
BEARING_STEP = 5.0
MAX_DILUTION = 2.5  # of one radial from each site; two sites reach it at a crossing of 35°
GEOD = Geod(ellps="WGS84")


@dataclass(frozen=True)
class Site:
    """A radar that looks out over `sector` degrees centred on the bearing `facing`."""

    name: str
    lat: float
    lon: float
    facing: float
    sector: float
    range_step_km: float = 1.5

    @property
    def reach_km(self) -> float:
        return RANGE_CELLS * self.range_step_km

    def locate(self, range_km: Floats, bearing: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the latitude, longitude and heading back to the site of polar positions."""
        here = np.ones_like(range_km)
        lon, lat, heading = GEOD.fwd(self.lon * here, self.lat * here, bearing, range_km * 1000)
        return lat, lon, heading % 360


# Bibione, Savudrija, Zub and Aurisina: the network of Vilibić et al. (2016).
ADRIATIC = (
    Site("BIBI", 45.636, 13.098, facing=160, sector=150),
    Site("SAVU", 45.490, 13.491, facing=295, sector=190),
    Site("ZUBB", 45.297, 13.568, facing=265, sector=140),
    Site("AURI", 45.741, 13.669, facing=220, sector=110),
)


def dilution(east_east: Floats, east_north: Floats, north_north: Floats) -> Floats:
    """Return the GDOP of normal equations, infinite where they cannot be solved."""
    determinant = east_east * north_north - east_north**2
    squared = (east_east + north_north) / np.maximum(determinant, 1e-6)
    return np.where(determinant > 1e-6, np.sqrt(squared), np.inf)


class Layout:
    """Sites, land and cells. Up to four sites are the Adriatic's; more form a chain at sea."""

    def __init__(self, sites: int, spacing_km: float, cells: int | None) -> None:
        if sites < 2 or spacing_km <= 0 or (cells is not None and cells < 1):
            raise InputError("a simulated sea needs two sites, a positive spacing and one cell")
        self.adriatic = sites <= len(ADRIATIC)
        self.sites = ADRIATIC[:sites] if self.adriatic else _chain(sites)
        lat, lon = np.array([(site.lat, site.lon) for site in self.sites]).T
        self.centre = float(lat.mean()), float(lon.mean())
        self._km_east = KM_PER_DEGREE * np.cos(np.radians(self.centre[0]))
        margin_km = self.sites[0].reach_km + 10
        north, east = margin_km / KM_PER_DEGREE, margin_km / self._km_east
        self.bounds = (lon.min() - east, lat.min() - north, lon.max() + east, lat.max() + north)
        self.land = land_polygons(self.bounds)
        shapely.prepare(self.land)
        self.spacing_km, self.lat, self.lon = self._cells(spacing_km, cells)

    def to_plane(self, lat: Floats, lon: Floats) -> Numbers:
        """Return km east + i km north of the centre."""
        return (lon - self.centre[1]) * self._km_east + 1j * (lat - self.centre[0]) * KM_PER_DEGREE

    def from_plane(self, place: Numbers) -> tuple[Floats, Floats]:
        """Return the latitude and longitude of places on the plane."""
        lat, lon = self.centre
        return lat + place.imag / KM_PER_DEGREE, lon + place.real / self._km_east

    def on_land(self, lat: Floats, lon: Floats) -> Mask:
        return shapely.contains_xy(self.land, lon, lat)

    def in_view(self, site: Site, range_km: Floats, bearing: Floats) -> Mask:
        """Tell which polar positions are sea, in the site's sector and not behind land."""
        off_axis = np.abs(wrapped(bearing - site.facing))
        seen = (off_axis <= site.sector / 2) & (range_km <= site.reach_km)
        # The first 3 km are not tested: the coastline is too coarse to place an antenna by.
        for share in (1.0, 0.8, 0.6, 0.4, 0.2):
            ray = np.flatnonzero(seen & ((share == 1) | (range_km * share > 3)))
            lat, lon, _ = site.locate(range_km[ray] * share, bearing[ray])
            seen[ray] = ~self.on_land(lat, lon)
        return seen

    def view(self, site: Site, lat: Floats, lon: Floats) -> Index:
        """List the points that a site can see."""
        offset = self.to_plane(lat, lon) - self.to_plane(np.array(site.lat), np.array(site.lon))
        near = np.flatnonzero(np.abs(offset) < 1.1 * site.reach_km)
        bearing, _, range_km = azimuths(site.lat, site.lon, lat[near], lon[near])
        return near[self.in_view(site, range_km, bearing)]

    def offshore(self, place: Numbers) -> tuple[Floats, Numbers]:
        """Return the distance to the coast in km, and its gradient, which points out to sea."""
        if self.land.is_empty:
            return np.full(place.shape, 1e3), np.zeros(place.shape, complex)
        corner, maps = self._coast_maps
        at = [(place - corner).imag, (place - corner).real]
        km, north, east = (ndimage.map_coordinates(m, at, order=1, mode="nearest") for m in maps)
        return km, east + 1j * north

    @cached_property
    def _coast_maps(self) -> tuple[complex, list[Floats]]:
        low, high = self.to_plane(np.array(self.bounds[1::2]), np.array(self.bounds[::2]))
        raster = np.arange(low.real, high.real) + 1j * np.arange(low.imag, high.imag)[:, None]
        sea = ~self.on_land(*self.from_plane(raster))
        signed = ndimage.distance_transform_edt(sea) - ndimage.distance_transform_edt(~sea)
        km = ndimage.gaussian_filter(signed, 2)
        return low, [np.maximum(km, 0), *np.gradient(km)]

    def _cells(self, spacing_km: float, cells: int | None) -> tuple[float, Floats, Floats]:
        lat, lon, quality = self._covered(spacing_km)
        if cells is None:
            return spacing_km, lat, lon
        while len(lat) < cells:
            spacing_km *= 0.99 * np.sqrt(max(len(lat), 1) / cells)
            lat, lon, quality = self._covered(spacing_km)
        best = np.sort(np.argsort(-quality, kind="stable")[:cells])
        return float(spacing_km), lat[best], lon[best]

    def _covered(self, spacing_km: float) -> tuple[Floats, Floats, Floats]:
        """Find the lattice points with good geometry on a usual day, and rank their signal."""
        west, south, east, north = self.bounds
        steps = np.round([spacing_km / KM_PER_DEGREE, spacing_km / self._km_east], 5)
        rows = np.arange(south // steps[0], north // steps[0]) * steps[0]
        columns = np.arange(west // steps[1], east // steps[1]) * steps[1]
        lat, lon = (axis.ravel().round(5) for axis in np.meshgrid(rows, columns, indexing="ij"))
        normal, signal = np.zeros((3, lat.size)), np.zeros(lat.size)
        for site in self.sites:
            seen = self.view(site, lat, lon)
            _, heading, range_km = azimuths(site.lat, site.lon, lat[seen], lon[seen])
            x, y = np.sin(np.radians(heading)), np.cos(np.radians(heading))
            normal[:, seen] += [x * x, x * y, y * y]
            signal[seen] += 1 - range_km / site.reach_km
        gdop = dilution(*normal)
        good = gdop <= MAX_DILUTION
        return lat[good], lon[good], (signal / gdop)[good]


def _chain(sites: int) -> tuple[Site, ...]:
    """Line up radars 30 km apart in the open North Pacific, as if on a straight coast."""
    return tuple(
        Site(f"S{index:03d}", 38.0, round(-175 + 0.34 * index, 3), 180, 150, range_step_km=2.0)
        for index in range(sites)
    )
