"""Score paths and search areas against the paths through the measured currents."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched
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
        truth = _drift(truths.__getitem__, mesh, places, issue, _LEADS.size - 1)
        followed = truth.carried & truth.inside
        if not (kept := followed[0]).any():
            continue
        used, layer = np.unique(some[issue[kept]], return_inverse=True)
        ensembles = [_ensemble(errors, hour) for hour in to_hours(times[used])]
        centres = (u[:, used] + 1j * v[:, used]).transpose(2, 1, 0, 3)
        fields = partial(_layers, centres, radius[used], main, ensembles)
        count, hours = len(names) + MEMBERS, int(DRIFT_HOURS[followed.any(axis=1)].max())
        layers = (count * layer[:, None] + np.arange(count)).ravel()
        ends = _drift(fields, mesh, places[kept].repeat(count), layers, hours)
        ends = _Ends(*(values.reshape(DRIFT_HOURS.size, -1, count) for values in ends))
        _add(sums, day[used[layer]], names, main, truth.places[:, kept], followed[:, kept], ends)
    return sums.assign_coords(day=days, forecaster=names)


def _starts(truth: HourlyVectors, known: Mask) -> Index:
    """Cells that were well measured, spread over the region."""
    seen = np.isfinite(truth).sum(axis=0) * known
    return evenly_spaced(np.flatnonzero(seen >= START_COVERAGE * max(seen.max(), 1)), STARTS)


def _ensemble(errors: Errors, issue: int) -> Ensemble | None:
    with suppress(NotEnoughData):  # the currents before the issue were retracted since
        return Ensemble.of(errors(issue))
    return None


def _layers(
    centres: Vectors, radius: Floats, main: int, ensembles: Sequence[Ensemble | None], hour: int
) -> Vectors:
    """Each issue's methods, then its members. `centres` is on (lead, issue, method, cell)."""
    _, issues, methods, cells = centres.shape
    layers = np.empty((issues, methods + MEMBERS, cells), np.complex64)
    layers[:, :methods] = centres[hour]
    for own, spread, ensemble in zip(layers, radius[:, hour], ensembles, strict=True):
        own[methods:] = ensemble.ahead(hour + 1, own[main], spread) if ensemble else np.nan
    return layers.reshape(-1, cells)


def _drift(fields: Fields, mesh: Mesh, places: Numbers, layers: Index, hours: int) -> _Ends:
    paths = advect(fields, mesh, places, layers, 0, hours)
    rows, moorings = paths.rows(DRIFT_HOURS), np.unique(mesh.cells).size <= HANDFUL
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
