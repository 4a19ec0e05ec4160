"""Rows of a table that share a time: their mean, or the newest of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Rows = NDArray[Any]  # (row, ...)
type RowIndex = NDArray[np.intp]


def sort_rows(*keys: Rows) -> tuple[RowIndex, RowIndex]:
    """The stable order by `keys`, and the places in it where each run of equal keys starts."""
    # As whole numbers, so that NaT equals NaT. Positive floats keep their order.
    table = np.column_stack([key.view(np.int64) if key.itemsize == 8 else key for key in keys])
    order = np.lexsort(table.T[::-1])
    changes = (table[order[1:]] != table[order[:-1]]).any(axis=1)
    return order, np.flatnonzero(np.append(order.size > 0, changes))


def mean_rows(values: Rows, starts: RowIndex) -> Rows:
    """The mean of each run of rows, over the values that are present; NaN where none is."""
    if len(starts) == len(values):
        return values
    present = np.isfinite(values)
    total = np.add.reduceat(np.where(present, values, 0), starts)
    with np.errstate(invalid="ignore"):
        return total / np.add.reduceat(present, starts, dtype=np.float32)


def newest_rows(values: Rows, starts: RowIndex) -> Rows:
    """The last row of each run of rows, with its gaps filled from the rows before it."""
    lengths = np.diff(starts, append=len(values))
    newest = values[starts + lengths - 1]
    for back in range(1, lengths.max(initial=0) if values.dtype.kind == "f" else 0):
        runs = np.flatnonzero(lengths > back)
        earlier = values[(starts + lengths - 1 - back)[runs]]
        newest[runs] = np.where(np.isnan(newest[runs]), earlier, newest[runs])
    return newest
