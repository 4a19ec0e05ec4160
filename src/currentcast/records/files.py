"""What the manifest says of input files, and of its own unused objects."""

import numpy as np

from currentcast.core.timesteps import DAY, day_of
from currentcast.records.base import OptionalTime, Record, Time


class InputEntry(Record):
    version: str  # a digest of the file's size and date, and of the settings it was read with
    rejected: str = ""
    period: tuple[Time, Time] | None = None  # of its rows, or for runs of their reference times
    span: tuple[Time, Time] | None = None  # that period's days, where format version 1 read it
    note: str = ""  # of rows that were set aside
    clock: str = ""  # a digest of the settings of time that it was read with
    half: list[Time] = []  # the days for which it holds one component only

    @property
    def times(self) -> tuple[np.datetime64, np.datetime64] | None:
        """None for radials and waves that format version 1 read, and for a rejected file."""
        return self.period or self.span

    @property
    def days(self) -> set[np.datetime64]:
        if self.times is None:
            return set()
        return set(np.arange(day_of(self.times[0]), day_of(self.times[1]) + DAY))


class ScanState(Record):
    scan: str = ""  # a digest of the globs and settings
    arrived: float = 0  # when the newest file that was taken in arrived
    date: OptionalTime = None  # the newest day in a file's name


class Retraction(Record):
    time: Time
    version: str  # the file's, when it was retracted


class Unused(Record):
    """An object that nothing names, or the stem of those whose key was removed on purpose."""

    name: str
    since: float  # seconds since 1970


class Quarantined(Record):
    partition: str


class Upkeep(Record):
    """What housekeeping has found."""

    checked: str = ""  # the partition at which the nightly check stopped
    damage: dict[str, str] = {}  # "missing" or "damaged", by the object's name
    refused: str = ""  # why the last sweep was not made
    since: OptionalTime = None
