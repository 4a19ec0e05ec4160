"""Input rows, each marked with the file that it came from.

No file's rows replace another's: all are kept, and a reader gets the newest file's values. Rows
that must not count move to the product's `aside`, where no reader looks, and can move back.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from enum import IntEnum

import numpy as np
import pandas as pd
import xarray as xr

from currentcast.core.arrays import Mask
from currentcast.core.digests import digest
from currentcast.core.rows import sort_rows
from currentcast.store.catalogue import Product
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.series import identities, join, publish_series, read_pieces, row_keys

type Pick = Callable[[xr.Dataset], Mask]  # chooses among rows, with their `source` and `aside`
type Days = set[np.datetime64]

UNKNOWN_SOURCE = 0  # of rows that format version 1 stored


class Reason(IntEnum):
    """Why a row is set aside. Stores keep these numbers."""

    IN_USE = 0
    RETRACTED = 1
    FUTURE = 2
    FAULTY = 3  # in a spell that a gate found
    CONTRADICTING = 4  # a distorted copy of the rows that it would have replaced


def source_id(name: str) -> int:
    """The number that stands for an input file's name in its rows."""
    return int(digest(name), 16) >> 1


def read_rows(
    snapshot: Snapshot,
    product: Product,
    days: Collection[np.datetime64],
    variables: Sequence[str] | None = None,
) -> list[xr.Dataset]:
    """Every file's rows on these days, in use or not, in pieces. `aside` holds their `Reason`."""
    assert product.aside
    used, aside = (
        read_pieces(snapshot.store, part, snapshot.among(part, sorted(days)), variables, raw=True)
        for part in (product, product.aside)
    )
    return [with_reason(product, piece, Reason.IN_USE) for piece in used] + aside


def with_reason(product: Product, rows: xr.Dataset, reasons: object) -> xr.Dataset:
    codes = np.broadcast_to(np.asarray(reasons, np.int8), rows.sizes[product.along])
    return rows.assign_coords(aside=(product.along, codes.copy()))


def write_rows(
    transaction: Transaction, product: Product, days: Days, pieces: Iterable[xr.Dataset]
) -> Days:
    """Make these rows all that the days hold. Returns the days whose rows in use changed."""
    assert product.aside
    parts: dict[Product, xr.Dataset] = {}
    if pieces := [piece for piece in pieces if piece.sizes[product.along]]:
        rows = _in_order(product, join(product, pieces))
        aside = rows["aside"].values != Reason.IN_USE
        used = rows.isel({product.along: ~aside}) if aside.any() else rows
        parts = {product: used.drop_vars("aside"), product.aside: rows.isel({product.along: aside})}
    changed: dict[Product, Days] = {}
    for part in (product, product.aside):
        held = set(np.unique(row_keys(part, parts[part]))) if parts else set()
        changed[part] = set(transaction.among(part, days - held))
        for day in changed[part]:
            transaction.put(part, day, None)
        changed[part] |= publish_series(transaction, part, parts[part]) if held else set()
    return changed[product]


def _in_order(product: Product, rows: xr.Dataset) -> xr.Dataset:
    """Sort rows, the newest file last. One of unknown source gives way to an equal one."""
    keys, source = identities(product, rows), rows["source"].values
    order = sort_rows(*keys, rows["modified"].values, source)[0]
    unknown = np.flatnonzero(source[order[:-1]] == UNKNOWN_SOURCE)
    one, next_one = order[unknown], order[unknown + 1]
    same = np.logical_and.reduce([key[one] == key[next_one] for key in keys])
    for values in (data.values.reshape(source.size, -1) for data in rows.values() if same.any()):
        same &= np.isclose(values[one], values[next_one], equal_nan=True).all(axis=1)
    order = np.delete(order, unknown[same])
    return (
        rows if np.array_equal(order, np.arange(source.size)) else rows.isel({product.along: order})
    )


def add_rows(
    transaction: Transaction, product: Product, new: xr.Dataset, withdrawn: Pick, days: Days
) -> Days:
    """Store new rows, and drop the `withdrawn` ones of `days`. Returns the days that changed.

    A file's new version replaces its old one only within its own period, since it may be rolling.
    One that contradicts the old leaves it in use.
    """
    columns = list(range(len(product.identity)))  # the source, and all of the identity but its time

    def table(rows: xr.Dataset) -> pd.DataFrame:
        keys = (rows[name].values for name in ("source", *product.identity))
        return pd.DataFrame(
            dict(
                enumerate(
                    k.view(np.int64) if k.dtype.kind == "M" else k.astype(object) for k in keys
                )
            )
        )

    def within(rows: xr.Dataset, arrived: pd.DataFrame) -> Mask:
        periods = arrived.groupby(columns)[len(columns)].agg(["min", "max"])
        own = table(rows).join(periods, on=columns)
        return own[len(columns)].between(own["min"], own["max"]).to_numpy()

    arrived, believed = table(new), new["aside"].values != Reason.CONTRADICTING

    def kept(rows: xr.Dataset) -> xr.Dataset:
        replaced = within(rows, arrived)
        if not believed.all():
            spared = rows["aside"].values != Reason.CONTRADICTING
            replaced = np.where(spared, within(rows, arrived[believed]), replaced)
        return rows.isel({product.along: ~replaced & ~withdrawn(rows)})

    days = days | set(np.unique(row_keys(product, new)))
    return write_rows(
        transaction, product, days, [*map(kept, read_rows(transaction, product, days)), new]
    )


def move_rows(
    transaction: Transaction, product: Product, days: Days, pick: Pick, reason: Reason
) -> Days:
    """Set aside the rows that `pick` chooses, or bring them back. Returns the days that changed."""
    pieces, touched = read_rows(transaction, product, days), set()
    for index, rows in enumerate(pieces):
        chosen = pick(rows) & (rows["aside"].values != reason)
        pieces[index] = with_reason(product, rows, np.where(chosen, reason, rows["aside"].values))
        touched |= set(row_keys(product, rows)[chosen])
    on_touched = (np.isin(row_keys(product, p), np.array([*touched], "M8[D]")) for p in pieces)
    moved = [rows.isel({product.along: on}) for rows, on in zip(pieces, on_touched, strict=True)]
    return write_rows(transaction, product, touched, moved)
