"""Checksums. The root holds its own, and the name of a shard or a partition ends in one."""

import re
from uuid import uuid4
from zlib import crc32

# After the label, 16 random digits and 8 of the checksum. Format version 1 had only the 16.
NAME = re.compile(
    r"(\d{4}-\d\d[-\dT ]*|cells|grid|recent)\.[0-9a-f]{16}(?P<checksum>[0-9a-f]{8})?\.(zarr|json)"
)


def checksum(data: bytes) -> str:
    return f"{crc32(data):08x}"


def new_name(stem: str, data: bytes, suffix: str) -> str:
    """A name that was never used, and that carries the checksum of `data`."""
    return f"{stem}.{uuid4().hex[:16]}{checksum(data)}.{suffix}"


def checksum_in(name: str) -> str | None:
    match = NAME.fullmatch(name.rsplit("/", 1)[-1])
    return match["checksum"] if match else None
