"""Remove the partitions and shards that nothing names any more."""

import re

from currentcast.core.errors import StoreError
from currentcast.records.files import Unused
from currentcast.store.backend import SPARE
from currentcast.store.catalogue import GARBAGE, PRODUCTS, PUBLISHED, QUARANTINE, UNDATED
from currentcast.store.checksums import NAME
from currentcast.store.manifest import MAX_TRANSACTION_HOURS, Snapshot, Store, Transaction

GRACE_HOURS = 2 * MAX_TRANSACTION_HOURS
# A killed run can leave a partition or two of days that no entry has. Many mean a wrong manifest.
MOST_ORPHANS, MOST_ORPHANED_SHARE = 10, 0.1
_DRAFT = re.compile(r"\.[^/]+\.[0-9a-f]{16}\.draft")


class ImplausibleSweep(StoreError):
    """More would be removed than ordinary work leaves behind."""


def named(snapshot: Snapshot) -> set[str]:
    """Every shard and partition that the snapshot can lead a reader to."""
    names = set()
    for product in PRODUCTS.values():
        names |= {*snapshot.shards(product).values(), getattr(snapshot.state(product), "path", "")}
        if "path" in product.entry.model_fields:
            names |= {entry.path for entry in snapshot.entries(product).values()}
    names |= {entry.partition for entry in snapshot.entries(QUARANTINE).values()}
    return names - {""}


def sweep(store: Store, now: float, *, force: bool = False) -> int:
    """Remove what an earlier sweep, at least the grace period ago, also found unnamed.

    The wait runs from when a partition was first seen unnamed, not from when it was written, so a
    reader with an older snapshot and a writer that has not committed yet both have that long.
    Only names of our own form, directly in a product's folder, are ever removed.
    """
    backend = store.backend
    if not store.snapshot().exists:
        return 0
    found = set()
    for folder in PRODUCTS.keys() - {product.name for product in PUBLISHED}:
        names = backend.names(folder) + backend.names(f"{SPARE}/{folder}")
        found |= {f"{folder}/{name}" for name in names if NAME.fullmatch(name)}
    for folder in ("", f"{SPARE}/", *(f"{product.name}/" for product in PUBLISHED)):
        found |= {folder + name for name in backend.names(folder) if _DRAFT.fullmatch(name)}

    def mark(transaction: Transaction) -> list[str]:
        marks, in_use = transaction.entries(GARBAGE), named(transaction)
        since, unnamed = {entry.name: entry.since for entry in marks.values()}, found - in_use
        expired = [name for name in unnamed if now - since.get(name, now + 1) >= GRACE_HOURS * 3600]
        stems = {name.split(".")[0] for name in found}
        if not force:
            _refuse_orphans(
                transaction, [n for n in expired if n.split(".")[0] not in since], in_use
            )
        for key, entry in marks.items():
            if entry.name not in unnamed and entry.name not in stems:
                transaction.put(GARBAGE, key, None)
        for name in unnamed - since.keys():
            transaction.put(GARBAGE, f"{UNDATED} {name}", Unused(name=name, since=now))
        return expired

    expired = store.transact(mark)
    backend.each(backend.remove, [*expired, *(f"{SPARE}/{name}" for name in expired)])
    return len(expired)


def _refuse_orphans(snapshot: Snapshot, names: list[str], in_use: set[str]) -> None:
    """Refuse to remove much that cannot be made again, and that nothing has taken the place of."""
    products = [product for product in PRODUCTS.values() if product.irreplaceable]
    folders = tuple(f"{product.name}/" for product in products)
    held = {product.stem(key) for product in products for key in snapshot.entries(product)}
    partitions = [name for name in names if name.startswith(folders) and name.endswith(".zarr")]
    orphans = sorted(n for n in partitions if n.split(".")[0] not in held and "/cells." not in n)
    kept = sum(name.startswith(folders) for name in in_use)
    if len(orphans) > min(MOST_ORPHANS, MOST_ORPHANED_SHARE * kept):
        raise ImplausibleSweep(
            f"{len(orphans)} partitions, such as {orphans[0]}, hold times that the manifest does "
            "not know, so nothing was removed"
        )
