"""Join the small partitions that hourly cycles leave, since each costs objects and requests."""

from functools import partial
from itertools import batched, groupby
from typing import Any

import numpy as np
import xarray as xr

from currentcast.core.digests import digest
from currentcast.core.timesteps import DAY, month_of
from currentcast.records.base import Partitioned
from currentcast.store.catalogue import FORECAST, KEPT, PRODUCTS, Product
from currentcast.store.manifest import Store, Transaction
from currentcast.store.partitions import write_partition
from currentcast.store.revisions import kept_key
from currentcast.store.series import BY_KEY, PARTITION_BYTES, join, read_pieces
from currentcast.store.stacking import stack_revisions

LEAST_JOINED = 4  # partitions; so the present month is written again every third day at most


def compact(store: Store, before: np.datetime64) -> int:
    """Join the partitions of the days before this one. Returns how many were written."""
    snapshot, written = store.snapshot(), 0
    for product in (product for product in PRODUCTS.values() if product.joined):
        for month in snapshot.months(product):
            written += store.transact(partial(_compact, product, month, before))
    for month in snapshot.months(KEPT):
        written += store.transact(partial(stack_revisions, month, before))
    return written


def _compact(
    product: Product, month: np.datetime64, before: np.datetime64, transaction: Transaction
) -> int:
    store, over = transaction.store, bool(month < month_of(before))
    entries = transaction.entries(product, month, month if over else before - DAY)
    entries = {key: entry for key, entry in entries.items() if not entry.packed}
    if len({entry.path for entry in entries.values()}) < LEAST_JOINED:
        return 0

    def rows(key: Any) -> xr.Dataset:
        return read_pieces(store, product, {key: entries[key]}, raw=True)[0]

    written, most = 0, max(1, PARTITION_BYTES // rows(max(entries)).nbytes)
    for keys in batched(entries, most, strict=False):
        # In a region so large that a few days fill a partition, this gains too little.
        worthwhile = len({entries[key].path for key in keys}) >= LEAST_JOINED
        pieces = zip(keys, store.backend.each(rows, keys), strict=True) if worthwhile else ()
        paths = {key: entries[key].path for key in keys}
        for _, alike in groupby(pieces, lambda pair: _layout(product, pair[1])):
            some = dict(alike)
            paths |= dict.fromkeys(some, _write_joined(store, product, some))
            written += 1
        for key, path in paths.items():
            _move(
                transaction,
                product,
                key,
                entries[key].but(path=path, packed=over or len(keys) == most),
            )
    return written


def _layout(product: Product, rows: xr.Dataset) -> str:
    """Pieces that differ in this would not come out of one partition as they went in."""
    if product is FORECAST:
        return digest(sorted(rows.sizes.items(), key=str), rows["forecaster"].values)
    return digest(rows["lat"].values, rows["lon"].values) if "point" in rows.dims else ""


def _write_joined(store: Store, product: Product, pieces: dict[Any, xr.Dataset]) -> str:
    joined = join(product, list(pieces.values()))
    own = {
        product.text(key): {k: v for k, v in piece.attrs.items() if k not in joined.attrs}
        for key, piece in pieces.items()
    }
    joined = joined.assign_attrs({BY_KEY: own}) if any(own.values()) else joined
    return write_partition(store, product, min(own).split()[0], joined)


def _move(transaction: Transaction, product: Product, key: Any, entry: Partitioned) -> None:
    transaction.put(product, key, entry)
    name = kept_key(product, key, entry.digest)
    if product is not FORECAST and (kept := transaction.get(KEPT, name)):
        transaction.put(KEPT, name, kept.but(path=entry.path))
