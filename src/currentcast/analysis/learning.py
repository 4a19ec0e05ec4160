"""Learn a region's covariance: the one under which its other sites best foretell each site.

A site's own radials cannot tell its errors from the flow, so the likelihood of the radials leads
to a covariance that believes them too much. Another site's can.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve
from scipy.optimize import minimize
from scipy.spatial import KDTree

from currentcast.analysis.boxes import Boxes
from currentcast.analysis.covariance import (
    NOISES,
    PARTS,
    USUAL_WEIGHTS,
    Factor,
    Pairs,
    between_boxes,
    factorised,
    noise_parts,
    usual_covariance,
)
from currentcast.core.arrays import Floats, Index
from currentcast.forecast.hours import evenly_spaced
from currentcast.records.currents import RadialCovariance

MOST_SITES, MOST_TRIALS = 6, 30  # that are withheld; a trial is one site at one hour
MOST_GIVEN, MOST_WITHHELD, LEAST_WITHHELD = 550, 120, 5  # boxes in a trial
ROUNDS = 10
# The share of the misfit that changing a weight by a factor of e must save, in MOST_TRIALS trials.
PRIOR = 0.05
_SHARED = len(PARTS) - len(NOISES)


@dataclass(frozen=True)
class _Withheld:
    """One site's boxes that others see too, and the others' boxes nearest to them."""

    given: Boxes
    truth: Boxes
    parts: Floats  # (part, box, box) of the given and then the withheld boxes, for a weight of 1
    hours: Index
    values: Floats  # (given box, trial)
    weight: Floats  # of the values


def learn(boxes: Boxes) -> RadialCovariance:
    """The covariance of these boxes; the usual one unless at least two sites overlap."""
    usual, variance = usual_covariance(boxes), boxes.variance
    if not (sites := _withhold(boxes, usual.box_km)):
        return usual
    start = np.log([USUAL_WEIGHTS[name] for name in PARTS])
    prior = PRIOR * MOST_TRIALS / sum(len(site.hours) for site in sites)

    def misfit(logs: Floats) -> tuple[float, Floats]:
        """The log of the misfit with the prior's penalty, and its gradient."""
        squares, gradients = zip(
            *(_try(site, np.exp(logs), variance) for site in sites), strict=True
        )
        total, away = sum(squares) + 1e-12, logs - start
        return np.log(total) + prior * away @ away, sum(gradients) / total + 2 * prior * away

    bounds, options = [(x - 4, x + 4) for x in start], {"maxfun": ROUNDS, "ftol": 1e-4}
    found = minimize(misfit, start, jac=True, bounds=bounds, options=options)
    weights = np.exp(found.x)
    return usual.but(
        weights={name: float(f"{x:.3g}") for name, x in zip(PARTS, weights, strict=True)},
        error_scale=round(_error_scale(sites, weights, variance), 3),
    )


def _withhold(boxes: Boxes, box_km: float) -> list[_Withheld]:
    hours_seen = (boxes.count > 0).sum(axis=1)
    boxes = boxes.take(hours_seen >= 0.3 * np.median(hours_seen))
    overlaps = []
    for site in np.unique(boxes.site):
        own, others = boxes.take(boxes.site == site), boxes.take(boxes.site != site)
        shared = np.flatnonzero(KDTree(others.position).query(own.position)[0] < box_km)
        truth = own.take(evenly_spaced(shared, MOST_WITHHELD))
        apart = KDTree(truth.position).query(others.position)[0]
        given = others.take(np.argsort(apart, kind="stable")[:MOST_GIVEN])
        enough = ((truth.count > 0).sum(axis=0) >= LEAST_WITHHELD) & given.count.any(axis=0)
        if enough.any():
            overlaps.append((given, truth, np.flatnonzero(enough)))
    overlaps = sorted(overlaps, key=lambda overlap: -overlap[1].count.sum())[:MOST_SITES]
    result = []
    for turn, (given, truth, hours) in enumerate(overlaps):
        both = Boxes.joined([given, truth])
        pairs = Pairs(both.position, both, box_km)
        parts = np.stack([between_boxes(both, pairs, {name: 1}) for name in PARTS[:_SHARED]])
        # The sites take turns, so that together they cover every time of day.
        hours = evenly_spaced(hours, MOST_TRIALS)[turn :: len(overlaps)]
        result += (
            [_Withheld(given, truth, parts, hours, *given.around(hours))] if len(hours) else []
        )
    return result


def _equations(
    site: _Withheld, weights: Floats, variance: float
) -> Iterator[tuple[int, Floats, Floats, Factor, Floats]]:
    """For each trial: its hour, the given values, their noises, and the covariances to solve."""
    covariance = np.tensordot(weights[:_SHARED].astype(np.float32), site.parts, 1)
    size = len(site.given)
    for column, hour in enumerate(site.hours):
        noises = noise_parts(site.given, site.weight[:, column], variance)
        factor = factorised(covariance[:size, :size].copy(), weights[_SHARED:] @ noises)
        yield hour, site.values[:, column].astype(np.float32), noises, factor, covariance[size:]


def _try(site: _Withheld, weights: Floats, variance: float) -> tuple[float, Floats]:
    """A site's summed squared misfit, and its gradient in the logs of the weights."""
    size, squares, gradient = len(site.given), 0.0, np.zeros(len(weights))
    left, right = [], []
    for hour, values, noises, factor, rows in _equations(site, weights, variance):
        amplitudes = cho_solve(factor, values, check_finite=False)
        miss = rows[:, :size] @ amplitudes - site.truth.velocity[:, hour]
        squares += site.truth.count[:, hour] @ miss**2
        pull = (2 * site.truth.count[:, hour] * miss).astype(np.float32)
        back = cho_solve(factor, pull @ rows[:, :size], check_finite=False)
        gradient[_SHARED:] -= noises @ (amplitudes * back)
        left.append(np.append(-back, pull))
        right.append(np.pad(amplitudes, (0, len(pull))))
    gradient[:_SHARED] = np.tensordot(site.parts, np.array(left).T @ np.array(right), 2)
    return squares, gradient * weights


def _error_scale(sites: list[_Withheld], weights: Floats, variance: float) -> float:
    """The RMS misfit of the withheld boxes, over what the covariance and their noise expect."""
    found = expected = 0.0
    for site in sites:
        size = len(site.given)
        for hour, values, _, factor, rows in _equations(site, weights, variance):
            gains = cho_solve(factor, rows[:, :size].T, check_finite=False)
            count, weight = site.truth.count[:, hour], site.truth.weight[:, hour]
            miss = values @ gains - site.truth.velocity[:, hour]
            unexplained = rows[:, size:].diagonal() - np.vecdot(rows[:, :size], gains.T)
            found += count @ miss**2
            expected += count @ (variance * unexplained + 1 / np.where(count > 0, weight, 1))
    return float(np.sqrt(np.clip(found / expected, 0.05, 20)))
