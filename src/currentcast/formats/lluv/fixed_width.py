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


class _Plan(NamedTuple):
    places: NDArray[np.intp]  # the characters of the wanted columns, each from the gap before it
    worth: NDArray[np.float64]  # (column, character): the power of ten that a digit there counts
    divisor: NDArray[np.float64]
    firsts: NDArray[np.intp]  # where each column starts among the characters
    lasts: NDArray[np.intp]
    points: NDArray[np.intp]


def read_aligned(rows: bytes, used: list[int]) -> NDArray[np.float64] | None:
    """The columns `used` of lines of numbers, as (column, row).

    None unless, in every line, they are plain decimals that end and have their points where those
    of the first line do.
    """
    width = rows.find(b"\n") + 1
    if not width or len(rows) % width:
        return None
    words = re.finditer(rb"\S+", rows[:width])
    layout = tuple((word.end(), word[0][::-1].find(b".")) for word in words)
    grid = np.frombuffer(rows, np.uint8).reshape(-1, width)
    if (plan := _plan(layout, tuple(used))) is None or (grid[:, -1] != grid[0, -1]).any():
        return None
    chars = grid.T[plan.places]
    digits = chars - _ZERO
    solid, minus, blank = digits < 10, chars == _MINUS, chars == _SPACE
    digits *= solid
    ends_well = solid[plan.lasts].all() and (grid.T[plan.places[plan.lasts] + 1] <= _SPACE).all()
    solid[plan.points] = chars[plan.points] == _POINT
    # Spaces, at most one minus, then digits: once a number has begun, only digits may follow.
    broken = ~(blank[:-1] | solid[1:])
    broken[plan.lasts[:-1]] = False
    whole = solid[plan.points].all() and blank[plan.firsts].all() and (solid | minus | blank).all()
    if not (ends_well and whole) or broken.any():
        return None
    values = plan.worth @ digits.astype(np.float64) / plan.divisor
    for column, first, last in zip(values, plan.firsts, plan.lasts, strict=True):
        np.negative(column, out=column, where=minus[first:last].any(axis=0))
    return values


@lru_cache(maxsize=64)
def _plan(layout: tuple[tuple[int, int], ...], used: tuple[int, ...]) -> _Plan | None:
    """`layout` gives each column's end and its number of decimals (-1 without a point)."""
    spans = [range(layout[n - 1][0] if n else 0, layout[n][0]) for n in used]
    if max(map(len, spans)) > _EXACT_DIGITS + 2:
        return None
    lasts = np.cumsum([len(span) for span in spans]) - 1
    firsts = np.append(0, lasts[:-1] + 1)
    decimals = np.array([layout[n][1] for n in used])
    points = (lasts - decimals)[decimals >= 0]
    worth = np.zeros((len(used), lasts[-1] + 1))
    for row, first, last in zip(worth, firsts, lasts, strict=True):
        figures = np.setdiff1d(np.arange(first, last + 1), points)
        row[figures] = 10.0 ** np.arange(len(figures))[::-1]
    divisor = 10.0 ** np.maximum(decimals, 0)[:, None]
    return _Plan(np.concatenate(spans), worth, divisor, firsts, lasts, points)
