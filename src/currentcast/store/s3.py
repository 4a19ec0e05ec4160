"""The conditional write that a store needs of an S3 server, in the dialects that servers speak."""

from contextlib import suppress
from functools import cache
from http import HTTPStatus
from uuid import uuid4

import fsspec
from fsspec.asyn import sync

from currentcast.core.errors import StoreError
from currentcast.core.files import put_object, redact


def read_with_tag(fs: fsspec.AbstractFileSystem, path: str) -> tuple[bytes | None, str]:
    """An object and its ETag, from one request; None and "" if there is no such object."""
    bucket, key, _ = fs.split_path(path)
    try:
        reply = fs.call_s3("get_object", Bucket=bucket, Key=key)
    except FileNotFoundError:
        return None, ""
    return sync(fs.loop, reply["Body"].read), reply["ETag"]


def put_if(fs: fsspec.AbstractFileSystem, path: str, data: bytes, tag: str) -> bool:
    """Write an object if it still has this ETag or, without one, does not exist."""
    try:
        put_object(fs, path, data, **({"IfMatch": tag} if tag else {"IfNoneMatch": "*"}))
    except OSError as error:
        reply = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
        if reply.get("HTTPStatusCode") in (HTTPStatus.CONFLICT, HTTPStatus.PRECONDITION_FAILED):
            return False
        raise
    return True


@cache
def wants_quoted_tags(fs: fsspec.AbstractFileSystem, prefix: str) -> bool:
    """Try conditional writes on an object of our own, and refuse a server that lacks them.

    HTTP has ETags in quotes, but Ceph's gateway matches them only without.
    """
    path = f"{prefix}/.probe.{uuid4().hex[:16]}.draft"
    tag = put_object(fs, path, b"probe")
    try:
        if not (put_if(fs, path, b"new", "") or put_if(fs, path, b"other", "0" * 32)):
            for quoted in (True, False):
                if put_if(fs, path, b"probe", tag if quoted else tag.strip('"')):
                    return quoted
    finally:
        with suppress(OSError):  # housekeeping removes it then
            fs.rm_file(path)
    raise StoreError(
        f"store s3://{redact(prefix)}: the server does not honour conditional writes (If-Match and "
        "If-None-Match), so two runs could undo each other's work; upgrade it, or use a folder"
    )
