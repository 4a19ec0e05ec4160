"""Hours that hold nothing of the weather or the sea: all zero, frozen, or with a part missing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from currentcast.core.arrays import Floats, HourlyVectors, Index, Mask
from currentcast.monitor.gates.climate import Climate, repeats, size
from currentcast.monitor.gates.faults import LEAST_COVERAGE

BLANKS = ("zero", "frozen", "partial")
BY_CHANCE = 2e-5  # how often an hour of a sound instrument may be called frozen
LEAST_MAP_POINTS = 4
LIVELY_ROWS = 24
CALM_HOURS = 24  # where the instrument has shown calms, one may last this long
SUDDEN_CALM_M_S = 1.5  # no wind falls from this to exactly zero in an hour


class Blank(NamedTuple):
    fault: str
    lasts: Mask  # the rows that look like it
    proves: Mask  # those that leave no doubt
    figures: str


def in_a_row(mask: Mask) -> Index:
    """How many rows up to each have been true without a break."""
    rows = np.arange(mask.size)
    return rows - np.maximum.accumulate(np.where(mask, -1, rows))


def blanks(
    values: HourlyVectors, climate: Climate | None, usual_coverage: float
) -> Iterator[Blank]:
    """Each of these faults. With no climate, only the hours before tell what is usual."""
    speed, present = size(values), np.isfinite(values)
    zero, never = speed == 0, np.zeros(len(values), bool)
    frozen = repeats(values) & ~zero
    partial = present.mean(axis=1) < LEAST_COVERAGE * usual_coverage
    proofs = (_stopped(zero, zero | frozen), _stopped(frozen, zero | frozen), never)
    if climate:
        is_map = climate.is_map & (present.sum(axis=1) >= LEAST_MAP_POINTS)
        proofs = (_no_calm(speed, is_map, climate), _no_chance(frozen, is_map, climate), partial)
    yield Blank("zero", zero, proofs[0], "every value is zero: a failed sensor or export")
    yield Blank("frozen", frozen, proofs[1], "each hour repeats the one before: the feed is frozen")
    yield Blank(
        "partial",
        partial,
        proofs[2],
        "it covers only part of the region: another domain, or a cut-off download",
    )


def _stopped(fault: Mask, still: Mask) -> Mask:
    """Three such rows, after a day in which every row differed."""
    count = in_a_row(fault)
    before = (np.arange(fault.size) - count - 1).clip(0)
    return (count >= 3) & (in_a_row(~still)[before] >= LIVELY_ROWS)


def _no_calm(speed: Floats, is_map: Mask, climate: Climate) -> Mask:
    zero = speed == 0
    if climate.calm > 0.01:
        return in_a_row(zero) > CALM_HOURS
    sudden = np.roll(speed, 1) > SUDDEN_CALM_M_S
    return zero & (is_map | sudden | (in_a_row(zero) >= 3))


def _no_chance(frozen: Mask, is_map: Mask, climate: Climate) -> Mask:
    chance = np.where(is_map, BY_CHANCE, 0.02).clip(min=climate.repeated)
    return frozen & (chance ** in_a_row(frozen) <= BY_CHANCE)
