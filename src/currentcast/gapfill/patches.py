"""Overlapping pieces of a record, so that the cost of filling grows in step with its size."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from currentcast.core.arrays import Hours, Index, Positions
from currentcast.gapfill.errors import REACH_HOURS

RECORD_HOURS = 360  # the least that a covariance is learned from, where there is that much
BLOCK_HOURS = 768
WHOLE_CELLS, CORE_CELLS, HALO_SHARE = 900, 640, 0.35


def in_time(wanted: Hours, first: int, last: int) -> Iterator[tuple[range, range, range]]:
    """For sorted `wanted` hours of a record: the hours to keep, to solve for and to learn from."""
    while len(wanted):
        span = wanted[-1] - wanted[0] + 1
        length = -(-span // -(-span // BLOCK_HOURS))
        block, wanted = np.split(wanted, [np.searchsorted(wanted, wanted[0] + length)])
        kept = range(block[0], block[-1] + 1)
        solved = range(max(kept.start - REACH_HOURS, first), min(kept.stop + REACH_HOURS, last + 1))
        start = max(min(solved.start, solved.stop - RECORD_HOURS), first)
        yield kept, solved, range(start, min(max(solved.stop, start + RECORD_HOURS), last + 1))


def in_space(positions: Positions) -> Iterator[tuple[Index, int]]:
    """Each patch's cells, and how many of the first are its own; the rest are their neighbours."""
    cells = np.arange(len(positions))
    if len(cells) <= WHOLE_CELLS:
        yield cells, len(cells)
        return
    for core in compact_parts(positions, cells, -(-len(cells) // CORE_CELLS)):
        distance = KDTree(positions[core]).query(positions)[0]
        distance[core] = np.inf
        halo = np.argsort(distance, kind="stable")[: int(HALO_SHARE * len(core))]
        yield np.concatenate([core, halo]), len(core)


def compact_parts(positions: Positions, cells: Index, parts: int) -> list[Index]:
    """`cells` in equal, compact parts, by cutting across the longest axis again and again."""
    if parts == 1:
        return [np.sort(cells)]
    centred = positions[cells] - positions[cells].mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    near, far = np.split(cells[np.argsort(along)], [len(cells) * (parts // 2) // parts])
    return compact_parts(positions, near, parts // 2) + compact_parts(
        positions, far, parts - parts // 2
    )
