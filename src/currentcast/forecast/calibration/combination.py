"""How far `combined` follows the ocean model at each lead, and how wrong it then is."""

from typing import NamedTuple

import numpy as np

from currentcast.core.arrays import Floats, Forecasts, Vectors
from currentcast.forecast.calibration import blend
from currentcast.forecast.calibration.holdout import Trials
from currentcast.forecast.calibration.uncertainty import ErrorRadius, fit_error_radius
from currentcast.forecast.regression import mean_present, power
from currentcast.records.models import Errors

PRIOR_SHARE = np.array([0.8])
LEAST_TRIALS = 10  # issues in which the ocean model reached a measured hour


class Calibrated(NamedTuple):
    shares: Floats  # (lead,)
    error_radius: ErrorRadius
    validation: Errors


def calibrate(
    hybrid: Vectors, corrected: Vectors, uncorrected: Forecasts, trials: Trials, activity: Floats
) -> Calibrated | None:
    """From held-out misses on (radar?, wind?, issue, lead, cell); None if there are too few.

    `corrected` are those of the corrected model plus the forecast of what it leaves, and
    `uncorrected` those of the model as it came.
    """
    both = np.isfinite(hybrid[1, 1] + corrected[1, 1])
    if both.any(axis=(1, 2)).sum() < LEAST_TRIALS:
        return None
    plain, other = (np.where(both, trials.as_issued(x[1]), np.nan) for x in (hybrid, corrected))
    sums = blend.products(np.nan_to_num(plain - other)[None], plain, np.ones(both.shape[:2]))
    shares = blend.fit_weights(sums, PRIOR_SHARE, trials.days).clip(0, 1).astype(np.float32)
    misses = hybrid + shares * (corrected - hybrid)
    by_method = {"combined": trials.as_issued(misses[1]), "hybrid": plain, "roms": uncorrected}
    return Calibrated(
        shares[:, 0],
        fit_error_radius(np.sqrt(power(misses)), activity, trials.weight, trials.days),
        {name: float(np.sqrt(mean_present(power(x[both])))) for name, x in by_method.items()},
    )
