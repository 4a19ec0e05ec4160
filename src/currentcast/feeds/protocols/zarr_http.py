"""A Zarr store with consolidated metadata, behind HTTP, as a lazy Dataset."""

import warnings
from contextlib import suppress

import xarray as xr
from zarr.core.buffer import Buffer, cpu
from zarr.storage import MemoryStore

from currentcast.core.errors import FeedError
from currentcast.core.secrets import split_query
from currentcast.feeds.protocols.http import Http
from currentcast.formats.netcdf.dataset import UNDECODED
from currentcast.formats.sources import ZARR_ROOTS

_KEPT_BYTES = 200_000_000


class _Objects(dict[str, Buffer]):
    """A store's objects, each fetched when it is first needed."""

    def __init__(self, http: Http, url: str) -> None:
        self.http, (address, self.query) = http, split_query(url)
        folder, _, name = address.rstrip("/").rpartition("/")
        self.root, self.open = folder if name in ZARR_ROOTS else address.rstrip("/"), False

    def __missing__(self, key: str) -> Buffer:
        try:
            data = self.http.read(f"{self.root}/{key}{self.query}")
        except FileNotFoundError:
            raise KeyError(key) from None
        except FeedError as error:
            if error.status != 403 or not self.open:
                raise
            # A bucket that may not be listed says so of a chunk that is all land.
            self.http.patience.failures = 0
            raise KeyError(key) from None
        if sum(map(len, self.values())) > _KEPT_BYTES:
            self.clear()
        self[key] = cpu.Buffer.from_bytes(data)
        return self[key]


def open_zarr(http: Http, url: str) -> xr.Dataset:
    objects, store_format = _Objects(http, url), 3
    with suppress(KeyError, FeedError):
        store_format = 2 if objects[".zmetadata"] else 3
    objects.open = store_format == 2
    store = MemoryStore(objects, read_only=True)
    with warnings.catch_warnings(action="ignore"):
        dataset = xr.open_dataset(
            store, engine="zarr", zarr_format=store_format, consolidated=True, **UNDECODED
        )
    objects.open = True
    return dataset
