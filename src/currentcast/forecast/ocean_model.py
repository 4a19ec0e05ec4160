"""The ocean model, with its gain, axis and tidal phase corrected against the measurements."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from currentcast.core.arrays import NO_VECTOR, HourlyVectors, Hours, Index, Numbers, Vectors
from currentcast.forecast.regression import solve_ridge
from currentcast.forecast.runs import Runs

RIDGE_HOURS = 3  # of a term's own variance, against each of its coefficients
POOLED_HOURS = 200  # a cell measured this long trusts its own fit as much as the region's
_TERMS = 7
_HOURS_AT_ONCE = 256


def _terms(runs: Runs, known_at: ArrayLike, hours: Hours, cells: Index) -> list[Numbers]:
    """Each on (..., cell): the model's w, and what else the measured one is regressed on.

    Conjugates let each axis have a gain of its own, the change shifts the phase, the curvature
    mends the gain of the faster tides, and the speed tells the ebb from the flood.
    """
    before, now, after = (runs.at(known_at, hours + step, cells) for step in (-1, 0, 1))
    # At the end of a run, the change comes from one side.
    earlier, later = now - before, after - now
    np.copyto(earlier, later, where=np.isnan(earlier))
    np.copyto(later, earlier, where=np.isnan(later))
    earlier[alone := np.isnan(earlier)] = 0
    later[alone] = 0
    change, shape = 0.5 * (earlier + later), (later - earlier, np.abs(now))
    return [now, now.conj(), change, change.conj(), *shape, np.ones_like(now)]


def _pieces(count: int) -> list[slice]:
    return [slice(start, start + _HOURS_AT_ONCE) for start in range(0, count, _HOURS_AT_ONCE)]


@dataclass(frozen=True)
class Correction:
    """A gain and a turn for each axis, and a shift in time, for each of a model's trained cells."""

    coefficients: Vectors  # (term, cell)

    @classmethod
    def fit(cls, runs: Runs, measured: HourlyVectors, hours: Hours, cells: Index) -> Correction:
        """Fit (hour, cell) measurements to what the newest run said of each hour when it came."""
        grams = np.zeros((len(cells), _TERMS, _TERMS), complex)
        moments = np.zeros((len(cells), _TERMS), complex)
        for piece in _pieces(len(hours)):
            terms = np.stack(_terms(runs, hours[piece], hours[piece], cells))
            seen = np.isfinite(terms[0] + measured[piece])
            terms = np.where(seen, terms, 0).transpose(2, 0, 1)
            grams += terms.conj() @ terms.transpose(0, 2, 1)
            moments += np.matvec(terms.conj(), np.where(seen, measured[piece], 0).T)
        size = grams.sum(axis=0).diagonal().real / max(grams[:, -1, -1].real.sum(), 1) + 1e-9
        pooled = solve_ridge(grams.sum(axis=0)[None], moments.sum(axis=0)[None], RIDGE_HOURS * size)
        own = solve_ridge(grams, moments + POOLED_HOURS * size * pooled, POOLED_HOURS * size)
        own[grams[:, -1, -1] == 0] = NO_VECTOR
        return cls(own.T.astype(np.complex64))

    def apply(self, runs: Runs, known_at: ArrayLike, hours: Hours, cells: Index) -> Vectors:
        """(*hours.shape, cell) by the newest runs at `known_at`; NaN where none reaches."""
        terms = _terms(runs, known_at, hours, cells)
        return reduce(np.add, map(np.multiply, terms, self.coefficients, strict=True))

    def past(self, runs: Runs, hours: Hours, cells: Index) -> HourlyVectors:
        """Each hour as it was known at that hour, so that it is the same for every later issue."""
        pieces = (hours[piece] for piece in _pieces(len(hours)))
        return np.concatenate([self.apply(runs, some, some, cells) for some in pieces])

    def at(self, places: Index) -> Correction:
        return Correction(self.coefficients[:, places])
