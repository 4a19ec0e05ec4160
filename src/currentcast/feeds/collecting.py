"""One scan of a source: list it, decide what to ask its servers for, and fetch that."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from currentcast.core.digests import digest
from currentcast.core.errors import FeedError, InputError
from currentcast.core.progress import progress
from currentcast.core.secrets import redact, split_query
from currentcast.core.timesteps import DAY, HOUR
from currentcast.feeds import templates
from currentcast.feeds.fetching import Fetcher
from currentcast.feeds.listing import InputFile, Pattern, moments_between
from currentcast.feeds.protocols.hosts import Hosts, is_fetched
from currentcast.formats.options import Box, FeedOptions
from currentcast.records.files import InputEntry

type Known = Callable[[InputFile], InputEntry | None]  # if it was read with the present settings

FRESH = timedelta(days=3)  # a cycle looks this far back for files that are late
REVISED = timedelta(days=14)  # and a full scan for those that have changed
SETTLING = timedelta(hours=6)  # a period's file may still grow for this long after its end
UNPUBLISHED = timedelta(hours=12)  # until then, a 400 is how some services say "not yet"
RECHECK_S = 3 * 3600  # a file is watched for this long after it was fetched
REVISION_S = 20 * 3600  # the last day of a growing series is fetched again this often
MISSING_STEPS = 2  # in a row, after which the rest of a run is not asked for
BATCH_FILES = 200


@dataclass(frozen=True)
class Scan:
    """What a source needs, of which region and times."""

    options: FeedOptions
    folder: str  # the region's
    ignore: str  # its store
    at: datetime
    since: str  # in a cycle, the day before which listed folders are skipped
    full: bool  # not a cycle's quick look
    history: Callable[[], tuple[datetime, datetime]]  # that a full scan should cover
    box: Callable[[], Box | None]
    margin: int  # grid points round the box, to interpolate between


class _Remote(NamedTuple):
    pattern: Pattern
    key: str
    groups: list[list[InputFile]]  # the steps of each run, newest run first
    listed: bool  # else they are only named by the template, and may not exist


class Collector:
    """`direct` files are read where they lie; `batches` fetches the others."""

    def __init__(
        self, patterns: Sequence[str], scan: Scan, hosts: Hosts, learned: dict[str, str]
    ) -> None:
        self.scan, self.hosts, self.learned = scan, hosts, dict(learned)
        self.failures: dict[str, str] = {}  # by the name of a pattern or a file
        self._remote: list[_Remote] = []
        direct: dict[str, InputFile] = {}
        for text in patterns:
            try:
                direct |= {file.name: file for file in self._find(text)}
            except (OSError, ValueError, ImportError) as error:
                self.failures[redact(split_query(text)[0])] = redact(error)
        self.direct = sorted(direct.values(), key=lambda file: file.name)

    def batches(
        self, known: Known, *, keep: bool = False, files: int = BATCH_FILES
    ) -> Iterator[list[InputFile]]:
        """The files on servers, new ones with a `copy` that lasts until the next batch."""
        for remote in self._remote:
            server = self.hosts.server(remote.pattern.url)
            box = self.scan.box
            folder, options = Path(self._spool.name, remote.key), self.scan.options
            fetcher = Fetcher(
                server, folder, remote.key, options, box, self.scan.margin, self.learned
            )
            threads = options.connections if server.parallel else 1
            size = max(threads, files // max(map(len, remote.groups), default=1))
            for groups in batched(remote.groups, size, strict=False):
                folder.mkdir(exist_ok=True)
                with ThreadPoolExecutor(threads) as pool, progress("fetch"):
                    found = list(pool.map(partial(self._group, remote, fetcher, known), groups))
                yield [file for group in found for file in group]
                if not keep:
                    shutil.rmtree(folder)

    def close(self) -> None:
        self.hosts.close()
        if spool := self.__dict__.pop("_spool", None):
            spool.cleanup()

    @cached_property
    def _spool(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="currentcast-", ignore_cleanup_errors=True)

    def _find(self, text: str) -> list[InputFile]:
        """The files to be read in place. Those on a server are noted for `batches`."""
        scan, options = self.scan, self.scan.options
        box = scan.box() if "{" in text else None
        pattern = Pattern(
            templates.with_region(text, box and _rounded(box, scan.margin)), scan.folder
        )
        fetched, key = is_fetched(pattern.url), digest(pattern.label, len(self._remote))
        nameable = pattern.fields and not pattern.wild and pattern.url.startswith(("http", "s3"))
        if not (nameable and (options.every_hours or templates.fields(pattern.query))):
            try:
                files = self._listed(pattern)
            except FileNotFoundError, FeedError:
                # A server that has no index, or keeps it to itself, may still have the files.
                if not (nameable and fetched) or self.hosts.server(pattern.url).patience.spent:
                    raise
                files = []
            if not fetched:
                return files
            if files or not nameable:
                files.sort(key=lambda file: (file.date, file.modified, file.name), reverse=True)
                self._remote.append(_Remote(pattern, key, [[file] for file in files], True))
                return []
        groups = pattern.named(options, self._moments(pattern))[::-1]
        self._remote.append(_Remote(pattern, key, groups, False))
        return []

    def _listed(self, pattern: Pattern) -> list[InputFile]:
        options = self.scan.options
        first = f"{options.since:%F}" if options.since else ""
        server, since = self.hosts.server(pattern.url), max(self.scan.since, first)
        try:
            files = list(pattern.listed(server, self.scan.ignore, since))
        except FileNotFoundError:
            if is_fetched(pattern.url):
                raise
            return []
        return [
            file
            for file in files
            if file.rolling or file.date >= first[: len(file.date)]
            if not options.leads or file.stamp.step in (None, *options.leads)
        ]

    def _moments(self, pattern: Pattern) -> list[datetime]:
        scan, options = self.scan, self.scan.options
        every, offset = pattern.every_hours(options), options.first_hour
        moments = set(moments_between(scan.at - FRESH, scan.at, every, offset))
        if scan.full:
            moments |= {
                *moments_between(*scan.history(), options.history_every_hours or every, offset)
            }
        earliest = (options.since or datetime.min + FRESH) + timedelta(hours=1)
        return sorted(one for one in moments if one + timedelta(hours=every) >= earliest)

    def _group(
        self, remote: _Remote, fetcher: Fetcher, known: Known, files: list[InputFile]
    ) -> list[InputFile]:
        found: list[InputFile] = []
        missing = 0
        for file in files:
            entry = known(file)
            # A full scan looks past a hole in a run that has begun.
            hopeful = missing < MISSING_STEPS or (self.scan.full and bool(found))
            new = None
            if self._due(remote, file, entry) if entry else hopeful:
                try:
                    new, missing = self._fetch(fetcher, file, entry), 0
                except (OSError, InputError) as error:
                    missing += 1
                    self._note(remote, fetcher, file, error)
            if new:
                found.append(new)
            elif entry and entry.fetched:
                found.append(file._replace(version=entry.fetched.version, fetched=entry.fetched))
        return found

    def _fetch(
        self, fetcher: Fetcher, file: InputFile, entry: InputEntry | None
    ) -> InputFile | None:
        before = entry.fetched if entry else None
        after, known, revised = None, before, time.time()
        if file.rolling and entry and entry.period and before:
            after = entry.period[1]
            # Providers revise their last hours, so once a day those are fetched again.
            if self.scan.full and time.time() - before.revised > REVISION_S:
                after, known = after - DAY, before.but(content="")
            else:
                revised = before.revised
        elif file.rolling and (self.scan.options.since or self.scan.margin):
            after = np.datetime64(self.scan.history()[0], "h") - HOUR
        new = fetcher.fetch(file, None if entry and entry.rejected else known, after)
        if new is None or new.fetched is None:
            return None
        same = before is not None and before.content == new.fetched.content
        at = before.at if before and same else new.fetched.at
        fetched = new.fetched.but(at=at, revised=revised if file.rolling else 0)
        return new._replace(fetched=fetched, version=fetched.version)

    def _due(self, remote: _Remote, file: InputFile, entry: InputEntry) -> bool:
        """Whether a file that was dealt with is asked for again."""
        before = entry.fetched
        if before is None or file.version != before.listed:
            return True
        watched = time.time() - before.at < RECHECK_S
        if entry.rejected and watched:
            return True
        if file.version:  # an index gives the minute and a rounded size, so it may miss a change
            return watched and bool(before.validator)
        if file.rolling:
            return True
        fetched = datetime.fromtimestamp(before.at, UTC).replace(tzinfo=None)
        start = file.stamp.run or file.stamp.time or _start_of(file.date) or fetched
        hours = remote.pattern.every_hours(self.scan.options) if file.stamp.time else 24
        length = {4: 366 * 24, 7: 31 * 24}.get(len(file.date), hours)
        over_for = self.scan.at - start - timedelta(hours=length)
        if not before.validator:  # so asking costs the whole file
            if remote.listed and self.scan.full:
                return watched or over_for < REVISED
            return not file.stamp.run and over_for < SETTLING
        if self.scan.full:
            return watched or remote.listed or over_for < REVISED
        return watched or over_for < SETTLING

    def _note(self, remote: _Remote, fetcher: Fetcher, file: InputFile, error: Exception) -> None:
        """Keep a failure, unless it only says that a file is not out yet, or no longer."""
        start = file.stamp.run or file.stamp.time or self.scan.at
        early = not remote.listed and self.scan.at - start < UNPUBLISHED
        if isinstance(error, FileNotFoundError) and not file.rolling:
            return
        if early and getattr(error, "status", 0) == 400:
            return
        whole_server = fetcher.server.patience.spent or not remote.listed
        self.failures[remote.pattern.label if whole_server else file.name] = redact(error)


def _start_of(date: str) -> datetime | None:
    try:
        return datetime.fromisoformat((date + "-01-01")[:10])
    except ValueError:
        return None


def _rounded(box: Box, margin: int) -> Box:
    """For a model, out to the quarter degrees that lie at least a quarter degree beyond the box."""
    if not margin:
        return box
    west, south = (float(np.floor(edge * 4) - 1) / 4 for edge in box[:2])
    east, north = (float(np.ceil(edge * 4) + 1) / 4 for edge in box[2:])
    return Box(west, max(south, -90), east, min(north, 90))
