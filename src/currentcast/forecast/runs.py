"""Runs of a wind or ocean model, looked up by what was available at an issue time."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from currentcast.core.arrays import NO_VECTOR, Floats, Hours, Index, Mask, Vectors
from currentcast.forecast.hours import to_hours, vectors

LONGEST_STEP_HOURS = 24
EARLIER_RUNS = 4  # how many runs back a hole in the newest is looked up
_MEASURED = np.iinfo(np.int64).min  # NaT: no run, and used only where none reaches


class Runs:
    """Every run at hourly steps, indexed by valid hour and by when it became available."""

    def __init__(
        self,
        runs: xr.Dataset,
        after_hours: float,
        values: Vectors | None = None,
        *,
        perfect: bool = False,
    ) -> None:
        """A record counts from when it `arrived`, or else `after_hours` after its reference time.

        One with no reference time counts from its own hour, or always if it is taken as a `perfect`
        forecast. `values` (record, column) takes the place of the runs' own vectors.
        """
        self.values = vectors(runs, "record", "point") if values is None else values
        present = np.isfinite(self.values)
        self._covered = present.any(axis=0)
        hour = to_hours(runs["time"].values)
        reference = runs["reference_time"].values.astype("datetime64[s]").astype(np.int64)
        delay = np.full(reference.shape, round(after_hours * 3600))
        if "arrived" in runs:
            arrived = runs["arrived"].values.astype("datetime64[s]").astype(np.int64)
            told = (arrived != _MEASURED) & (reference != _MEASURED)
            delay[told] = arrived[told] - reference[told]
        self._least_delay = delay.min() if delay.size else 0
        kept = np.flatnonzero(present.any(axis=1))
        kept = kept[np.lexsort((hour[kept], reference[kept]))]
        self._references, run = np.unique(reference[kept], return_inverse=True)

        step = np.diff(hour[kept], append=0)
        step[(np.diff(run, append=-1) != 0) | (step > LONGEST_STEP_HOURS)] = 1
        source = np.repeat(np.arange(len(kept)), step)
        offset = np.arange(len(source)) - np.repeat(np.cumsum(step) - step, step)
        hours = hour[kept][source] + offset
        order = np.lexsort((run[source], hours))
        source, offset = source[order], offset[order]
        # A last, empty entry answers to the index −1.
        self._hour = np.append(hours[order], _MEASURED)
        self._run = run[source]
        self._key = hours[order] * len(self._references) + self._run
        self._before, self._after = kept[source], kept[source + (offset > 0)]
        self._share = (offset / step[source]).astype(np.float32)
        self._reference = np.append(self._references[self._run], _MEASURED)
        delays = np.maximum(delay[self._before], delay[self._after])
        self._known = self._reference + np.append(delays, 0)
        if not perfect:
            # An hour between two measurements is known only with the later one.
            measured = np.flatnonzero(self._reference[:-1] == _MEASURED)
            self._known[measured] = hour[self._after[measured]] * 3600

    def find(self, issue_hours: ArrayLike, hours: Hours) -> Index:
        """The entry of the newest run available at `issue_hours` that reaches `hours`, or −1."""
        now = np.asarray(issue_hours) * 3600
        available = np.searchsorted(self._references, now - self._least_delay, side="right")
        entry = np.searchsorted(self._key, hours * len(self._references) + available) - 1
        while (late := (self._hour[entry] == hours) & (self._known[entry] > now)).any():
            entry = entry - late
        return np.where(self._hour[entry] == hours, entry, -1)

    def take(self, entry: Index) -> Vectors:
        """The values (..., column) of entries; earlier runs fill holes, and −1 gives NaN."""
        result = self._interpolate(entry)
        for back in range(1, EARLIER_RUNS + 1):
            holed = (np.isnan(result) & self._covered).any(axis=-1) & (entry >= back)
            holed[holed] = self._hour[entry[holed] - back] == self._hour[entry[holed]]
            if not holed.any():
                break
            holed[holed] = self._known[entry[holed] - back] <= self._known[entry[holed]]
            earlier = self._interpolate(entry[holed] - back)
            result[holed] = np.where(np.isnan(result[holed]), earlier, result[holed])
        return result

    def at(self, issue_hours: ArrayLike, hours: Hours, columns: Index) -> Vectors:
        """(*hours.shape, column) by the newest runs; NaN also in columns that the runs lack."""
        values = self.take(self.find(issue_hours, hours))
        if np.array_equal(columns, np.arange(values.shape[-1])):
            return values
        result = np.full((*hours.shape, len(columns)), NO_VECTOR, np.complex64)
        covered = columns < values.shape[-1]
        result[..., covered] = values[..., columns[covered]]
        return result

    def is_measured(self, entry: Index) -> Mask:
        """Whether entries have no reference time."""
        return (entry >= 0) & (self._reference[entry] == _MEASURED)

    def age_hours(self, issue_hours: Hours, entry: Index) -> Floats:
        """How long each entry's run has been available; 0 where it is no run."""
        age = issue_hours - self._known[entry] / 3600
        return np.where(self._reference[entry] == _MEASURED, 0, age)

    def _interpolate(self, entry: Index) -> Vectors:
        result = np.full((*entry.shape, self.values.shape[1]), NO_VECTOR, self.values.dtype)
        found = entry[entry >= 0]
        values = self.values[self._before[found]]
        between = self._share[found] > 0
        change = self.values[self._after[found[between]]] - values[between]
        values[between] += self._share[found[between], None] * change
        result[entry >= 0] = values
        return result
