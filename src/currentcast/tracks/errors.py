"""The whole error fields of recent forecasts, from which the members of an ensemble are made.

The forecasts are made again by the model in use, so a new region or model has them at once.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from currentcast.core.arrays import Floats, HourlyVectors, Hours, Index, Mask, Vectors
from currentcast.core.errors import NotEnoughData
from currentcast.core.timesteps import HORIZON_HOURS
from currentcast.forecast.calibration.uncertainty import COVERAGE
from currentcast.forecast.hours import (
    LEADS,
    evenly_spaced,
    hourly,
    last_seen,
    to_hours,
    to_times,
    vectors,
)
from currentcast.forecast.inputs import ForecastInputs
from currentcast.forecast.model import Model
from currentcast.radar.geometry import KM_PER_DEGREE, cartesian_km, spacing_km, wrapped

FIELDS = 32
# Hours between the past forecasts. The first that gives enough is used; being multiples of it,
# they serve many issues. None is a period of the tide or the sea breeze.
SPACINGS = (20, 10, 5, 1)
SPAN_HOURS = FIELDS * SPACINGS[0]  # of well-measured time
WELL_MEASURED = 0.5  # the least share of the values that the best-measured forecasts have
MOST_CELLS = 300  # that are forecast again; the others take the errors of the nearest
SIZING_CELLS = 100  # on which the size of the errors is judged
# A month gives one place few independent errors, so it also borrows those of places this far away.
MOVE_KM = 25
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))  # any number of its multiples point evenly all round


@dataclass(frozen=True)
class ErrorFields:
    """Each past forecast gives two fields: its errors where they were, and moved aside."""

    issues: Hours  # (field,): of the past forecasts
    shapes: Vectors  # (lead, value): without gaps, in units of `radius90`
    sources: Index  # (field, cell): the value that it takes
    moved_km: float = 0

    def at(self, lead: int) -> Vectors:
        """The fields (field, cell) at one lead."""
        return self.shapes[lead - 1].take(self.sources)


class PastErrors:
    """Error fields for any issue within `inputs`, each from what had been measured by then.

    Of the inputs, it keeps only the cells that it forecasts again.
    """

    def __init__(self, model: Model, inputs: ForecastInputs, method: str) -> None:
        places, stand_ins = _thinned(model)
        cells, self._model = model.trained_cells[places], model.at_cells(places)
        self._method = method if self._model.combination else "hybrid"
        self._moved_km, moves = _moves(self._model.lat, self._model.lon)
        self._layout = moves.take(stand_ins, axis=1)
        roms = inputs.roms and inputs.roms.isel(point=cells[cells < inputs.roms.sizes["point"]])
        self.inputs = replace(inputs, totals=inputs.totals.isel(cell=cells), roms=roms)
        self._first, last = to_hours(inputs.totals["time"].values[[0, -1]]).tolist()
        self._last = last - self._first
        self._measured = hourly(self.inputs.totals, self._first, last + HORIZON_HOURS, cells.size)
        seen, nearest = np.isfinite(self._measured), _NearestSeen(self._model.lat, self._model.lon)
        self._count, self._sources = seen.sum(axis=1), cache(lambda row: nearest(seen[row]))
        self._fields: dict[int, tuple[HourlyVectors, Floats]] = {}  # by the row of their issue

    def at(self, issue: int) -> ErrorFields:
        """The fields for the forecast of this hour. Raises if no two hours were ever measured."""
        now = issue - self._first
        rows, spacing = self._choose(now)
        if new := [row for row in rows if row not in self._fields]:
            # Later issues will need the next ones, and many are made faster than one by one.
            end = self._last if now < self._last else 0
            later = np.arange(rows[-1] + spacing, end, spacing)[:FIELDS]
            self._fields = {row: self._fields[row] for row in self._fields if row >= rows[0]}
            self._make(np.array([*new, *(row for row in later if row not in self._fields)]))
        # An hour that was not measured, or not yet, has the error of the last one that was.
        known = (self._count[rows + LEADS[:, None]] > 0) & (rows + LEADS[:, None] <= now)
        leads = np.maximum(last_seen(known), known.argmax(axis=0))
        shapes = np.empty((*known.shape, len(self._model.lat)), np.complex64)
        sizes = []
        for place, (field, size) in enumerate(map(self._fields.__getitem__, rows)):
            shapes[:, place] = field if known[:, place].all() else field[leads[:, place]]
            sizes.append(size[known[:, place]].ravel())
        # Errors in hours that the model was trained on are too small; `radius90` knows better.
        trained_on = np.mean(self._first + rows < to_hours(self._model.summary.end))
        sample = np.concatenate(sizes)
        if trained_on and (sample := sample[sample > 0]).size:
            shapes *= np.float32(max(1, 1 / np.quantile(sample, COVERAGE)) ** trained_on)
        issues, shapes = (self._first + rows).repeat(2), shapes.reshape(len(LEADS), -1)
        return ErrorFields(issues, shapes, self._layout[: issues.size], self._moved_km)

    def _choose(self, now: int) -> tuple[Index, int]:
        """Recent hours that had radar and were followed by enough of it, and their spacing."""
        rows = np.flatnonzero(self._count[: max(now, 0)])
        total = np.cumsum(self._count)
        values = total[np.minimum(rows + HORIZON_HOURS, now)] - total[rows]
        if not values.any():
            raise NotEnoughData("the store holds no currents to tell the forecast's errors from")
        good = values >= max(WELL_MEASURED * np.quantile(values[-SPAN_HOURS:], 0.9), 1)
        over = good & (rows + HORIZON_HOURS <= now)
        rows = rows[over if over.sum() >= FIELDS * SPACINGS[-2] else good]
        for spacing in SPACINGS:
            some = rows[(self._first + rows) % spacing == 0][-SPAN_HOURS // spacing :]
            if some.size >= FIELDS:
                break
        return evenly_spaced(some, FIELDS), spacing

    def _make(self, rows: Index) -> None:
        """Errors in units of `radius90`. A cell that was not measured has a neighbour's."""
        issued = self.inputs.forecast(self._model, to_times(self._first + rows), [self._method])
        forecasts = vectors(issued.isel(forecaster=0), "issue_time", "lead", "cell")
        for row, forecast, radius in zip(rows, forecasts, issued["radius90"].values, strict=True):
            error = (self._measured[row + LEADS] - forecast) * (1 / np.maximum(radius, 1e-6))
            sources = np.array([self._sources(hour) for hour in row + LEADS])
            sizes = abs(error[:, evenly_spaced(self._model.trained_cells, SIZING_CELLS)])
            self._fields[row] = np.take_along_axis(error, sources, 1), sizes


def _thinned(model: Model) -> tuple[Index, Index]:
    """Evenly spread places among the trained cells, and for every cell the nearest of them."""
    km = cartesian_km(model.lat, model.lon)
    trained = km[model.trained_cells]
    places = np.arange(len(trained))
    if places.size > MOST_CELLS:
        # A k-d tree orders its points so that neighbours in the order lie near each other.
        places = np.sort(evenly_spaced(KDTree(trained, leafsize=1).indices, MOST_CELLS))
    return places, KDTree(trained[places]).query(km)[1]


def _moves(lat: Floats, lon: Floats) -> tuple[float, Index]:
    """How far fields are moved, and `ErrorFields.sources` for these cells.

    Each goes another way, and less far in a small region.
    """
    km = _plane_km(lat, lon).T
    far = min(MOVE_KM, float(np.sqrt(km.var(axis=0).sum())) / 2)
    angle = _GOLDEN_ANGLE * np.arange(FIELDS)
    steps = far * np.column_stack([np.cos(angle), np.sin(angle)])
    moved = KDTree(km).query(km + steps[:, None])[1]
    both = np.stack(np.broadcast_arrays(np.arange(lat.size), moved), axis=1)
    return far, (both + lat.size * np.arange(FIELDS)[:, None, None]).reshape(-1, lat.size)


def _plane_km(lat: Floats, lon: Floats) -> Floats:
    return KM_PER_DEGREE * np.array([lat, wrapped(lon - lon[0]) * np.cos(np.radians(lat.mean()))])


class _NearestSeen:
    """For each cell, itself if it was seen, or else about the nearest that was."""

    def __init__(self, lat: Floats, lon: Floats) -> None:
        km = _plane_km(lat, lon)
        km -= km.min(axis=1, keepdims=True)
        side = max(2 * spacing_km(lat, lon), km.max() / np.sqrt(4 * lat.size), 1e-3)
        self._boxes = tuple((km / side).astype(np.intp))
        self._shape = tuple(axis.max() + 1 for axis in self._boxes)

    def __call__(self, seen: Mask) -> Index:
        cells = np.arange(seen.size)
        if seen.all() or not seen.any():
            return cells
        raster = np.full(self._shape, -1)
        raster[tuple(axis[seen] for axis in self._boxes)] = cells[seen]
        nearest = distance_transform_edt(raster < 0, return_distances=False, return_indices=True)
        return np.where(seen, cells, raster[tuple(nearest)][self._boxes])
