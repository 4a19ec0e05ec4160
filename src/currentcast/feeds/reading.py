"""Reading many files, of which any may be bad."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from currentcast.core.errors import FeedError, InputError, StoreError
from currentcast.core.secrets import redact, reveal
from currentcast.feeds.fetching import Fetcher
from currentcast.feeds.grib_index import may_have_index
from currentcast.feeds.listing import InputFile
from currentcast.feeds.protocols.hosts import Hosts, is_fetched
from currentcast.formats.sources import Served
lazy from currentcast.formats.netcdf.cutting import last_day

LONGEST_CAUSE = 400
HUNG_S, LEFT_ALONE_S = 10, 120  # a store that failed so slowly is not asked again for so long
_hung: dict[str, tuple[float, Rejected]] = {}  # by bucket: when, and with what


@dataclass(frozen=True)
class Rejected:
    cause: str
    passing: bool = False  # the server failed, which says nothing about the file


@contextmanager
def located(file: InputFile) -> Iterator[str]:
    """Where to read a file. One whose copy is gone, or on another machine, is fetched again."""
    if isinstance(file.copy, Served) or os.path.exists(file.copy):
        yield file.copy
    elif is_fetched(file.url) or (file.url.startswith("s3://") and may_have_index(file.url)):
        with TemporaryDirectory(prefix="currentcast-") as folder, closing(Hosts()) as hosts:
            found = Fetcher(hosts.server(file.url), Path(folder)).fetch(file)
            if found is None:
                raise InputError("holds no records")
            yield found.copy
    else:
        yield file.url


@contextmanager
def at_hand(path: str) -> Iterator[str]:
    """`located` for a path or URL as a user types it. Of a served series, its last day."""
    url = reveal(path)[0] if "://" in path else path
    if not is_fetched(url):
        yield path
        return
    file = InputFile(url, redact(path), 0, "", 0, 0, "")
    with ExitStack() as stack:
        try:
            where = stack.enter_context(located(file))
            yield last_day(where) if isinstance(where, Served) else where
        except (InputError, FeedError, FileNotFoundError) as error:
            cause = re.sub(r"^\S*currentcast-\S*: ", "", redact(error))
            raise InputError(f"{file.name}: {cause.removeprefix(f'{file.name}: ')}") from None


def attempt[T](read: Callable[[str], T], file: InputFile) -> T | Rejected:
    """Read a file, or say why not: no single file may stop the others."""
    where, started = file.url, time.monotonic()
    bucket = "/".join(where.split("/")[:3]) if "://" in where and not file.copy else ""
    if bucket in _hung and started - _hung[bucket][0] < LEFT_ALONE_S:
        return _hung[bucket][1]
    try:
        with located(file) as where:
            return read(where)
    except StoreError:
        raise
    except Exception as error:
        plain = isinstance(error, InputError | FeedError)
        cause = redact(error if plain else repr(error)).removeprefix(f"{redact(where)}: ")
        passing = _of_the_network(error)
        rejected = Rejected(" ".join(cause.split())[:LONGEST_CAUSE], passing)
        if bucket and passing and time.monotonic() - started > HUNG_S:
            _hung[bucket] = time.monotonic(), rejected
        return rejected


def _of_the_network(error: Exception) -> bool:
    library = type(error).__module__.partition(".")[0]
    return isinstance(error, ConnectionError | TimeoutError) or library.endswith(
        ("botocore", "aiohttp")
    )


def attempt_all[T](read: Callable[[str], T], files: Sequence[InputFile]) -> list[T | Rejected]:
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
