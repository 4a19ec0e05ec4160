"""Past days forecast again, as they were and under each fault that the wind can have."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.timesteps import HORIZON_HOURS, HOUR
from currentcast.forecast.hours import evenly_spaced
from currentcast.forecast.inputs import ForecastInputs
from currentcast.forecast.model import Model

type Field = NDArray[np.complex64]  # (issue, lead, cell), from lead 1
EVERY_HOURS = 6
WIND_LEADS = 30  # the indicators look no further into the forecasts with another wind
SAMPLED_CELLS = 200  # so that the cost does not grow with the region


@dataclass(frozen=True)
class Reforecasts:
    """Forecasts from the same issue times, and what was then measured."""

    issues: NDArray[np.datetime64]
    measured: Field
    hybrid: Field
    radius90: NDArray[np.float32]
    persistence: Field
    tide: Field  # with the mean flow; it does not follow the measurements
    windless: Field  # the hybrid without wind
    swapped: Field  # the hybrid with the wind's components exchanged


def reforecast(days: NDArray[np.datetime64], model: Model, inputs: ForecastInputs) -> Reforecasts:
    """Every six-hourly forecast that reaches into the days."""
    issues = np.arange(days[0] - HORIZON_HOURS * HOUR, days[-1] + 23 * HOUR, EVERY_HOURS * HOUR)
    places = evenly_spaced(np.arange(len(model.trained_cells)), SAMPLED_CELLS)
    wind = inputs.wind
    totals, model = inputs.totals.isel(cell=model.trained_cells[places]), model.at_cells(places)

    def vectors(dataset: xr.Dataset) -> np.ndarray:
        return dataset["u"].values + 1j * dataset["v"].values

    def forecast(times: np.ndarray, wind: xr.Dataset | None, *methods: str) -> list[np.ndarray]:
        """Each method's vectors, then the hybrid's radius90."""
        issued = replace(inputs, totals=totals, wind=wind).forecast(model, times, methods)
        return [*vectors(issued), issued["radius90"].values]

    hybrid, persistence, radius = forecast(issues, wind, "hybrid", "persistence")
    windless, swapped = hybrid.copy(), hybrid.copy()
    if wind is not None and model.summary.wind:
        near = issues + WIND_LEADS * HOUR >= days[0]
        windless[near] = forecast(issues[near], None, "hybrid")[0]
        swapped[near] = forecast(issues[near], wind.rename(u="v", v="u"), "hybrid")[0]
    valid = (issues[:, None] + np.arange(1, HORIZON_HOURS + 1) * HOUR).astype("M8[ns]")
    rows = totals.indexes["time"].get_indexer(valid.ravel()).reshape(valid.shape)
    measured = np.where(rows[..., None] < 0, np.nan, vectors(totals)[rows])
    tide = model.tides.predict(valid.astype("M8[h]").astype(np.int64))
    return Reforecasts(issues, measured, hybrid, radius, persistence, tide, windless, swapped)
