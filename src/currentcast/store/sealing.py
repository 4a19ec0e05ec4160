"""Give the partitions of format version 1 their checksums, by copying each under a new name."""

from functools import partial
from itertools import batched

from currentcast.store.catalogue import PRODUCTS, product_named
from currentcast.store.checking import check_manifest
from currentcast.store.checksums import checksum_in
from currentcast.store.manifest import Store, Transaction
from currentcast.store.partitions import Partition, load, write_objects

AT_ONCE = 200  # partitions to a commit, which bounds what a kill undoes


def unsealed(paths: set[str]) -> list[str]:
    return sorted(path for path in paths if path.endswith(".zarr") and not checksum_in(path))


def seal(store: Store, most: int | None = None) -> int:
    """Seal up to `most` partitions, and return how many that was."""
    paths = unsealed(check_manifest(store.snapshot()).partitions)[:most]
    for some in batched(paths, AT_ONCE, strict=False):
        store.transact(partial(_rename, {path: _copy(store, path) for path in some}))
    return len(paths)


def _copy(store: Store, path: str) -> str:
    partition, keys = Partition(store, path), store.backend.files(path)
    partition.hold(keys)
    load(partition)  # damage must not be given a checksum
    folder, name = path.split("/")
    return write_objects(store, product_named(folder), name.split(".")[0], partition.held)


def _rename(paths: dict[str, str], transaction: Transaction) -> None:
    for product in PRODUCTS.values():
        if new := paths.get(getattr(transaction.state(product), "path", "")):
            transaction.set_state(product, path=new)
        if "path" in product.entry.model_fields:
            for key, entry in transaction.entries(product).items():
                transaction.put(product, key, entry.but(path=paths.get(entry.path, entry.path)))
