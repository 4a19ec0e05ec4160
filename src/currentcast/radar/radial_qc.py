"""The QARTOD tests of radials (201 to 209), and a screen of signal quality.

A site measures in the same range and bearing bins every hour, so its files are checked in blocks:
the bins' neighbours and land are found once, and each test is one array operation for the block.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from currentcast.core.arrays import Degrees, Floats, Index, Mask, Numbers
from currentcast.radar.flags import FAIL, NOT_EVALUATED, Flags, from_provider, grade
from currentcast.radar.geometry import KM_PER_DEGREE, mean_bearing, wrapped
from currentcast.radar.limits import QC, RadialLimits
from currentcast.radar.radials import TESTS, Radials, joined
from currentcast.radar.robust import MAD_TO_SIGMA, row_medians

type OnLand = Callable[[NDArray[np.float64], NDArray[np.float64]], Mask]  # of lat and lon

# VFLG bits: disabled point, no solution, invalid solution, outside the valid area, hidden, dubious.
INVALID_BITS = 1 | 8 | 64 | 128 | 512 | 4096

_BLOCK_FILES = 48
_WINDOW_VALUES = 2**18  # neighbours sorted at once: they stay in the cache
_ROUNDING = 1e-6  # so that a value on its limit is judged as in exact arithmetic


def check_radials(
    files: Sequence[Radials],
    qc: QC,
    *,
    on_land: OnLand | None = None,
    earlier: Sequence[Radials] = (),
) -> list[Radials]:
    """Return the files, in their order, with flags. They may be of any sites and hours.

    `earlier` holds the files of the RADIAL_CONTEXT_HOURS before. Only their values are used,
    so the flags do not depend on how a record is split into calls.
    """
    series: dict[tuple, list[Radials]] = defaultdict(list)
    for file in (*earlier, *files):
        series[file.site, file.pattern, _range_step_km(file)].append(file)
    new = {id(file) for file in files}
    flags: dict[int, Flags] = {}
    for (site, _, step_km), members in series.items():
        members.sort(key=lambda file: file.time)
        limits = qc.for_site(site)
        before = _hour_before(members)
        targets = [n for n, file in enumerate(members) if id(file) in new]
        for start in range(0, len(targets), _BLOCK_FILES):
            chain = [np.array(targets[start : start + _BLOCK_FILES])]
            for _ in range(limits.stuck_hours - 1):
                chain.append(before[chain[-1]])
            block = _check_block(members, np.array(chain), step_km, limits, on_land)
            flags.update(zip((id(members[n]) for n in chain[0]), block, strict=True))
    return [replace(file, flags=flags[id(file)]) for file in files]


def _range_step_km(file: Radials) -> float:
    if file.range_step_km:
        return file.range_step_km
    steps = np.diff(np.unique(file.range_km.round(2)))
    return max(round(float(np.median(steps)), 1), 0.3) if len(steps) else 1.0


def _hour_before(files: list[Radials]) -> Index:
    """For each file, the one stamped nearest to an hour earlier, or -1; and a last -1 for -1."""
    minutes = np.array([file.time for file in files], "M8[s]").astype(float) / 60
    nearest = np.searchsorted((minutes[1:] + minutes[:-1]) / 2, minutes - 60)
    return np.append(np.where(np.abs(minutes[nearest] - minutes + 60) < 30, nearest, -1), -1)


def _check_block(
    members: list[Radials],
    chain: Index,
    step_km: float,
    limits: RadialLimits,
    on_land: OnLand | None,
) -> list[Flags]:
    """Flag the files chain[0]; chain[n] holds the files of n hours before each."""
    involved = np.unique(chain[chain >= 0])
    files = [members[n] for n in involved]
    chain = np.where(chain >= 0, np.searchsorted(involved, chain), -1)
    sizes = [len(file) for file in files]
    owner = np.repeat(np.arange(len(files)), sizes)
    velocity, bearing = joined(files, "velocity"), joined(files, "bearing") % 360
    polar = np.rint([joined(files, "range_km") * 100, bearing * 10]).astype(np.int64)
    _, first, bins = np.unique(polar[0] * 4096 + polar[1], return_index=True, return_inverse=True)
    # The last row and column stay empty, for the index -1 of "no such file" and "no such bin".
    shape = (len(files) + 1, len(first) + 1)
    slot = owner * shape[1] + bins
    with np.errstate(invalid="ignore"):  # a metric file has several rows in a bin
        totals = np.bincount(slot, velocity, shape[0] * shape[1])
        values = (totals / np.bincount(slot, minlength=totals.size)).astype(np.float32)

    flags: dict[str, Flags | np.int8] = dict.fromkeys(TESTS, np.int8(NOT_EVALUATED))
    size = np.abs(velocity) - _ROUNDING
    flags["speed"] = grade(True, fail=size > limits.speed_fail, suspect=size > limits.speed_suspect)
    invalid = (joined(files, "vector_flag") & INVALID_BITS) != 0
    if on_land and limits.land and len(first):
        lat, lon = joined(files, "lat")[first], joined(files, "lon")[first]
        invalid |= _inland(lat, lon, on_land, limits.land_margin_km)[bins]
    flags["location"] = grade(True, fail=invalid)
    neighbours = _neighbours(polar[0, first] / 100 / step_km, polar[1, first] / 10, limits, step_km)
    flags["spatial_median"] = _spatial_median(velocity, values, owner, bins, neighbours, limits)
    past = np.full((len(chain) - 1, len(files)), -1)
    past[:, chain[0]] = chain[1:]
    past_slots = past[:, owner] * shape[1] + bins
    spike = np.zeros(values.size, bool)
    spike[slot[(flags["speed"] == FAIL) | (flags["spatial_median"] == FAIL)]] = True
    previous = values[past_slots]
    flags["temporal_gradient"] = _gradient(velocity, previous[0], spike[past_slots[0]], limits)
    drift = np.abs(previous - velocity).max(axis=0)
    flags["stuck"] = grade(drift == drift, fail=drift < limits.stuck_resolution)

    stacked = np.array(np.broadcast_arrays(*flags.values()))
    ends = np.cumsum(sizes)
    checked = []
    for n in chain[0]:
        rows = slice(ends[n] - sizes[n], ends[n])
        for test, flag in _file_tests(files[n], invalid[rows], limits).items():
            stacked[TESTS.index(test), rows] = flag
        checked.append(stacked[:, rows])
    return checked


def _inland(lat: Numbers, lon: Numbers, on_land: OnLand, margin_km: float) -> Mask:
    """Whether there is land at each point, and at the margin north, south, east and west of it."""
    inland = np.array(on_land(lat, lon), bool)
    step = margin_km / KM_PER_DEGREE
    for north, east in ((step, 0), (-step, 0), (0, step), (0, -step)):
        if inland.any():
            here = lat[inland]
            inland[inland] = on_land(here + north, lon[inland] + east / np.cos(np.radians(here)))
    return inland


def _neighbours(
    range_cells: Floats, bearing: Degrees, limits: RadialLimits, step_km: float
) -> NDArray[np.int32]:
    """Each bin's neighbours within the limits' window, itself first, padded with -1."""
    reach = np.array([limits.median_range_cells + 0.011 / step_km, limits.median_degrees + 0.11])
    points = np.column_stack([np.abs(range_cells), bearing % 360]) / reach
    tree = KDTree(points, boxsize=[0, 360 / reach[1]])  # bearing wraps round, range does not
    pairs = tree.query_pairs(1, p=np.inf, output_type="ndarray").astype(np.int32)
    own = np.arange(len(points), dtype=np.int32)
    centre = np.concatenate([own, pairs[:, 0], pairs[:, 1]])
    other = np.concatenate([own, pairs[:, 1], pairs[:, 0]])
    # Stable sorts of 16-bit numbers are radix sorts.
    order = np.argsort(centre.astype(np.min_scalar_type(len(points))), kind="stable")
    count = np.bincount(centre, minlength=len(points))
    table = np.full((len(points), count.max(initial=1)), -1, np.int32)
    table[np.arange(table.shape[1]) < count[:, None]] = other[order]
    return table


def _spatial_median(
    velocity: Floats,
    values: Floats,
    owner: Numbers,
    bins: Numbers,
    neighbours: Numbers,
    limits: RadialLimits,
) -> Flags:
    """QARTOD 205. Where the neighbours differ as much among themselves, a radial is suspect."""
    flags = np.empty(len(velocity), np.int8)
    start_of_file = (owner * (len(neighbours) + 1)).astype(np.int32)
    step = max(1, _WINDOW_VALUES // neighbours.shape[1])
    for start in range(0, len(velocity), step):
        rows = slice(start, start + step)
        window = values.take(neighbours[bins[rows]] + start_of_file[rows, None])
        median, count = row_medians(window)
        distance = np.abs(velocity[rows] - median)
        far = distance > limits.median_fail + _ROUNDING
        mad, _ = row_medians(np.abs(window[far] - median[far, None]))
        fail = far.copy()
        fail[far] = distance[far] > limits.median_spreads * MAD_TO_SIGMA * mad
        flags[rows] = grade(count > 1, fail=fail, suspect=far)
    return flags


def _gradient(velocity: Floats, previous: Floats, after_spike: Mask, limits: RadialLimits) -> Flags:
    """QARTOD 206. The way back from a spike says nothing about the value that follows it."""
    change = np.abs(velocity - previous) + _ROUNDING
    fail, suspect = change >= limits.gradient_fail, change >= limits.gradient_suspect
    excused = after_spike & (fail | suspect) & limits.gradient_skips_spikes
    return grade((change == change) & ~excused, fail=fail, suspect=suspect)


def _file_tests(file: Radials, invalid: Mask, limits: RadialLimits) -> dict[str, Flags]:
    """QARTOD 201, 204 and 207, which judge a whole file, and the tests of optional columns."""
    count = len(file) - np.count_nonzero(invalid)
    flags = {
        "syntax": grade(True, fail=not file.sound),
        "count": grade(True, fail=count < limits.count_fail, suspect=count <= limits.count_suspect),
    }
    if limits.bearing_reference is not None:
        off = abs(wrapped(mean_bearing(file.bearing) - limits.bearing_reference))
        flags["mean_bearing"] = grade(
            off == off, fail=off >= limits.bearing_fail, suspect=off >= limits.bearing_suspect
        )
    if limits.provider and (given := file.provider_flag) is not None:
        flags["provider"] = from_provider(given)
    margins = [
        sign * (values - limit)
        for values, limit, sign in (
            (file.snr_db, limits.snr_fail_db, 1),
            (file.peak_db, limits.peak_fail_db, 1),
            (file.width_degrees, limits.width_fail_degrees, -1),
        )
        if values is not None
    ]
    if margins:
        least = np.fmin.reduce(margins)
        flags["signal"] = grade(least == least, fail=least < 0)
    return flags
