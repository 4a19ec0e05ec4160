"""Currents or wind once every choice is made: vectors on the file's own points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError

MAX_VALUES = 400_000_000
"""The most vectors, times by points, that are read from one file into memory."""

WHOLE, FIRST_PART, SECOND_PART = 0, 1, 2
NAN = np.complex64(complex(np.nan, np.nan))
_BATCH_VALUES = 2**22

type Window = tuple[slice, ...]  # a part of a grid, or of a list of points
type Times = NDArray[np.datetime64]  # (record,), naive UTC
type Degrees = NDArray[np.float64]  # (row, column) for a grid, else (point,)
type Vectors = NDArray[np.complex64]  # (record, *positions), east + i north in m/s


class Grounds(TypedDict, total=False):
    """Each choice that was made in reading a file, in words."""

    variables: str
    units: str
    level: str
    rotation: str
    time: str
    position: str
    flags: str
    left_out: list[str]


@dataclass
class Field:
    """Records of east + i north, in m/s, on one set of points.

    Values are read on demand, so that a region costs little of a large model's file.
    """

    kind: str  # totals, model or wind
    time: Times
    reference_time: Times  # NaT for measurements and reanalyses
    lat: Degrees
    lon: Degrees
    read: Callable[[slice, Window], Vectors]  # by records and part of the grid
    part: int  # a file may hold one component, whose east/north share `read` returns
    stations: bool  # points that stand for their surroundings, not a mesh
    quality: Callable[[], dict[str, NDArray]]  # gdop, provider_flag, ...
    grounds: Grounds

    @property
    def everywhere(self) -> Window:
        return tuple(slice(0, size) for size in self.lat.shape)

    def batches(self, values_per_record: int) -> list[slice]:
        """Slices of the records that are each small enough to work on at once."""
        step = max(1, _BATCH_VALUES // max(1, values_per_record))
        return [slice(start, start + step) for start in range(0, len(self.time), step)]


def check_size(times: int, points: int) -> None:
    """Refuse what would not fit in memory."""
    if times * points > MAX_VALUES:
        raise InputError(
            f"{times:,} times by {points:,} points is more than the {MAX_VALUES:,} vectors "
            "read from one file; split it by time"
        )
