"""The experts: forecasts of the anomaly (the current less mean and tide) that `hybrid` blends."""

from dataclasses import dataclass

import numpy as np

from currentcast.core.arrays import (
    NO_VECTOR,
    Amplitudes,
    Floats,
    HourlyVectors,
    Hours,
    Mask,
    Vectors,
    Windows,
)
from currentcast.forecast.experts.autoregression import ORDER_HOURS, Autoregression
from currentcast.forecast.experts.memory import MEMORY_HOURS, WienerFilter, interpolate_gaps
from currentcast.forecast.history import OLDEST_HOURS, History
from currentcast.forecast.hours import LEADS
from currentcast.forecast.patterns import JointMap, smooth_wind
from currentcast.forecast.tides import Tides
from currentcast.forecast.wind.modes import WindWindows
from currentcast.forecast.wind.response import Response

MODAL = ("wind", "regimes", "unforced", "radar", "autoregression")
LOCAL = ("neighbourhood", "cell")
# Prior standard deviations of the recent tide and wind response, relative to the trained ones.
TIDE_GAIN_STD, WIND_GAIN_STD = 0.25, 0.3
_PAST, _AHEAD = slice(MEMORY_HOURS), slice(MEMORY_HOURS, None)


@dataclass(frozen=True)
class Forcing:
    """The wind as the experts need it, on (issue, hour, ...) windows ending at the last lead."""

    anomalies: Windows
    stress: Windows
    smooth: Windows
    memberships: Floats
    available: Mask

    @classmethod
    def of(cls, winds: WindWindows, daily: Vectors, joint: JointMap) -> Forcing:
        anomalies, smooth = winds.anomalies(daily), smooth_wind(winds, daily)
        stress = anomalies[..., winds.modes : -1]
        return cls(anomalies, stress, smooth, joint.memberships(smooth), winds.available)


@dataclass(frozen=True)
class Experts:
    tides: Tides  # of the modes, without the mean
    response: Response | None
    unforced: WienerFilter  # of what the wind does not explain
    radar: WienerFilter  # of the whole anomaly
    local: WienerFilter | None  # a series for each of LOCAL
    autoregression: Autoregression

    def modal(
        self, history: History, issues: Hours, forcing: Forcing | None, *, update: bool = True
    ) -> Amplitudes:
        """Amplitudes on (expert, issue, lead, mode), in the order of MODAL.

        Without `update` the spectra stay as trained, which is several times quicker.
        """
        age = history.age(issues)
        too_old = age > OLDEST_HOURS
        age[too_old] = 0
        past = history.windows(history.amplitudes, issues - age, MEMORY_HOURS)
        past[too_old] = NO_VECTOR
        # Offsets from the issue time of the window, and then of the leads.
        offsets = np.hstack(
            [np.arange(1 - MEMORY_HOURS, 1) - age[:, None], LEADS + 0 * age[:, None]]
        )
        tide = self.tides.predict(issues[:, None] + offsets)
        result = np.zeros((len(MODAL), len(issues), len(LEADS), past.shape[2]), np.complex64)
        wind, regimes, unforced, radar, autoregression = result
        windy: Mask = np.zeros(len(issues), bool)
        stress = np.zeros((len(issues), OLDEST_HOURS + ORDER_HOURS + len(LEADS), 0), np.complex64)
        if self.response is not None and forcing is not None:
            windy = np.asarray(forcing.available[:, -len(LEADS) :].any(axis=1))
            stress = forcing.stress
            hours = np.arange(len(issues))[:, None], offsets - len(LEADS) - 1
            linear = self.response.linear(forcing.anomalies)[hours]
            by_regime = self.response.by_regime(forcing.memberships[hours])
            forced = (linear + by_regime)[:, _PAST]
            gains = self.unforced.gains(
                past - forced, [tide[:, _PAST], forced], [TIDE_GAIN_STD, WIND_GAIN_STD]
            )
            extra_tide, strength = tide * gains[:, :1, None], 1 + gains[:, 1:, None]
            wind[:], regimes[:] = strength * linear[:, _AHEAD], strength * by_regime[:, _AHEAD]
            residual = past - strength * forced - extra_tide[:, _PAST]
            unforced[:] = self.unforced.forecast(residual, age, windy & update)
            unforced += extra_tide[:, _AHEAD]
        extra_tide = tide * self.radar.gains(past, [tide[:, _PAST]], [TIDE_GAIN_STD])[..., None]
        radar[:] = self.radar.forecast(past - extra_tide[:, _PAST], age, ~windy & update)
        radar += extra_tide[:, _AHEAD]
        autoregression[:] = self.autoregression.predict(interpolate_gaps(past), stress, age)
        return result

    def by_cell(self, history: History, local: list[HourlyVectors], issues: Hours) -> Vectors:
        """Anomalies (expert, issue, lead, cell) from the gap-free `local` series of `history`."""
        cells = history.anomalies.shape[1]
        result = np.zeros((len(local), len(issues), len(LEADS), cells), np.complex64)
        if self.local is None:
            return result
        age = history.age(issues)
        weights = self.local.predictor(len(LEADS) + int(age.max()))
        for issue in np.flatnonzero(age <= OLDEST_HOURS):
            stop = issues[issue] - age[issue] - history.first_hour + 1
            hours = min(stop, MEMORY_HOURS)
            for part, series in enumerate(local):
                ahead = weights[part, age[issue] : age[issue] + len(LEADS), -hours:]
                np.matmul(ahead, series[stop - hours : stop], out=result[part, issue])
        return result
