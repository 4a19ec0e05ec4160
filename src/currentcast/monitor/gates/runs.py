"""The gate on runs of a wind or ocean model: each is held against the one before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from currentcast.core.arrays import Numbers, Times, Vectors
from currentcast.core.timesteps import DAY, HOUR
from currentcast.monitor.gates.climate import size
from currentcast.monitor.gates.faults import (
    DISTORTIONS,
    LEAST_COVERAGE,
    SOUND,
    Distortion,
    compared,
    excused,
)
from currentcast.records.gates import Accepted, Spell

HISTORY = 3 * DAY
LEAST_EARLIER_RUNS = 2
PROOF = 2.2  # the logarithm of how much better a fault fits, times the weight of the overlap
# Over a day, sound runs hardly ever mirror each other. In a calm, one often doubles another.
PROOFS, LONG_OVERLAP = frozendict(swapped=1.2, knots=4.4), 24 * HOUR
FADING = 24 * HOUR  # two runs agree less the further they look
NEAR = 12 * HOUR  # a run may see a new storm coming, but it starts from the same weather
RUNS_AVERAGED = 4
STRONGER = 3  # than the runs before, where there is no overlap


class Speeds(NamedTuple):
    """In m/s, as means over the region."""

    lasting: float  # no run keeps this up
    impossible: float  # no hour reaches it


WIND_SPEEDS, CURRENT_SPEEDS = Speeds(22, 70), Speeds(1.5, 6)


@dataclass(frozen=True)
class Run:
    reference: np.datetime64
    times: Times  # rising
    values: Vectors  # (time, point)

    @property
    def coverage(self) -> float:
        return float(np.median(np.isfinite(self.values).mean(axis=1)))


class _Verdict(NamedTuple):
    fault: str
    figures: str
    usual: float = 0


def split_runs(references: Times, times: Times, values: Vectors) -> list[Run]:
    """The records of each reference time, oldest first, without the empty ones."""
    rows = np.flatnonzero(np.isfinite(values).any(axis=1))
    rows = rows[np.lexsort((times[rows], references[rows]))]
    starts, firsts = np.unique(references[rows], return_index=True)
    own = np.split(rows, firsts[1:]) if rows.size else []
    return [Run(s.astype("M8[s]"), times[r], values[r]) for s, r in zip(starts, own, strict=True)]


def judge_runs(
    runs: Sequence[Run],
    speeds: Speeds,
    *,
    start: np.datetime64 | None = None,
    known: Sequence[Spell] = (),
    accepted: Sequence[Accepted] = (),
) -> list[Spell]:
    """All spells, by reference time: those `known` from before `start`, and what follows.

    `runs` should reach back HISTORY before `start`.
    """
    spells = [s.as_before(start) for s in known if s.found < start] if start else []
    believed: list[Run] = []
    for run in runs:
        now = run.reference
        believed = [other for other in believed if other.reference >= now - HISTORY]
        if any(stretch.since == now for stretch in accepted):
            believed = []  # the runs before an accepted change are no standard for those after
        spell = next((s for s in spells if s.found <= now and (not s.over or now < s.over)), None)
        if not start or now >= start:
            verdict = _verdict(run, believed, spell, speeds)
            if verdict and excused(np.array([now]), verdict.fault, accepted)[0]:
                verdict = None
            if spell and (not verdict or verdict.fault != spell.fault):
                spells[spells.index(spell)], spell = spell.but(over=now), None
            if verdict and not spell:
                spells.append(spell := Spell(since=now, found=now, aside=now, **verdict._asdict()))
        if distortion := DISTORTIONS.get(spell.fault) if spell else SOUND:
            believed.append(Run(now, run.times, distortion.undo(run.values)))
    return spells


def _verdict(run: Run, earlier: list[Run], spell: Spell | None, speeds: Speeds) -> _Verdict | None:
    held = spell.fault if spell else ""
    known = len(earlier) >= LEAST_EARLIER_RUNS and bool(np.nanstd(size(earlier[-1].values)) > 1e-6)
    speed = size(run.values)
    if (known or held) and (speed == 0).mean() > 0.5:
        return _Verdict("zero", "every value is zero: a failed run or export")
    usual = float(np.median([other.coverage for other in earlier])) if known else 0
    usual = spell.usual if spell and held == "partial" else usual
    if run.coverage < LEAST_COVERAGE * usual:
        figures = (
            f"it covers only part of the region, {run.coverage:.0%} in place of {usual:.0%}: "
            "another domain, or a cut-off download"
        )
        return _Verdict("partial", figures, usual)
    # While sound runs still reach into it, they decide, so that one odd run starts no long spell.
    sound = [r for r in earlier if spell and r.reference < spell.found]
    expected = _expected(run, sound, NEAR) if sound else None
    expected = _expected(run, earlier) if expected is None else expected
    if expected is not None and (known or held):
        fault = best_distortion(run, expected, held)
        verdict = _Verdict(fault, compared(fault, "the previous run")) if fault else None
    else:
        verdict = _alone(run, earlier, spell, speeds)
    if not verdict and speed.max() > speeds.impossible:
        return _Verdict("impossible", f"it reaches {speed.max():.0f} m/s, which is impossible")
    return verdict


def _mismatch(new: Numbers, old: Numbers, weights: Numbers) -> float:
    """The weighted size of the difference, over that of the vectors."""
    apart, one, other = (np.nansum(weights * size(z) ** 2) for z in (new - old, new, old))
    return float(np.sqrt(apart / max(np.sqrt(one * other), 1e-12)))


def _expected(run: Run, earlier: list[Run], least: np.timedelta64 = 0 * HOUR) -> Vectors | None:
    """What the last few runs say of a run's hours, the newest counting most."""
    total, weight = np.zeros(run.values.shape, np.complex64), np.zeros(run.values.shape, np.float32)
    for age, other in enumerate(earlier[: -RUNS_AVERAGED - 1 : -1]):
        _, own, theirs = np.intersect1d(run.times, other.times, return_indices=True)
        total[own] += np.nan_to_num(other.values[theirs]) / (1 + age)
        weight[own] += np.isfinite(other.values[theirs]) / (1 + age)
    weight[(weight == 0) | np.isnan(run.values)] = np.nan
    reached = run.times[np.isfinite(weight).any(axis=1)]
    return total * (1 / weight) if reached.size and np.ptp(reached) >= least else None


def best_distortion(run: Run, expected: Vectors, held: str) -> str:
    """The distortion that makes a run agree with the earlier ones where they overlap, if any."""
    rows = np.isfinite(expected).any(axis=1)
    new, old = (run.values + 0 * expected)[rows], expected[rows]
    leads = run.times[rows] - run.times[rows][0]

    def gain(distortion: Distortion, weights: Numbers) -> float:
        as_is, undone = (_mismatch(z, old, weights) + 0.01 for z in (new, distortion.undo(new)))
        return float(np.log(as_is / undone))

    fading = np.exp(-(leads / FADING))
    gains = {fault: gain(distortion, fading) for fault, distortion in DISTORTIONS.items()}
    weight = (1 + np.sqrt(leads[-1] / HOUR + 1)) / 2
    best = max(gains, key=gains.__getitem__)

    def proof(fault: str) -> float:
        return max(PROOFS.get(fault, PROOF), PROOF * (leads[-1] < LONG_OVERLAP))

    if held in gains and weight * (max(gains[best], 0) - gains[held]) < proof(held) / 2:
        return held
    distortion = DISTORTIONS[best]
    from_the_start = distortion.scale <= 1 or gain(distortion, leads <= NEAR) > gains[best] / 3
    return best if from_the_start and weight * gains[best] > proof(best) else ""


def _alone(run: Run, earlier: list[Run], spell: Spell | None, speeds: Speeds) -> _Verdict | None:
    """With no overlap, only the speed can tell."""
    speed = float(np.median(size(run.values)))
    usual = float(np.median([np.median(size(other.values)) for other in earlier] or np.nan))
    if spell and (distortion := DISTORTIONS.get(spell.fault)):
        lasts = distortion.scale <= 1 or speed > np.fmin(
            usual * distortion.scale**0.5, speeds.lasting
        )
        return _Verdict(spell.fault, spell.figures) if lasts else None
    if speed <= np.fmax(speeds.lasting, STRONGER * usual) or np.ptp(run.times) < NEAR:
        return None
    fault = "km_h" if speed < 2 * speeds.lasting else "tenfold"
    return _Verdict(fault, f"it holds {speed:.1f} m/s for most of a run: {DISTORTIONS[fault].hint}")
