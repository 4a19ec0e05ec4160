"""Score paths and search areas against the paths through the measured currents."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np
import xarray as xr

from currentcast.core.arrays import Floats, HourlyVectors, Index, Mask, Numbers, Times, Vectors
from currentcast.core.errors import NotEnoughData
from currentcast.forecast.hours import LEADS, evenly_spaced, to_hours
from currentcast.formats.regrid.regular_grid import HANDFUL
from currentcast.tracks.areas import PROBABILITIES, Ellipses, offset_km
from currentcast.tracks.ensemble import MEMBERS, Ensemble
from currentcast.tracks.errors import ErrorFields
from currentcast.tracks.integration import Fields, advect
from currentcast.tracks.mesh import Mesh
from currentcast.verify.drift_sums import DRIFT_HOURS, MISS_EDGES_KM, blank_drift
from currentcast.verify.sums import Measured

type Errors = Callable[[int], ErrorFields]  # from the hour of an issue

EVERY_HOURS = 12  # paths from issues closer together tell little more
STARTS = 12
START_COVERAGE = 0.8  # paths start in cells with this share of the best cell's values
_LEADS = LEADS[: DRIFT_HOURS[-1] + 1]


class _Ends(NamedTuple):
    """Paths at DRIFT_HOURS, along the first axis."""

    places: Numbers
    carried: Mask  # by a current, all the way
    inside: Mask  # the coverage, all the way


class _Issued(NamedTuple):
    """The forecasts of one issue."""

    currents: Vectors  # (method, lead, cell)
    main: int  # the published method
    radius: Floats  # (lead, cell)
    ensemble: Ensemble | None


def issues_at_once(cells: int) -> int:
    """Many issues share the integrator's steps, as far as their error fields fit in memory."""
    return -(-4000 // (cells + 30))


def drift_issues(times: Times) -> Index:
    """The issues whose paths are scored: the first in each EVERY_HOURS."""
    return np.unique(to_hours(times) // EVERY_HOURS, return_index=True)[1]


def score_drift(
    forecasts: xr.Dataset, measured: Measured, errors: Errors, published: str
) -> xr.Dataset:
    """Sums by issue day, for the forecasts of one model. The areas are those of `published`.

    A path counts for as long as measurements carry it inside the coverage, and then for every
    method. Moorings have no coverage: their current holds everywhere, as in a progressive vector.
    """
    names, times = forecasts["forecaster"].values.tolist(), forecasts["issue_time"].values
    days, day = np.unique(times.astype("M8[D]"), return_inverse=True)
    sums = blank_drift(len(names)).expand_dims(day=days.size).copy(deep=True)
    u, v, radius = (
        forecasts[name].values[..., : _LEADS.size, :] for name in ("u", "v", "radius90")
    )
    main, cells = names.index(published), u.shape[-1]
    lat, lon = measured.lat[:cells], measured.lon[:cells]
    known = np.isfinite(u[main, :, 0]).any(axis=0)
    chosen = drift_issues(times) if known.any() else ()
    mesh = Mesh.of(lat, lon, known | ~known.any())
    for some in map(np.array, batched(chosen, issues_at_once(cells), strict=False)):
        rows = np.array([measured.rows(time, _LEADS) for time in times[some]])
        truths = measured.values[0][rows.T, :cells]  # (lead, issue, cell)
        starts = [_starts(truth, known) for truth in truths.swapaxes(0, 1)]
        issue = np.repeat(np.arange(some.size), [own.size for own in starts])
        places = mesh.places(lat, lon)[np.concatenate(starts)]
        truth = _drift(truths.__getitem__, mesh, places, issue, DRIFT_HOURS)
        followed = truth.carried & truth.inside
        if not (kept := followed[0]).any():
            continue
        used, layer = np.unique(some[issue[kept]], return_inverse=True)
        issued = [
            _Issued(u[:, i] + 1j * v[:, i], main, radius[i], _ensemble(errors, times[i]))
            for i in used
        ]
        ends = _follow(issued, mesh, places[kept], layer, followed[:, kept])
        _add(sums, day[used[layer]], names, main, truth.places[:, kept], followed[:, kept], ends)
    return sums.assign_coords(day=days, forecaster=names)


def _starts(truth: HourlyVectors, known: Mask) -> Index:
    """Cells that were well measured, spread over the region."""
    seen = np.isfinite(truth).sum(axis=0) * known
    return evenly_spaced(np.flatnonzero(seen >= START_COVERAGE * max(seen.max(), 1)), STARTS)


def _ensemble(errors: Errors, issue: np.datetime64) -> Ensemble | None:
    with suppress(NotEnoughData):  # the currents before the issue were retracted since
        return Ensemble.of(errors(int(to_hours(issue))))
    return None


def _follow(
    issued: Sequence[_Issued], mesh: Mesh, starts: Numbers, issue: Index, followed: Mask
) -> _Ends:
    """Each start's methods, then its members, for only as long as its truth is `followed`."""
    count = len(issued[0].currents) + MEMBERS
    shape = (DRIFT_HOURS.size + 1, starts.size, count)
    places, carried, inside = np.empty(shape, complex), np.zeros(shape, bool), np.zeros(shape, bool)
    places[:], carried[0], inside[0] = starts[:, None], True, True
    for leg, (begin, end) in enumerate(pairwise([0, *DRIFT_HOURS])):
        if not (going := followed[leg]).any():
            break
        used, layer = np.unique(issue[going], return_inverse=True)
        fields = partial(_layers, [issued[i] for i in used])
        layers = (count * layer[:, None] + np.arange(count)).ravel()
        ends = _drift(fields, mesh, places[leg, going].ravel(), layers, np.array([end]), begin)
        places[leg + 1, going] = ends.places.reshape(-1, count)
        carried[leg + 1, going] = carried[leg, going] & ends.carried.reshape(-1, count)
        inside[leg + 1, going] = inside[leg, going] & ends.inside.reshape(-1, count)
    return _Ends(places[1:], carried[1:], inside[1:])


def _layers(issued: Sequence[_Issued], hour: int) -> Vectors:
    """Each issue's methods, then its members."""
    methods, _, cells = issued[0].currents.shape
    layers = np.empty((len(issued), methods + MEMBERS, cells), np.complex64)
    for own, (currents, main, radius, ensemble) in zip(layers, issued, strict=True):
        own[:methods] = currents[:, hour]
        if ensemble:
            ensemble.ahead(hour + 1, own[main], radius[hour], out=own[methods:])
        else:
            own[methods:] = np.nan
    return layers.reshape(-1, cells)


def _drift(
    fields: Fields, mesh: Mesh, places: Numbers, layers: Index, until: Index, start: int = 0
) -> _Ends:
    """The paths at the hours `until`."""
    paths = advect(fields, mesh, places, layers, start, int(until[-1] - start))
    rows, moorings = paths.rows(until), mesh.cell_count <= HANDFUL
    covered = np.ones_like(paths.carried) if moorings else mesh.covers(paths.places)
    return _Ends(paths.places[rows], paths.carried[rows], np.logical_and.accumulate(covered)[rows])


def _add(
    sums: xr.Dataset,
    day: Index,
    names: list[str],
    main: int,
    truth: Numbers,
    followed: Mask,
    ends: _Ends,
) -> None:
    """Add the paths (drift hour, path), whose `ends` have the methods and then the members."""
    methods, members = slice(len(names)), slice(len(names), None)
    apart = abs(offset_km(ends.places[..., methods], truth[..., None]))
    bins = np.searchsorted(MISS_EDGES_KM[1:-1], apart)
    ellipses = Ellipses.of(ends.places[..., members], (ends.inside & ends.carried)[..., members])
    sizes = [np.nan_to_num(ellipses.area_km2(share)) for share in PROBABILITIES]
    held = [ellipses.hold(truth, share) for share in PROBABILITIES]
    areas = np.stack([np.isfinite(ellipses.long_km), *sizes, *held], axis=-1)
    for sample in range(1 + ("roms" in names)):
        scored = np.flatnonzero([sample or name != "roms" for name in names])
        hour, path = np.nonzero(followed & ends.carried[..., scored].all(axis=-1))
        for method in scored:
            where, km = (day[path], sample, method, hour), apart[hour, path, method]
            np.add.at(sums["path_km"].values, where, np.column_stack([np.ones_like(km), km]))
            np.add.at(sums["path_misses"].values, (*where, bins[hour, path, method]), 1)
        np.add.at(sums["areas"].values, (day[path], sample, main, hour), areas[hour, path])
