"""What every reader of currents and wind returns: vectors on the file's own points."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.radar.geometry import position_keys

MAX_VALUES = 400_000_000
"""The most vectors, times by points, that are read from one file into memory."""

WHOLE, FIRST_PART, SECOND_PART = 0, 1, 2
NAN = np.complex64(complex(np.nan, np.nan))

type Window = tuple[slice, ...]  # a part of a grid, or of a list of points
type Times = NDArray[np.datetime64]  # (record,), naive UTC
type Degrees = NDArray[np.float64]  # (row, column) for a grid, else (point,)
type Vectors = NDArray[np.complex64]  # (record, *positions), east + i north in m/s


@dataclass
class Field:
    """Records of east + i north, in m/s, on one set of points.

    Values are read on demand, so that a region costs little of a large model's file.
    """

    kind: str  # totals, model or wind
    time: Times
    lat: Degrees
    lon: Degrees
    read: Callable[[slice, Window], Vectors]  # by records and part of the grid
    reference_time: Times | None = None
    part: int = WHOLE  # a file may hold one component, whose east/north share `read` returns
    stations: bool = False  # points that stand for their surroundings, not a mesh
    quality: Callable[[], dict[str, NDArray]] = field(default=dict)  # gdop, provider_flag, ...

    @property
    def everywhere(self) -> Window:
        return tuple(slice(0, size) for size in self.lat.shape)

    @property
    def references(self) -> Times:
        """Each record's reference time; NaT for measurements and reanalyses."""
        if self.reference_time is None:
            return np.full(len(self.time), np.datetime64("NaT", "ns"))
        return self.reference_time

    def batches(self, values_per_record: int) -> list[slice]:
        """Slices of the records that are each small enough to work on at once."""
        step = max(1, 2**22 // max(1, values_per_record))
        return [slice(start, start + step) for start in range(0, len(self.time), step)]


def check_size(times: int, points: int) -> None:
    """Refuse what would not fit in memory."""
    if times * points > MAX_VALUES:
        raise InputError(
            f"{times:,} times by {points:,} points is more than the {MAX_VALUES:,} vectors "
            "read from one file; split it by time"
        )


def from_rows(
    kind: str,
    time: NDArray,
    lat: NDArray,
    lon: NDArray,
    vectors: NDArray,
    *,
    reference_time: NDArray | None = None,
    quality: dict[str, NDArray] | None = None,
) -> Field:
    """Gather rows, one for each time and position. Of two rows for both, the later one counts."""
    keys = position_keys(np.nan_to_num(lat), np.nan_to_num(lon), 5)
    _, first, point = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)  # points keep the file's order
    first, point = first[order], np.argsort(order)[point]
    key = np.unique(time, return_inverse=True)[1]
    if reference_time is not None:
        key = key + np.unique(reference_time.view(np.int64), return_inverse=True)[1] * len(key)
    _, example, record = np.unique(key, return_index=True, return_inverse=True)
    check_size(len(example), len(first))
    present = np.isfinite(vectors)

    def gathered(values: NDArray, blank: np.number) -> NDArray:
        table = np.full((len(example), len(first)), blank)
        table[record[present], point[present]] = values[present]
        return table

    table, blank = gathered(vectors, NAN), np.float32(np.nan)
    return Field(
        kind,
        time[example],
        lat[first],
        lon[first],
        lambda records, window: table[records, *window],
        None if reference_time is None else reference_time[example],
        stations=True,
        quality=lambda: {name: gathered(one, blank) for name, one in (quality or {}).items()},
    )
