"""Bring one file from its server, or open the part of a served dataset that is needed."""

import hashlib
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import quote, unquote

import numpy as np

from currentcast.core.digests import digest
from currentcast.core.secrets import split_query
from currentcast.feeds.grib_index import SUFFIXES, fetch_wind, may_have_index
from currentcast.feeds.listing import InputFile
from currentcast.feeds.protocols.server import Reply, Server
from currentcast.formats.options import Box, ReadOptions
from currentcast.formats.sources import Served
from currentcast.records.files import Fetched
lazy from currentcast.feeds.protocols.http import Http
lazy from currentcast.feeds.protocols.opendap import open_dap
lazy from currentcast.feeds.protocols.zarr_http import open_zarr
lazy from currentcast.formats.netcdf.cutting import grid_shape, later_than, window_of

_DAP = re.compile(
    r"/erddap/griddap/[^/.]+$|/(dodsC|opendap|dods)/(?!.*\.(ascii|csv|nc4?\.nc4?)$)|#dap$"
)
_ZARR = re.compile(r"\.zarr/?$|/(zarr\.json|\.zmetadata|\.zgroup)$")
_TABLEDAP = re.compile(r"/tabledap/[^/.]+(\.\w+)?$")
USUAL_HISTORY = np.timedelta64(60, "D")  # of measurements, where `since` is not set
_HALF_HOUR = np.timedelta64(30, "m")  # what lies this near to an hour is averaged into it


@dataclass
class Fetcher:
    """Fetches the files of one pattern into a folder."""

    server: Server
    folder: Path
    key: str = ""  # of the pattern, in `learned`
    options: ReadOptions = field(default_factory=ReadOptions)
    box: Callable[[], Box | None] = lambda: None
    margin: int = 0  # grid points round the box
    learned: dict[str, str] = field(default_factory=dict)  # kept from one scan to the next
    _grid: dict[str, np.ndarray] = field(default_factory=dict)  # that its files share

    def fetch(
        self, file: InputFile, known: Fetched | None = None, after: np.datetime64 | None = None
    ) -> InputFile | None:
        """The file with its `copy`; None if it is as `known`, or has no hour later than `after`."""
        address = split_query(file.url)[0]
        if address.startswith("http") and (_DAP.search(address) or _ZARR.search(address)):
            return self._open(file, known, after)
        leaf = unquote(address.rpartition("/")[2]).replace("/", "_")[-100:].lstrip(".")
        target = Path(mkdtemp(dir=self.folder), leaf or "file")
        url, table = file.url, _TABLEDAP.search(address)
        if table:
            url = _new_rows(url, table[1], after if file.rolling else None)
        try:
            reply = self._get(url, target, known.validator if known and not table else "")
        except FileNotFoundError:
            if table and known:  # ERDDAP's answer where no row fits
                return None
            raise
        if reply is None:
            return None
        with target.open("rb") as stream:
            content = hashlib.file_digest(stream, "sha256").hexdigest()[:16]
        found = _as_fetched(file, str(target), content, reply)
        return found._replace(size=target.stat().st_size)

    def _get(self, url: str, target: Path, validator: str) -> Reply | None:
        """Where other files have an index, one without it is taken to be still on its way."""
        if may_have_index(url) and url.startswith(("http", "s3")):
            usual = self.learned.get(key := f"{self.key} index")
            try:
                suffixes = [usual] if usual else SUFFIXES
                reply, self.learned[key] = fetch_wind(self.server, url, target, validator, suffixes)
                return reply
            except FileNotFoundError:
                if usual:
                    raise
        return self.server.get(url, target, validator)

    def _open(
        self, file: InputFile, known: Fetched | None, after: np.datetime64 | None
    ) -> InputFile | None:
        assert isinstance(self.server, Http)
        url = file.url.replace("#dap", "")
        zarr = _ZARR.search(split_query(url)[0])
        dataset = open_zarr(self.server, url) if zarr else open_dap(self.server, url, self._grid)
        bound = after + _HALF_HOUR if after is not None and file.rolling else None
        last = later_than(dataset, None, self.options).last
        if known and known.content == str(last):
            return None
        if bound is not None and known and known.content[:1].isdigit():
            bound = min(bound, np.datetime64(known.content))  # stamps need not be on the hour
        elif file.rolling and after is None and last is not None:
            bound = last - USUAL_HISTORY
        whole, (dataset, _, empty) = dict(dataset.sizes), later_than(dataset, bound, self.options)
        if empty:
            return None
        content, partial = str(last), whole != dict(dataset.sizes)
        if (box := self.box()) and not self.options.grid_file and (shape := grid_shape(dataset)):
            # Remembered, since a large grid outweighs many hours of a small region's values.
            key = f"{self.key} {digest(shape, tuple(box))}"
            if key not in self.learned:
                self.learned[key] = json.dumps(window_of(dataset, box, self.margin))
            window = json.loads(self.learned[key])
            dataset = dataset.isel({dim: slice(*span) for dim, span in window.items()})
        return _as_fetched(file, Served(file.name, dataset, partial=partial), content, Reply())


def _as_fetched(file: InputFile, copy: str, content: str, reply: Reply) -> InputFile:
    now = time.time()
    fetched = Fetched(content=content, listed=file.version, validator=reply.validator, at=now)
    modified = reply.modified or file.modified or now
    return file._replace(
        copy=copy, fetched=fetched, version=fetched.version, modified=modified, arrived=now
    )


def _new_rows(url: str, extension: str | None, after: np.datetime64 | None) -> str:
    """An ERDDAP table from the start of the last hour that is stored, which may have grown."""
    address, query = split_query(url)
    query = quote(query[1:], safe="%&=,:()!~*'+/")
    if after is not None:
        query += f"&time%3E={(after - _HALF_HOUR).astype('M8[s]')}Z"
    return f"{address}{'' if extension else '.csv'}?{query}".rstrip("?")
