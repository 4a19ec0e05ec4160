"""Which of a source's files are new, and the record of those taken in or rejected."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import xarray as xr

from currentcast.core.arrays import Mask, Times
from currentcast.core.digests import digest
from currentcast.core.errors import InputError
from currentcast.core.files import redact
from currentcast.core.log import log
from currentcast.core.parallel import Dask, run_jobs
from currentcast.core.timesteps import DAY, day_of, hour_of
from currentcast.feeds.listing import InputFile
from currentcast.feeds.reading import Rejected, attempt_all, batches
from currentcast.formats.options import FeedOptions
from currentcast.formats.sources import Served
from currentcast.records.files import InputEntry
from currentcast.store.catalogue import INPUTS, RETRACTED, SOURCES, UNDATED
from currentcast.store.history import LONGEST_RUN
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.series import row_times
from currentcast.store.sourced import UNKNOWN_SOURCE, Reason, add_rows, source_id
from currentcast.tasks.shared.aside import note_changed
from currentcast.tasks.shared.context import StageContext, to_hour
from currentcast.tasks.shared.scans import collector_for, note_answers
from currentcast.tasks.shared.scrubbing import scrub

type Results[T] = Mapping[InputFile, T | Rejected]

RECENT = 14 * DAY
# A read can fail for a passing reason, so a newly arrived file gets more tries, changed or not.
RETRY_S = 3 * 3600
NAMED_PROBLEMS = 50
MEASURED = ("radials", "totals", "buoys")
CLOCK_SLACK = DAY  # more than any time zone is ahead of UTC


class Intake:
    """One scan of one source. A change of `settings` makes every file count as new.

    With `recent`, it skips the folders and files that are dated weeks before the newest.
    """

    def __init__(
        self,
        context: StageContext,
        source: str,
        patterns: Sequence[str],
        options: FeedOptions,
        *,
        settings: object,
        recent: bool,
    ) -> None:
        self.region, self.store = context.region, context.inputs
        self.source, self.patterns, self.product = source, patterns, INPUTS[source]
        self.problems: dict[str, str] = {}  # why a file was rejected, by its name
        self.notes: dict[str, str] = {}  # what else an operator should know of one
        # A model's output without a reference time lies ahead, as a measurement cannot.
        self.latest_time = to_hour(None) + (CLOCK_SLACK if source in MEASURED else LONGEST_RUN)
        if not recent or any("://" in pattern and "?" in pattern for pattern in patterns):
            scrub(self.store, [self.product] if recent else INPUTS.values())
        self._before, self._settings = self.store.snapshot(), digest(settings)
        self._retracted = self._before.entries(RETRACTED)
        self._clock = digest(options.time_origin, options.day_first, options.time_zone)
        self._scan, state = digest(patterns, settings), self._before.state(self.product)
        self.watched = context.live and state.scan == self._scan  # so new files came just now
        self.cycle = context.at if recent else None
        recent = recent and state.scan == self._scan
        self._arrived = state.arrived if recent else 0
        since = str(state.date - RECENT) if recent and state.date else ""
        self._context = context
        self._collector = collector_for(
            context, self._before, source, options, since=since, full=not recent
        )
        self.listed = [
            file
            for file in self._collector.direct
            if len(file.date) < 10 or file.date >= since or file.arrived > self._arrived
        ]

    def fetch_all(self) -> None:
        """Add the files on servers to `listed`, with copies that last until `finish`."""
        for files in self._collector.batches(self._known, keep=True):
            self.listed += files

    def _known(self, file: InputFile) -> InputEntry | None:
        entry = self._before.get(self.product, file.key)
        if entry and entry.fetched:
            as_fetched = file._replace(version=entry.fetched.version)
            return entry if entry.version == self._version(as_fetched) else None
        return None

    def pending(self, snapshot: Snapshot, files: Sequence[InputFile]) -> list[InputFile]:
        """Those of the files that the snapshot has not dealt with in their present version."""
        waiting = []
        for file in files:
            entry = snapshot.get(self.product, file.key)
            if retraction := self._retracted.get(f"{UNDATED} {file.name}"):
                if retraction.version != self._version(file):
                    self.notes[file.name] = "it has changed, but stays out until `retract --undo`"
            elif entry is None or entry.version != self._version(file):
                waiting.append(file)
            else:
                self._note_problem(file, entry)
                again = file.copy if file.fetched else file.arrived > self._arrived - RETRY_S
                if entry.rejected and again:
                    waiting.append(file)
        return waiting

    def read[T](
        self, read: Callable[[str], T], files: Sequence[InputFile], *, seconds: float
    ) -> dict[InputFile, T | Rejected]:
        """Read files on Dask; `seconds` is what the whole job would take on one core."""
        count = max(1, min(len(files) // 8, 500))
        jobs = [partial(attempt_all, read, some) for some in batches(files, count=count, size=1e9)]
        dask = self.region.dask
        if any(file.copy for file in files):  # no other machine has the copies
            served = any(isinstance(file.copy, Served) for file in files)
            dask = Dask(workers=1 if served else dask.workers)
        results = run_jobs(jobs, dask, seconds=seconds, label=f"read {self.source}")
        return dict(zip(files, (result for some in results for result in some), strict=True))

    def read_new[T](
        self, read: Callable[[str], T], *, bytes_a_second: float, count: int, size: float
    ) -> Iterator[dict[InputFile, T | Rejected]]:
        """Read the new and changed files, oldest first so that a correction wins, in batches."""
        direct, self.listed = self.listed, []
        for files in chain([direct], self._collector.batches(self._known)):
            self.listed += files
            waiting = self.pending(self.store.snapshot(), files)
            waiting.sort(key=lambda file: (file.modified, file.name))
            seconds = sum(0.03 + file.size / bytes_a_second for file in waiting)
            for batch in batches(waiting, count=count, size=size):
                yield self.read(read, batch, seconds=seconds)

    def accept[T](
        self, transaction: Transaction, results: Results[T], place: Callable[[T], xr.Dataset]
    ) -> dict[InputFile, xr.Dataset]:
        """Record every file, and return the rows that `place` makes of each, with their source."""
        product, accepted = SOURCES[self.source], {}
        for file, result in results.items():
            try:
                rows = result if isinstance(result, Rejected) else place(result)
            except InputError as error:
                rows = Rejected(str(error))
            if isinstance(rows, Rejected):
                self.record(transaction, file, rows)
                continue
            times = row_times(rows)
            future, along = times > self.latest_time, product.along
            origin = {"source": source_id(file.name), "modified": float(file.modified)}
            columns = {name: np.full(times.size, value) for name, value in origin.items()}
            columns["aside"] = np.where(future, Reason.FUTURE, Reason.IN_USE).astype(np.int8)
            accepted[file] = rows.assign_coords({name: (along, c) for name, c in columns.items()})
            note = ""
            if future.any():
                first = times[future].min().astype("M8[m]")
                note = (
                    f"{future.sum()} rows are dated in the future, from {first}, and are set aside"
                )
            self.record(transaction, file, times=times, note=note)
        return accepted

    def add(self, transaction: Transaction, files: Collection[InputFile], rows: xr.Dataset) -> None:
        """Store the rows of these files.

        What one of them gave under other settings of time goes now that it was read again: those
        rows have other times, so no new row would replace them.
        """
        product = SOURCES[self.source]
        before = {file: transaction.get(self.product, file.key) for file in files}
        reread = {
            source_id(file.name): entry
            for file, entry in before.items()
            if entry and entry.clock not in ("", self._clock_of(file))
        }
        days = {day for entry in reread.values() for day in entry.days}
        # Rows of format version 1 are known only by their days, which other files may share.
        listed, spanned = (
            {file.key for file in self.listed},
            {day for e in reread.values() if e.span for day in e.days},
        )
        for key, entry in transaction.entries(self.product).items() if spanned else ():
            spanned -= set() if key in listed else entry.days

        def withdrawn(stored: xr.Dataset) -> Mask:
            source, times = stored["source"].values, row_times(stored)
            picked = (source == UNKNOWN_SOURCE) & np.isin(
                times.astype("M8[D]"), np.array([*spanned], "M8[D]")
            )
            for file in reread.keys() & set(source.tolist()):
                if period := reread[file].times:
                    within = (times >= period[0]) & (times.astype(period[1].dtype) <= period[1])
                    picked |= (source == file) & within
            return picked

        changed = add_rows(transaction, product, rows, withdrawn, days)
        note_changed(transaction, product, changed, lost_rows=bool(reread))

    def record(
        self,
        transaction: Transaction,
        file: InputFile,
        rejected: Rejected | None = None,
        *,
        times: Times | None = None,
        **facts: Any,
    ) -> None:
        """Note that a file was rejected, or else taken in with rows at these times."""
        if rejected and rejected.passing:  # the next scan tries it again
            self._collector.failures[file.name] = self.problems[file.name] = rejected.cause
            return
        entry = InputEntry(version=self._version(file), fetched=file.fetched, **facts)
        before = transaction.get(self.product, file.key)
        if times is not None and times.size:
            entry = entry.but(
                period=(hour_of(times.min()), hour_of(times.max())), clock=self._clock_of(file)
            )
        elif before:  # what it gave earlier is still stored
            entry = entry.but(period=before.period, span=before.span, clock=before.clock)
        if rejected:
            entry = entry.but(rejected=rejected.cause)
        self._note_problem(file, entry)
        transaction.put(self.product, file.key, entry)

    def record_radials(
        self, files: Mapping[InputFile, Rejected | np.datetime64], transaction: Transaction
    ) -> None:
        """`record` with each file's hour. One that is rewritten hourly has a growing period."""
        for file, outcome in files.items():
            if isinstance(outcome, Rejected):
                self.record(transaction, file, outcome)
            else:
                before = transaction.get(self.product, file.key)
                earlier = before.period if before and before.period else ()
                self.record(transaction, file, times=np.array([outcome, *earlier]))

    def _note_problem(self, file: InputFile, entry: InputEntry) -> None:
        self.problems.pop(file.name, None)
        if entry.rejected:
            self.problems[file.name] = entry.rejected
        elif entry.note:
            self.notes[file.name] = entry.note

    def finish(self) -> bool:
        """Log what was taken in and what was not. Returns whether the source ever gave anything.

        It notes how far the scan has come. That comes last, so that a killed scan is done again.
        """
        self._collector.close()
        good = [file for file in self.listed if file.name not in self.problems]
        for name, status in self._collector.failures.items():
            self.problems.pop(name, None)
            self.problems[f"{self.source}: {name}"] = status
        taken, usable = self.store.transact(partial(self._advance, good))
        if not usable and not self.problems:
            self.problems[self.source] = f"no file matches {', '.join(map(redact, self.patterns))}"
        for name, cause in [
            *sorted(self.problems.items())[:NAMED_PROBLEMS],
            *sorted(self.notes.items())[:NAMED_PROBLEMS],
        ]:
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
        note_answers(self._context, self.source, self._collector, transaction)
        return taken, bool(good or state.scan)

    def _version(self, file: InputFile) -> str:
        return digest(file.version, self._settings, *_run_of(file))

    def _clock_of(self, file: InputFile) -> str:
        return digest(self._clock, *run) if (run := _run_of(file)) else self._clock


def _run_of(file: InputFile) -> list[str]:
    """The reference time in a name is a setting of time, too."""
    return [str(file.stamp.run)] if file.stamp.run else []
