"""The gate on a file that gives new values for hours that already have some."""

import numpy as np

from currentcast.core.arrays import Times, Vectors
from currentcast.monitor.gates.climate import size
from currentcast.monitor.gates.faults import DISTORTIONS
from currentcast.monitor.gates.runs import Run, best_distortion

LEAST_ROWS, MOST_ROWS = 6, 72
ROUNDING = 0.015  # of the vectors' size


def distortion_of(times: Times, new: Vectors, old: Vectors, held: str, *, is_totals: bool) -> str:
    """The distortion that turned the old values into the new, if any. `held` is the last file's.

    A model's new output differs from its last as runs do. Measurements are revised for good
    reasons and in any way, so only an exact factor of units tells against them.
    """
    if len(times) < LEAST_ROWS:
        return ""
    rows = np.argsort(times)[-MOST_ROWS:]
    times, new, old = times[rows], new[rows], old[rows]
    if np.nanstd(size(old)) < 1e-6:
        return ""
    fault = best_distortion(Run(times[0], times, new), old, held)
    if fault and (is_totals or fault == "knots"):
        distortion = DISTORTIONS[fault]
        apart = size((distortion.undo(new) - old).ravel()) / size(old.ravel())
        return fault if distortion.scale > 1 and apart < ROUNDING else ""
    return fault
