"""Join the small partitions that hourly cycles leave, since each costs every reader requests."""

from functools import partial
from math import ceil

from currentcast.store.manifest import Store, Transaction
from currentcast.store.partitions import digest
from currentcast.store.revisions import KEPT, kept_key
from currentcast.store.series import PARTITION_BYTES, join, read_pieces, write_series

PRODUCTS = ("provided", "totals", "filled", "wind", "scores", "buoys", "waves")
LEAST_SAVED = 3  # partitions; so the present month is written again every third day at most


def compact(store: Store, before_day: str) -> int:
    """Rewrite each month whose days before this one lie in many partitions. Returns how many."""
    snapshot = store.snapshot()
    return sum(
        store.transact(partial(_compact, product, month, before_day))
        for product in PRODUCTS
        for month in snapshot.shards(product)
        if month < before_day
    )


def _compact(product: str, month: str, before_day: str, transaction: Transaction) -> bool:
    store = transaction.store
    entries = {
        key: entry
        for key, entry in transaction.month(product, month).items()
        if key < before_day and "packed" not in entry
    }
    partitions = len({entry["path"] for entry in entries.values()})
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
    # Joining moves all days to the newest one's points and drops the attributes that differ,
    # such as `model_only`. Neither must become permanent.
    kinds = {
        digest(piece["lat"].values, piece["lon"].values, sorted(piece.attrs.items()))
        for piece in pieces
        if "point" in piece.dims
    }
    if len(kinds) > 1:
        return False
    finished = {"packed": True} if month < before_day[:7] else {}
    written = write_series(transaction, product, join(product, pieces), force=True)
    for key, entry in entries.items():
        place = {"path": written[key]["path"]}
        transaction.put(product, key, entry | place | finished)
        if kept := transaction.get(KEPT, name := kept_key(product, key, entry["digest"])):
            transaction.put(KEPT, name, kept | place)
    return True
