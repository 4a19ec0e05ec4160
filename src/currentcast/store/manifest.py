"""The manifest: a small root that points to write-once monthly shards of entries.

An entry is a JSON object under a key that starts with its date. It usually names a partition
(`path`) and carries what is worth knowing without opening it.
"""

import json
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, TypeVar
from uuid import uuid4

from currentcast.core.errors import StoreError
from currentcast.core.files import redact
from currentcast.store.backend import ROOT, Backend

FORMAT_VERSION = 1
# Housekeeping waits longer than this before it removes a partition that nothing names.
MAX_TRANSACTION_HOURS = 12

Entry = dict[str, Any]
T = TypeVar("T")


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
def _shard(url: str, name: str) -> dict[str, Entry]:
    store = Store(url)
    return _decode(store, name, store.backend.read(name))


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

    def transact(self, work: Callable[[Transaction], T]) -> T:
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

    def shards(self, product: str) -> dict[str, str]:
        """Each month's shard."""
        return self.root["products"].get(product, {}).get("shards", {})

    def month(self, product: str, month: str) -> dict[str, Entry]:
        name = self.shards(product).get(month)
        return _shard(self.store.url, name) if name else {}

    def changed_months(self, product: str, seen: dict[str, str]) -> set[str]:
        """The months whose shards are no longer those in `seen`, an earlier result of `shards`."""
        return {month for month, name in self.shards(product).items() if seen.get(month) != name}

    def state(self, product: str) -> dict[str, Any]:
        """The product's small undated facts, which live in the root."""
        return self.root["products"].get(product, {}).get("state", {})

    def get(self, product: str, key: str) -> Entry | None:
        return self.month(product, key[:7]).get(key)

    def entries(self, product: str, first: str = "", last: str = "9") -> dict[str, Entry]:
        """Entries in key order, from `first` up to every key that starts with `last`."""
        return {
            key: entry
            for month in sorted(self.shards(product))
            if first[:7] <= month <= last[:7] + "~"
            for key, entry in self.month(product, month).items()
            if first <= key <= last + "~"
        }

    def backwards(self, product: str, last: str = "9") -> Iterator[tuple[str, Entry]]:
        """Entries from `last` back, reading shards only as far as they are asked for."""
        for month in sorted(self.shards(product), reverse=True):
            if month <= last[:7] + "~":
                for key, entry in reversed(self.month(product, month).items()):
                    if key <= last + "~":
                        yield key, entry

    def latest(self, product: str, last: str = "9") -> Entry | None:
        return next((entry for _, entry in self.backwards(product, last)), None)


class Transaction(Snapshot):
    """A snapshot that collects changes. Reads show the snapshot, not the changes."""

    def __init__(self, store: Store, root: bytes | None) -> None:
        super().__init__(store, root)
        self._started = time.time()
        self._entries: dict[tuple[str, str], dict[str, Entry | None]] = defaultdict(dict)
        self._states: dict[str, dict[str, Any]] = {}

    def put(self, product: str, key: str, entry: Entry | None) -> None:
        """Set an entry, or remove it with None."""
        if entry != self.get(product, key):
            self._entries[product, key[:7]][key] = entry

    def set_state(self, product: str, **facts: Any) -> None:
        state = self._states.get(product, self.state(product)) | json.loads(_encode(facts))
        if state != self.state(product) or product in self._states:
            self._states[product] = state

    def clear(self) -> None:
        """Remove every entry and state. Housekeeping removes the partitions later."""
        for product in self.root["products"].keys() - {"garbage"}:
            self._states[product] = {}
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
            raise Conflict(f"store {redact(self.store.url)}: others keep changing {clashes[0]}")
        products, files = now.root["products"], {}
        for product, state in self._states.items():
            products.setdefault(product, {})["state"] = state
        for (product, month), changes in self._entries.items():
            merged = now.month(product, month) | changes
            kept = {key: entry for key, entry in merged.items() if entry is not None}
            shards = products.setdefault(product, {}).setdefault("shards", {})
            if kept:
                shards[month] = f"{product}/{month}.{uuid4().hex[:16]}.json"
                files[shards[month]] = _encode(kept)
            else:
                del shards[month]
        self.store.backend.write(files)
        return _encode(now.root)
