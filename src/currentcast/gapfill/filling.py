"""Gap filling of totals: every value is marked measured, filled or missing, and has an error."""

import numpy as np
import xarray as xr
from scipy.spatial.distance import cdist

from currentcast.core.arrays import NO_VECTOR, Floats, HourlyVectors, Hours, Positions
from currentcast.core.errors import InputError
from currentcast.core.rows import mean_rows, sort_rows
from currentcast.core.timesteps import nearest_hour
from currentcast.gapfill import patches
from currentcast.gapfill.covariance import interpolate, typical_correlation
from currentcast.gapfill.errors import REACH_HOURS, expected_error
from currentcast.gapfill.gaussian import fill_gaussian, positions_km, spacing_km
from currentcast.gapfill.patches import RECORD_HOURS
from currentcast.radar.flags import FAIL

__all__ = ["MEASURED", "REACH_HOURS", "RECORD_HOURS", "fill_gaps"]

METHODS = ("covariance", "gaussian")
LEAST_HOURS = 6  # with fewer hours of data there is no covariance to learn
MEASURED, FILLED, MISSING = range(3)
_ATTRIBUTES: dict[str, dict] = {
    "u": {"standard_name": "surface_eastward_sea_water_velocity", "units": "m s-1"},
    "v": {"standard_name": "surface_northward_sea_water_velocity", "units": "m s-1"},
    "error": {"long_name": "expected RMS vector error of a filled value", "units": "m s-1"},
    "status": {
        "long_name": "origin of the value",
        "flag_values": [MEASURED, FILLED, MISSING],
        "flag_meanings": "measured filled missing",
    },
}


def fill_gaps(
    totals: xr.Dataset, *, method: str = "covariance", hours: slice | None = None
) -> xr.Dataset:
    """Fill the gaps in `u, v (time, cell)`, at all their times or only those in the slice `hours`.

    The result has the same times and cells, with `u`, `v`, `status` (0 measured, 1 filled,
    2 missing) and `error`: a filled vector's expected RMS error in m/s, 0 for a measured one.
    Measured values never change. A vector that is flagged as failed counts as a gap.
    """
    if method not in METHODS:
        raise InputError(f"no way of filling gaps is called {method}; use {' or '.join(METHODS)}")
    totals = _currents(totals)
    asked = totals if hours is None else totals.sel(time=hours)
    u, v = _passed(asked)
    measured = np.isfinite(u)
    error = np.where(measured, np.float32(0), np.float32(np.nan))
    stamps, wanted = _nearest_hours(totals), _nearest_hours(asked)
    positions = np.nan_to_num(positions_km(totals["lat"].values, totals["lon"].values))
    first, last = int(stamps.min(initial=2**40)), int(stamps.max(initial=0))
    with_gaps = np.unique(wanted[~measured.all(axis=1)])
    for kept, solved, learned in patches.in_time(with_gaps, first, last):
        window = slice(solved.start - learned.start, solved.stop - learned.start)
        values, errors = _estimate(_hourly(totals, stamps, learned), positions, window, method)
        rows = np.flatnonzero((wanted >= kept.start) & (wanted < kept.stop))
        source = wanted[rows] - solved.start
        for result, estimate in ((u, values.real), (v, values.imag), (error, errors)):
            result[rows] = np.where(measured[rows], result[rows], estimate[source])
    status = np.full(u.shape, MISSING, np.int8)
    status[np.isfinite(u)], status[measured] = FILLED, MEASURED
    fields = {"u": u, "v": v, "error": error, "status": status}
    return xr.Dataset(
        {name: (("time", "cell"), x, _ATTRIBUTES[name]) for name, x in fields.items()},
        asked["u"].coords,
    )


def _currents(totals: xr.Dataset) -> xr.Dataset:
    if not {"u", "v", "time", "lat", "lon"} <= set(totals.variables) or any(
        set(totals[name].dims) != {"time", "cell"} for name in "uv"
    ):
        raise InputError("gap filling needs totals: u and v on (time, cell), with lat and lon")
    flags = [name for name in ("flag", "provider_flag") if name in totals]
    return totals[["u", "v", *flags[:1]]].transpose("time", "cell")


def _passed(totals: xr.Dataset) -> tuple[Floats, Floats]:
    """Copies of u and v, both NaN wherever either is missing or the vector failed."""
    u, v, *flag = (variable.values for variable in totals.data_vars.values())
    good = np.isfinite(u) & np.isfinite(v) & (flag[0] != FAIL if flag else True)
    return np.where(good, u, np.nan), np.where(good, v, np.nan)


def _nearest_hours(totals: xr.Dataset) -> Hours:
    return nearest_hour(totals["time"].values).astype("M8[h]").astype(np.int64)


def _hourly(totals: xr.Dataset, stamps: Hours, hours: range) -> HourlyVectors:
    """u + iv on (hour, cell), averaged over the records of each hour."""
    rows = np.flatnonzero((stamps >= hours.start) & (stamps < hours.stop))
    order, starts = sort_rows(stamps[rows])
    u, v = (mean_rows(values, starts) for values in _passed(totals.isel(time=rows[order])))
    result = np.full((len(hours), u.shape[1]), NO_VECTOR, np.complex64)
    places = stamps[rows[order[starts]]] - hours.start
    result.real[places], result.imag[places] = u, v
    return result


def _estimate(
    values: HourlyVectors, positions: Positions, window: slice, method: str
) -> tuple[HourlyVectors, Floats]:
    """The hours of `window`, filled, and their errors; both NaN where nothing supports a value."""
    filled = values[window].copy()
    errors = np.full(filled.shape, np.nan, np.float32)
    seen = np.isfinite(values)
    if not seen[window].any():
        return filled, errors
    short = seen.any(axis=1).sum() < LEAST_HOURS
    # A cell that a whole record never saw may be land, or out of the radars' sight.
    used = np.flatnonzero(seen.any(axis=0) | short)
    spacing = spacing_km(positions)
    if short or method == "gaussian":
        filled[:, used] = fill_gaussian(filled[:, used], positions[used], spacing)
    for patch, own in patches.in_space(positions[used]):
        cells, core = used[patch], used[patch[:own]]
        record, present = values.take(cells, axis=1), seen[window].take(cells, axis=1)
        if not present.any():
            continue
        apart = (cdist(positions[cells], positions[cells]) / spacing).astype(np.float32)
        if short or method == "gaussian":
            between = typical_correlation(apart) * np.nanvar(record)
            errors[:, core] = expected_error(present, between, None)[:, :own]
        else:
            estimate = interpolate(record, apart, window)
            filled[:, core] = estimate.values[:, :own]
            error = expected_error(present, estimate.between, estimate.autocorrelation)
            errors[:, core] = error[:, :own]
    unsupported = np.isnan(errors) | np.isnan(filled)
    filled[unsupported], errors[unsupported] = NO_VECTOR, np.nan
    return filled, errors
