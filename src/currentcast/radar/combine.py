"""Total vectors from radials, by unweighted least squares.

Each radial near a cell gives one equation, velocity = u sin(heading) + v cos(heading). The sums
of the normal equations are linear in the radials, so one sparse product of a site's geometry
(cells by bins) with its radials (bins by hours) forms them for all cells and hours at once.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.spatial import KDTree

from currentcast.core.arrays import Degrees, Floats, Index, Mask, Numbers
from currentcast.core.timesteps import HOUR
from currentcast.radar.flags import FAIL
from currentcast.radar.geometry import cartesian_km, cell_coordinates, mean_bearing, position_keys
from currentcast.radar.limits import QC
from currentcast.radar.radials import Radials, joined

_BLOCK_HOURS = 48
_FIELDS = ("u", "v", "gdop", "n_radials", "n_sites", "u_error", "v_error")
_HEALTH = ("count", "share_failed", "mean_bearing", "misfit")

type Usable = tuple[Radials, Mask]  # a file, and its rows that did not fail


def combine(
    files: Sequence[Radials], lat: Degrees, lon: Degrees, *, radius_km: float, qc: QC
) -> xr.Dataset:
    """Hourly totals on the given cells, and each site's health, from the first hour to the last.

    Failed radials and excluded sites are left out. A vector is solved wherever two sites meet;
    `check_totals` then judges its geometry. `count` is a site's radials that did not fail and
    `misfit` their rms distance from the totals that they went into.
    """
    hours = np.array([file.hour for file in files], "M8[ns]")
    time = np.arange(hours.min(), hours.max() + HOUR, HOUR) if len(files) else hours
    sites = sorted({file.site for file in files})
    grouped: dict[tuple[int, int], list[Radials]] = defaultdict(list)
    for hour, file in zip(np.searchsorted(time, hours), files, strict=True):
        grouped[hour, sites.index(file.site)].append(file)

    health = {name: np.full((len(time), len(sites)), np.nan, np.float32) for name in _HEALTH}
    health["count"][:] = 0
    pattern_date = np.full((len(time), len(sites)), np.datetime64("NaT", "ns"))
    blocks: dict[int, dict[int, dict[int, list[Usable]]]] = defaultdict(lambda: defaultdict(dict))
    for (hour, site), candidates in sorted(grouped.items()):
        chosen = _one_pattern(candidates, qc.pattern)
        bearing = joined([file for file, _ in chosen], "bearing")
        good, rows = sum(np.count_nonzero(usable) for _, usable in chosen), len(bearing)
        health["count"][hour, site] = round(good / len(chosen))
        health["share_failed"][hour, site] = 1 - good / rows if rows else np.nan
        health["mean_bearing"][hour, site] = mean_bearing(bearing)
        pattern_date[hour, site] = chosen[-1][0].pattern_date
        if good and not qc.excludes(sites[site], time[hour].astype("M8[s]").item()):
            blocks[hour // _BLOCK_HOURS][site][hour % _BLOCK_HOURS] = chosen

    cells = KDTree(cartesian_km(lat, lon).reshape(-1, 3), balanced_tree=False)
    fields = {name: np.full((len(time), cells.n), np.nan, np.float32) for name in _FIELDS}
    for block, by_site in blocks.items():
        span = slice(block * _BLOCK_HOURS, (block + 1) * _BLOCK_HOURS)
        length = len(time[span])
        sums = {site: _sums(own, length, cells, radius_km) for site, own in by_site.items()}
        solution = _solve(list(sums.values()), (cells.n, length), min(2, qc.totals.min_sites))
        for name, values in solution.items():
            fields[name][span] = values.T
        trusted = solution["gdop"] <= qc.totals.gdop_fail
        for site, (seen, terms) in sums.items():
            u, v = (np.where(trusted[seen], solution[name][seen], np.nan) for name in "uv")
            with np.errstate(invalid="ignore"):
                count = np.where(trusted[seen], terms[0], 0).sum(axis=0)
                health["misfit"][span, site] = np.sqrt(np.nansum(_squares(terms, u, v), 0) / count)

    variables: dict[str, tuple] = {
        name: (("time", "cell"), values) for name, values in fields.items()
    }
    variables |= {name: (("time", "site"), values) for name, values in health.items()}
    variables["pattern_date"] = ("time", "site"), pattern_date
    coords = cell_coordinates(np.asarray(lat, float), np.asarray(lon, float))
    return xr.Dataset(variables, {"time": time, **coords, "site": np.array(sites, object)})


def usable_radials(files: Sequence[Radials], qc: QC) -> list[Usable]:
    """The files that `combine` would use, each with its rows that did not fail."""
    grouped = defaultdict(list)
    for file in files:
        if not qc.excludes(file.site, file.hour.astype("M8[s]").item()):
            grouped[file.hour, file.site].append(file)
    return [pair for key in sorted(grouped) for pair in _one_pattern(grouped[key], qc.pattern)]


def _one_pattern(files: list[Radials], preferred: str) -> list[Usable]:
    """A site's files of one hour, of the preferred pattern unless that has no usable radial."""
    by_pattern: dict[str, dict[np.datetime64, Usable]] = defaultdict(dict)
    for file in files:  # a second copy of one stamp replaces the first
        by_pattern[file.pattern][file.time] = (file, file.flag != FAIL)

    def rank(pattern: str) -> tuple[bool, bool, bool]:
        usable = any(good.any() for _, good in by_pattern[pattern].values())
        return usable, pattern == preferred, pattern != "unknown"

    stamps = by_pattern[max(by_pattern, key=rank)]
    chosen = [stamps[time] for time in sorted(stamps)]
    return [pair for pair in chosen if pair[1].any()] or chosen


def _sums(
    by_hour: dict[int, list[Usable]], hours: int, cells: KDTree, radius_km: float
) -> tuple[Index, NDArray[np.float64]]:
    """The cells that a site reaches, and there the sums (term, cell, hour) of its equations."""
    files = [file for chosen in by_hour.values() for file, _ in chosen]
    usable = np.concatenate([good for chosen in by_hour.values() for _, good in chosen])
    sizes = [sum(len(file) for file, _ in chosen) for chosen in by_hour.values()]
    hour = np.repeat(list(by_hour), sizes)[usable]
    # Several files in an hour are averaged: together they weigh as much as one.
    weight = np.repeat([1 / len(chosen) for chosen in by_hour.values()], sizes)[usable]
    lat, lon, velocity, heading = (
        joined(files, name)[usable] for name in ("lat", "lon", "velocity", "heading")
    )
    _, first, bins = np.unique(position_keys(lat, lon, 7), return_index=True, return_inverse=True)
    tree = KDTree(cartesian_km(lat[first], lon[first]), balanced_tree=False)
    pairs = cells.sparse_distance_matrix(tree, radius_km, output_type="ndarray")
    reached = np.bincount(pairs["i"], minlength=cells.n) > 0
    seen, rows = np.flatnonzero(reached), (np.cumsum(reached) - 1)[pairs["i"]]
    near = coo_array((np.ones(len(pairs)), (rows, pairs["j"])), shape=(len(seen), len(first)))

    angle = np.radians(heading)
    east, north, radial = (x.astype(float) for x in (np.sin(angle), np.cos(angle), velocity))
    terms = (1, east**2, east * north, north**2, radial * east, radial * north, radial**2)
    slot, size = bins * hours + hour, len(first) * hours
    by_bin = np.hstack(
        [np.bincount(slot, weight * term, size).reshape(-1, hours) for term in terms]
    )
    return seen, (near @ by_bin).reshape(len(seen), len(terms), hours).swapaxes(0, 1)


def _solve(
    sites: list[tuple[Numbers, Numbers]], shape: tuple[int, int], min_sites: int
) -> dict[str, Floats]:
    terms, n_sites = np.zeros((7, *shape)), np.zeros(shape)
    for seen, own in sites:
        terms[:, seen] += own
        n_sites[seen] += own[0] > 0
    count, ee, en, nn, re, rn, _ = terms
    determinant = ee * nn - en**2
    solved = (n_sites >= min_sites) & (determinant > 1e-8 * count**2)
    determinant = np.where(solved, determinant, np.nan)
    u, v = (nn * re - en * rn) / determinant, (ee * rn - en * re) / determinant
    variance = _squares(terms, u, v) / np.where(count > 2.001, count - 2, np.nan)
    return {
        "u": u,
        "v": v,
        "gdop": np.sqrt((ee + nn) / determinant),
        "n_radials": np.where(solved, np.rint(count), np.nan),
        "n_sites": np.where(solved, n_sites, np.nan),
        "u_error": np.sqrt(variance * nn / determinant),
        "v_error": np.sqrt(variance * ee / determinant),
    }


def _squares(terms: Floats, u: Floats, v: Floats) -> Floats:
    """The sum of the squared residuals of the radials behind `terms`."""
    _, ee, en, nn, re, rn, rr = terms
    return np.maximum(rr - 2 * (u * re + v * rn) + u * u * ee + 2 * u * v * en + v * v * nn, 0)
