"""Which of a source's files are new, and the record of those taken in or rejected."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from currentcast.core.digests import digest
from currentcast.core.errors import InputError
from currentcast.core.files import redact
from currentcast.core.log import log
from currentcast.core.parallel import run_jobs
from currentcast.core.timesteps import DAY, day_of
from currentcast.feeds.listing import InputFile, list_files
from currentcast.feeds.reading import Rejected, attempt_all, batches
from currentcast.formats.options import ReadOptions
from currentcast.records.files import InputEntry
from currentcast.store.catalogue import INPUTS, TOTALS, Product
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.tasks.shared.context import StageContext, to_hour

type Results[T] = Mapping[InputFile, T | Rejected]

RECENT = 14 * DAY
# A read can fail for a passing reason, so a newly arrived file gets more tries, changed or not.
RETRY_S = 3 * 3600
NAMED_PROBLEMS = 50


class Intake:
    """One scan of one source. A change of `settings` makes every file count as new.

    With `recent`, it skips the folders and files that are dated weeks before the newest.
    """

    def __init__(
        self,
        context: StageContext,
        source: str,
        patterns: Sequence[str],
        options: ReadOptions,
        *,
        settings: object,
        recent: bool,
    ) -> None:
        self.region, self.store = context.region, context.inputs
        self.source, self.patterns, self.product = source, patterns, INPUTS[source]
        self.problems: dict[str, str] = {}
        self._before, self._settings = self.store.snapshot(), digest(settings)
        self._clock = digest(options.time_origin, options.day_first, options.time_zone)
        self._scan, state = digest(patterns, settings), self._before.state(self.product)
        recent = recent and state.scan == self._scan
        self._arrived = state.arrived if recent else 0
        since = str(state.date - RECENT) if recent and state.date else ""
        try:
            listed = list_files(patterns, self.region.folder, ignore=self.region.store, since=since)
        except InputError as error:
            self.problems[source], listed = str(error), []
        self.listed = [
            file
            for file in listed
            if len(file.date) < 10 or file.date >= since or file.arrived > self._arrived
        ]

    def pending(self, snapshot: Snapshot, files: Sequence[InputFile]) -> list[InputFile]:
        """Those of the files that the snapshot has not dealt with in their present version."""
        waiting = []
        for file in files:
            entry = snapshot.get(self.product, file.key)
            if entry is None or entry.version != self._version(file):
                waiting.append(file)
            elif entry.rejected:
                self.problems[file.name] = entry.rejected
                if file.arrived > self._arrived - RETRY_S:
                    waiting.append(file)
        return waiting

    def withdraw(self, product: Product, transaction: Transaction) -> set[np.datetime64]:
        """Remove the days of files that were read with other settings of time, and name them.

        Read again, those files give other times, so nothing would replace the wrong ones.
        """
        days: set[np.datetime64] = set()
        for file in self.listed:
            entry = transaction.get(self.product, file.key)
            if entry and entry.span and entry.clock != self._clock:
                days |= transaction.entries(product, *entry.span).keys()
                transaction.put(self.product, file.key, None)
        for day in days:
            transaction.put(product, day, None)
        return days

    def read[T](
        self, read: Callable[[str], T], files: Sequence[InputFile], *, seconds: float
    ) -> dict[InputFile, T | Rejected]:
        """Read files on Dask; `seconds` is what the whole job would take on one core."""
        count = max(1, min(len(files) // 8, 500))
        jobs = [partial(attempt_all, read, some) for some in batches(files, count=count, size=1e9)]
        results = run_jobs(jobs, self.region.dask, seconds=seconds, label=f"read {self.source}")
        return dict(zip(files, (result for some in results for result in some), strict=True))

    def read_new[T](
        self, read: Callable[[str], T], *, bytes_a_second: float, count: int, size: float
    ) -> Iterator[dict[InputFile, T | Rejected]]:
        """Read the new and changed files, oldest first so that a correction wins, in batches."""
        waiting = self.pending(self.store.snapshot(), self.listed)
        waiting.sort(key=lambda file: (file.modified, file.name))
        seconds = sum(0.03 + file.size / bytes_a_second for file in waiting)
        for batch in batches(waiting, count=count, size=size):
            yield self.read(read, batch, seconds=seconds)

    def accept[T, U](
        self,
        transaction: Transaction,
        results: Results[T],
        place: Callable[[T], U],
        days: Callable[[T], NDArray[np.datetime64]],
    ) -> dict[InputFile, U]:
        """Record every file, and return what `place` makes of each that it does not refuse."""
        placed = {}
        for file, result in results.items():
            if isinstance(result, Rejected):
                self.record(transaction, file, result)
                continue
            try:
                placed[file] = place(result)
            except InputError as error:
                self.record(transaction, file, Rejected(str(error)))
            else:
                self.record(transaction, file, days=days(result))
        return placed

    def record(
        self,
        transaction: Transaction,
        file: InputFile,
        rejected: Rejected | None = None,
        *,
        days: NDArray[np.datetime64] | None = None,
        **facts: Any,
    ) -> None:
        """Note that a file was rejected, or else taken in, with rows on these days."""
        self.problems.pop(file.name, None)
        if rejected:
            self.problems[file.name] = facts["rejected"] = rejected.cause
        if days is not None and days.size:
            facts |= {"span": (day_of(days.min()), day_of(days.max())), "clock": self._clock}
        transaction.put(self.product, file.key, InputEntry(version=self._version(file), **facts))

    def record_all(
        self, files: Mapping[InputFile, Rejected | None], transaction: Transaction
    ) -> None:
        for file, rejected in files.items():
            self.record(transaction, file, rejected)

    def finish(self) -> bool:
        """Log what was taken in and what was not. Returns whether the source ever gave anything.

        It notes how far the scan has come. That comes last, so that a killed scan is done again.
        """
        good = [file for file in self.listed if file.name not in self.problems]
        taken, usable = self.store.transact(partial(self._advance, good))
        if not usable and not self.problems:
            self.problems[self.source] = f"no file matches {', '.join(map(redact, self.patterns))}"
        for name, cause in sorted(self.problems.items())[:NAMED_PROBLEMS]:
            log.warning(f"{name}: {cause}")
        if len(self.problems) > NAMED_PROBLEMS:
            log.warning(f"and {len(self.problems) - NAMED_PROBLEMS} more files were rejected")
        log.info(f"{self.source}: {taken} new or changed files taken in")
        return usable

    def _advance(self, good: list[InputFile], transaction: Transaction) -> tuple[int, bool]:
        product, state = self.product, transaction.state(self.product)
        taken = sum(
            self._before.get(product, f.key) != transaction.get(product, f.key) for f in good
        )
        if taken or (good and state.scan != self._scan):
            today = day_of(to_hour(None))
            days = [
                day for day in (state.date, *(file.day for file in good)) if day and day <= today
            ]
            arrived = max(state.arrived, *(file.arrived for file in good))
            transaction.set_state(
                product, scan=self._scan, arrived=arrived, date=max(days, default=None)
            )
        return taken, bool(good or state.scan)

    def _version(self, file: InputFile) -> str:
        return digest(file.version, self._settings)


def mark_stale(
    transaction: Transaction, days: set[np.datetime64], done: frozenset[np.datetime64] = frozenset()
) -> None:
    """Change the list of days whose totals must be made again.

    The revision makes any two such transactions conflict, so totals never miss a writer's input.
    """
    state = transaction.state(TOTALS)
    stale = sorted((set(state.stale) - done) | days)
    transaction.set_state(TOTALS, stale=stale, revision=state.revision + 1)
