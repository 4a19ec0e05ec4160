"""Products that run along time: written and read by key, whatever the partitions span."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from currentcast.core.digests import digest
from currentcast.core.rows import newest_rows, sort_rows
from currentcast.records.base import Partitioned
from currentcast.store.catalogue import SCORES, WIND, Product
from currentcast.store.manifest import Snapshot, Store, Transaction
from currentcast.store.partitions import open_partition, read_partition, write_partition

type Describe[E] = Callable[[xr.Dataset], E]  # from a key's rows to its entry

PARTITION_BYTES = 80_000_000
BY_KEY = "by_key"  # of a joined partition: the attributes in which its keys differ
SAME_POINT_DEGREES = 1e-4
_REVISIONS = ("revision", "member")  # which rows of a partition of `kept` make up each revision
_ORIGIN = ("source", "partner", "modified")  # of an input row: its file, or files, and their date
# What an integer variable holds in a cell or site that its partition did not know yet.
_ABSENT = {"flag": 9, "flags": 9, "provider_flag": 9, "status": 2}


def row_keys(product: Product, dataset: xr.Dataset) -> NDArray[Any]:
    """Each row's key."""
    if product is SCORES:
        return np.array(dataset["period"].values.tolist(), str)  # Zarr gives StringDType
    return row_times(dataset).astype(f"M8[{product.step}]")


def row_times(dataset: xr.Dataset) -> NDArray[np.datetime64]:
    """The time by which each row is filed: for a run, its reference time if it has one."""
    given = dataset.variables
    times = given["issue_time" if "issue_time" in given else "time"].values
    if "reference_time" not in given:
        return times
    return np.where(np.isnat(reference := given["reference_time"].values), times, reference)


def digest_of(rows: xr.Dataset) -> str:
    return digest(*(rows.variables[name].values for name in sorted(rows.variables, key=str)))


def write_series[K, E: Partitioned](
    snapshot: Snapshot,
    product: Product[K, E],
    dataset: xr.Dataset,
    describe: Describe[E] | None = None,
) -> dict[K, E]:
    """Write the keys whose data differ from the stored ones, and return every key's entry.

    Each key's rows replace all that the key held.
    """
    keys = row_keys(product, dataset)
    entries: dict[K, E] = {}
    changed: dict[str, list[K]] = defaultdict(list)
    for key in np.unique(keys):
        rows = dataset.isel({product.along: _index(keys == key)})
        mark, stored = digest_of(rows), snapshot.get(product, key) or Partitioned()
        entry = (describe or product.entry.of)(rows)
        entries[key] = entry.but(path=stored.path, digest=mark, packed=stored.packed)
        if stored.digest != mark:
            changed[str(key)[:7]].append(key)
    step = max(1, PARTITION_BYTES * len(entries) // max(dataset.nbytes, 1))
    for month in changed.values():
        for group in (month[i : i + step] for i in range(0, len(month), step)):
            rows = dataset.isel({product.along: _index(np.isin(keys, np.array(group)))})
            path = write_partition(snapshot.store, product, str(group[0]).split()[0], rows)
            entries |= {key: entries[key].but(path=path, packed=False) for key in group}
    return entries


def publish_series[K, E: Partitioned](
    transaction: Transaction,
    product: Product[K, E],
    dataset: xr.Dataset,
    describe: Describe[E] | None = None,
) -> set[K]:
    """`write_series`, with the entries put into the transaction. Returns the keys that changed."""
    entries = write_series(transaction, product, dataset, describe)
    for key, entry in entries.items():
        transaction.put(product, key, entry)
    return {key for key, entry in entries.items() if entry != transaction.get(product, key)}


def newest(product: Product, dataset: xr.Dataset) -> xr.Dataset:
    """One row for each identity, in their order: the last, its gaps filled from earlier ones."""
    order, starts = sort_rows(*identities(product, dataset))
    if starts.size == order.size:
        return dataset if (np.diff(order) > 0).all() else dataset.isel({product.along: order})
    values = {name: newest_rows(data.values[order], starts) for name, data in dataset.items()}
    last = order[np.append(starts[1:], order.size) - 1]
    return dataset.isel({product.along: last}).copy(data=values)


def identities(product: Product, dataset: xr.Dataset) -> list[NDArray[np.int64]]:
    """What tells the rows apart, as numbers that sort as the rows should."""
    keys = (dataset[name].values for name in product.identity)
    return [
        k.view(np.int64) if k.dtype.kind == "M" else pd.factorize(k, sort=True)[0] for k in keys
    ]


def read_pieces(
    store: Store,
    product: Product,
    entries: Mapping[Any, Partitioned],
    variables: Sequence[str] | None = None,
    *,
    lazy: bool = False,
    raw: bool = False,
) -> list[xr.Dataset]:
    """The rows of these entries, one piece a partition. They are shared: do not change them.

    Where several input files hold a row, the newest one's values are given, unless `raw`.
    """
    keys_in: dict[str, list[Any]] = defaultdict(list)
    for key, entry in entries.items():
        keys_in[entry.path].append(key)

    def piece(path: str) -> xr.Dataset:
        if lazy:
            dataset = open_partition(store, path)
            dataset = dataset.assign_coords({k: c.compute() for k, c in dataset.coords.items()})
        else:
            dataset = read_partition(store, path, variables and (*variables, *_REVISIONS))
        if "revision" in dataset:
            own = np.isin(
                dataset["revision"].values.tolist(), [entries[k].digest for k in keys_in[path]]
            )
            dataset = dataset.isel({product.along: dataset["member"].values[own].any(axis=0)})
            dataset = dataset.drop_vars(_REVISIONS)
        dataset = with_attributes(dataset, [product.text(key) for key in keys_in[path]])
        dataset = product.upgrade(dataset) if product.upgrade else dataset
        wanted = np.isin(row_keys(product, dataset), keys_in[path])
        dataset = dataset if wanted.all() else dataset.isel({product.along: _index(wanted)})
        if product.aside and not raw:
            dataset = newest(product, dataset).drop_vars(_ORIGIN, errors="ignore")
        return dataset

    return store.backend.each(piece, keys_in)


def with_attributes(dataset: xr.Dataset, keys: list[str]) -> xr.Dataset:
    """A joined partition with the attributes on which these of its keys agree."""
    if BY_KEY not in dataset.attrs:
        return dataset
    dataset = dataset.copy()
    by_key = dataset.attrs.pop(BY_KEY)
    first, *others = (by_key[key] for key in keys)
    return dataset.assign_attrs(
        {k: v for k, v in first.items() if all(o.get(k) == v for o in others)}
    )


def read_series(
    store: Store,
    product: Product,
    entries: Mapping[Any, Partitioned],
    *,
    lazy: bool = False,
    raw: bool = False,
) -> xr.Dataset | None:
    """The rows of these entries in key order, or None if there are none."""
    pieces = read_pieces(store, product, entries, lazy=lazy, raw=raw)
    return join(product, pieces) if pieces else None


def join(product: Product, pieces: Sequence[xr.Dataset]) -> xr.Dataset:
    """Concatenate pieces that may differ in their cells, points, sites or methods."""
    dimension, last = product.along, pieces[-1]
    if "point" in last.dims:
        pieces = [_at_points(piece, last, nearest=product is WIND) for piece in pieces]
    widest = max(pieces, key=lambda piece: piece.sizes.get("cell", 0))
    positions = {name: widest.variables[name] for name in ("lat", "lon") if name in widest}
    if len(pieces) > 1:
        joined = xr.concat(
            [piece.drop_vars(positions) for piece in pieces],
            dimension,
            data_vars="minimal",
            coords="minimal",
            compat="override",
            join="outer",
            fill_value=_ABSENT,
            combine_attrs="drop_conflicts",
        ).assign_coords(positions)
    else:
        joined = last.copy()
    order = np.argsort(row_keys(product, joined), kind="stable")
    return joined if (np.diff(order) > 0).all() else joined.isel({dimension: order})


def _at_points(piece: xr.Dataset, target: xr.Dataset, *, nearest: bool) -> xr.Dataset:
    """Move a piece to the target's points. Wind is smooth, so its nearest point serves."""
    here, there = (np.column_stack([d["lat"].values, d["lon"].values]) for d in (piece, target))
    if np.array_equal(here, there):
        return piece
    distance, index = KDTree(here).query(there)
    piece = piece.drop_vars("point", errors="ignore").isel(point=index)
    near = xr.Variable("point", nearest | (distance < SAME_POINT_DEGREES))
    moved = {name: data.where(near) for name, data in piece.items() if "point" in data.dims}
    return piece.assign(moved).assign_coords(
        {name: target.variables[name] for name in ("point", "lat", "lon") if name in target.coords}
    )


def _index(mask: NDArray[np.bool_]) -> slice | NDArray[np.intp]:
    """A slice where the rows are contiguous, so that nothing is copied."""
    rows = np.flatnonzero(mask)
    return slice(rows[0], rows[-1] + 1) if rows.size and np.ptp(rows) == rows.size - 1 else rows
