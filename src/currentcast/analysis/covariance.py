"""The covariance of radials: a weighted sum of parts, for the flow and for each site's errors.

A part of the flow has the correlation k(r) = (1 + r/L) exp(-r/L). In one that is free of
divergence, k holds for the components along the line between two points, and d(rk)/dr across it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor

from currentcast.analysis.boxes import RINGS, Boxes
from currentcast.core.arrays import Floats, Positions
from currentcast.records.currents import RadialCovariance

type Factor = tuple[Floats, bool]


class Flow(NamedTuple):
    length: float  # L, in boxes
    divergence_free: bool


FLOWS = frozendict(
    detail=Flow(0.4, False),
    eddies=Flow(0.9, True),
    gyres=Flow(2.3, True),
    drift=Flow(4, False),
    uniform=Flow(20, False),
)
# Errors that a site's boxes share: along a bearing, as those of a wrong antenna pattern are, and
# among neighbours far out, where the echo is weak.
SITE_ERRORS = ("sector", "far")
NOISES = ("scatter", "range")  # of a box alone: from its own radials, and growing with its range
PARTS = (*FLOWS, *SITE_ERRORS, *NOISES)
# Before a region has taught anything. `scatter` multiplies a box's own noise variance, and the
# others the variance of the velocities.
USUAL_WEIGHTS = frozendict(
    detail=0.05,
    eddies=0.1,
    gyres=0.35,
    drift=0.02,
    uniform=0.6,
    sector=0.16,
    far=0.45,
    scatter=1.3,
    range=0.06,
)
LEAST_NOISE_SHARE = 0.004  # of the variance; it keeps the equations solvable in single precision
_STEPS_A_BOX = 1000  # in the table of correlations by distance


def usual_covariance(boxes: Boxes) -> RadialCovariance:
    """The covariance for a region that has no record to learn from."""
    return RadialCovariance(
        box_km=float(np.median(boxes.size_km)),
        weights=dict(USUAL_WEIGHTS),
    )


class Pairs:
    """The geometry between some points and some boxes, which every covariance of them shares."""

    def __init__(self, points: Positions, boxes: Boxes, box_km: float) -> None:
        centre = boxes.position.mean(axis=0)
        self._points, self._boxes = (
            ((x - centre) / box_km).astype(np.float32) for x in (points, boxes.position)
        )
        self._direction = boxes.direction.astype(np.float32)
        squares = self._points @ (-2 * self._boxes.T)
        squares += (self._points**2).sum(axis=1)[:, None]
        squares += (self._boxes**2).sum(axis=1)
        self.apart = np.sqrt(np.abs(squares, out=squares), out=squares)  # in boxes
        self._steps = (self.apart * _STEPS_A_BOX + 0.5).astype(np.intp)
        self._along_box = self._points @ self._direction.T
        self._along_box -= np.vecdot(self._boxes, self._direction)

    def flow(self, weights: Mapping[str, float], *directions: Floats) -> list[Floats]:
        """For each (point, 3) direction, the (point, box) covariance of the flow along it."""
        apart = np.arange(self._steps.max() + 1) / _STEPS_A_BOX
        parallel, along = np.zeros((2, len(apart)))
        for name, (length, divergence_free) in FLOWS.items():
            fade = weights.get(name, 0) * np.exp(-np.minimum(apart / length, 30))
            parallel += fade * (1 + apart / length - divergence_free * (apart / length) ** 2)
            along += fade * divergence_free / length**2
        parallel, along = (table.astype(np.float32)[self._steps] for table in (parallel, along))
        along *= self._along_box
        result = []
        for direction in (direction.astype(np.float32) for direction in directions):
            covariance = direction @ -self._boxes.T
            covariance += np.vecdot(self._points, direction)[:, None]
            covariance *= along
            covariance += parallel * (direction @ self._direction.T)
            result.append(covariance)
        return result


def between_boxes(boxes: Boxes, pairs: Pairs, weights: Mapping[str, float]) -> Floats:
    """(box, box): the covariance of the flow, and of the errors that a site's boxes share."""
    [covariance] = pairs.flow(weights, boxes.direction)
    for site in np.unique(boxes.site):
        own = np.flatnonzero(boxes.site == site)
        block, bearing, rings = np.ix_(own, own), boxes.bearing[own], boxes.range_boxes[own]
        turn = np.abs((bearing[:, None] - bearing + 180) % 360 - 180)
        sector = np.exp(-turn / 12 - np.abs(rings[:, None] - rings) / RINGS)
        far = np.exp(-pairs.apart[block] / 2.7) * np.outer(rings, rings) ** 2 / RINGS**4
        covariance[block] += weights.get("sector", 0) * sector + weights.get("far", 0) * far
    return covariance


def noise_parts(boxes: Boxes, weight: Floats, variance: float) -> Floats:
    """(part, box): each of NOISES for one hour's `weight`, in units of the `variance`."""
    return np.stack([1 / (weight * variance + 1e-9), (boxes.range_boxes / RINGS) ** 2])


def factorised(covariance: Floats, noise: Floats) -> Factor:
    """The Cholesky factor of the boxes' covariance, which is overwritten, plus their noise."""
    diagonal = np.diag_indices(len(noise))
    covariance[diagonal] += noise + LEAST_NOISE_SHARE * covariance[diagonal]
    return cho_factor(covariance.T, lower=True, overwrite_a=True, check_finite=False)
