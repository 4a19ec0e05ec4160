"""Remove the partitions and shards that nothing names any more."""

import re

from currentcast.records.files import Unused
from currentcast.store.catalogue import GARBAGE, LATEST, PRODUCTS, SITE
from currentcast.store.manifest import MAX_TRANSACTION_HOURS, Snapshot, Store, Transaction

GRACE_HOURS = 2 * MAX_TRANSACTION_HOURS
# Only names of this form, directly in a product's folder, are ever removed.
_OURS = re.compile(r"(\d{4}-\d\d[-\dT ]*|cells|grid|recent)\.[0-9a-f]{16}\.(zarr|json)")
_DRAFT = re.compile(r"\.[^/]+\.[0-9a-f]{16}\.draft")


def named(snapshot: Snapshot) -> set[str]:
    """Every shard and partition that the snapshot can lead a reader to."""
    names = set()
    for product in PRODUCTS.values():
        names |= {*snapshot.shards(product).values(), getattr(snapshot.state(product), "path", "")}
        if "path" in product.entry.model_fields:
            names |= {entry.path for entry in snapshot.entries(product).values()}
    return names - {""}


def sweep(store: Store, now: float) -> int:
    """Remove what an earlier sweep, at least the grace period ago, also found unnamed.

    The wait runs from when a partition was first seen unnamed, not from when it was written, so a
    reader with an older snapshot and a writer that has not committed yet both have that long.
    """
    backend, snapshot = store.backend, store.snapshot()
    if not snapshot.exists:
        return 0
    folders = PRODUCTS.keys() - {SITE.name, LATEST.name}
    found = {f"{f}/{name}" for f in folders for name in backend.names(f) if _OURS.fullmatch(name)}
    for folder in ("", "site/", "latest/"):
        found |= {folder + name for name in backend.names(folder) if _DRAFT.fullmatch(name)}

    def mark(transaction: Transaction) -> list[str]:
        marks = transaction.entries(GARBAGE)
        unnamed = found - named(transaction)
        since = {entry.name: entry.since for entry in marks.values()}
        for key, entry in marks.items():
            if entry.name not in unnamed:
                transaction.put(GARBAGE, key, None)
        for name in unnamed - since.keys():
            transaction.put(GARBAGE, f"0000-00 {name}", Unused(name=name, since=now))
        return [name for name in unnamed if now - since.get(name, now + 1) >= GRACE_HOURS * 3600]

    expired = store.transact(mark)
    for name in expired:
        backend.remove(name)
    return len(expired)
