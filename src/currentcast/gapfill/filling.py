"""Gap filling of totals: every value is marked measured, filled or missing, and has an error."""

import numpy as np
import xarray as xr

from currentcast.gapfill.gaussian import fill_gaussian, positions_km

RECORD_HOURS = 360
REACH_HOURS = 12


def fill_gaps(
    totals: xr.Dataset, *, method: str = "covariance", hours: slice | None = None
) -> xr.Dataset:
    """Fill `totals`, or only its times in the slice `hours`."""
    if hours is not None:
        totals = totals.sel(time=hours)
    values = totals["u"].values + 1j * totals["v"].values
    filled = fill_gaussian(values, positions_km(totals["lat"].values, totals["lon"].values))
    status = np.where(np.isfinite(values), 0, np.where(np.isfinite(filled), 1, 2)).astype(np.int8)
    error = np.array([0, np.nanstd(values), np.nan], np.float32)[status]
    fields = {"u": filled.real, "v": filled.imag, "error": error, "status": status}
    return xr.Dataset({k: (("time", "cell"), x) for k, x in fields.items()}, totals["u"].coords)
