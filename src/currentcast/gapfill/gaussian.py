"""Gaussian-weighted interpolation in space, as in Vilibić et al. 2016."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from currentcast.core.arrays import NO_VECTOR, Degrees, HourlyVectors, Positions

EARTH_RADIUS_KM = 6371.0
REACH_SCALES = 3.0
MOST_NEIGHBOURS = 400


def positions_km(lat: Degrees, lon: Degrees) -> Positions:
    """Points on the sphere as (point, 3), so that distances hold across the date line."""
    north, east = np.deg2rad(np.asarray(lat, float)), np.deg2rad(np.asarray(lon, float))
    return EARTH_RADIUS_KM * np.stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1
    )


def spacing_km(positions: Positions) -> float:
    """The usual distance between neighbouring cells; 1 km for a single cell."""
    nearest = KDTree(positions).query(positions, k=2)[0][:, 1]
    apart = nearest[np.isfinite(nearest) & (nearest > 0)]
    return float(np.median(apart)) if len(apart) else 1.0


def gaussian_weights(positions: Positions, scale_km: float) -> csr_array:
    """Sparse (cell, cell) weights exp(−d²/2s²), out to three scales."""
    tree = KDTree(positions)
    reach = REACH_SCALES * scale_km
    count = min(tree.query_ball_point(positions, reach, return_length=True).max(), MOST_NEIGHBOURS)
    distance, other = tree.query(positions, k=np.arange(count) + 1, distance_upper_bound=reach)
    near = np.isfinite(distance)
    weights = np.exp(-0.5 * (distance[near] / scale_km) ** 2).astype(np.float32)
    return csr_array((weights, (np.nonzero(near)[0], other[near])), shape=(len(positions),) * 2)


def weighted_mean(values: HourlyVectors, weights: csr_array) -> HourlyVectors:
    """The mean round each cell of complex (time, cell) values; NaN with no value in reach."""
    result = np.full((len(values), weights.shape[0]), NO_VECTOR, np.complex64)
    for first in range(0, len(values), 256):
        block = np.array(values[first : first + 256].T, np.complex64, order="C")
        seen = np.isfinite(block)
        block[~seen] = 0
        total = (weights @ block.view(np.float32)).view(np.complex64)
        weight = weights @ seen.astype(np.float32)
        np.divide(total, weight, out=result[first : first + 256].T, where=weight > 0)
    return result


def fill_gaussian(
    values: HourlyVectors, positions: Positions, scale_km: float | None = None
) -> HourlyVectors:
    """Fill complex (time, cell) values hour by hour. The default scale is the grid's spacing."""
    weights = gaussian_weights(positions, scale_km or spacing_km(positions))
    filled = weighted_mean(values, weights)
    np.copyto(filled, values, where=np.isfinite(values))
    return filled
