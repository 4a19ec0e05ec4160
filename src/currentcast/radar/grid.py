"""A grid of sea points for a network that has none."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.radar.geometry import KM_PER_DEGREE, cartesian_km, wrapped
from currentcast.radar.radial_qc import OnLand

MAX_POINTS_PER_SITE = 2_000_000


def lattice(
    sites: Mapping[str, tuple[float, float, float]], spacing_km: float, on_land: OnLand | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Latitudes and longitudes of the sea points within reach of two sites, south to north.

    `sites` gives each site's latitude, longitude and reach in km. Rows are counted from the
    equator and each row's points from Greenwich, so a new site moves no point.
    """
    step = spacing_km / KM_PER_DEGREE
    reached = [np.empty((0, 2))]
    for name, (site_lat, site_lon, reach_km) in sites.items():
        half = int(1.02 * reach_km / spacing_km) + 2
        if (2 * half) ** 2 > MAX_POINTS_PER_SITE:
            raise InputError(f"spacing_km = {spacing_km:g} is too fine for the reach of {name}")
        offsets = np.arange(-half, half + 1)
        lat = np.clip((round(site_lat / step) + offsets[:, None]) * step, -89.9, 89.9)
        per_row = np.ceil(360 * np.cos(np.radians(lat)) / step)
        lon = wrapped((np.round(site_lon / 360 * per_row) + offsets) % per_row * 360 / per_row)
        points = np.column_stack([np.broadcast_to(lat, lon.shape).ravel(), lon.ravel()])
        apart = cartesian_km(points[:, 0], points[:, 1]) - cartesian_km(site_lat, site_lon)
        reached.append(points[np.linalg.norm(apart, axis=1) <= reach_km].round(6))
    packed, count = np.unique(np.concatenate(reached) @ np.array([1, 1j]), return_counts=True)
    lat, lon = packed.real[count >= 2], packed.imag[count >= 2]
    sea = ~on_land(lat, lon) if on_land and len(lat) else np.ones(len(lat), bool)
    return lat[sea], lon[sea]
