"""A day's radial files in the store. They are kept, and set aside, as other inputs' rows are."""

from dataclasses import replace

import numpy as np
import xarray as xr

from currentcast.core.digests import digest
from currentcast.radar.radials import Radials, from_dataset, to_dataset
from currentcast.records.currents import RadialsDay
from currentcast.store.catalogue import RADIALS, Product
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.partitions import read_partition, write_partition
from currentcast.store.sourced import Days, Pick, Reason


def read_files(snapshot: Snapshot, day: np.datetime64, product: Product = RADIALS) -> list[Radials]:
    entry = snapshot.get(product, day)
    return from_dataset(read_partition(snapshot.store, entry.path)) if entry else []


def write_files(
    snapshot: Snapshot, product: Product, day: np.datetime64, files: list[Radials], **attrs: str
) -> RadialsDay | None:
    """Write a day's files unless they are stored as they are, and return its entry."""
    if not files:
        return None
    dataset = to_dataset(files).assign_attrs(attrs)
    mark = digest(dataset.attrs, *(array.values for array in dataset.variables.values()))
    if (entry := snapshot.get(product, day)) and entry.digest == mark:
        return entry
    path = write_partition(snapshot.store, product, str(day), dataset)
    return RadialsDay(path=path, digest=mark, files=len(files))


def move_files(transaction: Transaction, days: Days, pick: Pick, reason: Reason) -> Days:
    """`move_rows` for radials. `pick` gets a row a file: `site`, `time`, `source` and `aside`."""
    assert RADIALS.aside
    changed = set()
    for day in days:
        files = read_files(transaction, day) + read_files(transaction, day, RADIALS.aside)
        names = ("site", "time", "source", "aside")
        table = xr.Dataset({name: ("file", [getattr(f, name) for f in files]) for name in names})
        if not files or not (chosen := pick(table) & (table["aside"].values != reason)).any():
            continue
        files = [
            replace(f, aside=reason) if move else f for f, move in zip(files, chosen, strict=True)
        ]
        for product, aside in ((RADIALS, False), (RADIALS.aside, True)):
            own = [file for file in files if bool(file.aside) == aside]
            transaction.put(product, day, write_files(transaction, product, day, own))
        changed.add(day)
    return changed
