"""What a simulated radar measures: noisy radial speeds, with spikes, fading range and outages."""

from dataclasses import dataclass

import numpy as np

from currentcast.core.arrays import Floats, HourlyVectors, Mask, Vectors
from currentcast.simulation.chance import BLOCK_HOURS, Series, block_hours, red_noise, seeded_rng
from currentcast.simulation.layout import BEARING_STEP, RANGE_CELLS, Layout, Site

SECTORS = 18
OUTAGES_PER_BLOCK = 1.5
DROPOUT_SHARE = 0.1
RADIAL_NOISE = 0.035  # m/s, near the site
SPIKE_SHARE = 0.002


@dataclass(frozen=True)
class Bins:
    """Polar positions round a site, with where they lie."""

    range_km: Floats
    bearing: Floats
    lat: Floats
    lon: Floats
    heading: Floats

    @classmethod
    def at(cls, site: Site, range_km: Floats, bearing: Floats) -> Bins:
        return cls(range_km, bearing % 360, *site.locate(range_km, bearing))

    @property
    def toward(self) -> Vectors:
        """The unit vector, east + i north, of a positive radial speed."""
        return (1j * np.exp(-1j * np.radians(self.heading))).astype(np.complex64)


class Radar:
    """One site's instrument."""

    def __init__(self, seed: int, site: Site, layout: Layout) -> None:
        self.seed, self.site = seed, site
        range_km, bearing = np.meshgrid(
            np.arange(1, RANGE_CELLS + 1) * site.range_step_km,
            np.arange(0, 360, BEARING_STEP),
            indexing="ij",
        )
        seen = layout.in_view(site, range_km.ravel(), bearing.ravel())
        self.bins = Bins.at(site, range_km.ravel()[seen], bearing.ravel()[seen])
        self._reach_km = Series(self._reach_block)

    def heard(self, day: int, bins: Bins) -> Mask:
        """Tell which bins return an echo in each hour of a day, as (hour, bin)."""
        sector = (bins.bearing * SECTORS / 360).astype(int) % SECTORS
        return self._reach_km.between(24 * day, 24 * day + 24)[:, sector] >= bins.range_km

    def radials(self, day: int, current: HourlyVectors) -> tuple[Floats, Mask]:
        """Measure a day of currents at the site's bins: speeds (NaN if none), and the spikes."""
        rng = seeded_rng(self.seed, f"radials {self.site.name}", day)
        velocity = self.noisy(current, self.bins, RADIAL_NOISE, rng)
        draw = rng.random(velocity.shape, dtype=np.float32)
        heard = self.heard(day, self.bins) & (draw > DROPOUT_SHARE)
        spike = heard & (draw > 1 - SPIKE_SHARE)
        count = int(spike.sum())
        velocity[spike] += rng.uniform(0.6, 1.8, count) * rng.choice([-1, 1], count)
        return np.where(heard, velocity, np.nan), spike

    def noisy(
        self, current: HourlyVectors, bins: Bins, noise: float, rng: np.random.Generator
    ) -> Floats:
        """Project currents toward the site, and add noise that doubles by the farthest range."""
        std = (noise * (1 + (bins.range_km / self.site.reach_km) ** 2)).astype(np.float32)
        error = std * rng.standard_normal(current.shape, dtype=np.float32)
        return (current * bins.toward.conj()).real + error

    def _reach_block(self, block: int) -> Floats:
        """Return the range in km as (hour, sector): less at night, and none in an outage."""
        hours, name = block_hours(block), self.site.name
        weather = red_noise(self.seed, f"reach {name}", block, 1, 8).real
        sectors = red_noise(self.seed, f"sectors {name}", block, SECTORS, 2).real
        night = np.cos(2 * np.pi * (hours % 24 - 22) / 24)[:, None]
        share = 0.97 + 0.09 * weather + 0.06 * sectors - 0.04 * night
        for index in (block - 1, block):
            rng = seeded_rng(self.seed, f"outages {name}", index)
            for _ in range(rng.poisson(OUTAGES_PER_BLOCK)):
                first = (index + rng.random()) * BLOCK_HOURS
                length = min(rng.lognormal(np.log(6), 1.2), 240)
                share[(hours >= first) & (hours < first + length)] = 0
        return share * self.site.reach_km
