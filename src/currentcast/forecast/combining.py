"""Training of `combined`: correct the ocean model, and fit a second model to what it leaves."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr

from currentcast.core.arrays import HourlyVectors, Hours, Index
from currentcast.core.errors import NotEnoughData
from currentcast.forecast.calibration import combination
from currentcast.forecast.calibration.holdout import HeldOut
from currentcast.forecast.hours import LEADS, hourly, to_hours, to_times
from currentcast.forecast.model import Combination, Model
from currentcast.forecast.ocean_model import Correction
from currentcast.forecast.runs import Runs

# The blend's weights are fitted on the held-out forecasts that judge it, so it must win by this.
MARGIN = 0.02

type Fit = Callable[[xr.Dataset, Index], tuple[Model, HeldOut]]  # of totals, and cells to try on


def with_ocean_model(
    model: Model, held_out: HeldOut, totals: xr.Dataset, runs: Runs, fit: Fit
) -> Model:
    """The model with `combined` added, unless the runs and the totals overlap too little."""
    first, last = to_hours([model.summary.start, model.summary.end])
    hours = np.arange(first, last + 1)
    hours = hours[np.argmax(runs.find(hours, hours) >= 0) :]
    cells = model.trained_cells
    measured = hourly(totals, int(hours[0]), last, len(model.lat)).take(cells, axis=1)
    correction = Correction.fit(runs, measured, hours, cells)
    measured -= correction.past(runs, hours, cells)
    try:
        remainder, tried = fit(_as_totals(model, measured, hours), held_out.cells)
    except NotEnoughData:
        return model
    trials, issues = tried.trials, tried.trials.issues[:, None]
    own = correction.at(np.searchsorted(cells, tried.cells))
    # The remainder was measured against fresh runs, and a forecast has only that of its issue time.
    valid = issues + LEADS
    fresh, issued = (own.apply(runs, at, valid, tried.cells) for at in (valid, issues))
    hybrid = held_out.misses(trials.issues)[..., np.searchsorted(held_out.cells, tried.cells)]
    truth = tried.history.windows(tried.measured, trials.issues + LEADS[-1], len(LEADS)) + fresh
    uncorrected = truth - runs.at(issues, valid, tried.cells)
    corrected = tried.misses() + (fresh - issued)
    found = combination.calibrate(hybrid, corrected, uncorrected, trials, tried.activity)
    if found is None:
        return model
    wins = found.validation["combined"] < (1 - MARGIN) * found.validation["hybrid"]
    return replace(
        model,
        combination=Combination(
            correction.at(np.searchsorted(cells, remainder.trained_cells)),
            replace(remainder, error_radius=found.error_radius),
            found.shares,
        ),
        summary=model.summary.but(
            with_roms=found.validation, published="combined" if wins else "hybrid"
        ),
    )


def _as_totals(model: Model, values: HourlyVectors, hours: Hours) -> xr.Dataset:
    values = model.on_all_cells(values)
    return xr.Dataset(
        {"u": (("time", "cell"), values.real), "v": (("time", "cell"), values.imag)},
        {"time": to_times(hours), "lat": ("cell", model.lat), "lon": ("cell", model.lon)},
    )
