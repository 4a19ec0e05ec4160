"""The inputs of a batch of issue times, and what the methods share of work on them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from currentcast.core.arrays import (
    Amplitudes,
    Forecasts,
    HourlyVectors,
    Hours,
    Index,
    Mask,
    Vectors,
)
from currentcast.forecast.experts.anomalies import Forcing
from currentcast.forecast.history import PAST_HOURS, History
from currentcast.forecast.hours import LEADS
from currentcast.forecast.model import Model
from currentcast.forecast.runs import Runs
from currentcast.forecast.wind.modes import WindRuns, WindWindows
from currentcast.forecast.wind.response import KERNEL_HOURS

WIND_WINDOW = np.arange(1 - PAST_HOURS - KERNEL_HOURS, LEADS[-1] + 1)


@dataclass(frozen=True)
class Situation:
    """Arrays by cell cover the model's trained cells. Nothing here looks past its issue time."""

    model: Model
    issues: Hours
    measured: HourlyVectors  # on the hours of `history`
    history: History
    local: list[HourlyVectors]  # `history.local` without gaps
    wind: WindRuns | None
    roms: Runs | None
    remainder: Situation | None = None  # the same issues, for what the ocean model leaves
    _results: dict[Callable, Any] = field(default_factory=dict)

    def once[T](self, method: Callable[[Situation], T]) -> T:
        """A method's result, kept for another that builds on it."""
        if method not in self._results:
            self._results[method] = method(self)
        return self._results[method]

    @cached_property
    def remainder_places(self) -> Index:
        """Where the remainder's cells lie among the model's."""
        assert self.remainder
        return np.searchsorted(self.model.trained_cells, self.remainder.model.trained_cells)

    @cached_property
    def corrected(self) -> Forecasts:
        """The corrected ocean model at the remainder's cells; NaN where no run reaches."""
        assert self.model.combination and self.remainder and self.roms
        correction, cells = self.model.combination.correction, self.remainder.model.trained_cells
        return correction.apply(self.roms, self.issues[:, None], self.valid, cells)

    @cached_property
    def valid(self) -> Hours:
        """The hours forecast, on (issue, lead)."""
        return self.issues[:, None] + LEADS

    @cached_property
    def tide(self) -> Forecasts:
        """Mean plus tide on (issue, lead, cell)."""
        return self.model.tides.predict(self.valid)

    @cached_property
    def daily_mean(self) -> Vectors:
        return self.history.daily_mean(self.issues)

    @cached_property
    def winds(self) -> WindWindows | None:
        """None only for a model trained without wind; without runs, every hour is missing."""
        modes, hours = self.model.wind_modes, self.issues[:, None] + WIND_WINDOW
        if self.wind is None:
            return None if modes is None else modes.missing(hours)
        return self.wind.windows(hours, self.wind.find(self.issues[:, None], hours))

    @cached_property
    def has_wind(self) -> Mask:
        """Whether there is wind for each (issue, lead)."""
        if self.winds is None:
            return np.zeros(self.valid.shape, bool)
        return self.winds.available[:, -len(LEADS) :]

    @cached_property
    def forcing(self) -> Forcing | None:
        joint, daily = self.model.patterns.joint, self.model.daily_wind
        if self.winds is None or joint is None or daily is None:
            return None
        return Forcing.of(self.winds, daily, joint)

    @cached_property
    def units(self) -> Index:
        """The unit (issue, lead) whose wind is nearest to the low-passed forecast wind; or −1."""
        if self.forcing is None or self.model.patterns.joint is None:
            return np.full(self.valid.shape, -1)
        return self.model.patterns.joint.units(self.forcing.smooth[:, -len(LEADS) :])

    @cached_property
    def modal(self) -> Amplitudes:
        return self.model.experts.modal(self.history, self.issues, self.forcing)
