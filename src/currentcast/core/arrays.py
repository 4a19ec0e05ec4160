"""The arrays that modules pass to each other. A vector is complex, u + iv, and NaN in a gap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Numbers = NDArray[Any]  # real or complex
type Mask = NDArray[np.bool_]
type Index = NDArray[np.intp]
type Hours = NDArray[np.int64]  # whole hours: since an epoch, or an age
type Times = NDArray[np.datetime64]  # UTC
type Degrees = NDArray[Any]  # (point,): latitudes, longitudes or bearings
type Positions = NDArray[np.float64]  # (point, 3): km from the Earth's centre
type Heights = NDArray[np.floating]  # (time, buoy or point): significant wave height in m
type Vectors = NDArray[np.complex64]  # on the axes that a comment or docstring gives
type HourlyVectors = NDArray[np.complex64]  # (hour, cell)
type Forecasts = NDArray[np.complex64]  # (issue, lead, cell)
type Amplitudes = NDArray[np.complex64]  # (..., mode): of complex EOFs
type Windows = NDArray[np.complex64]  # (window, hour, series): one window an issue time

NO_VECTOR = complex(np.nan, np.nan)


def as_pairs(vectors: Numbers) -> NDArray[np.float32]:
    """Complex (..., n) as real (..., 2n), without a copy if it is contiguous complex64."""
    return np.ascontiguousarray(vectors, np.complex64).view(np.float32)


def from_pairs(pairs: Floats) -> Vectors:
    """Undo `as_pairs`."""
    return np.ascontiguousarray(pairs, np.float32).view(np.complex64)


def real_times_complex(real: Floats, vectors: Numbers) -> Vectors:
    """`real @ vectors` in single precision, at the cost of a real product."""
    return from_pairs(real.astype(np.float32, copy=False) @ as_pairs(vectors))
