"""The ways in which vectors are often wrong, and how to undo each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from currentcast.core.arrays import Mask, Numbers, Times
from currentcast.core.timesteps import HOUR
from currentcast.records.gates import Accepted, Spell

CLIMATE_DAYS = 30
ONSET = 5 * HOUR
LEAST_COVERAGE = 0.9  # of the usual


class Distortion(NamedTuple):
    """A fault that changes every vector in the same way."""

    hint: str
    scale: float = 1
    swaps: bool = False

    def undo(self, vectors: Numbers) -> Numbers:
        return 1j * vectors.conj() if self.swaps else vectors / self.scale


DISTORTIONS = frozendict(
    knots=Distortion("knots?", 3600 / 1852),
    km_h=Distortion("km/h?", 3.6),
    tenfold=Distortion("ten times too large?", 10),
    hundredfold=Distortion("cm/s?", 100),
    reversed=Distortion("reversed?", -1),
    swapped=Distortion("u and v swapped?", swaps=True),
)
SOUND = Distortion("")
TURNS = ("reversed", "swapped", "flipped")


def compared(fault: str, reference: str) -> str:
    """What a distortion looks like, in words: '3.6 times the previous run: km/h?'."""
    hint, scale, swaps = DISTORTIONS[fault]
    if swaps:
        return f"it is the mirror image of {reference}: {hint}"
    relation = f"{round(scale, 1):g} times" if scale > 0 else "opposite to"
    return f"it is {relation} {reference}: {hint}"


def set_aside(times: Times, spells: Sequence[Spell]) -> Mask:
    """Which hours, or runs, the spells keep from use."""
    aside = np.zeros(times.shape, bool)
    for spell in spells:
        if spell.aside:
            aside |= (times >= spell.aside) & (times < spell.over if spell.over else True)
    return aside


def excused(times: Times, fault: str, accepted: Sequence[Accepted]) -> Mask:
    """When a fault is not raised: where it was accepted, and at the onset of any that was."""
    spared = np.zeros(times.shape, bool)
    for stretch in accepted:
        until = max(
            stretch.since + ONSET, stretch.until if stretch.fault == fault else stretch.since
        )
        spared |= (times >= stretch.since) & (times <= until)
    return spared
