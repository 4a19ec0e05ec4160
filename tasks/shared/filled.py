"""The region's gap filling of a training period, which knows nothing of later hours."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from currentcast.config.region import Fill
from currentcast.core.digests import digest
from currentcast.core.timesteps import HOUR, MONTH, hour_of, month_of
from currentcast.gapfill.filling import MEASURED, REACH_HOURS, RECORD_HOURS, fill_gaps
from currentcast.store.catalogue import FILLED
from currentcast.store.history import span
from currentcast.store.manifest import Snapshot
from currentcast.store.series import read_series


def fill_settings(settings: Fill, snapshot: Snapshot) -> str:
    """What all of `filled` depends on. A short record is filled again each time that it doubles."""
    first, last = span(snapshot)
    return digest(settings, int(np.log2(1 + min((last - first) / HOUR, RECORD_HOURS) / 24)))


def filled_months(snapshot: Snapshot, settings: Fill, totals: xr.Dataset) -> Iterator[xr.Dataset]:
    """The totals, filled: from `filled` where it was made of them alone, and otherwise anew."""
    first, last = map(hour_of, totals["time"].values[[0, -1]])
    usable = snapshot.state(FILLED).settings == fill_settings(settings, snapshot)
    nothing_later = last >= span(snapshot)[1]
    for month in np.arange(month_of(first), month_of(last) + MONTH):
        hours = slice(hour_of(month), hour_of(month + MONTH) - HOUR)
        reach = max(hours.stop + REACH_HOURS * HOUR, first + RECORD_HOURS * HOUR)
        stored = None
        if usable and (nothing_later or reach <= last):
            stored = _stored(snapshot, month, totals.sel(time=hours))
        yield fill_gaps(totals, method=settings.method, hours=hours) if stored is None else stored


def _stored(snapshot: Snapshot, month: np.datetime64, totals: xr.Dataset) -> xr.Dataset | None:
    """A month of `filled`, if its measured values are exactly those of these totals."""
    filled = read_series(snapshot.store, FILLED, snapshot.entries(FILLED, month, month))
    if filled is None:
        return None
    filled = filled.reindex(time=totals["time"], cell=totals["cell"])
    measured = filled["u"].where(filled["status"] == MEASURED).values
    return filled if np.array_equal(measured, totals["u"].values, equal_nan=True) else None
