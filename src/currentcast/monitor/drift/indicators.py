"""A day's indicators of drift: ratios of forecasts to measurements, which storms leave alone.

The hybrid follows the latest measurements, so its error alone says little about a lasting change.
What it has learned shows at long leads and in what the wind adds, and those are looked at here.
"""

import numpy as np
from numpy.typing import NDArray

from currentcast.forecast.inputs import ForecastInputs
from currentcast.forecast.model import Model
from currentcast.monitor.drift.reforecasts import EVERY_HOURS, Field, Reforecasts, reforecast

LEAST_SHARE = 0.25  # of a day's hours, for an indicator to count


def daily_indicators(
    days: NDArray[np.datetime64], model: Model, inputs: ForecastInputs
) -> dict[np.datetime64, dict[str, float]]:
    forecasts = reforecast(days, model, inputs)
    return {day: _of_day(forecasts, day) for day in days}


def _directions(vectors: Field) -> Field:
    return vectors * (1 / np.maximum(np.abs(vectors), 1e-6))


def _of_day(forecasts: Reforecasts, day: np.datetime64) -> dict[str, float]:
    """The indicators that the day's measurements allow. A complex one has `.re` and `.im`."""
    leads = np.arange(1, forecasts.measured.shape[1] + 1)
    valid = (forecasts.issues[:, None] + leads * np.timedelta64(1, "h")).astype("M8[D]") == day
    near = valid.any(axis=1)
    valid, seen, hybrid = valid[near], forecasts.measured[near], forecasts.hybrid[near]
    windless, error = forecasts.windless[near], seen - hybrid

    def sums(x: Field, y: Field, first: int, last: int, lag: int) -> tuple[complex, float, float]:
        """Of conj(x) y, |x|² and |y|² over these leads, after taking changes over `lag` hours."""
        issue, lead = np.nonzero(valid & (leads >= first) & (leads <= last))
        a, b = (z[issue, lead] - (z[issue, lead - lag] if lag else 0) for z in (x, y))
        both = np.isfinite(a + b)
        if both.any(axis=1).sum() < LEAST_SHARE * 24 / EVERY_HOURS * (last - first + 1):
            return 0, 0, 0
        a, b = a[both].astype(complex), b[both].astype(complex)
        return complex(np.vdot(a, b)), float(np.vdot(a, a).real), float(np.vdot(b, b).real)

    def correlation(x: Field, y: Field, first: int, last: int, lag: int = 0) -> complex:
        xy, xx, yy = sums(x, y, first, last, lag)
        return xy / np.sqrt(xx * yy) if xx * yy > 1e-16 else complex(np.nan, np.nan)

    def axis(x: Field, lag: int = 0) -> complex:
        """Twice the angle along which the vectors lie, with their agreement as the modulus.

        Only directions count, so that a few wild hours do not decide the day.
        """
        heading = _directions(x - np.roll(x, lag, axis=1) if lag else x)
        return correlation(heading.conj(), heading, 25, 48)

    def swing(x: Field) -> Field:
        """Less each cell's mean over the day's measured hours."""
        counted = (valid & (leads >= 25) & (leads <= 48))[..., None] & np.isfinite(error)
        mean = np.where(counted, x, 0).sum(axis=(0, 1)) / np.maximum(counted.sum(axis=(0, 1)), 1)
        return x - mean.astype(np.complex64)

    def gain(change: Field, last: int, lag: int = 0) -> float:
        """Positive where adding `change` to the hybrid would have lowered its error."""
        xe, xx, ee = sums(change, error, lag + 1, lag + last, lag)
        saved = 2 * xe.real - xx
        return saved / np.sqrt(xx * (2 * ee - saved)) if xx * ee > 1e-16 else np.nan

    def detail(x: Field) -> Field:
        """Less the mean over the measured cells."""
        present = np.isfinite(error)
        mean = np.where(present, x, 0).sum(axis=2) / np.maximum(present.sum(axis=2), 1)
        return x - mean[..., None].astype(np.complex64)

    local = detail(seen)
    turning = {
        "flow": correlation(hybrid, seen, 25, 72),
        "tendency": correlation(hybrid, seen, 25, 72, 3),
        "pattern": correlation(detail(hybrid), local, 25, 72),
        "wind": correlation(hybrid - windless, seen - windless, 7, 30, 6),
        "tide": correlation(swing(forecasts.tide[near]), _directions(swing(seen)), 25, 48),
        "axis": axis(seen),
        "axis_hourly": axis(seen, 1),
        "axis_local": axis(local),
        "axis_local_tendency": axis(local, 6),
    }
    indicators = {f"{name}.re": z.real for name, z in turning.items()}
    indicators |= {f"{name}.im": z.imag for name, z in turning.items()}
    # The response is nearly linear in the stress, so a reversed wind needs no forecast of its own.
    faults = {"swapped": forecasts.swapped[near] - hybrid, "reversed": 2 * (windless - hybrid)}
    for name, change in faults.items():
        indicators |= {name: gain(change, 6), f"{name}_hourly": gain(change, 24, 1)}
    _, own, baseline = sums(error, seen - forecasts.persistence[near], 1, 72, 0)
    if own * baseline:
        indicators["over_persistence"] = (own - baseline) / (own + baseline)
    judged = valid[..., None] & np.isfinite(error)
    if judged.any():
        indicators["inside_radius"] = (np.abs(error) <= forecasts.radius90[near])[judged].mean()
    return {
        name: round(float(value), 4) for name, value in indicators.items() if np.isfinite(value)
    }
