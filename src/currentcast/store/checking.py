"""Read a store against its checksums, past every cache."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from currentcast.core.errors import DamagedError
from currentcast.store.backend import ROOT, SPARE, Backend
from currentcast.store.catalogue import PRODUCTS, PUBLISHED
from currentcast.store.checksums import checksum, checksum_in
from currentcast.store.manifest import Snapshot, parse_shard
from currentcast.store.partitions import METADATA, Partition, is_spared, load
from currentcast.store.root import decode_root

type Damage = dict[str, str]  # "missing" or "damaged", by the object's name


@dataclass
class Survey:
    """The state of the manifest, and the partitions that its readable part names."""

    damage: Damage = field(default_factory=dict)
    partitions: set[str] = field(default_factory=set)


def check_manifest(snapshot: Snapshot) -> Survey:
    store, backend, survey = snapshot.store, snapshot.store.backend, Survey()
    spared = snapshot.root["format_version"] > 1
    try:
        if spared:
            decode_root(backend, backend.read_checked(name := f"{SPARE}/{ROOT}", None), name)
    except DamagedError as error:
        survey.damage[error.name] = error.fault
    for product in PRODUCTS.values():
        survey.partitions.add(getattr(snapshot.state(product), "path", ""))
        for month, name in snapshot.shards(product).items():
            survey.damage |= _check_object(backend, name, checksum_in(name), spared=spared)
            try:
                if not spared:
                    parse_shard(store, name, backend.read_checked(name, None), product.entry)
                if "path" in product.entry.model_fields:
                    entries = snapshot.entries(product, *[np.datetime64(month)] * 2).values()
                    survey.partitions |= {entry.path for entry in entries}
            except DamagedError as error:
                survey.damage[error.name] = error.fault
    survey.partitions.discard("")
    return survey


def check_partitions(snapshot: Snapshot, paths: Iterable[str]) -> Damage:
    def check(path: str) -> Damage:
        try:
            partition = Partition(snapshot.store, path)
            if partition.checksums is None:
                return _check_unsealed(partition)
        except DamagedError as error:
            return {error.name: error.fault}
        found: Damage = {}
        for key, expected in (partition.checksums | {METADATA: checksum_in(path)}).items():
            found |= _check_object(backend, f"{path}/{key}", expected, spared=is_spared(path))
        return found

    backend = snapshot.store.backend
    return {name: fault for found in backend.each(check, paths) for name, fault in found.items()}


def check_published(snapshot: Snapshot) -> Damage:
    """The files that are replaced at stable addresses: `latest/`, the site, a hindcast's pages."""
    found: Damage = {}
    for product in PUBLISHED:
        for name, expected in snapshot.state(product).files.items():
            found |= _check_object(snapshot.store.backend, name, expected, spared=False)
    return found


def _check_object(backend: Backend, name: str, expected: str | None, *, spared: bool) -> Damage:
    found = {}
    for copy in (name, f"{SPARE}/{name}")[: 1 + spared]:
        if (data := backend.read(copy)) is None:
            found[copy] = "missing"
        elif expected not in (None, checksum(data)):
            found[copy] = "damaged"
    return found


def _check_unsealed(partition: Partition) -> Damage:
    """Of format version 1, all that can be known is whether it decodes."""
    load(partition)
    return {}
