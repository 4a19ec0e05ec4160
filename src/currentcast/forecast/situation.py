"""All that is known at a batch of issue times, worked out once for every method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from currentcast.forecast.experts.anomalies import Forcing
from currentcast.forecast.history import PAST_HOURS, History
from currentcast.forecast.hours import LEADS
from currentcast.forecast.model import Model
from currentcast.forecast.runs import Runs
from currentcast.forecast.wind.modes import Weather, WindRuns
from currentcast.forecast.wind.response import KERNEL_HOURS

WIND_WINDOW = np.arange(1 - PAST_HOURS - KERNEL_HOURS, LEADS[-1] + 1)


@dataclass(frozen=True)
class Situation:
    """Arrays by cell cover the model's known cells. Nothing here looks past its issue time."""

    model: Model
    issues: NDArray  # hours
    measured: NDArray  # (hour, cell), on the hours of `history`
    history: History
    local: list[NDArray]
    wind: WindRuns | None
    roms: Runs | None

    @cached_property
    def valid(self) -> NDArray:
        """The hours forecast, on (issue, lead)."""
        return self.issues[:, None] + LEADS

    @cached_property
    def tide(self) -> NDArray:
        """Mean plus tide on (issue, lead, cell)."""
        return self.model.tides.predict(self.valid)

    @cached_property
    def daily_mean(self) -> NDArray:
        return self.history.daily_mean(self.issues)

    @cached_property
    def weather(self) -> Weather | None:
        """None only for a model that knows no wind; without runs, every hour is unknown."""
        modes, hours = self.model.wind_modes, self.issues[:, None] + WIND_WINDOW
        if self.wind is None:
            return None if modes is None else modes.unknown(hours)
        return self.wind.weather(hours, self.wind.find(self.issues[:, None], hours))

    @cached_property
    def has_wind(self) -> NDArray:
        """Whether there is wind for each (issue, lead)."""
        if self.weather is None:
            return np.zeros(self.valid.shape, bool)
        return self.weather.known[:, -len(LEADS) :]

    @cached_property
    def forcing(self) -> Forcing | None:
        joint, daily = self.model.patterns.joint, self.model.daily_wind
        if self.weather is None or joint is None or daily is None:
            return None
        return Forcing.of(self.weather, daily, joint)

    @cached_property
    def units(self) -> NDArray:
        """The unit (issue, lead) whose wind is nearest to the low-passed forecast wind; or −1."""
        if self.forcing is None or self.model.patterns.joint is None:
            return np.full(self.valid.shape, -1)
        return self.model.patterns.joint.units(self.forcing.smooth[:, -len(LEADS) :])

    @cached_property
    def modal(self) -> NDArray:
        return self.model.experts.modal(self.history, self.issues, self.forcing)
