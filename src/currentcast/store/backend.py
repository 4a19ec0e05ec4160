"""The bytes of a store, in a folder or on S3, and the one conditional write that it needs."""

import os
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import fsspec
from filelock import FileLock

from currentcast.core.errors import CurrentcastError, DamagedError, StoreError
from currentcast.core.files import filesystem, put_object, redact, sync, write_atomically
from currentcast.core.log import log
from currentcast.store import s3
from currentcast.store.checksums import checksum
from currentcast.store.recall import RECALLS

ROOT = "manifest.json"
SPARE = "spare"  # holds a second copy of all that could not be made again
ATTEMPTS = 100  # at a write that others keep getting in first with
REQUESTS_AT_ONCE = 8
LOCK_WAIT_S = 300


def attempts() -> Iterator[None]:
    """A bounded number of turns, with a growing random pause between them."""
    for attempt in range(ATTEMPTS):
        time.sleep(random.uniform(0, min(0.05 * attempt, 1)))
        yield


class Backend:
    """Files under one prefix. Every failure comes out as a `StoreError`."""

    def __init__(self, url: str) -> None:
        protocol = fsspec.core.split_protocol(url)[0]
        self.url, self.remote = url.rstrip("/"), protocol == "s3"
        self.label = f"store {redact(self.url)}"
        if protocol not in (None, "file", "s3"):
            raise StoreError(f"{self.label}: must be a folder or s3://bucket/prefix")
        self.fs, self.prefix = filesystem(self.url)

    @contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        """Turn whatever the file system or the S3 client raises into one clear error."""
        try:
            yield
        except CurrentcastError:
            raise
        except Exception as error:
            cause = redact(error) or type(error).__name__
            if isinstance(error, TimeoutError):
                cause = "the server did not answer in time"
            elif self.remote and isinstance(error, PermissionError):
                cause = "access denied; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            raise StoreError(f"{self.label}: cannot {doing}: {cause}") from None

    def each[T, R](self, request: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Make a request for each item; on S3, several at a time."""
        if not self.remote:
            return list(map(request, items))
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            return list(pool.map(request, items))

    def read(self, name: str) -> bytes | None:
        """A file as it is, or None if there is none."""
        with self.explained(f"read {name}"):
            try:
                return self.fs.cat_file(f"{self.prefix}/{name}")
            except FileNotFoundError:
                return None

    def read_root(self) -> bytes | None:
        if not (recall := RECALLS.get(self.url)):
            return self.read(ROOT)
        with recall.lock:
            if (data := recall.root) is None:
                recall.root = data = self.read(ROOT)
            return data

    def read_checked(self, name: str, expected: str | None, *, spared: bool = False) -> bytes:
        """A file that must be there, with this checksum if it has one; or else its spare copy."""
        recall = RECALLS.get(self.url)
        if recall and expected and (data := recall.get(name, expected)) is not None:
            return data
        data = self.read(name)
        if data is not None and expected in (None, checksum(data)):
            if recall and expected:
                recall.keep(name, data)
            return data
        damage = DamagedError(self.label, name, "missing" if data is None else "damaged")
        data = self.read(f"{SPARE}/{name}") if spared else None
        if data is None or expected not in (None, checksum(data)):
            raise damage
        log.warning(f"{damage}; its spare copy is used meanwhile")
        return data

    def write(self, files: Mapping[str, bytes], *, spared: bool = False) -> None:
        """Write new files, which nothing names yet, through to stable storage."""
        if recall := RECALLS.get(self.url):
            for name, data in files.items():
                recall.keep(name, data)
        files = {**files, **{f"{SPARE}/{name}": files[name] for name in files if spared}}
        with self.explained("write"):
            paths = {f"{self.prefix}/{name}": data for name, data in files.items()}
            if self.remote:
                self.each(lambda path: put_object(self.fs, path, paths[path]), paths)
                return
            for path, data in paths.items():
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                Path(path).write_bytes(data)
            # Only once all is written, so that the file system can flush it together.
            folders = {f"{self.prefix}/{parent}" for name in files for parent in Path(name).parents}
            with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
                list(pool.map(sync, (*paths, *folders)))

    def replace(self, name: str, data: bytes) -> None:
        """Replace a file that has a stable address."""
        with self.explained(f"write {name}"):
            write_atomically(f"{self.url}/{name}", data)

    def swap_root(self, revise: Callable[[bytes | None], bytes]) -> None:
        """Replace the root, and then its spare, by `revise(root)`, with no writer in between.

        A write whose reply was lost may have landed: `revise` then gets its own result back.
        """
        with self.explained(f"write {ROOT}"):
            if self.remote:
                recall = RECALLS.get(self.url)
                with recall.lock if recall else nullcontext():
                    if recall:
                        recall.root = None  # after a conflict or a failure, it must be read anew
                    self.replace(f"{SPARE}/{ROOT}", root := self._swap_object(revise))
                    if recall:
                        recall.root = root
                return
            os.makedirs(self.prefix, exist_ok=True)
            with FileLock(f"{self.prefix}/.{ROOT}.lock", timeout=LOCK_WAIT_S):
                root = revise(self.read(ROOT))
                self.replace(ROOT, root)
                self.replace(f"{SPARE}/{ROOT}", root)

    def _swap_object(self, revise: Callable[[bytes | None], bytes]) -> bytes:
        path, quoted = f"{self.prefix}/{ROOT}", s3.wants_quoted_tags(self.fs, self.prefix)
        for _ in attempts():
            old, tag = s3.read_with_tag(self.fs, path)
            new = revise(old)
            if new == old or s3.put_if(self.fs, path, new, tag if quoted else tag.strip('"')):
                return new
        raise StoreError(f"{self.label}: the server refused {ATTEMPTS} writes of {ROOT} in a row")

    def names(self, folder: str) -> list[str]:
        """What lies directly in a folder."""
        with self.explained(f"list {folder}"):
            try:
                found = self.fs.ls(f"{self.prefix}/{folder}", detail=False)
            except FileNotFoundError:
                return []
        return [path.rstrip("/").rsplit("/", 1)[-1] for path in found]

    def files(self, folder: str) -> list[str]:
        """Every file below a folder, the oldest first."""
        top = f"{self.prefix}/{folder}/"
        with self.explained(f"list {folder}"):
            found = self.fs.find(top, detail=True)
        oldest_first = sorted(
            found, key=lambda path: found[path].get("LastModified") or found[path]["mtime"]
        )
        return [path.removeprefix(top) for path in oldest_first]

    def remove(self, name: str) -> None:
        with self.explained(f"remove {name}"):
            if self.fs.exists(path := f"{self.prefix}/{name}"):
                self.fs.rm(path, recursive=True)
