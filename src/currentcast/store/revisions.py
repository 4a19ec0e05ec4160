"""The revisions of inputs that forecasts were made from, kept for as long as the forecasts."""

from collections import defaultdict
from typing import Any

import numpy as np

from currentcast.records.currents import RunsDay
from currentcast.store.catalogue import KEPT, Product, product_named
from currentcast.store.manifest import Bound, Snapshot, Transaction

type Revisions = dict[str, dict[str, str]]  # product, day, digest: as a forecast's attribute has it


def kept_key(product: Product, day: object, digest: str) -> str:
    return f"{day} {product.name} {digest}"


class Recorder(Snapshot):
    """A snapshot that remembers which entries were asked for."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.store, self.root = snapshot.store, snapshot.root
        self.revisions: Revisions = defaultdict(dict)

    def entries(self, product: Product, first: Bound = None, last: Bound = None) -> dict[Any, Any]:
        entries = super().entries(product, first, last)
        self.revisions[product.name] |= {str(day): entry.digest for day, entry in entries.items()}
        return entries


def keep(transaction: Transaction, revisions: Revisions) -> None:
    for name, days in revisions.items():
        product = product_named(name)
        for day, digest in days.items():
            if transaction.get(KEPT, kept_key(product, day, digest)):
                continue
            entry = dict(transaction.entry(product, day))
            needed = {name: entry[name] for name in entry.keys() & {"path", "last", "unreferenced"}}
            transaction.put(KEPT, kept_key(product, day, digest), RunsDay(**needed))


class AsRecorded(Snapshot):
    """A snapshot whose entries are the recorded ones, whatever has replaced them."""

    def __init__(self, snapshot: Snapshot, revisions: Revisions) -> None:
        self.store, self.root, self.revisions = snapshot.store, snapshot.root, revisions

    def entries(self, product: Product, first: Bound = None, last: Bound = None) -> dict[Any, Any]:
        assert first is not None and last is not None
        return {
            np.datetime64(day): self.entry(KEPT, kept_key(product, day, digest))
            for day, digest in sorted(self.revisions.get(product.name, {}).items())
            if product.text(first) <= day <= product.text(last)
        }
