"""Put the manifest together again: from its spare copy, or else from the objects that are left."""

from contextlib import suppress
from typing import Any

import numpy as np

from currentcast.core.errors import DamagedError
from currentcast.radar.radials import from_dataset
from currentcast.records.base import Partitioned, Record
from currentcast.store import catalogue
from currentcast.store.backend import ROOT, SPARE
from currentcast.store.catalogue import PRODUCTS, Product
from currentcast.store.checksums import NAME, age_in, checksum_in
from currentcast.store.manifest import Store, Transaction, parse_shard
from currentcast.store.partitions import METADATA, read_partition
from currentcast.store.registry import CURRENTS_REGISTRY, WAVES_REGISTRY
from currentcast.store.root import Root, decode_root, empty_root, encode_root, read_root
from currentcast.store.series import digest_of, read_pieces, row_keys


def mend_root(store: Store) -> str:
    """Replace a root that is lost or damaged. Returns what it was made from, or "" if whole."""
    backend = store.backend
    with suppress(DamagedError):
        read_root(backend)
        return ""
    with suppress(DamagedError):
        spare = backend.read_checked(f"{SPARE}/{ROOT}", None)
        decode_root(backend, spare)
        backend.swap_root(lambda _: spare)
        return "its spare copy"
    # Of version 1 at first, so that the next commit gives every shard its checksum and its spare.
    root: Root = empty_root(store.region) | {"format_version": 1}
    for product in PRODUCTS.values():
        shards = {name.split("/")[1][:7]: name for name in _objects(store, product, ".json")}
        root["products"][product.name] = {"shards": shards}
    transaction = Transaction(store, root)
    _recover_states(transaction)
    for product in PRODUCTS.values():
        root["products"][product.name]["state"] = transaction.changed_state(product).to_json()
    backend.swap_root(lambda _: encode_root(root))
    return "the newest shards"


def _objects(store: Store, product: Product, suffix: str) -> list[str]:
    """A product's shards or partitions, named or not, the oldest first."""
    names = (file.removesuffix(f"/{METADATA}") for file in store.backend.files(product.name))
    found = [f"{product.name}/{n}" for n in names if NAME.fullmatch(n) and n.endswith(suffix)]
    return sorted(found, key=age_in)


def _recover_states(transaction: Transaction) -> None:
    """Those that no stage could work out again. Without its state, a stage starts afresh."""
    store = transaction.store
    for product in (catalogue.CELLS, catalogue.WAVE_MODEL):
        for path in [p for p in _objects(store, product, ".zarr") if "/cells." in p][-1:]:
            count = read_partition(store, path).sizes["cell"]
            transaction.set_state(product, path=path, count=count, sampled=count)
    for registry in (CURRENTS_REGISTRY, WAVES_REGISTRY):
        lineage, held = list[str](), False
        log = sorted(transaction.entries(registry.decisions).items(), key=lambda item: item[0][-6:])
        for _, decision in log:
            if decision.action == "promoted":
                lineage = [*(model for model in lineage if model != decision.model), decision.model]
            lineage = lineage[:-1] if decision.action == "rolled back" else lineage
            held = {"rolled back": True, "released": False, "promoted": False}.get(
                decision.action, held
            )
        transaction.set_state(registry.models, lineage=lineage, held=held, decisions=len(log))
    transaction.set_state(catalogue.ALERTS, changes=len(transaction.entries(catalogue.ALERTS)))
    if transaction.shards(catalogue.BUOYS) and (entry := transaction.latest(catalogue.WAVE_MODELS)):
        model = read_partition(store, entry.path)
        names, lat, lon = (model[name].values.tolist() for name in ("buoy", "buoy_lat", "buoy_lon"))
        transaction.set_state(
            catalogue.BUOYS, positions=dict(zip(names, zip(lat, lon, strict=True), strict=True))
        )


def rebuild_shard(store: Store, product: Product, month: str) -> None:
    """Replace a shard of which no copy is left, by an earlier one and what the partitions hold."""
    entries: dict[Any, Record] = {}
    for name in _objects(store, product, ".json"):
        if name.startswith(f"{product.name}/{month}."):
            with suppress(DamagedError):
                data = store.backend.read_checked(name, checksum_in(name))
                entries = {**parse_shard(store, name, data, product.entry)}
    for path in _objects(store, product, ".zarr") if product.irreplaceable else ():
        if path.startswith(f"{product.name}/{month}-"):
            with suppress(DamagedError):
                entries |= _entries_of(store, product, path)

    def without_month(data: bytes | None) -> bytes:
        root = decode_root(store.backend, data or b"")
        root["products"][product.name]["shards"].pop(month, None)
        return encode_root(root)

    def refill(transaction: Transaction) -> None:
        for key, entry in entries.items():
            transaction.put(product, key, entry)

    store.backend.swap_root(without_month)
    store.transact(refill)


def _entries_of(store: Store, product: Product, path: str) -> dict[str, Record]:
    dataset = read_partition(store, path)
    if "files" in dataset.attrs:
        day = path.split("/")[1].split(".")[0]
        return {day: product.entry(path=path, files=len(from_dataset(dataset)))}
    if not product.along:
        return {}
    entries = {}
    for key in np.unique(
        row_keys(product, product.upgrade(dataset) if product.upgrade else dataset)
    ):
        [rows] = read_pieces(store, product, {key: Partitioned(path=path)}, raw=True)
        entries[product.text(key)] = product.entry.of(rows).but(path=path, digest=digest_of(rows))
    return entries
