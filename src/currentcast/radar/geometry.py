"""Positions and directions on the Earth."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from pyproj import Geod
lazy from scipy.spatial import KDTree

from currentcast.core.arrays import Degrees, Floats, Positions

KM_PER_DEGREE = 111.195

_EQUATOR_KM, _ECCENTRICITY2 = 6378.137, 6.69437999014e-3


def cartesian_km(lat: ArrayLike, lon: ArrayLike) -> Positions:
    """Earth-centred WGS84 positions, (..., 3). Over 10 km a chord is 1 mm short of the geodesic."""
    phi, lam = np.radians(np.asarray(lat, float)), np.radians(np.asarray(lon, float))
    normal = _EQUATOR_KM / np.sqrt(1 - _ECCENTRICITY2 * np.sin(phi) ** 2)
    across, up = normal * np.cos(phi), normal * (1 - _ECCENTRICITY2) * np.sin(phi)
    return np.stack([across * np.cos(lam), across * np.sin(lam), up], axis=-1)


def km_per_degree(lat: Any) -> tuple[Any, Any]:
    """The length of a degree of longitude, and of latitude, on the WGS84 ellipsoid."""
    cosine = np.cos(np.radians(lat))
    flattened = 1 - _ECCENTRICITY2 * (1 - cosine**2)
    normal = _EQUATOR_KM * np.pi / 180 / np.sqrt(flattened)
    return normal * cosine, normal * (1 - _ECCENTRICITY2) / flattened


def wrapped(degrees: Any) -> Any:
    """Angles from -180 to 180; those already in that range are returned exactly."""
    return degrees - 360 * np.round(np.divide(degrees, 360))


def azimuths(
    site_lat: float, site_lon: float, lat: Degrees, lon: Degrees
) -> tuple[Floats, Floats, Floats]:
    """Bearing from a site to each point, heading from there back to the site, and range in km."""
    ones = np.ones(len(lat))
    out, back, metres = Geod(ellps="WGS84").inv(site_lon * ones, site_lat * ones, lon, lat)
    return np.mod(out, 360), np.mod(back, 360), np.divide(metres, 1000)


def cell_coordinates(lat: ArrayLike, lon: ArrayLike) -> dict[str, tuple[str, ArrayLike]]:
    """The coordinates along a Dataset's `cell` dimension."""
    return {"cell": ("cell", np.arange(np.size(lat))), "lat": ("cell", lat), "lon": ("cell", lon)}


def position_keys(lat: Degrees, lon: Degrees, decimals: int) -> NDArray[np.int64]:
    """One integer for each position, the same for those that round alike."""
    scale = 10**decimals
    return (np.rint(lat * scale).astype(np.int64) << 32) + np.rint(lon * scale).astype(np.int64)


def spacing_km(lat: Degrees, lon: Degrees) -> float:
    """The usual distance from a point to its nearest neighbour; infinite for a single point."""
    points = cartesian_km(lat, lon)
    sample = points[:: max(1, len(points) // 2000)]
    return float(np.median(KDTree(points).query(sample, k=2)[0][:, 1]))


def mean_bearing(bearing: Degrees) -> float:
    """The circular mean, which is also right for a site that looks north; NaN for no radials."""
    angle = np.radians(bearing)
    mean = np.degrees(np.arctan2(np.sin(angle).sum(), np.cos(angle).sum()))
    return float(mean % 360) if len(angle) else np.nan


def box_around(lat: Degrees, lon: Degrees, margin: float) -> tuple[float, float, float, float]:
    """West, south, east and north of some positions, with a margin in degrees."""
    (west, east), (south, north) = ((float(x.min()), float(x.max())) for x in (lon, lat))
    return west - margin, south - margin, east + margin, north + margin
