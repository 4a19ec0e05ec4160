"""Mend what a copy can mend, and take the rest of the damage out of the manifest."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from currentcast.core.errors import DamagedError
from currentcast.core.log import log
from currentcast.records.base import Partitioned
from currentcast.records.files import Quarantined
from currentcast.store.backend import ROOT, SPARE
from currentcast.store.catalogue import PRODUCTS, QUARANTINE, UNDATED, Product, product_named
from currentcast.store.checking import Damage, check_manifest, check_partitions
from currentcast.store.checksums import checksum_in
from currentcast.store.manifest import Store, Transaction
from currentcast.store.partitions import METADATA, Partition
from currentcast.store.rebuilding import mend_root, rebuild_shard


@dataclass
class Losses:
    """What the manifest no longer has, for the stages to make again."""

    entries: dict[Product, dict[Any, Any]] = field(default_factory=lambda: defaultdict(dict))
    months: list[tuple[Product, np.datetime64]] = field(default_factory=list)  # shards rebuilt
    root: bool = False  # it was rebuilt, without the stages' states


def repair(store: Store, reopen: Callable[[Losses, Transaction], None] | None = None) -> Losses:
    """`reopen` notes what must be made again, in the commit that drops it: a kill loses no note."""
    losses = Losses()
    if made_from := mend_root(store):
        log.info(f"{ROOT} was restored from {made_from}")
        losses.root = "shards" in made_from
    if not store.snapshot().exists:
        return losses
    for name in _copy_over(store, check_manifest(store.snapshot()).damage):
        folder, month = name.split(".")[0].split("/")
        rebuild_shard(store, product_named(folder), month)
        losses.months.append((product_named(folder), np.datetime64(month)))
        log.info(f"{name} had no whole copy, and was rebuilt from what is left")
    snapshot = store.snapshot()
    damage = check_partitions(snapshot, check_manifest(snapshot).partitions)
    broken = {"/".join(name.split("/")[:2]) for name in _copy_over(store, damage)}

    def drop(transaction: Transaction) -> None:
        _quarantine(broken, losses, transaction)
        if reopen:
            reopen(losses, transaction)

    store.transact(drop)
    return losses


def _copy_over(store: Store, damage: Damage) -> list[str]:
    """Mend each object from its twin, and return the names of those without a whole one."""
    backend, left = store.backend, []
    for name in sorted({name.removeprefix(f"{SPARE}/") for name in damage}):
        if name == ROOT:
            backend.swap_root(lambda root: root or b"")
        elif data := _whole_copy(store, name):
            for copy in {name, f"{SPARE}/{name}"} & damage.keys():
                backend.replace(copy, data)
                log.info(f"{copy} was restored from a copy")
        else:
            left.append(name)
    return left


def _whole_copy(store: Store, name: str) -> bytes | None:
    folder, head, *parts = name.split("/")
    path, key = f"{folder}/{head}", "/".join(parts)
    with suppress(DamagedError):
        if checksum_in(path) and key in ("", METADATA):
            return store.backend.read_checked(name, checksum_in(path), spared=True)
        if checksum_in(path):
            return Partition(store, path).read(key)
    return None


def _quarantine(broken: set[str], losses: Losses, transaction: Transaction) -> None:
    """Drop the entries of damaged partitions. Of an only copy, what is left is kept."""
    for product in PRODUCTS.values():
        if (path := getattr(transaction.state(product), "path", "")) in broken:
            losses.entries[product][path] = Partitioned(path=path)
        if "path" in product.entry.model_fields:
            for key, entry in transaction.entries(product).items():
                if entry.path in broken:
                    losses.entries[product][key] = entry
                    transaction.put(product, key, None)
    for path in broken:
        if product_named(path.split("/")[0]).irreplaceable:
            transaction.put(QUARANTINE, f"{UNDATED} {path}", Quarantined(partition=path))
