"""Checksums. The root holds its own, and the name of a shard or a partition ends in one."""

import re
from uuid import uuid7
from zlib import crc32

# After the label, 16 digits of its own and 8 of the checksum. Format version 1 had only the 16.
NAME = re.compile(
    r"(\d{4}-\d\d[-\dT ]*|cells|grid|recent)\.[0-9a-f]{16}(?P<checksum>[0-9a-f]{8})?\.(zarr|json)"
)


def checksum(data: bytes) -> str:
    return f"{crc32(data):08x}"


def new_name(stem: str, data: bytes, suffix: str) -> str:
    """A name that was never used, and that carries its time and the checksum of `data`."""
    digits = uuid7().hex  # the first 12 count milliseconds, and the last are random
    return f"{stem}.{digits[:12]}{digits[-4:]}{checksum(data)}.{suffix}"


def age_in(name: str) -> str:
    """Sorts names oldest first, also in a copy of the store. Those of format version 1 tie."""
    return name.split(".")[-2] if checksum_in(name) else ""


def checksum_in(name: str) -> str | None:
    match = NAME.fullmatch(name.rsplit("/", 1)[-1])
    return match["checksum"] if match else None
