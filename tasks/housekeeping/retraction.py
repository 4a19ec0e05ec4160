"""Take input files' data out of use, and bring them back."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from currentcast.core.arrays import Mask
from currentcast.core.errors import InputError
from currentcast.core.secrets import public_name
from currentcast.records.files import InputEntry, Retraction
from currentcast.store.catalogue import INPUTS, RADIALS, RETRACTED, SOURCES, UNDATED
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.sourced import Days, Reason, source_id
from currentcast.tasks.shared.aside import mark_unjudged, move
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.refresh import by_month


class Taken(NamedTuple):
    """An input file that the store has a record of."""

    source: str
    key: str
    entry: InputEntry

    @property
    def name(self) -> str:
        return self.key.split(" ", 1)[1]

    @property
    def unmarked(self) -> bool:
        """Whether format version 1 stored its rows, which only for totals named their file."""
        return not (self.entry.period or self.entry.rejected or self.source == "totals")


def find_taken(context: StageContext, snapshot: Snapshot, files: Sequence[str]) -> list[Taken]:
    """The files meant by these paths, URLs or globs, from here or from the region's folder."""
    taken = [
        Taken(source, key, entry)
        for source, product in INPUTS.items()
        for key, entry in snapshot.entries(product).items()
    ]
    found: dict[tuple[str, str], Taken] = {}
    for file in map(public_name, files):
        paths = (
            []
            if "://" in file
            else [Path(file).absolute(), Path(file).parent.resolve() / Path(file).name]
        )
        names = {
            name.removeprefix(f"{context.region.folder}/") for name in (file, *map(str, paths))
        }
        meant = [one for one in taken if one.name in names]
        meant = meant or [
            one for one in taken if any(fnmatchcase(one.name, name) for name in names)
        ]
        if not meant:
            raise InputError(f"{file}: no such file was taken in")
        found |= {(one.source, one.key): one for one in meant}
    return list(found.values())


def read_again(files: Sequence[Taken], transaction: Transaction) -> None:
    """Make the next ingest read these files again, if they still exist."""
    for file in files:
        transaction.put(INPUTS[file.source], file.key, file.entry.but(version=""))


def retract(
    context: StageContext, files: Sequence[Taken], transaction: Transaction, *, undo: bool
) -> Days:
    """Returns the days whose input changed."""
    for file in files:
        key = f"{UNDATED} {file.name}"
        if undo and not transaction.get(RETRACTED, key):
            raise InputError(f"{file.name}: it is not retracted")
        if file.unmarked:
            raise InputError(
                f"{file.name}: format version 1 did not note which values are its, and it cannot "
                "be read again to tell; put it back, and retract it then"
            )
        retraction = transaction.get(RETRACTED, key) or Retraction(
            time=context.at, version=file.entry.version
        )
        transaction.put(RETRACTED, key, None if undo else retraction)
    changed: Days = set()
    for source, product in SOURCES.items():
        if own := [file for file in files if file.source == source]:
            assert product.aside
            # A file that is written again and again has rows beyond its latest period.
            days = {*transaction.entries(product), *transaction.entries(product.aside)}
            if product is RADIALS:
                days &= {day for file in own for day in file.entry.days}
            if own_days := {day for file in own for day in file.entry.days}:
                mark_unjudged(transaction, source, min(own_days))
            ids = [source_id(file.name) for file in own]
            out = {source_id(key.split(" ", 1)[1]) for key in transaction.entries(RETRACTED)}
            pick = (
                partial(_to_bring_back, ids, [*out - {*ids}]) if undo else partial(_to_retract, ids)
            )
            for month in by_month(days):  # bounds the memory
                changed |= move(
                    transaction,
                    product,
                    set(month),
                    pick,
                    Reason.IN_USE if undo else Reason.RETRACTED,
                )
    return changed


def _from(rows: xr.Dataset, ids: list[int]) -> Mask:
    files = [rows[name].values for name in ("source", "partner") if name in rows]
    return np.isin(files, np.array(ids, np.int64)).any(axis=0)


def _to_retract(ids: list[int], rows: xr.Dataset) -> Mask:
    return _from(rows, ids) & (rows["aside"].values != Reason.FUTURE)


def _to_bring_back(ids: list[int], still_out: list[int], rows: xr.Dataset) -> Mask:
    return _from(rows, ids) & ~_from(rows, still_out) & (rows["aside"].values == Reason.RETRACTED)
