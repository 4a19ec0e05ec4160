"""Find the files that a source's globs match, without opening them."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import fsspec
import numpy as np
from fsspec.utils import glob_translate

from currentcast.core.errors import InputError
from currentcast.core.files import redact

_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)"
    r"(?:[-_./]?(0[1-9]|1[0-2])(?:[-_./]?(0[1-9]|[12]\d|3[01])(?:\d\d){0,3})?)?(?!\d)"
)
_WILD = re.compile(r"[*?\[]")


class InputFile(NamedTuple):
    url: str
    name: str  # relative to the region's folder where it can be, and free of secrets
    size: int
    version: str  # changes when the content may have
    modified: float
    arrived: float  # unlike `modified`, not carried over by a copy
    date: str  # the day, month or year in its name, or ""

    @property
    def day(self) -> np.datetime64 | None:
        try:
            return np.datetime64(self.date) if len(self.date) == len("YYYY-MM-DD") else None
        except ValueError:  # a number that only looks like a date, such as 20230231
            return None

    @property
    def key(self) -> str:
        """Filed by the date in its name, so that a copied archive does not fill one shard."""
        month = self.date or f"{datetime.fromtimestamp(self.modified, UTC):%Y}"
        return f"{(month + '-01')[:7]} {self.name}"


def date_in(path: str) -> str:
    """The most exact date in a path, as YYYY, YYYY-MM or YYYY-MM-DD; the last one if they tie."""
    dates = ["-".join(filter(None, parts)) for parts in _DATE.findall(path)]
    return max(reversed(dates), key=len, default="")


def list_files(
    patterns: Sequence[str], folder: str, *, ignore: str, since: str = ""
) -> list[InputFile]:
    """Files that match, outside the folder `ignore` and outside folders dated before `since`."""
    found: dict[str, InputFile] = {}
    for pattern in patterns:
        try:
            found |= {file.name: file for file in _matches(pattern, folder, ignore, since)}
        except Exception as error:  # each fsspec protocol raises its own kinds
            raise InputError(redact(f"cannot list {pattern}: {error}")) from None
    return sorted(found.values(), key=lambda file: file.name)


def _matches(pattern: str, folder: str, ignore: str, since: str) -> Iterator[InputFile]:
    literal = len(folder) if pattern.startswith(f"{folder}/") else 0  # brackets here are text
    wild = None if pattern.startswith("http") else _WILD.search(pattern, literal)
    top = pattern[: pattern.rfind("/", 0, wild.start())] if wild else pattern.rstrip("/")
    rest = pattern[len(top) + 1 :] or "**"
    fs, root = fsspec.url_to_fs(top, use_listings_cache=False)
    try:
        info = fs.info(root)
    except FileNotFoundError:
        return
    if info["type"] != "directory":
        yield _file(top, top.rsplit("/", 1)[-1], folder, info)
        return
    matches = re.compile(glob_translate(rest)).match
    pending = [""]
    while pending:
        below = pending.pop()
        for info in fs.ls(f"{root}/{below}".rstrip("/"), detail=True):
            leaf = info["name"].rstrip("/").rsplit("/", 1)[-1]
            path = below + leaf
            if leaf.startswith(".") or f"{top}/{path}" == ignore:  # rsync's drafts; our own output
                continue
            if info.get("islink"):
                if not fs.exists(info["name"]):
                    continue
                info = fs.info(info["name"])
            if info["type"] != "directory":
                if matches(path):
                    yield _file(f"{top}/{path}", path, folder, info)
            elif "**" in rest or path.count("/") < rest.count("/"):
                dated = date_in(path)
                if not dated or dated >= since[: len(dated)]:
                    pending.append(f"{path}/")


def _file(url: str, path: str, folder: str, info: dict[str, Any]) -> InputFile:
    stamp = info.get("mtime") or info.get("LastModified") or 0
    modified = stamp.timestamp() if isinstance(stamp, datetime) else stamp
    if not isinstance(modified, int | float):
        modified = 0
    created = info.get("created")  # on a local disk, when the file was last touched in any way
    return InputFile(
        url=url,
        name=redact(url.removeprefix(f"{folder}/")),
        size=info.get("size") or 0,
        version=f"{info.get('size')} {info.get('ETag') or info.get('Last-Modified') or stamp}",
        modified=modified,
        arrived=max(modified, created) if isinstance(created, float) else modified,
        date=date_in(path),
    )
