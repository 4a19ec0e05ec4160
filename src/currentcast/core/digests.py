"""Fingerprints, to tell whether anything changed. Stores keep them, so they must stay the same."""

from hashlib import blake2b

import numpy as np


def digest(*parts: object) -> str:
    """A short fingerprint of arrays and plain values."""
    hasher = blake2b(digest_size=8)
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind not in "OUT":
            hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hasher.update(repr(part.tolist() if isinstance(part, np.ndarray) else part).encode())
    return hasher.hexdigest()
