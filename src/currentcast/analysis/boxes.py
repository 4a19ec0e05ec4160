"""Each site's radials gathered in boxes of range and bearing, each with a noise of its own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from currentcast.core.arrays import Degrees, Floats, Hours, Index, Mask, Positions
from currentcast.radar.combine import Usable
from currentcast.radar.geometry import cartesian_km
from currentcast.radar.radials import joined

REACH_HOURS = 6  # radials further than this from an hour are not used for it
MEMORY_HOURS = 4  # over which the weight of another hour falls by e
NEIGHBOURHOOD_BOXES = 2
RINGS = 9  # within the range that holds 95% of a site's radials
LEAST_SECTORS = 18  # in a full circle, so that a box near its site has one direction
LEAST_BOX_KM = 0.2
LEAST_NOISE = 0.005**2  # (m/s)²


def directions(lat: Degrees, lon: Degrees, east: Floats | float, north: Floats | float) -> Floats:
    """(point, 3): vectors on the sea's surface, in the axes of `cartesian_km`."""
    phi, lam = np.radians(lat), np.radians(lon)
    inward = north * np.sin(phi)
    x, y = -east * np.sin(lam) - inward * np.cos(lam), east * np.cos(lam) - inward * np.sin(lam)
    return np.stack([x, y, north * np.cos(phi)], axis=-1)


@dataclass(frozen=True)
class Boxes:
    """Every array runs along the boxes first."""

    site: Index
    position: Positions
    direction: Floats  # (box, 3): the mean direction of positive velocity
    bearing: Degrees
    range_boxes: Floats  # the distance from the site, in boxes
    size_km: Floats
    velocity: Floats  # (box, hour): the median of the radials; 0 where there is none
    weight: Floats  # (box, hour): one over its noise variance; 0 where there is none
    count: Floats  # (box, hour), of the radials

    @classmethod
    def joined(cls, some: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(one, f.name) for one in some]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.site)

    def take(self, rows: Index | Mask) -> Self:
        return type(self)(*(getattr(self, member.name)[rows] for member in fields(self)))

    def around(self, hours: Index) -> tuple[Floats, Floats]:
        """(box, hour): the velocity at each of `hours` from the hours near it, and its weight.

        A mean over time alone would flatten a tide or a gust. Those move a whole neighbourhood
        at once, so what the neighbourhood had above its mean at that hour is given back.
        """
        lag = np.abs(np.arange(self.weight.shape[1])[:, None] - hours)
        fade = np.exp(-lag / MEMORY_HOURS) * (lag <= REACH_HOURS)
        weight = self.weight @ fade
        velocity = (self.weight * self.velocity) @ fade / np.where(weight > 0, weight, 1)
        for site in np.unique(self.site):
            own = self.site == site
            velocity[own] += self.take(own)._shared(velocity[own], hours, 2 / self.variance)
        return velocity, weight

    def _shared(self, mean: Floats, hours: Index, penalty: float) -> Floats:
        """(box, hour): along each box, the one vector that best fits its neighbours' anomalies."""
        apart = cdist(self.position, self.position) / self.size_km
        near, along = np.exp(-0.5 * (apart / NEIGHBOURHOOD_BOXES) ** 2), self.direction[:, None]
        weighted = self.weight[:, hours, None] * along
        grams = np.tensordot(near, weighted[..., None] * along[:, :, None], 1) + penalty * np.eye(3)
        moments = np.tensordot(near, weighted * (self.velocity[:, hours] - mean)[..., None], 1)
        return np.vecdot(np.linalg.solve(grams, moments[..., None])[..., 0], along)

    @cached_property
    def variance(self) -> float:
        """The mean square of a velocity, which sets the size of every covariance."""
        return float(np.average(self.velocity**2, weights=self.count + 1e-9)) + LEAST_NOISE


def gather(files: Sequence[Usable], hours: Hours) -> Boxes | None:
    """Box the usable radials of files that lie in these consecutive hours; None without any."""
    by_site = defaultdict(list)
    for file, usable in files:
        if (usable := usable & np.isfinite(file.velocity + file.heading)).any():
            by_site[file.site].append((file, usable))
    sites = [_of_site(n, by_site[site], hours) for n, site in enumerate(sorted(by_site))]
    return Boxes.joined(sites) if sites else None


def _of_site(site: int, chosen: list[Usable], hours: Hours) -> Boxes:
    files, usable = [file for file, _ in chosen], np.concatenate([good for _, good in chosen])
    lat, lon, velocity, heading, bearing, range_km = (
        joined(files, name)[usable]
        for name in ("lat", "lon", "velocity", "heading", "bearing", "range_km")
    )
    stamps = np.array([file.hour for file in files], "M8[h]").astype(np.int64) - hours[0]
    hour = np.repeat(stamps, [len(file) for file in files])[usable]
    size_km = max(float(np.quantile(range_km, 0.95)) / RINGS, LEAST_BOX_KM)
    ring = np.floor(range_km / size_km)
    sectors = np.maximum(np.round(2 * np.pi * (ring + 0.5)), LEAST_SECTORS)
    sector = np.floor(bearing / 360 * sectors) % sectors
    _, first, box = np.unique((ring * (sectors.max() + 1) + sector).astype(int), True, True)
    rows = np.bincount(box)

    def mean(values: Floats) -> Floats:
        return np.bincount(box, values) / rows

    def mean_angle(degrees: Degrees) -> Degrees:
        return degrees[first] + mean((degrees - degrees[first][box] + 180) % 360 - 180)

    lat, lon, angle = mean(lat), mean_angle(lon), np.radians(heading)
    median, count, squares = _by_slot(box * len(hours) + hour, velocity, (len(rows), len(hours)))
    return Boxes(
        site=np.full(len(rows), site),
        position=cartesian_km(lat, lon),
        direction=directions(lat, lon, mean(np.sin(angle)), mean(np.cos(angle))),
        bearing=mean_angle(bearing),
        range_boxes=mean(range_km) / size_km,
        size_km=np.full(len(rows), size_km),
        velocity=median,
        weight=(count > 0) / _noise(median, count, squares),
        count=count,
    )


def _by_slot(slot: Index, values: Floats, shape: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
    """The median, the number, and the summed squared deviation of the values in each slot."""
    count = np.bincount(slot, minlength=shape[0] * shape[1])
    span = 2 * float(np.abs(values).max()) + 1
    ordered = np.sort(slot * span + values)  # by slot, then by value, in one sort
    used, start = np.flatnonzero(count), np.cumsum(count) - count
    lower, upper = (ordered[start[used] + (count[used] - k) // 2] for k in (1, 0))
    median = np.zeros(len(count))
    median[used] = (lower + upper) / 2 - used * span
    total, squares = (np.bincount(slot, x, len(count)) for x in (values, values**2))
    deviation = (squares - total**2 / count.clip(1)).clip(0)
    return median.reshape(shape), count.reshape(shape).astype(float), deviation.reshape(shape)


def _noise(median: Floats, count: Floats, squares: Floats) -> Floats:
    """(box, hour) variances, from the radials' scatter and the box's jitter from hour to hour.

    A box with few values borrows its site's usual scatter and jitter.
    """
    usual_scatter = squares.sum() / max(float((count - 1).clip(0).sum()), 1)
    scatter = (squares + 2 * usual_scatter) / count.clip(1) ** 1.5
    # Third differences, so that a tide does not count as noise. They have 20 times its variance.
    jumps = np.diff(np.where(count > 0, median, np.nan), 3, axis=1) ** 2 / 20
    total, number = np.nansum(jumps, axis=1), np.isfinite(jumps).sum(axis=1)
    jitter = (total + 3 * total.sum() / max(int(number.sum()), 1)) / (number + 3)
    return (0.4 * scatter + 0.6 * jitter[:, None]) * (0.4 + 2 / count.clip(1)) + LEAST_NOISE
