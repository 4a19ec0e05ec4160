"""The manifest: a small root that points to write-once monthly shards of entries.

An entry is a record under a key that starts with its date. It usually names a partition (`path`)
and carries what is worth knowing without opening it.
"""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, cast
from uuid import uuid4

import numpy as np

from currentcast.core.errors import DamagedError, StoreError
from currentcast.records.base import Record
from currentcast.records.files import Unused
from currentcast.store.backend import ROOT, Backend, attempts
from currentcast.store.catalogue import GARBAGE, UNDATED, Product, product_named
from currentcast.store.checksums import checksum_in, new_name
from currentcast.store.root import (
    FORMAT_VERSION,
    Root,
    decode_root,
    empty_root,
    encode_root,
    read_root,
    to_json,
)

type Bound = np.datetime64 | None  # of a span of keys; None leaves that end open

# Housekeeping waits longer than this before it removes a partition that nothing names.
MAX_TRANSACTION_HOURS = 12
REMEMBERED_COMMITS = 64  # more than can follow one whose reply is lost before it is looked for


class Conflict(StoreError):
    """Another writer changed the same entry first."""


def parse_shard[E: Record](store: Store, name: str, data: bytes, entry: type[E]) -> dict[str, E]:
    try:
        return {key: entry.model_validate(facts) for key, facts in json.loads(data).items()}
    except ValueError, AttributeError:  # format version 1 had no checksum to tell
        raise DamagedError(store.backend.label, name, "damaged") from None


@lru_cache(maxsize=256)
def read_shard[E: Record](url: str, name: str, entry: type[E]) -> dict[str, E]:
    store = Store(url)
    data = store.backend.read_checked(name, checksum_in(name), spared=True)
    return parse_shard(store, name, data, entry)


def _last_text(last: Bound) -> str:
    """Sorts after every key that starts within the day or hour `last`."""
    return "~" if last is None else f"{str(last)[:13]}~"


class Store:
    """One region's products. `region` is checked against the store's own name when given."""

    def __init__(self, url: str, region: str | None = None) -> None:
        self.backend = Backend(str(url))
        self.url, self.region = self.backend.url, region
        self.begun = False

    def __reduce__(self) -> tuple[type[Store], tuple[str, str | None]]:
        return Store, (self.url, self.region)  # a Dask worker connects with its own credentials

    @property
    def replay(self) -> Store:
        """Where `backfill` keeps its models, forecasts, scores and alerts."""
        return Store(f"{self.url}/replay", self.region)

    def snapshot(self) -> Snapshot:
        """The store as it is now. Later commits do not show in it."""
        return Snapshot(self, read_root(self.backend))

    def transact[T](self, work: Callable[[Transaction], T]) -> T:
        """Run `work` and commit its changes at once; run it anew after a conflict."""
        for _ in attempts():
            transaction = Transaction(self, read_root(self.backend))
            result = work(transaction)
            try:
                transaction.commit()
            except Conflict as error:
                conflict = error
            else:
                return result
        raise conflict

    def write(self, files: Mapping[str, bytes], *, spared: bool = False) -> None:
        self.begin()
        self.backend.write(files, spared=spared)

    def begin(self) -> None:
        """Write the root before anything else, so that objects without one mean that it is lost."""
        if not self.begun and read_root(self.backend) is None:
            self.backend.swap_root(lambda root: root or encode_root(empty_root(self.region)))
        self.begun = True


class Snapshot:
    """A consistent view of every product. What it returns is shared: do not change it."""

    def __init__(self, store: Store, root: Root | None) -> None:
        self.store, self.exists = store, root is not None
        self.root = root or empty_root(store.region)
        store.begun |= self.exists
        if store.region not in (None, owner := self.root.get("region")):
            raise StoreError(
                f"{store.backend.label}: belongs to region '{owner}', not '{store.region}'"
            )

    def shards(self, product: Product) -> dict[str, str]:
        """The name of each month's shard."""
        return self.root["products"].get(product.name, {}).get("shards", {})

    def months(self, product: Product) -> list[np.datetime64]:
        return [np.datetime64(month) for month in sorted(self.shards(product))]

    def changed_months(self, product: Product, seen: dict[str, str]) -> list[np.datetime64]:
        """The months whose shards are no longer those in `seen`, an earlier result of `shards`."""
        shards = self.shards(product)
        return [
            np.datetime64(month) for month in shards | seen if seen.get(month) != shards.get(month)
        ]

    def state[S: Record](self, product: Product[Any, Any, S]) -> S:
        """The product's small undated facts, which live in the root."""
        return product.state.model_validate(self._state(product))

    def get[K, E: Record](self, product: Product[K, E], key: K) -> E | None:
        text = product.text(key)
        return self._month(product, text[:7]).get(text)

    def entry[K, E: Record](self, product: Product[K, E], key: K) -> E:
        """An entry that must be there."""
        if (entry := self.get(product, key)) is None:
            raise StoreError(f"{self.store.backend.label}: it lacks {product.name} {key}")
        return entry

    def among[K, E: Record](self, product: Product[K, E], keys: Iterable[K]) -> dict[K, E]:
        """The entries of those keys that have one."""
        return {key: entry for key in keys if (entry := self.get(product, key))}

    def entries[K, E: Record](
        self, product: Product[K, E], first: Bound = None, last: Bound = None
    ) -> dict[K, E]:
        """Entries in key order, from the one that holds `first` to the end of `last`."""
        start, end = "" if first is None else product.text(first), _last_text(last)
        return {
            product.key(text): entry
            for month in sorted(self.shards(product))
            if start[:7] <= month <= end
            for text, entry in self._month(product, month).items()
            if start <= text <= end
        }

    def backwards[K, E: Record](
        self, product: Product[K, E], last: Bound = None
    ) -> Iterator[tuple[K, E]]:
        """Entries from `last` back, reading shards only as far as they are asked for."""
        end = _last_text(last)
        for month in sorted(self.shards(product), reverse=True):
            if month <= end:
                for text, entry in reversed(self._month(product, month).items()):
                    if text <= end:
                        yield product.key(text), entry

    def latest[E: Record](self, product: Product[Any, E], last: Bound = None) -> E | None:
        return next((entry for _, entry in self.backwards(product, last)), None)

    def _state(self, product: Product) -> dict[str, Any]:
        return self.root["products"].get(product.name, {}).get("state", {})

    def _month[E: Record](self, product: Product[Any, E], month: str) -> dict[str, E]:
        name = self.shards(product).get(month)
        return read_shard(self.store.url, name, product.entry) if name else {}


class Transaction(Snapshot):
    """A snapshot that collects changes. Reads show the snapshot, not the changes."""

    def __init__(self, store: Store, root: Root | None) -> None:
        super().__init__(store, root)
        self._started, self._id = time.time(), uuid4().hex[:8]
        self._entries: dict[tuple[Product, str], dict[str, Record | None]] = defaultdict(dict)
        self._states: dict[Product, Record] = {}

    def put[K, E: Record](self, product: Product[K, E], key: K, entry: E | None) -> None:
        """Set an entry, or remove it with None."""
        if entry != self.get(product, key):
            text = product.text(key)
            self._entries[product, text[:7]][text] = entry
            if entry is None and product.irreplaceable:  # so that the sweep knows it was meant
                stem = product.stem(key)
                self._entries[GARBAGE, UNDATED][f"{UNDATED} {stem}"] = Unused(name=stem, since=0)

    def set_state(self, product: Product, **changes: object) -> None:
        """Change some fields of a product's state."""
        state = product.state(**dict(self.changed_state(product)) | changes)
        if state != self.state(product) or product in self._states:
            self._states[product] = state

    def changed_state[S: Record](self, product: Product[Any, Any, S]) -> S:
        """A product's state with this transaction's changes."""
        return cast(S, self._states.get(product)) or self.state(product)

    def clear(self) -> None:
        """Remove every entry and state. Housekeeping removes the partitions later."""
        for product in map(product_named, self.root["products"].keys() - {GARBAGE.name}):
            self._states[product] = product.state()
            for key in self.entries(product):
                self.put(product, key, None)

    @property
    def changed(self) -> bool:
        return bool(self._entries or self._states)

    def __reduce__(self) -> tuple[type[Snapshot], tuple[Store, Root]]:
        return Snapshot, (self.store, self.root)  # Dask workers only read

    def commit(self) -> None:
        if not self.changed:
            return
        if time.time() - self._started > MAX_TRANSACTION_HOURS * 3600:
            raise Conflict(f"a write took over {MAX_TRANSACTION_HOURS} h and was dropped")
        self.store.begin()
        self.store.backend.swap_root(self._rebase)

    def _rebase(self, data: bytes | None) -> bytes:
        """Apply the changes to the newest root, unless it changed the same things."""
        backend = self.store.backend
        if data is None:
            raise DamagedError(backend.label, ROOT, "missing")
        now = Snapshot(self.store, root := decode_root(backend, data))
        if self._id in root.get("commits", ()):
            return data  # it landed, and only the reply was lost
        clashes = [product for product in self._states if now.state(product) != self.state(product)]
        clashes += [
            product
            for (product, _), changes in self._entries.items()
            if any(now.get(product, key) != self.get(product, key) for key in changes)
        ]
        if clashes:
            raise Conflict(f"{backend.label}: others keep changing {clashes[0].name}")
        products, files, months = root["products"], {}, dict(self._entries)
        for product, state in self._states.items():
            products.setdefault(product.name, {})["state"] = state.to_json()
        if root["format_version"] < FORMAT_VERSION:
            # The whole migration: with this commit, every shard gets its checksum and its spare.
            every = map(product_named, products)
            months = {
                (product, month): {} for product in every for month in now.shards(product)
            } | months
        for (product, month), changes in months.items():
            merged = now._month(product, month) | changes
            kept = {key: entry.to_json() for key, entry in merged.items() if entry is not None}
            shards = products.setdefault(product.name, {}).setdefault("shards", {})
            shards.pop(month, None)
            if kept:
                shards[month] = new_name(f"{product.name}/{month}", text := to_json(kept), "json")
                files[shards[month]] = text
        backend.write(files, spared=True)
        commits = [*root.get("commits", ()), self._id][-REMEMBERED_COMMITS:]
        return encode_root(root | {"format_version": FORMAT_VERSION, "commits": commits})
