"""Keep the revisions that forecasts were made from in little room."""

from collections import defaultdict

import numpy as np
import xarray as xr

from currentcast.core.digests import digest
from currentcast.core.rows import sort_rows
from currentcast.core.timesteps import DAY, month_of
from currentcast.records.currents import RunsDay
from currentcast.store.catalogue import KEPT, TOTALS, Product, product_named
from currentcast.store.history import GOOD_VECTORS
from currentcast.store.manifest import Transaction
from currentcast.store.partitions import write_partition
from currentcast.store.series import PARTITION_BYTES, identities, read_pieces


def stack_revisions(month: np.datetime64, before: np.datetime64, transaction: Transaction) -> int:
    """Put a month's superseded revisions into few partitions, each row once. Returns how many.

    Every hour leaves a revision of its day, nearly all of whose rows the next one has too.
    """
    superseded: dict[Product, dict[str, RunsDay]] = defaultdict(dict)
    over = bool(month < month_of(before))
    for key, entry in transaction.entries(KEPT, month, month if over else before - DAY).items():
        day, name, mark = key.split()
        current = transaction.get(product := product_named(name), day)
        if current and current.digest == mark:
            transaction.put(KEPT, key, entry.but(path=current.path, packed=False))
        elif not entry.packed:
            superseded[product][key] = entry.but(digest=mark)
    written = 0
    for product, entries in superseded.items():
        if all(entry.path.startswith(f"{KEPT.name}/") for entry in entries.values()):
            continue
        stacks = [_Stack(product)]
        for key, entry in entries.items():
            variables = GOOD_VECTORS if product is TOTALS else None
            date = np.datetime64(key.split()[0])
            [rows] = read_pieces(transaction.store, product, {date: entry}, variables)
            if not stacks[-1].takes(rows):
                written += stacks.pop().write(transaction, month, entries, finished=True)
                stacks.append(_Stack(product))
            stacks[-1].add(key, rows)
        written += stacks[-1].write(transaction, month, entries, finished=over)
    return written


class _Stack:
    """The distinct rows of some revisions, and which of them each has."""

    def __init__(self, product: Product) -> None:
        self.product, self.layout, self.size = product, "", 0
        self.pieces: list[xr.Dataset] = []
        self.places: dict[str, int] = {}  # by a row's digest
        self.members: dict[str, list[int]] = {}  # by the revision's key

    def takes(self, rows: xr.Dataset) -> bool:
        across = [v.values for v in rows.variables.values() if self.product.along not in v.dims]
        layout = digest(rows.sizes.get("cell"), *across)
        self.layout = self.layout or layout
        return layout == self.layout and self.size < PARTITION_BYTES

    def add(self, key: str, rows: xr.Dataset) -> None:
        along, count = self.product.along, len(self.places)
        self.takes(rows)
        columns = [
            rows[name].values
            for name in sorted(map(str, rows.variables))
            if along in rows[name].dims
        ]
        marks = [
            digest(*(column[row : row + 1] for column in columns))
            for row in range(rows.sizes[along])
        ]
        self.members[key] = [self.places.setdefault(mark, len(self.places)) for mark in marks]
        self.pieces.append(rows.isel({along: np.array(self.members[key]) >= count}))
        self.size += self.pieces[-1].nbytes

    def write(
        self,
        transaction: Transaction,
        month: np.datetime64,
        entries: dict[str, RunsDay],
        *,
        finished: bool,
    ) -> int:
        along, member = self.product.along, np.zeros((len(self.members), len(self.places)), bool)
        for own, places in zip(member, self.members.values(), strict=True):
            own[places] = True
        rows = xr.concat(
            self.pieces,
            along,
            data_vars="minimal",
            coords="minimal",
            compat="override",
            combine_attrs="drop",
        )
        rows["member"] = ("revision", along), member
        rows["revision"] = [entries[key].digest for key in self.members]
        rows = rows.isel({along: sort_rows(*identities(self.product, rows))[0]})
        path = write_partition(transaction.store, KEPT, str(month), rows)
        for key in self.members:
            transaction.put(KEPT, key, entries[key].but(path=path, packed=finished))
        return 1
