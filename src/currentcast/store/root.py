"""The root of the manifest: the format version, the region, and each product's shards and state."""

import json
from typing import Any

from currentcast.core.errors import DamagedError, StoreError
from currentcast.store.backend import ROOT, SPARE, Backend
from currentcast.store.catalogue import PRODUCTS
from currentcast.store.checksums import NAME, checksum

type Root = dict[str, Any]  # as in the file

FORMAT_VERSION = 2


def to_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, allow_nan=False).encode()


def empty_root(region: str | None) -> Root:
    return {"format_version": FORMAT_VERSION, "region": region, "products": {}}


def encode_root(root: Root) -> bytes:
    return to_json(root | {"checksum": checksum(to_json(root))})


def decode_root(backend: Backend, data: bytes, name: str = ROOT) -> Root:
    try:
        root = json.loads(data)
        version, expected = root["format_version"], root.pop("checksum", None)
        # Version 1 had no checksum.
        whole = expected == checksum(to_json(root)) or (version, expected) == (1, None)
        newer, _ = version > FORMAT_VERSION, root["products"]
    except ValueError, TypeError, KeyError:
        whole = newer = False
    if newer:
        raise StoreError(
            f"{backend.label}: format version {version} is newer than this currentcast's "
            f"({FORMAT_VERSION}); upgrade currentcast"
        )
    if not whole and not holds_products(backend):
        raise StoreError(f"{backend.label}: its {name} is not currentcast's; choose another place")
    if not whole:
        raise DamagedError(backend.label, name, "damaged")
    return root


def read_root(backend: Backend) -> Root | None:
    """The root, or None for a store that has not been begun."""
    data = backend.read_root()
    if data is None and holds_products(backend):
        data = backend.read_checked(ROOT, None)  # lost, unless another run has just begun it
    return None if data is None else decode_root(backend, data)


def holds_products(backend: Backend) -> bool:
    """Whether a store was ever written here. The root is written before anything else."""
    folders = set(backend.names("")) & {*PRODUCTS, SPARE}
    return any(name == ROOT or NAME.fullmatch(name) for f in folders for name in backend.names(f))
