"""The hourly axis on which the forecast works: whole hours since 1970, and complex vectors."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from currentcast.core.arrays import (
    NO_VECTOR,
    HourlyVectors,
    Hours,
    Index,
    Mask,
    Times,
    Vectors,
    Windows,
)
from currentcast.core.timesteps import HORIZON_HOURS

LEADS = np.arange(1, HORIZON_HOURS + 1)


def to_hours(times: ArrayLike) -> Hours:
    """Hours since 1970, rounded down."""
    return np.asarray(times, "datetime64[ns]").astype("datetime64[h]").astype(np.int64)


def to_times(hours: ArrayLike) -> Times:
    return np.asarray(hours).astype("datetime64[h]").astype("datetime64[ns]")


def vectors(dataset: xr.Dataset, *dims: str) -> Vectors:
    """u + iv on `dims`."""
    u, v = (dataset[name].variable.transpose(*dims).values for name in "uv")
    result = np.empty(u.shape, np.complex64)
    result.real, result.imag = u, v
    np.copyto(result, NO_VECTOR, where=~(np.isfinite(u) & np.isfinite(v)))
    return result


def hourly(totals: xr.Dataset, first: int, last: int, cells: int) -> HourlyVectors:
    """The first `cells` cells from hour `first` to `last`, NaN wherever `totals` has nothing."""
    hours = to_hours(totals["time"].values)
    rows = np.flatnonzero((hours >= first) & (hours <= last))
    if len(rows) == len(hours) == last - first + 1 and totals.sizes["cell"] == cells:
        return vectors(totals, "time", "cell")
    part = vectors(totals[["u", "v"]].isel(time=rows, cell=slice(cells)), "time", "cell")
    result = np.full((last - first + 1, cells), NO_VECTOR, np.complex64)
    result[hours[rows] - first, : part.shape[1]] = part
    return result


def last_seen(seen: Mask, axis: int = 0) -> Index:
    """Index along `axis` of the latest True so far; −1 before the first."""
    shape = [1] * seen.ndim
    shape[axis] = -1
    index = np.arange(seen.shape[axis], dtype=np.int32).reshape(shape)
    return np.maximum.accumulate(np.where(seen, index, np.int32(-1)), axis=axis)


def carry_forward(values: Windows, seen: Mask, fade_hours: float) -> Windows:
    """Give the hours not `seen` in (window, hour, column) the last value, fading to zero."""
    last = last_seen(seen, axis=1)
    result = values.copy()
    window, hour = np.nonzero(~seen)
    source = last[window, hour]
    fade = np.exp((source - hour) / fade_hours)[:, None]
    result[window, hour] = np.where(source[:, None] < 0, 0, values[window, source] * fade)
    return result


def evenly_spaced[T: np.generic](items: NDArray[T], most: int) -> NDArray[T]:
    """At most `most` of `items`, evenly spaced."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]
