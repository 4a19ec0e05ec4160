"""Products that run along time: written and read by key, whatever the partitions span."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.store.manifest import Entry, Snapshot, Store, Transaction
from currentcast.store.partitions import digest, open_partition, read_partition, write_partition

PARTITION_BYTES = 64_000_000
# The dimension along which each product is cut into entries.
DIMENSIONS = {
    "provided": "record",
    "totals": "time",
    "filled": "time",
    "wind": "record",
    "roms": "record",
    "forecast": "issue_time",
    "scores": "period",
    "buoys": "time",
    "wave-model": "time",
    "waves": "time",
}
# What an integer variable holds in a cell or site that its partition did not know yet.
_ABSENT = {"flag": 9, "flags": 9, "provider_flag": 9, "status": 2}


def day(time: Any) -> str:
    """The key of the day that holds a time."""
    return str(np.datetime64(time, "D"))


def hour(time: Any) -> str:
    """The key of the hour that holds a time."""
    return str(np.datetime64(time, "h"))


def row_keys(product: str, dataset: xr.Dataset) -> NDArray[np.str_]:
    """Each row's key: its day, or for a run the day of its reference time."""
    if product == "scores":
        return np.array(dataset["period"].values.tolist(), str)  # Zarr gives StringDType
    if product == "forecast":
        return np.datetime_as_string(dataset["issue_time"].values, "h")
    times = dataset["time"].values
    if "reference_time" in dataset:
        reference = dataset["reference_time"].values
        times = np.where(np.isnat(reference), times, reference)
    return np.datetime_as_string(times, "D")


def write_series(
    snapshot: Snapshot,
    product: str,
    dataset: xr.Dataset,
    describe: Callable[[xr.Dataset], Entry] = lambda rows: {},
    *,
    force: bool = False,
) -> dict[str, Entry]:
    """Write the keys whose data differ from the stored ones, and return every key's entry.

    Each key's rows replace all that the key held. `describe` adds facts to its entry.
    """
    dimension, keys = DIMENSIONS[product], row_keys(product, dataset)
    entries: dict[str, Entry] = {}
    changed: dict[str, list[str]] = defaultdict(list)
    for key in np.unique(keys).tolist():
        rows = dataset.isel({dimension: _index(keys == key)})
        mark = digest(*(rows.variables[name].values for name in sorted(rows.variables, key=str)))
        stored = snapshot.get(product, key) or {}
        entries[key] = {"path": stored.get("path"), "digest": mark} | describe(rows)
        if force or stored.get("digest") != mark:
            changed[key[:7]].append(key)
    step = max(1, PARTITION_BYTES * len(entries) // max(dataset.nbytes, 1))
    for month in changed.values():
        for group in (month[i : i + step] for i in range(0, len(month), step)):
            rows = dataset.isel({dimension: _index(np.isin(keys, group))})
            path = write_partition(snapshot.store, product, group[0][:13].strip("."), rows)
            for key in group:
                entries[key]["path"] = path
    return entries


def publish_series(
    transaction: Transaction,
    product: str,
    dataset: xr.Dataset,
    describe: Callable[[xr.Dataset], Entry] = lambda rows: {},
) -> set[str]:
    """`write_series`, with the entries put into the transaction. Returns the keys that changed."""
    entries = write_series(transaction, product, dataset, describe)
    for key, entry in entries.items():
        transaction.put(product, key, entry)
    return {key for key, entry in entries.items() if entry != transaction.get(product, key)}


def read_pieces(
    store: Store,
    product: str,
    entries: Mapping[str, Entry],
    variables: Sequence[str] | None = None,
    *,
    lazy: bool = False,
) -> list[xr.Dataset]:
    """The rows of these entries, one piece a partition. They are shared: do not change them."""
    keys_in: dict[str, list[str]] = defaultdict(list)
    for key, entry in entries.items():
        keys_in[entry["path"]].append(key)

    def piece(path: str) -> xr.Dataset:
        if lazy:
            dataset = open_partition(store, path)
            dataset = dataset.assign_coords({k: c.compute() for k, c in dataset.coords.items()})
        else:
            dataset = read_partition(store, path, variables)
        wanted = np.isin(row_keys(product, dataset), keys_in[path])
        return dataset if wanted.all() else dataset.isel({DIMENSIONS[product]: _index(wanted)})

    if store.backend.remote and len(keys_in) > 1:
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(piece, keys_in))
    return [piece(path) for path in keys_in]


def read_series(
    store: Store, product: str, entries: Mapping[str, Entry], *, lazy: bool = False
) -> xr.Dataset | None:
    """The rows of these entries in key order, or None if there are none."""
    pieces = read_pieces(store, product, entries, lazy=lazy)
    return join(product, pieces) if pieces else None


def join(product: str, pieces: Sequence[xr.Dataset]) -> xr.Dataset:
    """Concatenate pieces that may differ in their cells, points, sites or methods."""
    dimension, newest = DIMENSIONS[product], pieces[-1]
    if "point" in newest.dims:
        pieces = [_at_points(piece, newest, nearest=product == "wind") for piece in pieces]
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
        joined = newest.copy()
    order = np.argsort(row_keys(product, joined), kind="stable")
    return joined if (np.diff(order) > 0).all() else joined.isel({dimension: order})


def _at_points(piece: xr.Dataset, target: xr.Dataset, *, nearest: bool) -> xr.Dataset:
    """Move a piece to the target's points. Wind is smooth, so its nearest point serves."""
    here, there = (np.column_stack([d["lat"].values, d["lon"].values]) for d in (piece, target))
    if np.array_equal(here, there):
        return piece
    from scipy.spatial import KDTree

    distance, index = KDTree(here).query(there)
    piece = piece.drop_vars("point", errors="ignore").isel(point=index)
    known = xr.Variable("point", nearest | (distance < 1e-4))
    moved = {name: data.where(known) for name, data in piece.items() if "point" in data.dims}
    return piece.assign(moved).assign_coords(
        {name: target.variables[name] for name in ("point", "lat", "lon") if name in target.coords}
    )


def _index(mask: NDArray[np.bool_]) -> slice | NDArray[np.intp]:
    """A slice where the rows are contiguous, so that nothing is copied."""
    rows = np.flatnonzero(mask)
    return slice(rows[0], rows[-1] + 1) if rows.size and np.ptp(rows) == rows.size - 1 else rows
