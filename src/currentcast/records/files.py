"""What the manifest says of input files, and of its own unused objects."""

import numpy as np

from currentcast.core.timesteps import DAY, day_of
from currentcast.records.base import OptionalTime, Record, Time


class Fetched(Record):
    """How a file came from its server."""

    content: str  # a digest
    listed: str = ""  # what its folder's listing said of it
    validator: str = ""  # its ETag or date, with which to ask whether it has changed
    at: float = 0  # when this content first came, in seconds since 1970
    revised: float = 0  # when the last day of a series that grows was last fetched again

    @property
    def version(self) -> str:
        return f"{self.content} {self.listed} {self.validator} {self.revised}"


class InputEntry(Record):
    version: str  # a digest of the file's size and date, and of the settings it was read with
    rejected: str = ""
    period: tuple[Time, Time] | None = None  # of its rows, or for runs of their reference times
    span: tuple[Time, Time] | None = None  # that period's days, where format version 1 read it
    note: str = ""  # of rows that were set aside
    clock: str = ""  # a digest of the settings of time that it was read with
    half: list[Time] = []  # the days for which it holds one component only
    fetched: Fetched | None = None
    covers: tuple[Time, Time] | None = None  # the hours of what may be a run and does not say so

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
    failing: str = ""  # the pattern or file that the last scan could not get
    last_status: str = ""  # what its server said
    failing_since: OptionalTime = None
    not_before: dict[str, float] = {}  # from Retry-After, by a digest of the host
    learned: dict[
        str, str
    ] = {}  # of a pattern: its kind of GRIB index, the region's part of its grid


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
    checked_at: OptionalTime = None
    damage: dict[str, str] = {}  # "missing" or "damaged", by the object's name
    refused: str = ""  # why the last sweep was not made
    since: OptionalTime = None
