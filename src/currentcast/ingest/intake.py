"""Which of a source's files are new, and the record of those taken in or rejected."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from currentcast.config import Region
from currentcast.core.errors import InputError, StoreError
from currentcast.core.files import redact
from currentcast.core.parallel import spread
from currentcast.formats.options import ReadOptions
from currentcast.ingest.listing import InputFile, list_files
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.partitions import digest

T = TypeVar("T")
RECENT = np.timedelta64(14, "D")
# A read can fail for a passing reason, so a newly arrived file gets more tries, changed or not.
RETRY_S = 3 * 3600


@dataclass
class Outcome:
    """What an ingest did with one source."""

    source: str
    taken: int = 0
    problems: dict[str, str] = field(default_factory=dict)
    barren: bool = False  # nothing from this source has ever been usable


@dataclass(frozen=True)
class Rejected:
    cause: str


def attempt[T](read: Callable[[str], T], file: InputFile) -> T | Rejected:
    """Read a file, or say why not: no single file may stop the others."""
    try:
        return read(file.url)
    except StoreError:
        raise
    except Exception as error:
        cause = redact(error if isinstance(error, InputError) else repr(error))
        return Rejected(" ".join(cause.removeprefix(f"{redact(file.url)}: ").split())[:400])


def _attempt_all[T](read: Callable[[str], T], files: Sequence[InputFile]) -> list[T | Rejected]:
    return [attempt(read, file) for file in files]


def batches(files: Sequence[InputFile], *, count: int, size: float) -> Iterator[list[InputFile]]:
    """Split files into runs of at most `count` files and about `size` bytes."""
    batch: list[InputFile] = []
    total = 0
    for file in files:
        if batch and (len(batch) == count or total + file.size > size):
            yield batch
            batch, total = [], 0
        batch.append(file)
        total += file.size
    if batch:
        yield batch


class Intake:
    """One scan of one source. A change of `settings` makes every file count as new."""

    def __init__(
        self,
        region: Region,
        source: str,
        patterns: Sequence[str],
        snapshot: Snapshot,
        *,
        settings: object,
        recent: bool,
    ) -> None:
        self.region, self.patterns = region, patterns
        self.product = f"{source}-inputs"
        self.outcome = Outcome(source)
        self._before, self._settings = snapshot, digest(settings)
        state = snapshot.state(self.product)
        recent = recent and state.get("scan") == digest(patterns, settings)
        self._scan = digest(patterns, settings)
        self._mark = state.get("arrived", 0) if recent else 0
        newest = state.get("date") if recent else None
        since = str(np.datetime64(newest, "D") - RECENT) if newest else ""
        try:
            listed = list_files(patterns, region.folder, ignore=region.store, since=since)
        except InputError as error:
            self.outcome.problems[source], listed = str(error), []
        self.listed = [
            file
            for file in listed
            if len(file.date) < 10 or file.date >= since or file.arrived > self._mark
        ]

    def pending(self, snapshot: Snapshot, files: Sequence[InputFile]) -> list[InputFile]:
        """Those of the files that the snapshot has not dealt with in their present version."""
        waiting = []
        for file in files:
            entry = snapshot.get(self.product, file.key) or {}
            if entry.get("version") != self._version(file):
                waiting.append(file)
            elif "rejected" in entry:
                self.outcome.problems[file.name] = entry["rejected"]
                if file.arrived > self._mark - RETRY_S:
                    waiting.append(file)
        return waiting

    def withdraw(self, product: str, options: ReadOptions, transaction: Transaction) -> set[str]:
        """Remove the days of files that were read with other settings of time, and name them.

        Read again, those files give other times, so nothing would replace the wrong ones.
        """
        days: set[str] = set()
        clock = _clock(options)
        for file in self.listed:
            entry = transaction.get(self.product, file.key) or {}
            if entry.get("clock", clock) != clock:
                days |= transaction.entries(product, *entry["span"]).keys()
                transaction.put(self.product, file.key, None)
        for day in days:
            transaction.put(product, day, None)
        return days

    def read(
        self, read: Callable[[str], T], files: Sequence[InputFile], *, seconds: float
    ) -> list[T | Rejected]:
        """Read files on Dask; `seconds` is what the whole job would take on one core."""
        count = max(1, min(len(files) // 8, 500))
        jobs = [partial(_attempt_all, read, some) for some in batches(files, count=count, size=1e9)]
        results = spread(
            jobs, self.region.dask, seconds=seconds, label=f"read {self.outcome.source}"
        )
        return [result for some in results for result in some]

    def record(
        self, transaction: Transaction, file: InputFile, result: object, **facts: Any
    ) -> None:
        """Note that a file was taken in or, if the result says so, rejected."""
        if isinstance(result, Rejected):
            self.outcome.problems[file.name] = facts["rejected"] = result.cause
        else:
            self.outcome.problems.pop(file.name, None)
        transaction.put(self.product, file.key, {"version": self._version(file)} | facts)

    def finish(self, today: str) -> Outcome:
        """Move the mark of what has been scanned; last, so that a killed scan is done again."""

        def advance(transaction: Transaction) -> None:
            good = [file for file in self.listed if file.name not in self.outcome.problems]
            self.outcome.taken = sum(
                self._before.get(self.product, file.key) != transaction.get(self.product, file.key)
                for file in good
            )
            state = transaction.state(self.product)
            self.outcome.barren = not good and not state
            if self.outcome.taken or (good and state.get("scan") != self._scan):
                dates = [file.date for file in good if len(file.date) == 10 and file.date <= today]
                transaction.set_state(
                    self.product,
                    scan=self._scan,
                    arrived=max(state.get("arrived", 0), *(file.arrived for file in good)),
                    date=max([state.get("date", ""), *filter(_is_day, set(dates))]),
                )

        self._before.store.transact(advance)
        if self.outcome.barren and not self.outcome.problems:
            where = ", ".join(redact(pattern) for pattern in self.patterns)
            self.outcome.problems[self.outcome.source] = f"no file matches {where}"
        return self.outcome

    def _version(self, file: InputFile) -> str:
        return digest(file.version, self._settings)


def timing(options: ReadOptions, days: NDArray[np.str_]) -> dict[str, Any]:
    """The facts to record of a file with rows on these days, for `Intake.withdraw` to go by."""
    span = np.unique(days).tolist()
    return {"span": [span[0], span[-1]], "clock": _clock(options)} if span else {}


def _clock(options: ReadOptions) -> str:
    return digest(options.time_origin, options.day_first, options.time_zone)


def _is_day(text: str) -> bool:
    try:
        np.datetime64(text, "D")
    except ValueError:  # a number that only looks like a date, such as 20230231
        return False
    return True
