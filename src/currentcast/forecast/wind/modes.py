"""The wind as a few EOF modes, and as it was forecast at each issue time."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from currentcast.core.arrays import (
    NO_VECTOR,
    Degrees,
    Floats,
    Hours,
    Index,
    Mask,
    Vectors,
    Windows,
    as_pairs,
)
from currentcast.forecast.hours import LEADS, carry_forward, evenly_spaced, vectors
from currentcast.forecast.regression import mean_present
from currentcast.forecast.runs import Runs
from currentcast.gapfill.gaussian import positions_km
from currentcast.som.subspace import EOF_SAMPLES, leading_eofs

MOST_MODES = 12
FADE_HOURS = 24  # how fast the wind decays to its daily cycle after the end of a run
LEAST_POINTS = 0.1  # the share of its points without which a record is missing
WIND_VARIANCE, STRESS_VARIANCE = 0.995, 0.98  # the shares that the modes must hold
_VALUES_AT_ONCE = 30_000  # so that they stay in the cache


@dataclass(frozen=True)
class WindModes:
    """Complex EOFs about zero, scaled so that amplitudes are area-mean speeds in m/s."""

    lat: Degrees
    lon: Degrees
    wind_patterns: Vectors  # (mode, point)
    stress_patterns: Vectors  # (mode, point), of wind × speed

    def reduce(self, runs: xr.Dataset) -> Vectors:
        """(record, column): the wind's amplitudes, those of its stress, and the mean speed."""
        wind, lat, lon = vectors(runs, "record", "point"), runs["lat"].values, runs["lon"].values
        if not (np.array_equal(lat, self.lat) and np.array_equal(lon, self.lon)):
            nearest = KDTree(positions_km(lat, lon)).query(positions_km(self.lat, self.lon))[1]
            wind = wind.take(nearest, axis=1)
        step = max(_VALUES_AT_ONCE // len(self.lat), 1)
        return np.vstack([self._reduce(x) for x in np.split(wind, range(step, len(wind), step))])

    def _reduce(self, wind: Vectors) -> Vectors:
        wind = _complete(wind)
        speed = np.abs(wind)
        sums = [
            wind @ self.wind_patterns.conj().T,
            (wind * speed) @ self.stress_patterns.conj().T,
            speed.sum(axis=1, keepdims=True),
        ]
        return (np.hstack(sums) / len(self.lat)).astype(np.complex64, copy=False)

    def missing(self, hours: Hours) -> WindWindows:
        """Windows of hours that no run reaches."""
        columns = len(self.wind_patterns) + len(self.stress_patterns) + 1
        blank = np.full((*hours.shape, columns), NO_VECTOR, np.complex64)
        return WindWindows(hours, blank, len(self.wind_patterns))


def _complete(wind: Vectors) -> Vectors:
    """Give missing points their record's mean, unless too few of its points are present."""
    if np.isfinite(as_pairs(wind)).all():
        return wind
    seen = np.isfinite(wind)
    mean = mean_present(wind, axis=1)
    mean[seen.mean(axis=1) < LEAST_POINTS] = NO_VECTOR
    return np.where(seen & np.isfinite(mean)[:, None], wind, mean[:, None])


def fit_wind_modes(runs: xr.Dataset) -> WindModes | None:
    """The leading modes of the wind and of its stress; None if there is no wind."""
    rows = np.flatnonzero(np.isfinite(runs["u"].transpose("record", "point").values).any(axis=1))
    if not len(rows):
        return None
    rows = rows[np.lexsort([runs[name].values[rows] for name in ("reference_time", "time")])]
    wind = vectors(runs.isel(record=evenly_spaced(rows, EOF_SAMPLES)), "record", "point")
    points = np.isfinite(wind).any(axis=0)
    wind = np.nan_to_num(_complete(wind[:, points]))
    if not wind.any():
        return None
    patterns = []
    for field, share in ((wind, WIND_VARIANCE), (wind * np.abs(wind), STRESS_VARIANCE)):
        eofs, variance = leading_eofs(field, MOST_MODES, passes=2)
        count = np.searchsorted(np.cumsum(variance), share * variance.sum()) + 1
        patterns.append(eofs[:count] * np.float32(points.sum() ** 0.5))
    return WindModes(runs["lat"].values[points], runs["lon"].values[points], *patterns)


@dataclass(frozen=True)
class WindWindows:
    """Reduced wind over windows of hours; those of issues end 72 h after the issue time."""

    hours: Hours  # (window, hour)
    columns: Windows  # (window, hour, column) as `WindModes.reduce` gives them; NaN if missing
    modes: int

    @property
    def available(self) -> Mask:
        return np.isfinite(self.columns[..., 0])

    @property
    def speed(self) -> Floats:
        """The area-mean speed on (issue, lead)."""
        return self.columns[:, -len(LEADS) :, -1].real

    def anomalies(self, daily: Vectors) -> Windows:
        """Departures from an (hour of day, column) cycle, with missing hours fading to zero."""
        return carry_forward(self.columns - daily[self.hours % 24], self.available, FADE_HOURS)


class WindRuns(Runs):
    """Runs of wind, reduced to a model's modes."""

    def __init__(
        self, runs: xr.Dataset, after_hours: float, modes: WindModes, *, perfect: bool = False
    ) -> None:
        super().__init__(runs, after_hours, modes.reduce(runs), perfect=perfect)
        self._table = self.take(np.append(np.arange(len(self._key)), -1))  # by entry
        self._modes = len(modes.wind_patterns)

    def windows(self, hours: Hours, entry: Index) -> WindWindows:
        return WindWindows(hours, self._table[entry], self._modes)
