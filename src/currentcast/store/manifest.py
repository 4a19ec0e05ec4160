"""The manifest: a small root that points to write-once monthly shards of entries.

An entry is a record under a key that starts with its date. It usually names a partition (`path`)
and carries what is worth knowing without opening it.
"""

import json
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any
from uuid import uuid4

import numpy as np

from currentcast.core.errors import StoreError
from currentcast.core.files import redact
from currentcast.records.base import Record
from currentcast.store.backend import ROOT, Backend
from currentcast.store.catalogue import GARBAGE, Product, product_named

FORMAT_VERSION = 1
# Housekeeping waits longer than this before it removes a partition that nothing names.
MAX_TRANSACTION_HOURS = 12

type Bound = np.datetime64 | None  # of a span of keys; None leaves that end open


class Conflict(StoreError):
    """Another writer changed the same entry first."""


def _encode(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, allow_nan=False).encode()


def _decode(store: Store, name: str, data: bytes) -> Any:
    try:
        return json.loads(data)
    except ValueError:
        raise StoreError(f"store {redact(store.url)}: {name} is not valid JSON") from None


@lru_cache(maxsize=256)
def _shard[E: Record](url: str, name: str, entry: type[E]) -> dict[str, E]:
    store = Store(url)
    stored = _decode(store, name, store.backend.read(name))
    return {key: entry.model_validate(facts) for key, facts in stored.items()}


def _last_text(last: Bound) -> str:
    """Sorts after every key that starts within the day or hour `last`."""
    return "~" if last is None else f"{str(last)[:13]}~"


class Store:
    """One region's products. `region` is checked against the store's own name when given."""

    def __init__(self, url: str, region: str | None = None) -> None:
        self.backend = Backend(str(url))
        self.url, self.region = self.backend.url, region

    def __reduce__(self) -> tuple[type[Store], tuple[str, str | None]]:
        return Store, (self.url, self.region)  # a Dask worker connects with its own credentials

    @property
    def replay(self) -> Store:
        """Where `backfill` keeps its models, forecasts, scores and alerts."""
        return Store(f"{self.url}/replay", self.region)

    def snapshot(self) -> Snapshot:
        """The store as it is now. Later commits do not show in it."""
        return Snapshot(self, self.backend.read_root())

    def transact[T](self, work: Callable[[Transaction], T]) -> T:
        """Run `work` and commit its changes at once; run it anew after a conflict."""
        attempt = 0
        while True:
            transaction = Transaction(self, self.backend.read_root())
            result = work(transaction)
            try:
                transaction.commit()
            except Conflict:
                if (attempt := attempt + 1) == 100:
                    raise
                time.sleep(random.uniform(0, min(0.05 * attempt, 1)))
            else:
                return result


class Snapshot:
    """A consistent view of every product. What it returns is shared: do not change it."""

    def __init__(self, store: Store, root: bytes | None) -> None:
        self.store = store
        self.exists = root is not None
        self.root: dict[str, Any] = (
            {"format_version": FORMAT_VERSION, "region": store.region, "products": {}}
            if root is None
            else _decode(store, ROOT, root)
        )
        where = f"store {redact(store.url)}"
        if not isinstance(self.root, dict) or not {"format_version", "products"} <= set(self.root):
            raise StoreError(f"{where}: its {ROOT} is not currentcast's; choose another place")
        if (version := self.root["format_version"]) > FORMAT_VERSION:
            raise StoreError(
                f"{where}: format version {version} is newer than this currentcast's "
                f"({FORMAT_VERSION}); upgrade currentcast"
            )
        if store.region not in (None, owner := self.root.get("region")):
            raise StoreError(f"{where}: belongs to region '{owner}', not '{store.region}'")

    def shards(self, product: Product) -> dict[str, str]:
        """The name of each month's shard."""
        return self.root["products"].get(product.name, {}).get("shards", {})

    def changed_months(self, product: Product, seen: dict[str, str]) -> list[np.datetime64]:
        """The months whose shards are no longer those in `seen`, an earlier result of `shards`."""
        shards = self.shards(product)
        return [np.datetime64(month) for month in shards if seen.get(month) != shards[month]]

    def state[S: Record](self, product: Product[Any, Any, S]) -> S:
        """The product's small undated facts, which live in the root."""
        return product.state.model_validate(self._state(product))

    def get[K, E: Record](self, product: Product[K, E], key: K) -> E | None:
        text = product.text(key)
        return self._month(product, text[:7]).get(text)

    def entry[K, E: Record](self, product: Product[K, E], key: K) -> E:
        """An entry that must be there."""
        if (entry := self.get(product, key)) is None:
            raise StoreError(f"store {redact(self.store.url)}: it lacks {product.name} {key}")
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
        return _shard(self.store.url, name, product.entry) if name else {}


class Transaction(Snapshot):
    """A snapshot that collects changes. Reads show the snapshot, not the changes."""

    def __init__(self, store: Store, root: bytes | None) -> None:
        super().__init__(store, root)
        self._started = time.time()
        self._entries: dict[tuple[Product, str], dict[str, Record | None]] = defaultdict(dict)
        self._states: dict[Product, Record] = {}

    def put[K, E: Record](self, product: Product[K, E], key: K, entry: E | None) -> None:
        """Set an entry, or remove it with None."""
        if entry != self.get(product, key):
            text = product.text(key)
            self._entries[product, text[:7]][text] = entry

    def set_state(self, product: Product, **changes: object) -> None:
        """Change some fields of a product's state."""
        before = self.state(product)
        state = product.state(**dict(self._states.get(product, before)) | changes)
        if state != before or product in self._states:
            self._states[product] = state

    def clear(self) -> None:
        """Remove every entry and state. Housekeeping removes the partitions later."""
        for product in map(product_named, self.root["products"].keys() - {GARBAGE.name}):
            self._states[product] = product.state()
            for key in self.entries(product):
                self.put(product, key, None)

    @property
    def changed(self) -> bool:
        return bool(self._entries or self._states)

    def __reduce__(self) -> tuple[type[Snapshot], tuple[Store, bytes]]:
        return Snapshot, (self.store, _encode(self.root))  # Dask workers only read

    def commit(self) -> None:
        if not self.changed:
            return
        if time.time() - self._started > MAX_TRANSACTION_HOURS * 3600:
            raise Conflict(f"a write took over {MAX_TRANSACTION_HOURS} h and was dropped")
        self.store.backend.swap_root(self._rebase)

    def _rebase(self, root: bytes | None) -> bytes:
        """Apply the changes to the newest root, unless it changed the same things."""
        now = Snapshot(self.store, root)
        clashes = [product for product in self._states if now.state(product) != self.state(product)]
        clashes += [
            product
            for (product, _), changes in self._entries.items()
            if any(now.get(product, key) != self.get(product, key) for key in changes)
        ]
        if clashes:
            where = f"store {redact(self.store.url)}"
            raise Conflict(f"{where}: others keep changing {clashes[0].name}")
        products, files = now.root["products"], {}
        for product, state in self._states.items():
            products.setdefault(product.name, {})["state"] = state.to_json()
        for (product, month), changes in self._entries.items():
            merged = now._month(product, month) | changes
            kept = {key: entry.to_json() for key, entry in merged.items() if entry is not None}
            shards = products.setdefault(product.name, {}).setdefault("shards", {})
            if kept:
                shards[month] = f"{product.name}/{month}.{uuid4().hex[:16]}.json"
                files[shards[month]] = _encode(kept)
            else:
                del shards[month]
        self.store.backend.write(files)
        return _encode(now.root)
