"""What a region's own past leads one to expect of its next hour of wind or currents."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from currentcast.core.arrays import Floats, HourlyVectors, Hours, Index, Mask, Numbers

TIDES_HOURS = (12.4206, 12.0, 12.6583, 23.9345, 25.8193, 6.2103)  # M2, S2, N2, K1, O1, M4
LONGEST_TIDAL_STEP_HOURS = 3
RIDGE = 0.02  # for tides that the record is too short to tell apart
LEAST_ROWS = 48
MOST_POINTS = 48
LAGS = np.arange(1, 5)
FADES = (0.05, 0.4, 0.7)  # the noisier the instrument, the more the earlier rows count


def size(vectors: Numbers) -> Floats:
    """The mean length over the last axis, which one wild value moves less than an RMS."""
    present = np.isfinite(vectors)
    with np.errstate(invalid="ignore"):
        return np.where(present, np.abs(vectors), 0).sum(axis=-1) / present.sum(axis=-1)


def repeats(values: HourlyVectors) -> Mask:
    """The rows that equal the one before wherever both have a value."""
    change = np.diff(values, axis=0, prepend=np.nan)
    return size(change) == 0


def earlier(rows: Index) -> Index:
    """The rows (row, lag) that each is predicted from. The first row stands in for any before."""
    return np.maximum(rows[:, None] - LAGS, 0)


def carried(departures: Numbers, steps: Floats, fade: float) -> tuple[Numbers, Floats]:
    """A weighted mean of earlier departures (row, lag, point), and its age in steps."""
    present = np.isfinite(departures)
    weights = present * (fade ** np.minimum(steps, 20))[..., None]
    age = np.where(present, steps[..., None], np.inf).min(axis=1)
    total = (np.where(present, departures, 0) * weights).sum(axis=1)
    return total / np.maximum(weights.sum(axis=1), 1e-30), np.maximum(age, 1)


def _harmonics(hours: Hours) -> Floats:
    phase = 2 * np.pi * hours[:, None] / np.array(TIDES_HOURS)
    return np.column_stack([np.ones(len(hours)), np.cos(phase), np.sin(phase)])


def _fit_tides(hours: Hours, values: HourlyVectors, *, tidal: bool) -> Numbers:
    basis, present = _harmonics(hours), np.isfinite(values)
    ridge = np.diag([0] + [RIDGE if tidal else 1e6] * (basis.shape[1] - 1))
    normal = (basis.T * present.T[:, None]) @ basis + ridge * present.sum(axis=0)[:, None, None]
    return np.linalg.solve(normal, (np.where(present, values, 0).T @ basis)[..., None])[..., 0].T


def _independent(changes: Numbers) -> float:
    directions = np.sign(np.nan_to_num(changes))
    present = np.isfinite(changes).astype(np.float32)
    related = np.abs(directions.conj().T @ directions) / np.maximum(present.T @ present, LEAST_ROWS)
    return float(np.clip(1 / max(np.mean(related**2), 1e-9), 1, len(related)))


@dataclass(frozen=True)
class Climate:
    """A mean and a tide at each of some points, and a departure from them that dies away."""

    points: Index
    coefficients: Numbers  # (harmonic, point)
    step_hours: float  # between rows
    fade: float
    memory: float  # the share of a departure that is left one step later
    spread: float  # the usual size of a departure
    surprise: float  # and of the miss of a prediction for the next row
    speed: float
    change: float  # the usual size of the difference between two rows
    coverage: float  # the usual share of all points that a row has
    independent: float  # how many unrelated points would tell as much as all of these
    is_map: bool  # the points differ, which those sampled from one station do not
    repeated: float  # the share of rows that equal the one before
    calm: float  # the share of rows that are exactly zero

    @classmethod
    def of(cls, hours: Hours, values: HourlyVectors) -> Self | None:
        """None if too little was measured to expect anything."""
        present = np.isfinite(values)
        counts = present.sum(axis=0)
        points = np.flatnonzero(counts >= max(LEAST_ROWS, counts.max(initial=0) / 2))
        if not points.size:
            return None
        points = points[:: -(-points.size // MOST_POINTS)]
        filled = present[:, points].any(axis=1)
        hours, values = hours[filled], values[np.ix_(filled, points)]
        step = float(np.median(np.diff(hours)))
        coefficients = _fit_tides(hours, values, tidal=step <= LONGEST_TIDAL_STEP_HOURS)
        departures = values - _harmonics(hours) @ coefficients
        rows = np.arange(len(LAGS), len(hours))
        steps = (hours[rows, None] - hours[earlier(rows)]) / step
        fits = []
        for fade in FADES:
            level, age = carried(departures[earlier(rows)], steps, fade)
            paired = np.isfinite(departures[rows]) & (age == 1)
            before, after = level[paired], departures[rows][paired]
            if before.size < LEAST_ROWS / 2 or np.abs(before).max() < 1e-6:
                return None
            memory = np.clip(np.vdot(before, after).real / np.vdot(before, before).real, 0.01, 0.99)
            fits.append((float(np.abs(after - memory * before).mean()), float(memory), fade))
        surprise, memory, fade = min(fits)
        return cls(
            points,
            coefficients,
            step,
            fade,
            memory,
            spread=max(float(size(departures.ravel())), surprise),
            surprise=surprise,
            speed=float(size(values.ravel())),
            change=float(np.nanmedian(size(np.diff(values, axis=0)))),
            coverage=float(np.median(present[filled].mean(axis=1))),
            independent=_independent(np.diff(departures, axis=0)),
            is_map=len(np.unique(coefficients[0].round(5))) >= 4,
            repeated=float(repeats(values).mean()),
            calm=float((size(values) == 0).mean()),
        )

    def usual(self, hours: Hours) -> Numbers:
        """Mean and tide on (hour, point)."""
        return _harmonics(hours) @ self.coefficients
