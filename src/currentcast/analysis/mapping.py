"""Optimal interpolation of boxed radials onto the cells, hour by hour."""

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from currentcast.analysis.boxes import Boxes, directions
from currentcast.analysis.covariance import (
    FLOWS,
    NOISES,
    Pairs,
    between_boxes,
    factorised,
    noise_parts,
)
from currentcast.core.arrays import NO_VECTOR, Degrees, Floats, HourlyVectors, Index, Positions
from currentcast.gapfill.patches import compact_parts
from currentcast.radar.geometry import cartesian_km
from currentcast.records.currents import RadialCovariance

NEAR_BOXES = 2  # a cell further than this from every box gets no value
MOST_BOXES, BOXES_A_PATCH = 1800, 900  # a larger network is mapped in patches that overlap
ERROR_SPACING_BOXES = 2  # the error is smooth, so it is solved this far apart and interpolated
_CELLS_AT_ONCE = 160  # so that their covariances stay in the cache


def map_radials(
    boxes: Boxes, lat: Degrees, lon: Degrees, hours: Index, covariance: RadialCovariance
) -> tuple[HourlyVectors, Floats]:
    """u + iv and its expected RMS vector error, on (hour, cell), at these of the boxes' hours.

    Both are NaN at a cell that is far from every box, and at an hour with no radial in reach.
    """
    vectors = np.full((len(hours), len(lat)), NO_VECTOR, np.complex64)
    errors = np.full(vectors.shape, np.nan, np.float32)
    positions = cartesian_km(lat, lon).reshape(-1, 3)
    apart, nearest = KDTree(boxes.position).query(positions)
    cells = np.flatnonzero(apart <= NEAR_BOXES * boxes.size_km[nearest])
    parts = 1 if len(boxes) <= MOST_BOXES else -(-len(boxes) // BOXES_A_PATCH)
    parts = min(parts, len(cells))
    for patch in compact_parts(positions, cells, parts) if parts else ():
        apart = KDTree(positions[patch]).query(boxes.position)[0]
        near = boxes.take(np.sort(np.argsort(apart, kind="stable")[:MOST_BOXES]))
        vectors[:, patch], errors[:, patch] = _map(near, lat[patch], lon[patch], hours, covariance)
    return vectors, errors


def _map(
    boxes: Boxes, lat: Degrees, lon: Degrees, hours: Index, covariance: RadialCovariance
) -> tuple[HourlyVectors, Floats]:
    weights, box_km, variance = covariance.weights, covariance.box_km, boxes.variance
    positions = cartesian_km(lat, lon)
    among = between_boxes(boxes, Pairs(boxes.position, boxes, box_km), weights)
    axes = [directions(lat, lon, *unit) for unit in np.eye(2)]

    def with_boxes(cells: Index | slice) -> list[Floats]:
        """The (cell, box) covariances of u and of v."""
        return Pairs(positions[cells], boxes, box_km).flow(weights, *(x[cells] for x in axes))

    solved, spread = _thinned(positions, ERROR_SPACING_BOXES * box_km)
    at_solved = np.vstack(with_boxes(solved))
    noise_weights = [weights[name] for name in NOISES]
    prior = 2 * sum(weights[name] for name in FLOWS)  # of u and v together

    values, weight = boxes.around(hours)
    amplitudes = np.zeros((len(hours), len(boxes)), np.float32)
    unexplained = np.full((len(hours), len(solved)), np.nan, np.float32)
    for hour in np.flatnonzero(weight.any(axis=0)):
        seen = np.flatnonzero(weight[:, hour])
        noise = noise_weights @ noise_parts(boxes, weight[:, hour], variance)
        factor = factorised(among[seen].take(seen, axis=1), noise[seen])
        given = values[seen, hour].astype(np.float32)
        amplitudes[hour, seen] = cho_solve(factor, given, check_finite=False)
        cross = at_solved.take(seen, axis=1).T
        whitened = solve_triangular(
            factor[0], cross, lower=True, overwrite_b=True, check_finite=False
        )
        explained = np.vecdot(whitened.T, whitened.T).reshape(2, -1).sum(axis=0)
        unexplained[hour] = np.maximum(prior - explained, 1e-4)
    errors = covariance.error_scale * np.sqrt(variance * (spread @ unexplained.T).T)
    vectors = np.empty(errors.shape, np.complex64)
    for start in range(0, len(positions), _CELLS_AT_ONCE):
        cells = slice(start, start + _CELLS_AT_ONCE)
        east, north = with_boxes(cells)
        vectors[:, cells] = amplitudes @ east.T + 1j * (amplitudes @ north.T)
    vectors[np.isnan(errors)] = NO_VECTOR
    return vectors, errors


def _thinned(positions: Positions, spacing_km: float) -> tuple[Index, csr_array]:
    """Points about `spacing_km` apart, and (point, chosen) weights that interpolate from them."""
    cubes = np.floor((positions - positions[0]) / spacing_km)
    chosen = np.unique(cubes, axis=0, return_index=True)[1]
    ranks = np.arange(min(4, len(chosen))) + 1
    apart, nearest = KDTree(positions[chosen]).query(positions, k=ranks)
    weights = (apart + 0.01 * spacing_km) ** -2.0
    weights /= weights.sum(axis=1, keepdims=True)
    rows = np.repeat(np.arange(len(positions)), len(ranks))
    return chosen, csr_array((weights.ravel(), (rows, nearest.ravel())))
