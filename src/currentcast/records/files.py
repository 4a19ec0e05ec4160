"""What the manifest says of input files, and of its own unused objects."""

from currentcast.records.base import OptionalTime, Record, Time


class InputEntry(Record):
    version: str  # a digest of the file's size and date, and of the settings it was read with
    rejected: str = ""
    span: tuple[Time, Time] | None = None  # the first and last day that it gave rows to
    clock: str = ""  # a digest of the settings of time that it was read with
    half: list[Time] = []  # the days for which it holds one component only


class ScanState(Record):
    scan: str = ""  # a digest of the globs and settings
    arrived: float = 0  # when the newest file that was taken in arrived
    date: OptionalTime = None  # the newest day in a file's name


class Unused(Record):
    name: str
    since: float  # seconds since 1970
