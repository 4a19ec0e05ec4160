"""Find the files that a source's globs and templates match, without opening them."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from currentcast.core.errors import InputError
from currentcast.core.secrets import public_name, redact, reveal, split_query
from currentcast.feeds import templates
from currentcast.feeds.protocols.disk import Disk
from currentcast.feeds.protocols.hosts import is_fetched
from currentcast.feeds.protocols.server import Item, Patience, Server
from currentcast.feeds.templates import Glob, Stamp
from currentcast.formats.options import FeedOptions
from currentcast.records.files import Fetched

_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)"
    r"(?:[-_./]?(0[1-9]|1[0-2])(?:[-_./]?(0[1-9]|[12]\d|3[01])(?:\d\d){0,3})?)?(?!\d)"
)
_WILD = re.compile(r"[*?\[]")
_ROOT = re.compile(r"\w+://[^/]*")
_DEEPEST = 24  # folders; a link may lead back to its own parent
_EPOCH = datetime(1970, 1, 1)


class InputFile(NamedTuple):
    url: str
    name: str  # relative to the region's folder where it can be, and free of secrets
    size: int
    version: str  # changes when the content may have
    modified: float
    arrived: float  # unlike `modified`, not carried over by a copy
    date: str  # the day, month or year in its name, or ""
    stamp: Stamp = Stamp()  # what a template reads in its name
    rolling: bool = False  # a URL of its own, under which the content may move on
    fetched: Fetched | None = None
    copy: str = ""  # where it can be read, once fetched

    @property
    def day(self) -> np.datetime64 | None:
        try:
            return np.datetime64(self.date) if len(self.date) == len("YYYY-MM-DD") else None
        except ValueError:  # a number that only looks like a date, such as 20230231
            return None

    @property
    def key(self) -> str:
        """Filed by the date in its name, so that a copied archive does not fill one shard."""
        modified = 0 if is_fetched(self.url) else self.modified  # a server tells it too late
        month = self.date or f"{datetime.fromtimestamp(modified, UTC):%Y}"
        return f"{(month + '-01')[:7]} {self.name}"


def date_in(path: str) -> str:
    """The most exact date in a path, as YYYY, YYYY-MM or YYYY-MM-DD; the last one if they tie."""
    dates = ["-".join(filter(None, parts)) for parts in _DATE.findall(path)]
    return max(reversed(dates), key=len, default="")


def list_files(patterns: Sequence[str], folder: str, *, ignore: str) -> list[InputFile]:
    """Files that match, outside the folder `ignore`, to be read where they lie."""
    found: dict[str, InputFile] = {}
    for text in patterns:
        try:
            files = Pattern(text, folder).listed(Disk("", Patience()), ignore)
            found |= {file.name: file for file in files}
        except FileNotFoundError:
            continue
        except OSError as error:
            raise InputError(f"cannot list {redact(text)}: {redact(error)}") from None
    return sorted(found.values(), key=lambda file: file.name)


class Pattern:
    """One entry of a source's list: a path or a URL, with any wildcards and fields of time."""

    def __init__(self, text: str, folder: str) -> None:
        self.url, self._variables = reveal(text)
        self.folder, self.label = folder, redact(split_query(text)[0])
        self.address, self.query = split_query(self.url)
        literal = len(folder) if self.url.startswith(f"{folder}/") else 0  # brackets here are text
        literal = max(literal, root.end() if (root := _ROOT.match(self.url)) else 0)
        self.fields = templates.fields(self.url[literal:])
        wild = _WILD.search(self.address, literal)
        self.wild = wild is not None
        starts = (wild and wild.start(), templates.first_field(self.address, literal))
        start = min(filter(None, starts), default=0)
        self._top = self.address[: self.address.rfind("/", 0, start)] if start else self.address
        self._rest = self.address[len(self._top) + 1 :]

    def listed(self, server: Server, ignore: str, since: str = "") -> Iterator[InputFile]:
        """What matches, outside folders dated before `since`."""
        if not self._rest and not (item := server.stat(self.url)).folder:
            file = self._file(self.address.rstrip("/") + self.query, item.name, item, Stamp())
            yield file._replace(rolling=is_fetched(self.url))
            return
        top, glob, pending = self._top.rstrip("/"), Glob(self._rest or "**"), [""]
        escape = quote if top.startswith("http") else str
        while pending:
            below = pending.pop()
            try:
                items = server.ls((f"{top}/{escape(below)}".rstrip("/") or "/") + self.query)
            except FileNotFoundError:
                if below:  # rotated away since its parent was listed
                    continue
                raise
            for item in items:
                path = below + item.name
                # rsync's drafts; our own output
                if item.name.startswith(".") or f"{top}/{path}" == ignore:
                    continue
                if not item.folder:
                    if stamp := glob.match(path, date_in(f"{top}/{path}") if self.fields else ""):
                        yield self._file(f"{top}/{escape(path)}{self.query}", path, item, stamp)
                elif glob.may_hold(path) and path.count("/") < _DEEPEST:
                    dated = date_in(path)
                    if not dated or dated >= since[: len(dated)]:
                        pending.append(f"{path}/")

    def named(self, options: FeedOptions, moments: Sequence[datetime]) -> list[list[InputFile]]:
        """The files that each run or period should have, for a server that lists nothing."""
        if "step" in self.fields and not options.leads:
            raise InputError("its folder cannot be listed, so {step} needs the setting steps")
        stepped = "step" in self.fields or {"run", "time"} <= self.fields
        groups, urls = [], set()
        for moment in moments:
            groups.append(group := list[InputFile]())
            for step in options.leads if stepped and options.leads else [0]:
                url = templates.filled(self.url, moment, step, self.every_hours(options))
                run = moment if "run" in self.fields else None
                if url not in urls:
                    urls.add(url)
                    stamp = Stamp(run, moment + timedelta(hours=step), step)
                    group.append(self._file(url, "", Item(""), stamp))
        return [group for group in groups if group]

    def every_hours(self, options: FeedOptions) -> int:
        return options.every_hours or templates.usual_hours(self.url)

    def _file(self, url: str, path: str, item: Item, stamp: Stamp) -> InputFile:
        moment = stamp.run or stamp.time
        date = f"{moment:%F}" if moment else date_in(path)
        if stamp.time and not stamp.run and not re.search(r"%[djF]|\{time\}", self.url):
            date = date[: 7 if re.search("%[mb]", self.url) else 4]  # a file of a month or a year
        return InputFile(
            url=url,
            name=public_name(url.removeprefix(f"{self.folder}/"), self._variables),
            size=item.size,
            version=item.version,
            modified=item.modified,
            arrived=item.arrived,
            date=date,
            stamp=stamp,
        )


def moments_between(first: datetime, last: datetime, hours: int, offset: int) -> list[datetime]:
    """The starts of the periods of so many hours that reach from `first` to `last`."""
    origin, step = _EPOCH + timedelta(hours=offset), timedelta(hours=hours)
    return [origin + n * step for n in range((first - origin) // step, (last - origin) // step + 1)]
