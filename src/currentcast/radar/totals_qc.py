"""The QARTOD tests of total vectors, and a spike test that never looks ahead."""

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from currentcast.core.arrays import NO_VECTOR, Degrees, Floats, HourlyVectors, Index, Mask
from currentcast.radar.flags import (
    CF_ATTRIBUTES,
    FAIL,
    MISSING,
    NOT_EVALUATED,
    Flags,
    from_provider,
    grade,
    overall,
)
from currentcast.radar.geometry import cartesian_km
from currentcast.radar.learned_limits import too_fast
from currentcast.radar.limits import CONTEXT_HOURS, QC, TotalLimits
from currentcast.radar.robust import row_medians

TESTS = ("provider", "density", "gdop", "speed", "uncertainty", "spatial_median", "spike")

_NEIGHBOURS, _LEAST_NEIGHBOURS, _NEIGHBOUR_REACH_KM = 8, 3, 15.0
_NEIGHBOUR_MADS = 3.0
_USUAL_HOURS, _LEAST_HOURS = CONTEXT_HOURS - 3, 6
_USUAL_JUMPS = 4.0
_BLOCK_VECTORS = 2**16


def check_totals(totals: xr.Dataset, qc: QC) -> xr.Dataset:
    """Add `flags(test, time, cell)` and their worst, `flag(time, cell)`, to hourly totals.

    A test whose input is absent or NaN is not evaluated. No value is changed.
    """
    limits = qc.totals

    def values(name: str) -> Floats:
        if name not in totals:
            return np.array(np.nan, np.float32)
        return totals[name].transpose("time", "cell").values

    vectors = (values("u") + 1j * values("v")).astype(np.complex64)
    speed, gdop, provider = np.abs(vectors), values("gdop"), values("provider_flag")
    radials, sites = values("n_radials"), values("n_sites")
    error = np.fmax(values("u_error"), values("v_error"))
    flags = np.empty((len(TESTS), *vectors.shape), np.int8)
    flags[0] = from_provider(provider) if limits.provider else NOT_EVALUATED
    flags[1] = grade(
        np.isfinite(radials) | np.isfinite(sites),
        fail=(radials < limits.min_radials) | (sites < limits.min_sites),
    )
    flags[2] = grade(~np.isnan(gdop), fail=gdop > limits.gdop_fail)
    flags[3] = grade(True, fail=speed > limits.speed_fail, suspect=speed > limits.speed_suspect)
    flags[4] = grade(~np.isnan(error), fail=error > limits.error_fail)
    # A vector that failed on its own is no evidence about its neighbours in space or time.
    passed = np.where((flags[:5] == FAIL).any(axis=0), np.complex64(NO_VECTOR), vectors)
    neighbours = _neighbours(totals["lat"].values, totals["lon"].values)
    flags[5], agrees = _spatial_median(vectors, passed, neighbours, limits)
    flags[6] = _spikes(vectors, passed, agrees, limits)
    if limits.learned:
        suspect, fail = too_fast(speed, error, np.isfinite(passed))
        flags[3] = np.maximum(flags[3], grade(True, fail=fail, suspect=suspect))
    flags[:, ~np.isfinite(speed)] = MISSING
    return totals.assign(
        flags=(("test", "time", "cell"), flags, CF_ATTRIBUTES),
        flag=(("time", "cell"), overall(flags), CF_ATTRIBUTES),
    ).assign_coords(test=np.array(TESTS, object))


def _neighbours(lat: Degrees, lon: Degrees) -> Index:
    """Each cell's nearest others, padded with the number of cells."""
    points = cartesian_km(lat, lon)
    ranks = range(2, _NEIGHBOURS + 2)
    return KDTree(points).query(points, k=ranks, distance_upper_bound=_NEIGHBOUR_REACH_KM)[1]


def _spatial_median(
    vectors: HourlyVectors, passed: HourlyVectors, neighbours: Index, limits: TotalLimits
) -> tuple[Flags, Mask]:
    """Flag vectors far from their neighbours' median, and tell which lie close to it.

    The limit grows with the neighbours' own scatter, as in the normalised median test of particle
    image velocimetry, so that a front or the edge of a jet passes.
    """
    distance = np.full(vectors.shape, np.nan, np.float32)
    limit = np.full(vectors.shape, limits.median_fail, np.float32)
    step = max(1, _BLOCK_VECTORS // max(1, vectors.shape[1]))
    for start in range(0, len(vectors), step):
        block = np.pad(passed[start : start + step], ((0, 0), (0, 1)), constant_values=np.nan)
        block[np.isnan(block)] = NO_VECTOR
        hour, cell = np.nonzero(np.isfinite(vectors[start : start + step]))
        around = block.take(neighbours[cell] + (hour * block.shape[1])[:, None])
        (east, count), (north, _) = row_medians(around.real), row_medians(around.imag)
        median = np.where(count >= _LEAST_NEIGHBOURS, east + 1j * north, np.nan)
        hour += start
        distance[hour, cell] = off = np.abs(vectors[hour, cell] - median)
        far = off > limits.median_fail
        mad, _ = row_medians(np.abs(around[far] - median[far, None]))
        limit[hour[far], cell[far]] += _NEIGHBOUR_MADS * mad
    flags = grade(~np.isnan(distance), fail=distance > limit, suspect=distance > limits.median_fail)
    return flags, distance <= limits.median_fail


def _spikes(
    vectors: HourlyVectors, passed: HourlyVectors, agrees: Mask, limits: TotalLimits
) -> Flags:
    """Flag vectors that neither stay where the last hour was nor go on as the last two went.

    The limit grows with the cell's usual jump over the last day, which lets a tidal stream pass.
    It doubles where the neighbours jumped too, as at the onset of a gale, or where the cell has
    been about as fast that day, as when the tide turns abruptly behind an island.
    """
    last, before = _earlier(passed, 1), _earlier(passed, 2)
    jump = np.fmin(np.abs(vectors - last), np.abs(vectors - 2 * last + before))
    hour, cell = np.nonzero(jump > limits.spike_fail)
    past = hour[:, None] - np.arange(1, _USUAL_HOURS + 1)
    usual, count = row_medians(
        np.where(past >= 0, jump[np.maximum(past, 0), cell[:, None]], np.nan)
    )
    limit = limits.spike_fail + np.where(
        count >= _LEAST_HOURS, _USUAL_JUMPS * usual, limits.spike_fail
    )
    recent = np.where(past > 0, passed[np.maximum(past - 1, 0), cell[:, None]], np.nan)
    slower_by = np.abs(vectors[hour, cell, None]) - np.abs(recent)
    seen_before = (slower_by < limits.spike_fail / 2).sum(axis=1) > 1
    suspect, far = np.zeros((2, *vectors.shape), bool)
    suspect[hour, cell] = jump[hour, cell] > limit
    far[hour, cell] = jump[hour, cell] > limit * np.where(agrees[hour, cell] | seen_before, 2, 1)
    # With one earlier hour, either of the two could be the spike.
    fail = far & (np.abs(vectors - before) > limits.spike_fail)
    after_spike = np.zeros_like(suspect)
    after_spike[1:] = suspect[:-1] & (jump[1:] > limits.spike_fail)
    return grade(~np.isnan(jump) & ~after_spike, fail=fail, suspect=suspect)


def _earlier(vectors: HourlyVectors, hours: int) -> HourlyVectors:
    shifted = np.full_like(vectors, np.nan)
    shifted[hours:] = vectors[:-hours]
    return shifted
