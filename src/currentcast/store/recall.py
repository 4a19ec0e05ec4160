"""What a cycle need not ask S3 for again: the root it has just seen, and the last cycles' objects.

An object never changes and is used only if its checksum holds, so a copy cannot be wrong.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from currentcast.core.digests import digest
from currentcast.store.checksums import checksum

ROOT_FRESH_S = 10  # a commit reads the root anew, so this only delays the news of other writers
UNUSED_S = 3 * 3600
LARGEST_BYTES = 2**20  # for more, the transfer costs more than the request


class Recall:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.RLock()  # held while the root is asked for, so that none goes back
        self._root: bytes | None = None
        self._seen = 0.0

    @property
    def root(self) -> bytes | None:
        return self._root if time.monotonic() - self._seen < ROOT_FRESH_S else None

    @root.setter
    def root(self, data: bytes | None) -> None:
        self._root, self._seen = data, time.monotonic()

    def get(self, name: str, expected: str) -> bytes | None:
        with suppress(OSError):
            if checksum(data := (file := self.folder / digest(name)).read_bytes()) == expected:
                os.utime(file)
                return data
        return None

    def keep(self, name: str, data: bytes) -> None:
        if len(data) <= LARGEST_BYTES:
            with suppress(OSError):  # a full disk only costs the requests
                (self.folder / digest(name)).write_bytes(data)


RECALLS: dict[str, Recall] = {}  # by the store's URL


@contextmanager
def recalling(url: str, folder: Path) -> Iterator[None]:
    """Within this block, the process keeps copies of a store's small objects under `folder`."""
    RECALLS[url] = recall = Recall(folder / digest(url))
    with suppress(OSError):
        recall.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for file in folder.glob("*/*"):  # of other stores too, which may be served no longer
            if time.time() - file.stat().st_mtime > UNUSED_S:
                file.unlink()
    try:
        yield
    finally:
        RECALLS.pop(url, None)
