"""Other people's quality flags, each read on its own scale and put on QARTOD's."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from currentcast.radar.flags import FAIL, NOT_EVALUATED, PASS, SUSPECT, Flags, grade

OVERALL_FLAGS = ("qcflag", "(qc_|qartod_)?primary_flag(_qc)?", "prim", "provider_flag", "flag")
"""The names under which providers give their overall verdict."""

_QARTOD = {1: PASS, 3: SUSPECT, 4: FAIL}
# The European node and IMOS: 2 is "probably good", and 3 is "bad, though maybe correctable".
_OCEANSITES = {1: PASS, 2: PASS, 3: FAIL, 4: FAIL, 5: PASS, 7: PASS, 8: SUSPECT}
_OCEANSITES |= {ord(str(code)): flag for code, flag in _OCEANSITES.items()}  # SeaDataNet's digits
_MEANINGS = {
    r"^no_|^not_|unknown|missing": NOT_EVALUATED,
    r"bad|fail|reject|invalid": FAIL,
    r"suspect|question|interpolat": SUSPECT,
    r"good|pass|changed|nominal|^valid": PASS,
}
# VFLG bits: disabled, no solution, too fast, invalid, outside the area, poor angular resolution,
# hidden, dubious.
_FAILED_BITS, _BASELINE_BIT = 1 | 8 | 32 | 64 | 128 | 256 | 512 | 4096, 16


def translate(values: NDArray, name: str, attrs: Mapping[str, Any] | None = None) -> Flags:
    """Translate by the flags' CF meanings, or else by the scale that their name suggests."""
    attrs = attrs or {}
    codes, masks = (
        re.findall(r"-?\d+", re.sub(r"\.\d*", "", str(attrs.get(key, ""))))
        for key in ("flag_values", "flag_masks")
    )
    meanings = str(attrs.get("flag_meanings", "")).lower().replace(",", " ").split()
    if masks and not codes:
        bits = np.where(values > 0, values, 0).astype(np.int64)
        verdicts = list(zip(map(int, masks), map(from_words, meanings), strict=False))
        fail, suspect = (
            (bits & sum(mask for mask, verdict in verdicts if verdict == flag)) > 0
            for flag in (FAIL, SUSPECT)
        )
        return grade(values >= 0, fail=fail, suspect=suspect)
    if codes and len(codes) == len(meanings):
        scale = {int(code): from_words(text) for code, text in zip(codes, meanings, strict=True)}
    else:
        scale = _OCEANSITES if re.search("(?i)qcflag|_qc$|quality_control", name) else _QARTOD
    flags = np.full(values.shape, NOT_EVALUATED, np.int8)
    for code, flag in scale.items():
        flags[values == code] = flag
    return flags


def from_vector_flag(bits: NDArray) -> Flags:
    """Translate SeaSonde's VFLG bit mask."""
    mask = np.where(bits > 0, bits, 0).astype(np.int64)
    return grade(True, fail=(mask & _FAILED_BITS) > 0, suspect=(mask & _BASELINE_BIT) > 0)


def from_words(text: str) -> int:
    """The flag that a word such as 'probably_good' or 'FAIL' stands for."""
    found = (flag for words, flag in _MEANINGS.items() if re.search(words, text.lower()))
    return next(found, NOT_EVALUATED)
