"""Write-once partitions: each a complete CF Zarr v3 store that `xarray.open_zarr` opens.

The attribute `checksums` of its `zarr.json` lists every other object, and the partition's name
carries the checksum of `zarr.json`. So a lost or damaged chunk is an error, never a gap.
"""

import asyncio
import json
import threading
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from cachetools import LRUCache
from zarr.core.buffer import default_buffer_prototype
from zarr.storage import MemoryStore

from currentcast.core.errors import DamagedError
from currentcast.records.variables import CF_ATTRIBUTES
from currentcast.store.catalogue import Product, product_named
from currentcast.store.checksums import checksum, checksum_in, new_name
from currentcast.store.manifest import Store, read_shard
from currentcast.store.packing import compressor, packed_encoding

METADATA = "zarr.json"
CHUNK_BYTES = 40_000_000
_TIME = {"units": "seconds since 1970-01-01", "calendar": "proleptic_gregorian", "dtype": "int64"}

# Readers that ignore consolidated metadata find the same in each array.
warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")

# A partition never changes, so a copy in memory never goes stale.
_cache: LRUCache[tuple[str, str, tuple[str, ...] | None], xr.Dataset] = LRUCache(
    400_000_000, getsizeof=lambda dataset: dataset.nbytes + 100_000
)
_cache_lock = threading.Lock()


def _encoding(variable: xr.Variable, step: float | None) -> dict[str, Any]:
    encoding: dict[str, Any] = dict(_TIME) if variable.dtype.kind == "M" else {}
    if variable.size and variable.ndim:
        rows = max(1, CHUNK_BYTES * variable.shape[0] // variable.nbytes)
        encoding["chunks"] = (min(rows, variable.shape[0]), *variable.shape[1:])
    if variable.dtype.kind == "f" and variable.size:
        encoding["compressors"] = [compressor(level=2)]
    return encoding | (packed_encoding(variable, step) if step else {})


def write_partition(
    store: Store,
    product: Product,
    label: str,
    dataset: xr.Dataset,
    files: Mapping[str, bytes] = frozendict(),
) -> str:
    """Write a new partition, with any further files, and return its path.

    It counts once a committed entry names it.
    """
    dataset = dataset.drop_encoding().assign_attrs(Conventions="CF-1.8")
    for name, variable in list(dataset.variables.items()):
        if variable.dtype.kind in "UT":  # fixed-width text has no Zarr v3 specification
            dataset[name] = variable.astype(object)
        elif variable.dtype.kind == "f":
            variable.attrs = CF_ATTRIBUTES.get(str(name), {}) | variable.attrs
    buffers: dict[str, Any] = {}
    encoding = {
        name: _encoding(variable, product.precision.get(str(name)))
        for name, variable in dataset.variables.items()
    }
    dataset.to_zarr(MemoryStore(buffers), zarr_format=3, consolidated=True, encoding=encoding)
    objects = {key: buffer.to_bytes() for key, buffer in buffers.items()}
    path = write_objects(store, product, label, objects | dict(files))
    _remember((store.url, path, None), dataset)
    return path


def write_objects(store: Store, product: Product, label: str, objects: Mapping[str, bytes]) -> str:
    """Write the objects of a Zarr store as a partition, with their checksums."""
    metadata = json.loads(objects[METADATA])
    checksums = {key: checksum(data) for key, data in objects.items() if key != METADATA}
    metadata.setdefault("attributes", {})["checksums"] = checksums
    text = json.dumps(metadata, separators=(",", ":")).encode()
    path = new_name(f"{product.name}/{label}", text, "zarr")
    files = {f"{path}/{key}": data for key, data in {**objects, METADATA: text}.items()}
    store.write(files, spared=is_spared(path))
    return path


def is_spared(path: str) -> bool:
    folder, name = path.split("/")
    return product_named(folder).spared or name.startswith("cells.")


class Partition:
    """The objects of one partition, each checked as it is read."""

    def __init__(self, store: Store, path: str) -> None:
        self.store, self.path = store, path
        self.spared = is_spared(path)
        self.held = {METADATA: self._checked(METADATA, checksum_in(path))}
        # None for format version 1, where a chunk that is missing cannot be told from a gap.
        self.checksums: dict[str, str] | None = None
        if checksum_in(path):
            self.checksums = json.loads(self.held[METADATA])["attributes"]["checksums"]

    def read(self, key: str) -> bytes | None:
        """An object; None if it was never written, as a chunk of nothing but gaps is not."""
        if key in self.held:
            return self.held[key]
        if self.checksums is None:
            return self.store.backend.read(f"{self.path}/{key}")
        return self._checked(key, self.checksums[key]) if key in self.checksums else None

    def hold(self, keys: Sequence[str]) -> None:
        """Fetch at once what would else be asked for one object after another."""
        fetched = zip(keys, self.store.backend.each(self.read, keys), strict=True)
        self.held |= {key: data for key, data in fetched if data is not None}

    def open(self, **options: Any) -> xr.Dataset:
        dataset = xr.open_zarr(_ZarrView(self), zarr_format=3, consolidated=True, **options)
        dataset.attrs.pop("checksums", None)
        return dataset

    def __getitem__(self, key: str) -> Any:
        if (data := self.read(key)) is None:
            raise KeyError(key)
        return default_buffer_prototype().buffer.from_bytes(data)

    def _checked(self, key: str, expected: str | None) -> bytes:
        return self.store.backend.read_checked(f"{self.path}/{key}", expected, spared=self.spared)


class _ZarrView(MemoryStore):
    def __init__(self, store_dict: Any, *, read_only: bool = True) -> None:
        super().__init__(store_dict, read_only=read_only)

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        return await asyncio.to_thread(
            self.get_sync, key, prototype=prototype, byte_range=byte_range
        )


def _as_written(dataset: xr.Dataset) -> xr.Dataset:
    """Packed values are decoded to double precision, which doubles them and adds nothing."""
    packed = [name for name, data in dataset.items() if "scale_factor" in data.encoding]
    return dataset.assign(
        {name: dataset[name].astype(np.float32) for name in packed}
    ).drop_encoding()


def open_partition(store: Store, path: str) -> xr.Dataset:
    """Open a partition as Dask arrays, without reading its data."""
    with store.backend.explained(f"open {path}"):
        return _as_written(Partition(store, path).open(chunks={}, decode_timedelta=False))


def load(partition: Partition, variables: Sequence[str] | None = None) -> xr.Dataset:
    chunks = [key for key in partition.checksums or () if key.split("/")[1:2] == ["c"]]
    partition.hold([key for key in chunks if not variables or key.split("/")[0] in variables])
    try:
        # Decoded once it is loaded: xarray would fetch each time variable thrice to decode it.
        raw = partition.open(chunks=None, decode_cf=False, create_default_indexes=False)
        return _as_written(
            xr.decode_cf(_only(raw, variables).load(), decode_timedelta=False)
        ).load()
    except (ValueError, KeyError, TypeError, RuntimeError) as error:  # what has no checksum yet
        raise DamagedError(partition.store.backend.label, partition.path, "damaged") from error


def read_partition(store: Store, path: str, variables: Sequence[str] | None = None) -> xr.Dataset:
    """A partition in memory, or only the variables and coordinates named. It is shared."""
    key = (store.url, path, None if variables is None else tuple(variables))
    with _cache_lock:
        dataset = _cache.get(key, _cache.get((store.url, path, None)))
    if dataset is not None:
        return _only(dataset, variables)
    with store.backend.explained(f"read {path}"):
        dataset = load(Partition(store, path), variables)
    _remember(key, dataset)
    return dataset


def forget_reads() -> None:
    """Free the partitions and shards in memory, of which the next cycle replaces the newest."""
    with _cache_lock:
        _cache.clear()
    read_shard.cache_clear()


def _only(dataset: xr.Dataset, variables: Sequence[str] | None) -> xr.Dataset:
    return dataset.drop_vars(set(dataset.variables) - set(variables)) if variables else dataset


def _remember(key: tuple[str, str, tuple[str, ...] | None], dataset: xr.Dataset) -> None:
    if _cache.getsizeof(dataset) < _cache.maxsize / 3:
        with _cache_lock:
            _cache[key] = dataset
