"""The gate on radials: a site whose sign has flipped, against its last hours and its neighbours."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from currentcast.core.arrays import Floats
from currentcast.core.timesteps import HOUR
from currentcast.monitor.gates.climate import TIDES_HOURS
from currentcast.monitor.gates.faults import excused
from currentcast.radar.radials import Radials, joined
from currentcast.records.gates import Accepted, Spell

BOX_DEGREES = 0.07
LEAST_BOXES = 5
HISTORY = 9 * HOUR
LONGEST_GAP_HOURS = 3  # after a longer one the tide may have turned
NOISE_M_S = 0.01
# Each is the logarithm of how much better the radials fit with their sign changed.
OWN_PROOF, OTHERS_PROOF = 0.3, 0.35
LEAST_HOURS = 3  # for the neighbours alone to tell
UNFORESEEN = 0.25  # of the last hour's change
_HINT = "is its sign flipped?"


@dataclass(frozen=True)
class Boxes:
    """One site's hour as means in boxes of some 7 km, which all sites share."""

    ids: NDArray[np.int64]  # rising
    velocity: Floats
    heading: NDArray[np.complex128]  # unit vectors, east + i north

    def at(self, ids: NDArray[np.int64]) -> Floats:
        """The velocity in these boxes; NaN where there is none."""
        place = np.minimum(np.searchsorted(self.ids, ids), self.ids.size - 1)
        return np.where(self.ids[place] == ids, self.velocity[place], np.nan)

    def flipped(self) -> Boxes:
        return Boxes(self.ids, -self.velocity, self.heading)


type Hour = dict[str, Boxes]  # by site


@dataclass
class _Seen:
    hour: int
    sites: Hour  # with the signs that are believed

    @cached_property
    def against_others(self) -> dict[str, float]:
        return _against_others(self.sites)


def in_boxes(files: Sequence[Radials]) -> dict[np.datetime64, Hour]:
    """Every radial counts, whatever its flags: a flip itself fails the test of change in time."""
    grouped: dict[tuple[np.datetime64, str], list[Radials]] = defaultdict(list)
    for file in files:
        grouped[file.hour.astype("M8[h]"), file.site].append(file)
    hours: dict[np.datetime64, dict[str, Boxes]] = defaultdict(dict)
    for (hour, site), own in sorted(grouped.items()):
        lat, lon, velocity, heading = (
            joined(own, n) for n in ("lat", "lon", "velocity", "heading")
        )
        sound = np.isfinite(lat + lon + velocity + heading)
        row, column = (np.floor(x[sound] / BOX_DEGREES).astype(np.int64) for x in (lat, lon))
        ids, box, count = np.unique(row * 100_000 + column, return_inverse=True, return_counts=True)
        if ids.size >= LEAST_BOXES:
            angle = np.radians(heading[sound])
            mean, east, north = (
                np.bincount(box, x) / count for x in (velocity[sound], np.sin(angle), np.cos(angle))
            )
            hours[hour][site] = Boxes(ids, mean, np.sign(east + 1j * north))
    return hours


def judge_sites(
    hours: Mapping[np.datetime64, Hour],
    *,
    start: np.datetime64 | None = None,
    known: Sequence[Spell] = (),
    accepted: Sequence[Accepted] = (),
) -> list[Spell]:
    """The spells of all sites: those `known` from before `start`, and what follows.

    `hours` should reach back HISTORY before `start`.
    """
    spells = [s.as_before(start) for s in known if s.found < start] if start else []
    past: list[_Seen] = []

    def as_believed(hour: np.datetime64) -> _Seen:
        flipped = {s.site for s in spells if s.found <= hour and (not s.over or hour < s.over)}
        sites = {site: b.flipped() if site in flipped else b for site, b in hours[hour].items()}
        return _Seen(int(hour.astype("M8[h]").astype(np.int64)), sites)

    for hour in sorted(hours):
        now = as_believed(hour)
        past = [seen for seen in past if seen.hour >= now.hour - HISTORY // HOUR]
        verdicts = (_verdict(site, now, past) for site in now.sites if not start or hour >= start)
        # One wrong site puts its neighbours in doubt too, so only the surest is taken.
        if verdict := max(filter(None, verdicts), default=None):
            _, site, figures = verdict
            if spell := next((s for s in spells if s.site == site and not s.over), None):
                spells[spells.index(spell)] = spell.but(over=hour)
            elif not excused(np.array(hour), "flipped", [a for a in accepted if a.site == site]):
                spell = Spell(fault="flipped", figures=figures, since=hour, found=hour, aside=hour)
                spells.append(spell.but(site=site))
            now = as_believed(hour)
        past.append(now)
    return spells


def _verdict(site: str, now: _Seen, past: list[_Seen]) -> tuple[float, str, str] | None:
    """How sure it is that the site's sign is not what it is believed to be, and why."""
    heard = [seen for seen in (*past, now) if site in seen.sites]
    own = _against_itself(site, *heard[-3:]) if len(heard) >= 3 else np.nan
    if own > OWN_PROOF and not now.against_others[site] < -OWN_PROOF:
        return 1 + own, site, f"its radials are opposite to its last hours: {_HINT}"
    # In a storm, sound sites contradict each other for hours. So the neighbours alone decide
    # only where the flip could have gone unseen, during a silence.
    steps = pairwise([now.hour - int(HISTORY // HOUR) - 1, *(seen.hour for seen in heard)])
    silences = [
        place for place, (one, other) in enumerate(steps) if other - one > LONGEST_GAP_HOURS
    ]
    if not silences or len(heard := heard[silences[-1] :]) < LEAST_HOURS:
        return None
    others = np.array([seen.against_others[site] for seen in heard])
    if others.min() > 0 and others.mean() > OTHERS_PROOF:
        return float(others.mean()), site, f"its radials are opposite to its neighbours': {_HINT}"
    return None


def _gain(measured: Floats, expected: Floats, noise: Floats | float = 0) -> float:
    """Positive where the opposite of what was measured lies nearer to any row of `expected`."""
    misses = np.abs(np.array([measured, -measured])[:, None] - expected) + noise
    shared = np.isfinite(misses[0]).all(axis=0)
    if (count := np.count_nonzero(shared)) < LEAST_BOXES:
        return np.nan
    as_is, flipped = misses[..., shared].sum(axis=2).min(axis=1) / count + NOISE_M_S
    return math.log(as_is / flipped)


def _against_itself(site: str, before: _Seen, last: _Seen, now: _Seen) -> float:
    """The last hour is expected to stay, or to go on as a tide, which turns at slack water."""
    spans = last.hour - before.hour, now.hour - last.hour
    if max(spans) > LONGEST_GAP_HOURS:
        return np.nan
    boxes = now.sites[site]
    earlier, recent = (seen.sites[site].at(boxes.ids) for seen in (before, last))
    step, gap = (2 * math.pi * span / TIDES_HOURS[0] for span in spans)
    tide = (recent * math.sin(step + gap) - earlier * math.sin(gap)) / math.sin(step)
    noise = UNFORESEEN * np.abs(recent - earlier) * gap / step
    return _gain(boxes.velocity, np.array([recent, (recent + earlier) / 2, tide]), noise)


def _against_others(sites: Hour) -> dict[str, float]:
    """Where two other sites give a total, it is expected along each site's own bearing."""
    if len(sites) < 3:
        return dict.fromkeys(sites, np.nan)
    ids, terms = np.unique(np.concatenate([boxes.ids for boxes in sites.values()])), {}
    sums = np.zeros((5, ids.size))
    for site, boxes in sites.items():
        east, north, radial = boxes.heading.real, boxes.heading.imag, boxes.velocity
        terms[site] = np.array([east**2, east * north, north**2, radial * east, radial * north])
        sums[:, np.searchsorted(ids, boxes.ids)] += terms[site]
    gains = {}
    for site, boxes in sites.items():
        ee, en, nn, re, rn = sums[:, np.searchsorted(ids, boxes.ids)] - terms[site]
        determinant = ee * nn - en**2
        determinant[determinant < 0.25] = np.nan  # as for two bearings under 30° apart
        total = (nn * re - en * rn + 1j * (ee * rn - en * re)) * (1 / determinant)
        gains[site] = _gain(boxes.velocity, (total * boxes.heading.conj()).real[None])
    return gains
