"""What a forecast is made from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import xarray as xr
from numpy.typing import ArrayLike

from currentcast.forecast.issuing import issue
from currentcast.forecast.model import Model


@dataclass(frozen=True)
class ForecastInputs:
    """Measurements and model runs, with how long after its reference time a run arrives."""

    totals: xr.Dataset
    wind: xr.Dataset | None = None
    roms: xr.Dataset | None = None
    wind_after_hours: float = 4
    roms_after_hours: float = 4
    perfect: Collection[str] = ()  # see `issue`

    def forecast(
        self, model: Model, issue_times: ArrayLike, methods: Sequence[str] | None = None
    ) -> xr.Dataset:
        """Forecasts by a model, each from what had arrived by its issue time."""
        return issue(model, issue_times=issue_times, methods=methods, **vars(self))
