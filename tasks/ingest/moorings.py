"""A mooring swings on its chain, so its fixes differ from file to file. They are one cell."""

from collections import defaultdict
from itertools import islice

import numpy as np

from currentcast.core.arrays import Degrees, Floats, Index, Times
from currentcast.core.timesteps import day_of
from currentcast.formats.resolve.rows import SWING_KM
from currentcast.radar.geometry import cartesian_km
from currentcast.store.catalogue import PROVIDED
from currentcast.store.manifest import Snapshot
from currentcast.store.sourced import read_rows
from currentcast.tasks.shared.cells import SAME_CELL_KM, Cells

MOST_AT_ONCE = 8  # positions measured at one time; more are a radar's
RECALLED_DAYS = 2  # stored before a file, which tell the cells of moorings from a radar's

type Readings = dict[tuple[int, int], float]  # the eastward current, by source and stamp


def of_moorings(u: Floats) -> bool:
    """Whether values on (time, position) are those of a few moorings."""
    present = np.isfinite(u)  # a radar's grid, in an hour of bad reception, has empty cells
    return bool(
        present.any(axis=0).all() and 0 < present.sum(axis=1).max(initial=0) <= MOST_AT_ONCE
    )


class Moorings:
    """Two moorings may lie close together, but one cannot be in two places at one time."""

    def __init__(self, snapshot: Snapshot, cells: Cells) -> None:
        self._snapshot, self._cells = snapshot, cells
        self._arrived: dict[int, Readings] = defaultdict(dict)  # by cell
        self._stored: dict[int, Readings] = defaultdict(dict)
        self._recalled: set[np.datetime64] = set()

    def identify(self, source: int, lat: Degrees, lon: Degrees, stamps: Times, u: Floats) -> Index:
        """The cell of each position of one file, whose values lie on (stamp, position)."""
        cells, ids, present = self._cells, np.zeros(lat.size, np.intp), np.isfinite(u)
        for place, point in enumerate(cartesian_km(lat, lon)):
            times = stamps[present[:, place]]
            own = dict(zip(times.view(np.int64).tolist(), u[present[:, place], place], strict=True))
            apart = np.linalg.norm(cartesian_km(cells.lat, cells.lon) - point, axis=-1)
            near = np.argsort(apart)[: np.count_nonzero(apart <= SWING_KM["current"])]
            cell = None
            if near.size and apart[near[0]] > SAME_CELL_KM:
                self._recall(stamps)
                cell = next((int(c) for c in near if self._is_free(int(c), source, own)), None)
            ids[place] = cells.identify(lat[[place]], lon[[place]])[0] if cell is None else cell
            self._arrived[int(ids[place])] |= {(source, stamp): u for stamp, u in own.items()}
        return ids

    def _is_free(self, cell: int, source: int, own: dict[int, float]) -> bool:
        """Whether a cell is a mooring's, and had no other reading at these times."""
        stored = {key: u for key, u in self._stored[cell].items() if key[0] != source}
        others = (stored | self._arrived[cell]).items()
        clashes = sum(stamp in own and not np.isclose(own[stamp], u) for (_, stamp), u in others)
        beside = any((source, stamp) in self._arrived[cell] for stamp in own)
        moored = self._stored[cell] or self._arrived[cell] or self._cells.lat.size <= MOST_AT_ONCE
        return bool(moored) and not beside and clashes < max(1, len(own) // 10)

    def _recall(self, stamps: Times) -> None:
        before = self._snapshot.backwards(PROVIDED, day_of(stamps.min()))
        days = {
            *np.unique(stamps.astype("M8[D]")),
            *(day for day, _ in islice(before, RECALLED_DAYS)),
        }
        for rows in read_rows(self._snapshot, PROVIDED, days - self._recalled):
            u, sources = rows["u"].values, rows["source"].values.tolist()
            times = rows["stamp"].values.astype("M8[ns]").view(np.int64).tolist()
            moored = np.isfinite(u) & (np.isfinite(u).sum(axis=1, keepdims=True) <= MOST_AT_ONCE)
            for row, cell in zip(*np.nonzero(moored), strict=True):
                self._stored[int(cell)][sources[row], times[row]] = u[row, cell]
        self._recalled |= days
