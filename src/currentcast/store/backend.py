"""The bytes of a store, in a folder or on S3, and the one conditional write that it needs."""

import errno
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import fsspec
from filelock import FileLock

from currentcast.core.errors import CurrentcastError, StoreError
from currentcast.core.files import put_object, redact, sync, write_atomically

ROOT = "manifest.json"
# A dead server should fail a run in seconds, so that its retries, not the client's, take over.
_S3 = {
    "config_kwargs": {"connect_timeout": 5, "read_timeout": 30, "retries": {"max_attempts": 2}},
    "use_listings_cache": False,
    "max_concurrency": 1,  # else s3fs asks for each object's size before it reads it
}


class Backend:
    """Files under one prefix. Every failure comes out as a `StoreError`."""

    def __init__(self, url: str) -> None:
        protocol = fsspec.core.split_protocol(url)[0]
        if protocol not in (None, "file", "s3"):
            raise StoreError(f"store {redact(url)}: must be a folder or s3://bucket/prefix")
        self.url = url.rstrip("/")
        self.remote = protocol == "s3"
        self.fs, self.prefix = fsspec.url_to_fs(self.url, **(_S3 if self.remote else {}))

    @contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        """Turn whatever the file system or the S3 client raises into one clear error."""
        try:
            yield
        except CurrentcastError:
            raise
        except Exception as error:
            cause = redact(error) or type(error).__name__
            if self.remote and isinstance(error, PermissionError):
                cause = "access denied; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            raise StoreError(f"store {redact(self.url)}: cannot {doing}: {cause}") from None

    def read(self, name: str) -> bytes:
        with self.explained(f"read {name}"):
            return self.fs.cat_file(f"{self.prefix}/{name}")

    def read_root(self) -> bytes | None:
        with self.explained(f"read {ROOT}"):
            try:
                return self.fs.cat_file(f"{self.prefix}/{ROOT}")
            except FileNotFoundError:
                return None

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write new files, which nothing names yet, through to stable storage."""
        with self.explained("write"):
            paths = [f"{self.prefix}/{name}" for name in files]
            if self.remote:
                with ThreadPoolExecutor(8) as pool:
                    list(pool.map(put_object, [self.fs] * len(paths), paths, files.values()))
                return
            for path, data in zip(map(Path, paths), files.values(), strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            # Only once all is written, so that the file system can flush it together.
            folders = {f"{self.prefix}/{parent}" for name in files for parent in Path(name).parents}
            for written in (*paths, *folders):
                sync(written)

    def replace(self, name: str, data: bytes) -> None:
        """Replace a file that has a stable address."""
        with self.explained(f"write {name}"):
            if self.remote:
                put_object(self.fs, f"{self.prefix}/{name}", data)
            else:
                write_atomically(f"{self.prefix}/{name}", data)

    def swap_root(self, revise: Callable[[bytes | None], bytes]) -> None:
        """Replace the root by `revise(root)`, with no other writer in between."""
        with self.explained(f"write {ROOT}"):
            if not self.remote:
                os.makedirs(self.prefix, exist_ok=True)
                with FileLock(f"{self.prefix}/.{ROOT}.lock", timeout=300):
                    self.replace(ROOT, revise(self.read_root()))
                return
            while not self._swap_object(revise):
                pass  # another writer succeeded, so the store as a whole advances

    def _swap_object(self, revise: Callable[[bytes | None], bytes]) -> bool:
        path = f"{self.prefix}/{ROOT}"
        bucket, key, _ = self.fs.split_path(path)
        try:  # the tag before the content: a change in between then fails the condition
            condition = {"IfMatch": self.fs.call_s3("head_object", Bucket=bucket, Key=key)["ETag"]}
        except FileNotFoundError:
            condition = {"IfNoneMatch": "*"}
        data = revise(self.read_root())
        try:
            put_object(self.fs, path, data, **condition)
        except OSError as error:
            answer = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
            if answer.get("HTTPStatusCode") in (409, 412) or error.errno == errno.EEXIST:
                return False
            raise
        return True

    def names(self, folder: str) -> list[str]:
        """What lies directly in a folder."""
        with self.explained(f"list {folder}"):
            try:
                found = self.fs.ls(f"{self.prefix}/{folder}", detail=False)
            except FileNotFoundError:
                return []
        return [path.rstrip("/").rsplit("/", 1)[-1] for path in found]

    def remove(self, name: str) -> None:
        with self.explained(f"remove {name}"):
            if self.fs.exists(path := f"{self.prefix}/{name}"):
                self.fs.rm(path, recursive=True)
