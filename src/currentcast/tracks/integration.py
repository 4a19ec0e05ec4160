"""The one integrator: fourth-order Runge-Kutta, bilinear in space and linear in time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from currentcast.core.arrays import Floats, Index, Mask, Numbers, Vectors
from currentcast.formats.regrid.regular_grid import LEAST_SHARE
from currentcast.radar.geometry import km_per_degree
from currentcast.tracks.mesh import Mesh

type Fields = Callable[[int], Vectors]  # from a whole hour to its currents on (layer, cell)

KM_AN_HOUR = 3.6  # at 1 m/s
CELLS_A_STEP = 1.5  # the farthest that the fastest particle goes in one step
MOST_STEPS = 30  # in an hour


@dataclass(frozen=True)
class Paths:
    """Every step of every particle. Outside the coverage it drifts on with the nearest cell."""

    hours: Floats  # (step,)
    places: Numbers  # (step, particle)
    carried: Mask  # (step, particle): whether it has had a current all the way so far

    def rows(self, hours: Numbers) -> Index:
        """The steps at these hours."""
        return np.abs(self.hours - np.asarray(hours)[:, None]).argmin(axis=1)


def advect(
    fields: Fields, mesh: Mesh, places: Numbers, layers: Index, start: float, hours: int
) -> Paths:
    """Carry each place through its layer of `fields` from the hour `start`; back if `hours` < 0.

    Steps end at each whole hour of the fields, and at each whole hour after the start.
    """
    fields = lru_cache(maxsize=3)(fields)
    first, last = sorted((start, start + hours))
    stops = np.union1d(first + np.arange(abs(hours) + 1), np.arange(np.ceil(first), last))
    flow = _Flow(mesh, layers)
    times, path, carried = [start], [places.astype(complex)], [flow.carried.copy()]
    for begin, end in pairwise(stops if hours > 0 else stops[::-1]):
        flow.enter(int(np.floor((begin + end) / 2)), fields)
        if mesh.uniform:  # where the midpoint rule is exact
            times.append(end)
            path.append(path[-1] + (end - begin) * flow.rate(path[-1], (begin + end) / 2))
            carried.append(flow.carried.copy())
            continue
        rate = flow.rate(path[-1], begin)
        cells = np.hypot(rate.real / mesh.step.real, rate.imag / mesh.step.imag).max(initial=0)
        steps = int(np.clip(np.ceil(cells * abs(end - begin) / CELLS_A_STEP), 1, MOST_STEPS))
        for now, then in pairwise(np.linspace(begin, end, steps + 1)):
            here, span = path[-1], then - now
            k1 = rate if now == begin else flow.rate(here, now)
            k2 = flow.rate(here + span / 2 * k1, now + span / 2)
            k3 = flow.rate(here + span / 2 * k2, now + span / 2)
            k4 = flow.rate(here + span * k3, then)
            times.append(then)
            path.append(here + span / 6 * (k1 + 2 * (k2 + k3) + k4))
            carried.append(flow.carried.copy())
    return Paths(np.array(times), np.array(path), np.array(carried))


class _Flow:
    """The currents between two whole hours."""

    def __init__(self, mesh: Mesh, layers: Index) -> None:
        self.mesh, self.layers = mesh, layers
        self.carried = np.ones(layers.size, bool)

    def enter(self, hour: int, fields: Fields) -> None:
        self.hour, self.before, self.after = hour, fields(hour), fields(hour + 1)

    def rate(self, places: Numbers, time: float) -> Numbers:
        """Degrees an hour. A particle with too few currents round it stays, and is noted."""
        cells, weights = self.mesh.around(places)
        cells += self.layers * self.before.shape[1]
        share = np.float32(time - self.hour)
        values = (self.after if share == 1 else self.before).take(cells)
        if 0 < share < 1:
            values += share * (self.after.take(cells) - values)
        velocity = (weights * values).sum(axis=0)
        if (holed := np.flatnonzero(np.isnan(velocity))).size:
            near = values[:, holed]
            usable = weights[:, holed] * np.isfinite(near)
            total = usable.sum(axis=0)
            mean = (usable * np.where(usable > 0, near, 0)).sum(axis=0) / np.maximum(total, 1e-9)
            velocity[holed] = mean
            self.carried[holed[total < LEAST_SHARE]] = False
        east, north = km_per_degree(places.imag.astype(np.float32))
        return KM_AN_HOUR * (velocity.real / east + 1j * (velocity.imag / north))
