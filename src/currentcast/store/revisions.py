"""The revisions of inputs that forecasts were made from, kept for as long as the forecasts."""

from collections import defaultdict

from currentcast.core.errors import StoreError
from currentcast.store.manifest import Entry, Snapshot, Transaction

KEPT = "kept"  # a product whose entries are copies of others', so housekeeping spares their data
Revisions = dict[str, dict[str, str]]  # product, day, digest


def kept_key(product: str, day: str, digest: str) -> str:
    return f"{day} {product} {digest}"


class Recorder(Snapshot):
    """A snapshot that remembers which entries were asked for."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.store, self.root = snapshot.store, snapshot.root
        self.revisions: Revisions = defaultdict(dict)

    def entries(self, product: str, first: str = "", last: str = "9") -> dict[str, Entry]:
        entries = super().entries(product, first, last)
        self.revisions[product] |= {day: entry["digest"] for day, entry in entries.items()}
        return entries


def keep(transaction: Transaction, revisions: Revisions) -> None:
    for product, days in revisions.items():
        for day, digest in days.items():
            entry = transaction.entries(product, day, day)[day]
            needed: Entry = {
                name: entry[name] for name in ("path", "last", "unreferenced") if name in entry
            }
            transaction.put(KEPT, kept_key(product, day, digest), needed)


class AsRecorded(Snapshot):
    """A snapshot whose entries are the recorded ones, whatever has replaced them."""

    def __init__(self, snapshot: Snapshot, revisions: Revisions) -> None:
        self.store, self.root, self.revisions = snapshot.store, snapshot.root, revisions

    def entries(self, product: str, first: str = "", last: str = "9") -> dict[str, Entry]:
        entries = {}
        for day, digest in sorted(self.revisions.get(product, {}).items()):
            if first <= day <= last:
                if (entry := self.get(KEPT, kept_key(product, day, digest))) is None:
                    raise StoreError(f"the store no longer holds {product} of {day} as it then was")
                entries[day] = entry
        return entries
