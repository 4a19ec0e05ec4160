"""The gate on what has one value an hour: totals, and wind without a reference time.

The verdict on an hour rests on that hour and those before it, and on a climate that is fitted at
fixed dates. So it is the same whether the hours come one by one or in one archive.

A real front can look just like a fault. A jump that nature makes a few times a year is therefore
only doubted, which raises the alert and keeps the data. One that it does not make is set aside.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from currentcast.core.arrays import NO_VECTOR, Floats, HourlyVectors, Mask, Times
from currentcast.core.timesteps import DAY, HOUR
from currentcast.monitor.gates.blanks import BLANKS, blanks, in_a_row
from currentcast.monitor.gates.climate import Climate, size
from currentcast.monitor.gates.faults import (
    CLIMATE_DAYS,
    DISTORTIONS,
    SOUND,
    TURNS,
    compared,
    excused,
    set_aside,
)
from currentcast.monitor.gates.jumps import CONTEXT_ROWS, Jumps
from currentcast.records.gates import Accepted, Spell

FIT_HOURS = 120  # a climate serves for this long
# Of the evidence for a doubt, since a fault is expected to end. A lull looks like the end of one
# of units, whose true end the hours after it show anyway.
RETURN_OF_TURN, RETURN_OF_SCALE = 0.6, 0.85
TRAILING_ROWS = frozendict(
    knots=48, km_h=48, tenfold=12
)  # the greater a factor, the sooner it shows
# A gale that began with a jump must be over before a small factor is taken for proved.
CONFIRMING_ROWS = frozendict(knots=72, km_h=12, tenfold=6)
LONGEST_TURN_STEP = 3 * HOUR  # in a longer one the wind can turn any way
# A turn is over after so many rows that lie so much nearer to the climate as they are than undone.
USUAL_TURN, DOUBTED_TURN = (240, 0.7), (72, 1.1)
STRONG_WIND_M_S = 17
ENDLESS_GALE, ENDLESS_GALE_M_S = 72 * HOUR, 22


class Evidence(NamedTuple):
    """In log-likelihood."""

    doubt: float
    proof: float


@dataclass(frozen=True)
class Limits:
    jumps: Mapping[str, Evidence]  # by distortion
    is_wind: bool
    covers_all: bool  # as a model does, and a radar does not


WIND_LIMITS = Limits(
    frozendict(
        km_h=Evidence(8.5, 10.5),
        tenfold=Evidence(7.5, 9),
        reversed=Evidence(9.5, 15),
        swapped=Evidence(9.5, 12),
    ),
    is_wind=True,
    covers_all=True,
)
CURRENT_LIMITS = Limits(
    frozendict(knots=Evidence(8, 10), km_h=Evidence(12, 14), tenfold=Evidence(12, 14)),
    is_wind=False,
    covers_all=False,
)


LIMITS = frozendict(
    wind=WIND_LIMITS,
    totals=CURRENT_LIMITS,
    roms=Limits(WIND_LIMITS.jumps, is_wind=False, covers_all=True),
)


def history_from(start: np.datetime64) -> np.datetime64:
    """The first hour that judging from `start` needs."""
    hour = start.astype("M8[h]")
    return hour - hour.astype(np.int64) % FIT_HOURS * HOUR - CLIMATE_DAYS * DAY


def judge_series(
    times: Times,
    values: HourlyVectors,
    limits: Limits,
    *,
    start: np.datetime64 | None = None,
    known: Sequence[Spell] = (),
    accepted: Sequence[Accepted] = (),
) -> list[Spell]:
    """All spells of a series: those `known` from before `start`, and what follows.

    `times` rise, and should reach back to `history_from(start)`.
    """
    filled = np.isfinite(values).any(axis=1)
    times, values = times[filled].astype("M8[h]"), values[filled]
    spells = [s.as_before(start) for s in known if s.found < start] if start else []
    blocks = times.astype(np.int64) // FIT_HOURS
    new = times >= start if start else np.ones(times.size, bool)
    for block in np.unique(blocks[new]):
        first = np.datetime64(int(block) * FIT_HOURS, "h")
        rows = slice(*np.searchsorted(times, [history_from(first), first + FIT_HOURS * HOUR]))
        judge = _Judge(times[rows], values[rows], first, limits, spells, accepted)
        spells = judge.from_row(int(np.searchsorted(judge.times, max(first, start or first))))
    return spells


def _believed(times: Times, values: HourlyVectors, spells: Sequence[Spell]) -> HourlyVectors:
    """The series without what was set aside, or with its fault undone where that can be."""
    believed = values.copy()
    for spell in spells:
        rows = set_aside(times, [spell.but(aside=spell.aside and spell.since)])
        distortion = DISTORTIONS.get(spell.fault)
        believed[rows] = distortion.undo(believed[rows]) if distortion else NO_VECTOR
    return believed


def _trailing_median(values: Floats, rows: int) -> Floats:
    """Over each value and up to `rows` - 1 before it, without the gaps."""
    windows = np.sort(
        sliding_window_view(np.pad(values, (rows - 1, 0), constant_values=np.nan), rows)
    )
    return windows[np.arange(values.size), np.isfinite(windows).sum(axis=1) // 2]


class _Turn(NamedTuple):
    """What becomes of the distortion at a row: the open spell changes, a new one opens, or both."""

    row: int
    changed: Spell | None = None
    opened: Spell | None = None


class _Judge:
    """The rows that share one climate, after those that it is fitted on."""

    def __init__(
        self,
        times: Times,
        values: HourlyVectors,
        first: np.datetime64,
        limits: Limits,
        spells: Sequence[Spell],
        accepted: Sequence[Accepted],
    ) -> None:
        self.times, self.values, self.hours = times, values, times.astype(np.int64)
        self.limits, self.spells, self.accepted = limits, list(spells), accepted
        self.first = first
        past, known = times < first, [s.as_before(first) for s in spells if s.found < first]
        self.climate = Climate.of(self.hours[past], _believed(times[past], values[past], known))

    def from_row(self, row: int) -> list[Spell]:
        self._find_blanks(row)
        while row < self.times.size and (turn := self._next_turn(row)):
            if turn.changed and (spell := self._open(*DISTORTIONS)):
                self.spells[self.spells.index(spell)] = turn.changed
            self.spells += [turn.opened] if turn.opened else []
            row = turn.row + 1
        return sorted(self.spells, key=lambda spell: (spell.found, spell.fault))

    def _open(self, *faults: str) -> Spell | None:
        return next((s for s in self.spells if s.fault in faults and not s.over), None)

    def _first(self, mask: Mask, row: int) -> int | None:
        return row + int(mask[row:].argmax()) if mask[row:].any() else None

    def _find_blanks(self, start: int) -> None:
        usual = self.climate.coverage if self.climate and self.limits.covers_all else 0
        if spell := self._open("partial"):
            usual = spell.usual
        for fault, lasts, proves, figures in blanks(self.values, self.climate, usual):
            row: int | None = start
            proves = proves & ~excused(self.times, fault, self.accepted)
            while row is not None:
                if spell := self._open(fault):
                    if (row := self._first(~lasts, row)) is not None:
                        self.spells[self.spells.index(spell)] = spell.but(over=self.times[row])
                elif (row := self._first(proves, row)) is not None:
                    since, now = self.times[[row + 1 - in_a_row(lasts)[row], row]]
                    facts = {"since": since, "found": now, "aside": now, "usual": usual}
                    self.spells.append(Spell(fault=fault, figures=figures, **facts))

    def _next_turn(self, row: int) -> _Turn | None:
        spell = self._open(*DISTORTIONS)
        measured = self.values.copy()
        measured[set_aside(self.times, [s for s in self.spells if s.fault in BLANKS])] = NO_VECTOR
        turns = [self._endless_gale(row, spell, measured)]
        # A fault that was found late may have shaped the climate, which then cannot judge it.
        misled = spell and spell.since + DAY < self.first <= spell.found
        if self.climate and not misled:
            measured = measured[:, self.climate.points]
            turns = self._jumps(row, spell, measured, self.climate) + turns
            turns += self._lasting(row, spell, measured, self.climate) if spell else []
        return min(filter(None, turns), key=lambda turn: turn.row, default=None)

    def _opening(self, row: int, spell: Spell | None, **facts: object) -> _Turn:
        """A new spell, which ends the open one."""
        now = self.times[row]
        opened = Spell.model_validate({"found": now} | facts)
        return _Turn(row, spell and spell.but(over=now), opened)

    def _may_end(self, spell: Spell) -> Mask:
        """Wind that is still a gale as it comes has not gone back to its unit."""
        gale = _trailing_median(size(self.values), 3) > STRONG_WIND_M_S
        return ~(gale & self.limits.is_wind & bool(spell.aside) & (spell.fault not in TURNS))

    def _jumps(
        self, row: int, spell: Spell | None, measured: HourlyVectors, climate: Climate
    ) -> list[_Turn | None]:
        """The first jump into a distortion, and the first out of the open one."""
        rows = slice(max(row - CONTEXT_ROWS, 0), None)
        times, measured, skipped = self.times[rows], measured[rows], rows.start
        undone = [s for s in self.spells if s.fault in DISTORTIONS]
        held = DISTORTIONS[spell.fault] if spell and spell.aside else SOUND
        jumps = Jumps(climate, self.hours[rows], _believed(times, measured, undone))
        new, turns = np.arange(times.size) >= row - skipped, list[_Turn | None]()
        # After a turn, the rows up to it cannot be taken for the onset of another.
        last = max((t for s in undone for t in (s.found, s.over) if t), default=times[0] - HOUR)
        if spell:
            doubted = [*undone, spell.but(aside=spell.found)] if not spell.aside else undone
            back = Jumps(climate, self.hours[rows], _believed(times, measured, doubted))
            level, onset = back.evidence(measured, 1 / abs(DISTORTIONS[spell.fault].scale))
            share = RETURN_OF_TURN if spell.fault in TURNS else RETURN_OF_SCALE
            ends = (level > share * self.limits.jumps[spell.fault].doubt) & (times[onset] > last)
            if (at := self._first(new & ends & self._may_end(spell)[rows], 0)) is not None:
                turns.append(_Turn(skipped + at, spell.but(over=times[at])))
        found = []
        for fault, (doubt, proof) in self.limits.jumps.items():
            if (distortion := DISTORTIONS[fault]) is held:
                continue
            scale = abs(distortion.scale / held.scale)
            level, onset = jumps.evidence(distortion.undo(measured), scale)
            same = bool(spell and spell.fault == fault)
            allowed = new & ~excused(times, fault, self.accepted) & (same | (times[onset] > last))
            if distortion.scale <= 1:
                allowed &= np.diff(times, prepend=times[0])[onset] <= LONGEST_TURN_STEP
            at = self._first(allowed & (level > (proof if spell else doubt)), 0)
            if at is not None:
                found.append((at, -level[at], fault, times[onset[at]], level[at] > proof))
        if found:
            at, _, fault, since, proved = min(found)
            aside, figures = times[at] if proved else None, compared(fault, "the hours before")
            if spell and spell.fault == fault:
                turns.append(_Turn(skipped + at, spell.but(aside=aside)))
            else:
                facts = {"fault": fault, "figures": figures, "since": since, "aside": aside}
                turns.append(self._opening(skipped + at, spell, **facts))
        return turns

    def _lasting(
        self, row: int, spell: Spell, measured: HourlyVectors, climate: Climate
    ) -> list[_Turn | None]:
        """Where the hours since its onset confirm the open spell, or show that it is over."""
        distortion = DISTORTIONS[spell.fault]
        within = self.times >= spell.since
        count, measured = within.cumsum(), np.where(within[:, None], measured, NO_VECTOR)
        proved = np.zeros(count.size, bool)
        if distortion.scale > 1:
            # Weather changes the speed more than the change from hour to hour; units change both.
            rows = TRAILING_ROWS[spell.fault]
            speed = _trailing_median(size(measured), rows) / climate.speed
            steps = size(np.diff(measured, axis=0, prepend=np.nan))
            factor = np.sqrt(speed * _trailing_median(steps, rows) / (climate.change or 1))
            over = (count >= rows // 2) & (factor < distortion.scale**0.3)
            proved = (count >= CONFIRMING_ROWS[spell.fault]) & (factor > distortion.scale**0.75)
        else:
            rows, clearly = USUAL_TURN if spell.aside else DOUBTED_TURN
            as_is, undone = (
                _trailing_median(size(vectors - climate.usual(self.hours)), rows)
                for vectors in (measured, distortion.undo(measured))
            )
            over = (count >= rows) & (as_is < clearly * undone)
        changes = {"over": over & self._may_end(spell)} | ({} if spell.aside else {"aside": proved})
        firsts = {name: self._first(mask, row) for name, mask in changes.items()}
        return [
            _Turn(at, spell.but(**{name: self.times[at]}))
            for name, at in firsts.items()
            if at is not None
        ]

    def _endless_gale(self, row: int, spell: Spell | None, measured: HourlyVectors) -> _Turn | None:
        """Wrong units whose onset was missed, or came before the first file."""
        if not self.limits.is_wind:
            return None
        speed, allowed = size(measured), ~excused(self.times, "km_h", self.accepted)
        begins = np.searchsorted(self.times, self.times - ENDLESS_GALE)
        strong = np.concatenate([[0], (speed > ENDLESS_GALE_M_S).cumsum()])
        share = (strong[1:] - strong[begins]) / (np.arange(begins.size) + 1 - begins)
        if spell and spell.aside:
            if self.climate or (at := self._first(share == 0, row)) is None:
                return None
            return _Turn(at, spell.but(over=self.times[at]))
        whole = self.times - self.times[begins] >= ENDLESS_GALE * 2 // 3
        now_strong = speed > ENDLESS_GALE_M_S
        if (at := self._first(allowed & whole & now_strong & (share > 0.5), row)) is None:
            return None
        median = float(np.nanmedian(speed[begins[at] : at + 1]))
        fault = "km_h" if median < 2 * ENDLESS_GALE_M_S else "tenfold"
        figures = f"it holds {median:.0f} m/s for three days: {DISTORTIONS[fault].hint}"
        since = max([self.times[begins[at]], *(s.over for s in self.spells if s.over)])
        facts = {"fault": fault, "figures": figures, "since": min(since, self.times[at])}
        return self._opening(at, spell, aside=self.times[at], **facts)
