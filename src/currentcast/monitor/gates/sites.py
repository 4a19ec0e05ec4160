"""The gate on radials: a site whose sign has flipped, against its last hours and its neighbours."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from currentcast.core.arrays import Floats
from currentcast.core.timesteps import HOUR
from currentcast.monitor.gates.climate import TIDES_HOURS
from currentcast.monitor.gates.faults import excused, set_aside
from currentcast.radar.radials import Radials, joined
from currentcast.records.gates import Accepted, Spell

BOX_DEGREES = 0.07
LEAST_BOXES = 5
HISTORY = 9 * HOUR
LONGEST_GAP = 3 * HOUR  # after a longer one the tide may have turned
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


class _Seen(NamedTuple):
    boxes: Boxes  # with the sign that is believed
    against_others: float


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
    known: Mapping[str, Sequence[Spell]] = frozendict(),
    accepted: Mapping[str, Sequence[Accepted]] = frozendict(),
) -> dict[str, list[Spell]]:
    """Each site's spells: those `known` from before `start`, and what follows.

    `hours` should reach back HISTORY before `start`.
    """
    spells: dict[str, list[Spell]] = defaultdict(list)
    for site, own in known.items():
        spells[site] = [s.as_before(start) for s in own if start and s.found < start]
    past: dict[str, dict[np.datetime64, _Seen]] = defaultdict(dict)

    def as_believed(hour: np.datetime64) -> dict[str, _Seen]:
        sites = {
            site: boxes.flipped() if set_aside(np.array(hour), spells[site]) else boxes
            for site, boxes in hours[hour].items()
        }
        return {site: _Seen(sites[site], gain) for site, gain in _against_others(sites).items()}

    for hour in sorted(hours):
        seen = as_believed(hour)
        for site in seen:
            turns = [t for s in spells[site] for t in (s.found, s.over) if t and t < hour]
            past[site] = {
                time: old._replace(against_others=0) if time < max(turns, default=time) else old
                for time, old in past[site].items()
                if time >= hour - HISTORY
            }
        verdicts = [_verdict(site, now, hour, past[site]) for site, now in seen.items()]
        # One wrong site puts its neighbours in doubt too, so only the surest is taken.
        if (not start or hour >= start) and (verdict := max(filter(None, verdicts), default=None)):
            _, site, figures = verdict
            if spells[site] and not spells[site][-1].over:
                spells[site][-1] = spells[site][-1].but(over=hour)
            elif not excused(np.array(hour), "flipped", accepted.get(site, ())):
                spell = Spell(fault="flipped", figures=figures, since=hour, found=hour, aside=hour)
                spells[site].append(spell)
            seen = as_believed(hour)
        for site, now in seen.items():
            past[site][hour] = now
    return {site: own for site, own in spells.items() if own}


def _verdict(
    site: str, now: _Seen, hour: np.datetime64, past: Mapping[np.datetime64, _Seen]
) -> tuple[float, str, str] | None:
    """How sure it is that the site's sign is not what it is believed to be, and why."""
    own = _against_itself(now.boxes, hour, past)
    if own > OWN_PROOF and not now.against_others < -OWN_PROOF:
        return 1 + own, site, f"its radials are opposite to its last hours: {_HINT}"
    # In a storm, sound sites contradict each other for hours. So the neighbours alone decide
    # only where the flip could have gone unseen, during a silence.
    times = np.array([hour - HISTORY - HOUR, *past, hour])
    if not (silences := np.flatnonzero(np.diff(times) > LONGEST_GAP)).size:
        return None
    others = [seen.against_others for seen in (*past.values(), now)][silences[-1] :]
    if len(others) >= LEAST_HOURS and np.min(others) > 0 and np.mean(others) > OTHERS_PROOF:
        return float(np.mean(others)), site, f"its radials are opposite to its neighbours': {_HINT}"
    return None


def _gain(measured: Floats, expected: Sequence[Floats], noise: Floats | float = 0) -> float:
    """Positive where the opposite of what was measured lies nearer to what was expected."""
    shared = np.isfinite(measured + sum(expected))
    if shared.sum() < LEAST_BOXES:
        return np.nan
    as_is, flipped = (
        min((np.abs(sign * measured - guess) + noise)[shared].mean() for guess in expected)
        for sign in (1, -1)
    )
    return float(np.log((as_is + NOISE_M_S) / (flipped + NOISE_M_S)))


def _against_itself(now: Boxes, hour: np.datetime64, past: Mapping[np.datetime64, _Seen]) -> float:
    """The last hour is expected to stay, or to go on as a tide, which turns at slack water."""
    if not past or hour - (last := max(past)) > LONGEST_GAP:
        return np.nan
    recent = past[last].boxes.at(now.ids)
    before = max((time for time in past if time < last), default=None)
    if before is None or last - before > LONGEST_GAP:
        return np.nan
    earlier = past[before].boxes.at(now.ids)
    step, gap = (
        2 * np.pi * (span / HOUR) / TIDES_HOURS[0] for span in (last - before, hour - last)
    )
    tide = (recent * np.sin(step + gap) - earlier * np.sin(gap)) / np.sin(step)
    noise = UNFORESEEN * np.abs(recent - earlier) * gap / step
    return _gain(now.velocity, (recent, (recent + earlier) / 2, tide), noise)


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
        gains[site] = _gain(boxes.velocity, [(total * boxes.heading.conj()).real])
    return gains
