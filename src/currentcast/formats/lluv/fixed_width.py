"""Numbers that stand in aligned columns, read by array arithmetic on their characters.

Parsing is most of the cost of a radial file, and this is several times faster than `np.loadtxt`.
The results are the same to the bit: both round an exact decimal once.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_SPACE, _MINUS, _POINT, _ZERO = b" -.0"
_EXACT_DIGITS = 15
_POWERS = 10.0 ** np.arange(_EXACT_DIGITS + 1)
_FROM_RIGHT = np.arange(_EXACT_DIGITS, 0, -1, dtype=np.uint8)[:, None]


class _Plan(NamedTuple):
    places: NDArray[np.intp]  # the characters of the wanted columns, each from the gap before it
    worth: NDArray[np.float64]  # (column, character): the power of ten that a digit there counts
    firsts: NDArray[np.intp]  # where each column starts among the characters
    lasts: NDArray[np.intp]


def read_aligned(rows: bytes, used: list[int]) -> NDArray[np.float64] | None:
    """The columns `used` of lines of numbers, as (column, row).

    None unless, in every line, they are plain decimals that end where those of the first line do.
    """
    width = rows.find(b"\n") + 1
    if not width or len(rows) % width:
        return None
    ends = tuple(word.end() for word in re.finditer(rb"\S+", rows[:width]))
    grid = np.frombuffer(rows, np.uint8).reshape(-1, width)
    if (plan := _plan(ends, tuple(used))) is None or (grid[:, -1] != grid[0, -1]).any():
        return None
    chars = grid.T[plan.places]
    digits = chars - _ZERO
    solid, point, minus, blank = digits < 10, chars == _POINT, chars == _MINUS, chars == _SPACE
    digits *= solid
    ends_well = solid[plan.lasts].all() and (grid.T[plan.places[plan.lasts] + 1] <= _SPACE).all()
    solid |= point
    # Spaces, at most one minus, then digits: once a number has begun, only digits may follow.
    broken = ~(blank[:-1] | solid[1:])
    broken[plan.lasts[:-1]] = False
    whole = blank[plan.firsts].all() and (solid | minus | blank).all()
    if not (ends_well and whole) or broken.any():
        return None
    values = plan.worth @ digits.astype(np.float64)  # in which a point stands as a zero
    for column, first, last in zip(values, plan.firsts, plan.lasts, strict=True):
        if (points := point[first:last]).any():
            if points.view(np.uint8).sum(axis=0, dtype=np.uint8).max() > 1:
                return None
            decimals = (points * _FROM_RIGHT[first - last :]).max(axis=0)
            unit = _POWERS[decimals]
            column -= 9 * np.floor(column / (10 * unit)) * unit * (decimals > 0)
            column /= unit
        np.negative(column, out=column, where=minus[first:last].any(axis=0))
    return values


@lru_cache(maxsize=64)
def _plan(ends: tuple[int, ...], used: tuple[int, ...]) -> _Plan | None:
    spans = [range(ends[n - 1] if n else 0, ends[n]) for n in used]
    if max(map(len, spans)) > _EXACT_DIGITS + 1:
        return None
    lasts = np.cumsum([len(span) for span in spans]) - 1
    firsts = np.append(0, lasts[:-1] + 1)
    worth = np.zeros((len(used), lasts[-1] + 1))
    for row, first, last in zip(worth, firsts, lasts, strict=True):
        row[first : last + 1] = _POWERS[last - first :: -1]
    return _Plan(np.concatenate(spans), worth, firsts, lasts)
