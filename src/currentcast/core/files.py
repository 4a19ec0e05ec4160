"""Safe writes to a folder or an object store, and URLs that are fit to show."""

import os
from base64 import b64encode
from collections.abc import Callable
from hashlib import md5
from mimetypes import guess_type
from pathlib import Path
from uuid import uuid4

import fsspec
from fsspec.implementations.local import LocalFileSystem

from currentcast.core.secrets import redact as redact

# A dead or hung server fails a request within a minute, so that a run's own retries take over.
_S3 = frozendict(
    config_kwargs={
        "connect_timeout": 5,
        "read_timeout": 15,
        "retries": {"mode": "standard", "total_max_attempts": 3},
        "request_checksum_calculation": "when_required",  # R2 refuses a CRC32 beside our MD5
    },
    use_listings_cache=False,
    max_concurrency=1,  # else s3fs asks for each object's size before it reads it
)
UPLOAD_WAIT_S, SLOWEST_UPLOAD = 60, 100_000  # bytes a second
_public: set[str] = set()  # the buckets that answer only to no credentials


def filesystem(url: str, **options: bool) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system of a path or URL, and the path within it."""
    if not url.startswith("s3://"):
        return fsspec.url_to_fs(url)
    fs, path = fsspec.url_to_fs(url, **_S3, **options)
    fs.retries = 1  # s3fs would repeat botocore's attempts five times, and those five times more
    return fs, path


def with_input[T](url: str, request: Callable[[fsspec.AbstractFileSystem, str], T]) -> T:
    """Make a request of an input's file system. A public bucket needs no credentials."""
    if not url.startswith("s3://"):
        return request(*fsspec.url_to_fs(url, use_listings_cache=False))
    bucket = url.split("/")[2]
    if bucket not in _public:
        try:
            return request(*filesystem(url))
        except Exception as error:
            if not isinstance(error, PermissionError) and "Credential" not in type(error).__name__:
                raise
    _public.add(bucket)
    try:
        return request(*filesystem(url, anon=True))
    except PermissionError:
        _public.discard(bucket)
        raise


def sync(path: str | Path) -> None:
    """Make a local file, or the names in a folder, survive a power cut."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def write_atomically(url: str | Path, data: bytes) -> None:
    """Replace a file so that a reader sees the old content or the new, never a part."""
    fs, path = filesystem(str(url))
    if not isinstance(fs, LocalFileSystem):
        put_object(fs, path, data)
        return
    target = Path(path)
    draft = target.with_name(f".{target.name}.{uuid4().hex[:16]}.draft")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        sync(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    sync(target.parent)


def put_object(fs: fsspec.AbstractFileSystem, path: str, data: bytes, **conditions: str) -> str:
    """Upload one object whole, with the headers that a browser needs. Returns its ETag on S3."""
    if "s3" not in fs.protocol:
        fs.pipe_file(path, data)
        return ""
    bucket, key, _ = fs.split_path(path)
    kind = guess_type(key)[0] or "application/octet-stream"
    reply = fs.call_s3(
        "put_object",
        Bucket=bucket,
        Key=key,
        Body=data,
        ContentType=kind,
        CacheControl="no-cache",  # a cache must ask, or it would serve an old forecast
        # Without it some servers keep an empty object when a client dies mid-request.
        ContentMD5=b64encode(md5(data, usedforsecurity=False).digest()).decode(),
        # The client has no limit of its own while it waits for the server to ask for the body.
        timeout=UPLOAD_WAIT_S + len(data) / SLOWEST_UPLOAD,
        **conditions,
    )
    return reply["ETag"]
