"""Join the small partitions that hourly cycles leave, since each costs every reader requests."""

from functools import partial
from math import ceil

import numpy as np

from currentcast.core.digests import digest
from currentcast.core.timesteps import DAY, month_of
from currentcast.records.base import Partitioned
from currentcast.store.catalogue import KEPT, PRODUCTS, Product
from currentcast.store.manifest import Store, Transaction
from currentcast.store.revisions import kept_key
from currentcast.store.series import PARTITION_BYTES, join, read_pieces, write_series

LEAST_SAVED = 3  # partitions; so the present month is written again every third day at most


def compact(store: Store, before: np.datetime64) -> int:
    """Rewrite each month whose days before this one lie in many partitions. Returns how many."""
    snapshot = store.snapshot()
    return sum(
        store.transact(partial(_compact, product, np.datetime64(month), before))
        for product in PRODUCTS.values()
        if product.joined
        for month in snapshot.shards(product)
    )


def _compact(
    product: Product, month: np.datetime64, before: np.datetime64, transaction: Transaction
) -> bool:
    store, over = transaction.store, bool(month < month_of(before))
    entries = transaction.entries(product, month, month if over else before - DAY)
    entries = {key: entry for key, entry in entries.items() if not entry.packed}
    partitions = len({entry.path for entry in entries.values()})
    if partitions <= LEAST_SAVED:
        return False
    last = max(entries)
    size = read_pieces(store, product, {last: entries[last]})[0].nbytes
    # A region so large that a few days fill a partition gains little, and would cost memory.
    if 4 * size > PARTITION_BYTES:
        return False
    if partitions - ceil(size * len(entries) / PARTITION_BYTES) < LEAST_SAVED:
        return False
    pieces = read_pieces(store, product, entries)
    # Joining moves all days to the newest one's points, which must not become permanent.
    points = {digest(p["lat"].values, p["lon"].values) for p in pieces if "point" in p.dims}
    if len(points) > 1:
        return False
    joined = join(product, pieces)
    written = write_series(transaction, product, joined, lambda _: Partitioned(), force=True)
    for key, entry in entries.items():
        transaction.put(product, key, entry.but(path=written[key].path, packed=over))
        if kept := transaction.get(KEPT, name := kept_key(product, key, entry.digest)):
            transaction.put(KEPT, name, kept.but(path=written[key].path))
    return True
