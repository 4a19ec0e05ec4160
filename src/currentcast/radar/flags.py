"""The QARTOD flag scale."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from currentcast.core.arrays import Numbers

PASS, NOT_EVALUATED, SUSPECT, FAIL, MISSING = 1, 2, 3, 4, 9

CF_ATTRIBUTES = {
    "flag_values": [PASS, NOT_EVALUATED, SUSPECT, FAIL, MISSING],
    "flag_meanings": "pass not_evaluated suspect fail missing",
}

type Flags = NDArray[np.int8]


def grade(evaluated: ArrayLike, *, fail: ArrayLike, suspect: ArrayLike = False) -> Flags:
    """Turn the outcomes of one test into flags."""
    graded = np.where(fail, np.int8(FAIL), np.where(suspect, np.int8(SUSPECT), np.int8(PASS)))
    return np.where(evaluated, graded, np.int8(NOT_EVALUATED))


def from_provider(given: Numbers) -> Flags:
    """A provider's flags as the outcome of one test; any other code is not evaluated."""
    return grade(
        np.isin(given, (PASS, SUSPECT, FAIL)), fail=given == FAIL, suspect=given == SUSPECT
    )


def overall(flags: Flags) -> Flags:
    """The worst flag along the first axis, among the tests that ran."""
    worst = (flags * (flags != NOT_EVALUATED)).max(axis=0)
    return np.where(worst == 0, np.int8(NOT_EVALUATED), worst)
