"""Where the buoys lie relative to each other and to the points of the estimate."""

import numpy as np
import xarray as xr
from pyproj import Geod
lazy from scipy.cluster.vq import kmeans2, vq

from currentcast.core.arrays import Floats, Index, Mask
from currentcast.radar.geometry import wrapped

# A model point this near stands for a buoy: half the diagonal of a one-degree cell.
REACH_KM = 80
LATTICE_KM = 300
_EARTH = Geod(ellps="sphere")


def paths(origins: xr.Dataset, ends: xr.Dataset) -> tuple[Floats, Floats]:
    """Distance (km) and bearing (radians) from each origin (rows) to each end (columns)."""
    from_lon, to_lon = np.meshgrid(origins["lon"].values, ends["lon"].values, indexing="ij")
    from_lat, to_lat = np.meshgrid(origins["lat"].values, ends["lat"].values, indexing="ij")
    bearing, _, metres = _EARTH.inv(from_lon, from_lat, to_lon, to_lat)
    return metres / 1000, np.radians(bearing)


def positions(dataset: xr.Dataset) -> xr.Dataset:
    """Only the coordinates along `point`."""
    return xr.Dataset(
        coords={k: v.variable for k, v in dataset.coords.items() if "point" in v.dims}
    )


class Layout:
    """Distances between the buoys, and from each point to each buoy."""

    def __init__(self, buoys: xr.Dataset, points: xr.Dataset) -> None:
        self.buoys, self.points = positions(buoys), positions(points)
        self.between_km = paths(buoys, buoys)[0]
        self.distance_km, self.bearing = paths(points, buoys)
        self.nearest: Index = self.distance_km.argmin(axis=0)
        self.offset_km: Floats = self.distance_km.min(axis=0)
        self.covered: Mask = self.offset_km <= REACH_KM

    def groups(self, count: int) -> list[Mask]:
        """Deal the buoys that have a point of their own into groups, neighbours apart."""
        members = np.flatnonzero(self.covered)
        if not members.size:
            return []
        between = self.between_km[np.ix_(members, members)]
        chain = [int(between.sum(axis=1).argmax())]
        while len(chain) < members.size:
            onward = between[chain[-1]].copy()
            onward[chain] = np.inf
            chain.append(int(onward.argmin()))
        every = np.arange(self.covered.size)
        count = min(count, members.size)
        return [np.isin(every, members[chain[first::count]]) for first in range(count)]


def evenly_covering(points: xr.Dataset, count: int) -> Index:
    """Points that cover the area evenly, each near the centre of its own share of it."""
    first = points.isel(point=[0])
    distance, bearing = (values[0] for values in paths(first, points))
    plane = np.column_stack([distance * np.sin(bearing), distance * np.cos(bearing)])
    centres = kmeans2(plane, count, iter=30, minit="++", seed=0)[0]
    return np.unique(vq(centres, plane)[0]).astype(np.intp)


def matching(wanted: xr.Dataset, among: xr.Dataset) -> Index:
    """The index of each wanted position among the others, or -1."""
    here, there = (places["lat"].values + 1j * places["lon"].values for places in (wanted, among))
    order = np.argsort(there)
    found = order[np.minimum(np.searchsorted(there[order], here), len(there) - 1)]
    return np.where(there[found] == here, found, -1)


def lattice_around(buoys: xr.Dataset) -> tuple[Floats, Floats]:
    """Latitudes and longitudes of about 40 × 40 round positions, less those far from any buoy."""
    lat, lon = buoys["lat"].values, buoys["lon"].values
    lon = lon[0] + wrapped(lon - lon[0])
    extent = max(np.ptp(lat), np.ptp(lon))
    step = next((step for step in (0.02, 0.05, 0.1, 0.25, 0.5, 1) if extent <= 40 * step), 2)

    def axis(degrees: Floats) -> Floats:
        return (step * np.arange(degrees.min() // step - 4, degrees.max() // step + 6)).round(2)

    lat, lon = (
        values.ravel() for values in np.meshgrid(axis(lat).clip(-90, 90), wrapped(axis(lon)))
    )
    lattice = xr.Dataset(coords={"lat": ("point", lat), "lon": ("point", lon)})
    near = paths(lattice, buoys)[0].min(axis=1) <= LATTICE_KM
    return lat[near], lon[near]
