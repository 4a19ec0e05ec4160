"""Medians of many short rows with gaps, several times faster than `np.nanmedian`."""

import numpy as np

from currentcast.core.arrays import Floats, Index

MAD_TO_SIGMA = 1.4826


def row_medians(rows: Floats) -> tuple[Floats, Index]:
    """The median of each row's values that are not NaN (NaN if none), and their number."""
    ordered = np.sort(rows, axis=1)  # NaN goes last
    count = np.count_nonzero(ordered == ordered, axis=1)
    start = np.arange(len(rows)) * rows.shape[1]
    flat = ordered.ravel()
    return (flat[start + np.maximum(count - 1, 0) // 2] + flat[start + count // 2]) / 2, count
