"""Open any local or remote file, unpack it, and put its name on whatever goes wrong."""

import bz2
import gzip
import io
import lzma
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import IO, Any, Self

lazy import xarray as xr

from currentcast.core.errors import InputError
from currentcast.core.files import with_input
from currentcast.core.secrets import redact, reveal

type Location = str | os.PathLike[str]

MAX_UNPACKED_BYTES = 16 * 2**30
MAX_MEMBERS = 8  # of a ZIP archive
ZARR_ROOTS = ("zarr.json", ".zmetadata", ".zgroup")
"""The files that mark a folder as a Zarr store. Each stands for its store."""

_HEAD_BYTES = 4096
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


class FileError(InputError):
    """An input error whose message already starts with its file's name."""


class Served(str):
    """The name of a dataset that is open on a server. It is read like a file."""

    dataset: xr.Dataset
    partial: bool  # its earlier hours are left out

    def __new__(cls, name: str, dataset: xr.Dataset, *, partial: bool = False) -> Self:
        served = super().__new__(cls, name)
        served.dataset, served.partial = dataset, partial
        return served


@dataclass
class Source:
    """An open file, seen through its compression."""

    stream: IO[bytes]
    head: bytes
    size: int  # as stored, so a lower bound for a packed file
    plain_path: str | None  # where it lies, if local and not packed
    packed: bool = False  # and so known to be whole
    zarr_url: str | None = None
    archive: zipfile.ZipFile | None = None
    members: list[str] = field(default_factory=list)  # of a ZIP archive of several files
    served: Served | None = None

    @property
    def format(self) -> str:
        """Tell the format by content: netcdf (or Zarr), grib, lluv, wera, ndbc or else table."""
        if self.served is not None:
            return "netcdf"
        if self.zarr_url or self.head.startswith((b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")):
            return "netcdf"
        if re.search(rb"(?s)GRIB...[\x01\x02]", self.head[:256]):  # maybe after a WMO heading
            return "grib"
        if re.search(rb"%(CTF|FileType):", self.head):
            return "lluv"
        if b"LAT(1,1)" in self.head:
            return "wera"
        if re.match(rb"(\xef\xbb\xbf)?\s*#?YY(YY)?\s+MM\s+DD\s+hh", self.head):
            return "ndbc"
        return "table"

    def member(self, name: str, stack: ExitStack) -> Source:
        """Open one file of a ZIP archive."""
        assert self.archive
        try:
            stream = stack.enter_context(self.archive.open(name))
        except (RuntimeError, NotImplementedError) as error:  # encrypted, or packed in a rare way
            raise InputError(f"a ZIP archive that cannot be unpacked: {error}") from None
        size = self.archive.getinfo(name).file_size
        return Source(stream, stream.read(_HEAD_BYTES), size, None, packed=True)

    def read(self, limit: int) -> bytes:
        """The whole content, unless it has more than `limit` bytes."""
        chunks, total = [self.head], len(self.head)
        while max(total, self.size) <= limit and (chunk := self.stream.read(2**20)):
            chunks.append(chunk)
            total += len(chunk)
        if max(total, self.size) > limit:
            raise InputError(f"larger than the {limit >> 20} MB allowed for this format; split it")
        return b"".join(chunks)

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        """A local path to the content, for the C libraries that need one."""
        if self.plain_path:
            yield self.plain_path
            return
        with tempfile.NamedTemporaryFile(prefix="currentcast-") as copy:
            copy.write(self.head)
            while chunk := self.stream.read(2**22):
                copy.write(chunk)
                if copy.tell() > MAX_UNPACKED_BYTES:
                    raise InputError(f"larger than {MAX_UNPACKED_BYTES >> 30} GB; split it")
            copy.flush()
            yield copy.name


@contextmanager
def opened(path: Location) -> Iterator[Source]:
    """Open a path or fsspec URL. An InputError raised inside gets the file's name in front.

    A network failure passes through as it is: it says nothing about the file.
    """
    try:
        with ExitStack() as stack:
            yield _open(os.fspath(path), stack)
    except FileError:
        raise
    except InputError as error:
        cause = str(error)
    except FileNotFoundError:
        cause = "no such file"
    except IsADirectoryError:
        cause = "a folder, not a file"
    except PermissionError:
        cause = "no permission to read it"
    except EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile:
        cause = "the compressed data are cut short or damaged"
    except OSError as error:
        if str(error) != "Invalid data stream":  # all that bz2 says of damage
            raise
        cause = "the compressed data are damaged"
    else:
        return
    raise FileError(f"{redact(path)}: {' '.join(cause.split())}")


def _open(path: str, stack: ExitStack) -> Source:
    if isinstance(path, Served):
        return Source(io.BytesIO(), b"", 0, None, served=path)
    path = reveal(path)[0] if "://" in path or path.startswith("${") else path
    plain_path: str | None = path.removeprefix("file://")
    stream: IO[bytes]
    if root := _zarr_root(path):
        return Source(io.BytesIO(), b"", 0, None, zarr_url=root)
    if path.startswith(("http://", "https://")):  # many servers can only send a file whole
        copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="currentcast-")).name  # noqa: SIM115
        with_input(path, lambda filesystem, inner: filesystem.get_file(inner, copy))
        plain_path = copy
    if plain_path is None or "://" in plain_path:
        remote = with_input(path, lambda filesystem, inner: filesystem.open(inner, "rb"))
        stream, plain_path = stack.enter_context(remote), None
        size = getattr(stream, "size", None) or 0
    else:
        stream = stack.enter_context(open(plain_path, "rb"))  # noqa: SIM115
        size = os.fstat(stream.fileno()).st_size
    head = stream.read(_HEAD_BYTES)
    packed = False
    for magic, unpack in _UNPACKERS.items():
        if head.startswith(magic):
            stream.seek(0)
            stream, plain_path, packed = stack.enter_context(unpack(stream)), None, True
            head = stream.read(_HEAD_BYTES)
            break
    if not head:
        raise InputError("the file is empty")
    source = Source(stream, head, size, plain_path, packed)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _archive(source, stack)
    return source


def _zarr_root(path: str) -> str | None:
    folder, _, name = path.rstrip("/").rpartition("/")
    if name in ZARR_ROOTS:
        return folder or "."
    local = path.removeprefix("file://")
    if "://" in local:
        return path if name.endswith(".zarr") else None
    marks = (os.path.join(local, mark) for mark in ZARR_ROOTS)
    return local if os.path.isdir(local) and any(map(os.path.exists, marks)) else None


def _archive(source: Source, stack: ExitStack) -> Source:
    """The one file of a ZIP archive, or else the archive with the names of its files."""
    if not source.head.startswith(b"PK") or re.search(
        rb"Content_Types|xl/|opendocument", source.head
    ):
        raise InputError("a workbook; save the sheet as CSV")
    try:
        source.archive = stack.enter_context(zipfile.ZipFile(source.stream))
    except zipfile.BadZipFile:
        raise InputError("a ZIP archive cut short; if a workbook, save the sheet as CSV") from None
    names = [name for name in source.archive.namelist() if not re.search(r"/$|(^|/)\._", name)]
    if not 0 < len(names) <= MAX_MEMBERS:
        raise InputError(f"a ZIP archive of {len(names)} files; unpack it")
    if len(names) == 1:
        return source.member(names[0], stack)
    source.members = names
    return source
