"""The 90% interval of a wave estimate, from how far off it was at buoys that were left out.

Each end lies `scale × height^a × distance^b` from the estimate, the distance being that to the
nearest buoy that reports in that hour. The two ends are fitted apart, since a storm between the
buoys is missed by more than a calm is.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from currentcast.core.arrays import Floats, Heights
from currentcast.records.waves import Interval, Reach
from currentcast.waves.baselines import nearest_buoy

TAIL = 0.05  # the share of heights beyond each end
CALM_M = 0.2  # added to the height: an estimate of a flat sea is not certain
AT_BUOY = 0.05  # added to the distance over the usual one: nor is an estimate at a buoy
# Both powers stay positive, so that a few odd buoys cannot turn the interval inside out.
HEIGHT_POWERS, DISTANCE_POWERS = np.linspace(0.5, 1.2, 8), np.linspace(0.15, 0.5, 8)
# Holds the powers near those of `ASSUMED`, the more so the fewer places were left out.
STIFFNESS = 3
LEAST_SCALE_M, LEAST_MISSES, MOST_MISSES = 0.005, 50, 50_000
STEP_M = 2**-9  # the ends are rounded outward to this, so that they compress well
# For a model that had no place to leave out: a little wider than the Gulf of Mexico needs.
ASSUMED = Interval(
    below=Reach(scale_m=0.35, height_power=0.9, distance_power=0.3),
    above=Reach(scale_m=0.45, height_power=0.8, distance_power=0.3),
    usual_km=150,
    places=0,
)


class Misses(NamedTuple):
    """Estimates at places that were left out, on (time, place)."""

    estimate: Heights
    truth: Heights
    distance_km: Floats


def working_km(hs: Heights, distance_km: Floats) -> Floats:
    """How far the nearest buoy that reports is: (time, buoy), (point, buoy) → (time, point)."""
    numbers = np.where(np.isfinite(hs), np.arange(hs.shape[1]), np.nan)
    buoy = np.nan_to_num(nearest_buoy(numbers, distance_km)).astype(np.intp)
    return distance_km[np.arange(len(distance_km)), buoy]


def bounds(interval: Interval, estimate: Heights, distance_km: Floats) -> tuple[Heights, Heights]:
    """The heights between which the true one lies nine times in ten."""
    distance = distance_km / interval.usual_km
    below, above = (_metres(end, estimate, distance) for end in (interval.below, interval.above))
    low, high = np.floor((estimate - below) / STEP_M), np.ceil((estimate + above) / STEP_M)
    return (STEP_M * np.maximum(low, 0)).astype(np.float32), (STEP_M * high).astype(np.float32)


def calibrate(trials: list[Misses]) -> Interval | None:
    """The narrowest interval that holds 90% of the true heights; None if there are too few."""
    known = [np.isfinite(one.estimate + one.truth) for one in trials]
    if (count := sum(mask.sum() for mask in known)) < LEAST_MISSES:
        return None
    places = int(sum(mask.any(axis=0).sum() for mask in known))
    pooled = np.hstack([np.array(one)[:, mask] for one, mask in zip(trials, known, strict=True)])
    chosen = np.random.default_rng(0).permutation(count)[:MOST_MISSES]
    estimate, truth, km = pooled[:, chosen]
    usual_km = max(float(np.median(km)), 1)
    below, above = (
        _fit(sign * (truth - estimate), estimate, km / usual_km, start, places)
        for sign, start in ((-1, ASSUMED.below), (1, ASSUMED.above))
    )
    return Interval(below=below, above=above, usual_km=round(usual_km, 1), places=places)


def _metres(reach: Reach, estimate: Heights, distance: Floats) -> Floats:
    by_height = (estimate + CALM_M) ** reach.height_power
    return reach.scale_m * by_height * (distance + AT_BUOY) ** reach.distance_power


def _fit(miss: Floats, estimate: Heights, distance: Floats, start: Reach, places: int) -> Reach:
    """Quantile regression for one end. The scale is set so that exactly `TAIL` lies beyond it."""

    def scored(height_power: float, distance_power: float) -> tuple[float, Reach]:
        unit = Reach(scale_m=1, height_power=height_power, distance_power=distance_power)
        shape = _metres(unit, estimate, distance)
        scale = max(float(np.quantile(miss / shape, 1 - TAIL)), LEAST_SCALE_M)
        beyond = miss - scale * shape
        pinball = np.maximum((1 - TAIL) * beyond, -TAIL * beyond).mean()
        moved = (height_power - start.height_power) ** 2
        moved += (distance_power - start.distance_power) ** 2
        return np.log(pinball + 1e-9) + STIFFNESS * moved / places, unit.but(scale_m=scale)

    powers = product(HEIGHT_POWERS.round(2).tolist(), DISTANCE_POWERS.round(2).tolist())
    best = min((scored(*pair) for pair in powers), key=lambda pair: pair[0])[1]
    # Each place has a bias of its own, and a few places understate how much those differ.
    return best.but(scale_m=round(best.scale_m * (1 + 1 / places) ** 0.5, 4))
