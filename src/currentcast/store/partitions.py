"""Write-once partitions: each a complete CF Zarr v3 store that `xarray.open_zarr` opens."""

import threading
import warnings
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import xarray as xr
from cachetools import LRUCache
from zarr.storage import FsspecStore, MemoryStore

from currentcast.records.variables import CF_ATTRIBUTES
from currentcast.store.catalogue import Product
from currentcast.store.manifest import Store

CHUNK_BYTES = 4_000_000
_TIME = {"units": "seconds since 1970-01-01", "calendar": "proleptic_gregorian", "dtype": "int64"}

# Readers that ignore consolidated metadata find the same in each array.
warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")

# A partition never changes, so a copy in memory never goes stale.
_cache: LRUCache[tuple[str, str, tuple[str, ...] | None], xr.Dataset] = LRUCache(
    400_000_000, getsizeof=lambda dataset: dataset.nbytes + 100_000
)
_cache_lock = threading.Lock()


def _encoding(variable: xr.Variable) -> dict[str, Any]:
    encoding: dict[str, Any] = dict(_TIME) if variable.dtype.kind == "M" else {}
    if variable.size and variable.ndim:
        rows = max(1, CHUNK_BYTES * variable.shape[0] // variable.nbytes)
        encoding["chunks"] = (min(rows, variable.shape[0]), *variable.shape[1:])
    return encoding


def write_partition(store: Store, product: Product, label: str, dataset: xr.Dataset) -> str:
    """Write a new partition and return its path. It counts once a committed entry names it."""
    dataset = dataset.drop_encoding().assign_attrs(Conventions="CF-1.8")
    for name, variable in list(dataset.variables.items()):
        if variable.dtype.kind == "U":  # fixed-width text has no Zarr v3 specification
            dataset[name] = variable.astype(object)
        elif variable.dtype.kind == "f":
            variable.attrs = CF_ATTRIBUTES.get(str(name), {}) | variable.attrs
    objects: dict[str, Any] = {}
    dataset.to_zarr(
        MemoryStore(objects),
        zarr_format=3,
        consolidated=True,
        encoding={name: _encoding(variable) for name, variable in dataset.variables.items()},
    )
    path = f"{product.name}/{label}.{uuid4().hex[:16]}.zarr"
    store.backend.write({f"{path}/{key}": value.to_bytes() for key, value in objects.items()})
    _remember((store.url, path, None), dataset)
    return path


def _open(store: Store, path: str, **options: Any) -> xr.Dataset:
    backend = store.backend
    where: Any = f"{backend.prefix}/{path}"
    if backend.remote:
        storage = backend.fs.storage_options
        where = FsspecStore.from_url(f"s3://{where}", storage_options=storage, read_only=True)
    return xr.open_zarr(where, zarr_format=3, consolidated=True, **options)


def open_partition(store: Store, path: str) -> xr.Dataset:
    """Open a partition as Dask arrays, without reading its data."""
    with store.backend.explained(f"open {path}"):
        return _open(store, path, chunks={}, decode_timedelta=False).drop_encoding()


def read_partition(store: Store, path: str, variables: Sequence[str] | None = None) -> xr.Dataset:
    """A partition in memory, or only the variables and coordinates named. It is shared."""
    key = (store.url, path, None if variables is None else tuple(variables))

    def chosen(dataset: xr.Dataset) -> xr.Dataset:
        return dataset.drop_vars(set(dataset.variables) - set(variables)) if variables else dataset

    with _cache_lock:
        dataset = _cache.get(key, _cache.get((store.url, path, None)))
    if dataset is not None:
        return chosen(dataset)
    with store.backend.explained(f"read {path}"):
        # Decoded once it is loaded: xarray would fetch each time variable thrice to decode it.
        raw = _open(store, path, chunks=None, decode_cf=False, create_default_indexes=False)
        dataset = xr.decode_cf(chosen(raw).load(), decode_timedelta=False).load().drop_encoding()
    _remember(key, dataset)
    return dataset


def _remember(key: tuple[str, str, tuple[str, ...] | None], dataset: xr.Dataset) -> None:
    if _cache.getsizeof(dataset) < _cache.maxsize / 3:
        with _cache_lock:
            _cache[key] = dataset
