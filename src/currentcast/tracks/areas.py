"""Search areas: the ellipses of a normal distribution fitted to the members that are adrift."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from currentcast.core.arrays import Floats, Mask, Numbers
from currentcast.radar.geometry import km_per_degree

PROBABILITIES = (0.5, 0.9)
LEAST_ADRIFT = 10  # fewer members tell no area
LEAST_KM = 0.05  # of the spread, so that an area never shrinks to a line or a point
VERTICES = 48


def offset_km(places: Numbers, origin: Numbers) -> Numbers:
    """East + i north from the origin, over distances for which the Earth is flat."""
    east, north = km_per_degree(origin.imag)
    return (places - origin).real * east + 1j * (places - origin).imag * north


@dataclass(frozen=True)
class Ellipses:
    """Any array of ellipses. All their values are NaN where too few members are adrift."""

    centre: Numbers  # a place
    axis: Numbers  # the direction of the long axis, as a unit vector
    long_km: Floats  # standard deviations
    short_km: Floats

    @classmethod
    def of(cls, places: Numbers, adrift: Mask) -> Self:
        """Fit to the members along the last axis."""
        count = adrift.sum(axis=-1)
        share = np.where(count >= LEAST_ADRIFT, 1 / np.maximum(count, 1), np.nan)
        centre = np.where(adrift, places, 0).sum(axis=-1) * share
        km = np.where(adrift, offset_km(places, centre[..., None]), 0)
        total, stretch = ((abs(km) ** 2).sum(axis=-1) * share, (km**2).sum(axis=-1) * share)
        long, short = (np.sqrt((total + k * abs(stretch)) / 2 + LEAST_KM**2) for k in (1, -1))
        return cls(centre, np.exp(0.5j * np.angle(stretch)), long, short)

    def area_km2(self, probability: float) -> Floats:
        return np.pi * _reach(probability) ** 2 * self.long_km * self.short_km

    def needed(self, places: Numbers, probability: float) -> Floats:
        """How many times its area each ellipse would need to reach its place."""
        km = offset_km(places, self.centre) * self.axis.conj()
        deviations = np.hypot(km.real / self.long_km, km.imag / self.short_km)
        return (deviations / _reach(probability)) ** 2

    def hold(self, places: Numbers, probability: float) -> Mask:
        return self.needed(places, probability) <= 1

    def outlines(self, probability: float) -> Numbers:
        """Places round each ellipse, anticlockwise along a new last axis."""
        angle = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
        centre, axis, long, short = (values[..., None] for values in vars(self).values())
        km = _reach(probability) * axis * (long * np.cos(angle) + 1j * short * np.sin(angle))
        east, north = km_per_degree(centre.imag)
        return centre + km.real / east + 1j * (km.imag / north)


def _reach(probability: float) -> float:
    """In standard deviations."""
    return float(np.sqrt(-2 * np.log(1 - probability)))
