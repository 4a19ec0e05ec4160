"""Remove the secrets that earlier releases wrote into a store with the URLs of input files."""

import json
from collections.abc import Iterable
from functools import partial

from currentcast.core.log import log
from currentcast.core.secrets import public_name, without_secrets
from currentcast.store.backend import SPARE
from currentcast.store.catalogue import RETRACTED, Product
from currentcast.store.manifest import Store, Transaction


def scrub(store: Store, inputs: Iterable[Product]) -> None:
    """Rename the files, and delete at once the shards that named them."""
    for product in (*inputs, RETRACTED):
        if count := store.transact(partial(_rename, product)):
            folders = product.name, f"{SPARE}/{product.name}"
            for path in [f"{one}/{name}" for one in folders for name in store.backend.names(one)]:
                if _holds_secret(store.backend.read(path) or b""):
                    store.backend.remove(path)
            log.warning(
                f"{count} URLs in the store may have shown a key; change any that they held"
            )


def _rename(product: Product, transaction: Transaction) -> int:
    count = 0
    for key, entry in transaction.entries(product).items():
        cause = getattr(entry, "rejected", "")
        if _shows(key) or _shows(cause):
            month, name = key.split(" ", 1)
            transaction.put(product, key, None)
            entry = entry.but(rejected=without_secrets(cause)) if cause else entry
            transaction.put(product, f"{month} {public_name(name)}", entry)
            count += 1
    return count


def _shows(text: str) -> bool:
    return "://" in text and without_secrets(text) != text


def _holds_secret(shard: bytes) -> bool:
    try:
        entries = json.loads(shard).items()
    except ValueError:
        return False
    return any(_shows(key) or _shows(entry.get("rejected", "")) for key, entry in entries)
