"""The separate forecasts of the anomaly that `hybrid` blends."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from currentcast.forecast.autoregression import ORDER_HOURS, Autoregression
from currentcast.forecast.history import OLDEST_HOURS, History
from currentcast.forecast.hours import LEADS
from currentcast.forecast.memory import MEMORY_HOURS, bridge, predictor, remember
from currentcast.forecast.patterns import JointMap, smooth_wind
from currentcast.forecast.response import Response
from currentcast.forecast.wind import Weather

MODAL = ("wind", "regimes", "unforced", "radar", "autoregression")
LOCAL = ("neighbourhood", "cell")


@dataclass(frozen=True)
class Forcing:
    """What the experts need of the wind, on (issue, hour, ...) windows that end at the last lead."""

    anomalies: NDArray
    stress: NDArray
    smooth: NDArray
    memberships: NDArray
    known: NDArray

    @classmethod
    def of(cls, weather: Weather, daily: NDArray, joint: JointMap) -> "Forcing":
        anomalies, smooth = weather.anomalies(daily), smooth_wind(weather, daily)
        stress = anomalies[..., weather.modes : -1]
        return cls(anomalies, stress, smooth, joint.memberships(smooth), weather.known)


@dataclass(frozen=True)
class Experts:
    response: Response | None
    unforced: NDArray  # (mode, lag): memory of what the wind does not explain
    radar: NDArray  # (mode, lag): memory of the whole anomaly
    local: NDArray  # (part, lag)
    autoregression: Autoregression

    def modal(self, history: History, issues: NDArray, forcing: Forcing | None) -> NDArray:
        """Amplitudes on (expert, issue, lead, mode), in the order of MODAL."""
        age = history.age(issues)
        gone = age > OLDEST_HOURS
        age[gone] = 0
        past = history.windows(history.amplitudes, issues - age, MEMORY_HOURS)
        past[gone] = np.nan
        result = np.zeros((len(MODAL), len(issues), len(LEADS), past.shape[2]), np.complex64)
        wind, regimes, unforced, radar, autoregression = result
        bridged = bridge(past)
        radar[:] = remember(self.radar, bridged, age)
        if self.response is None or forcing is None:
            stress = np.zeros((len(issues), OLDEST_HOURS + ORDER_HOURS + len(LEADS), 0))
            left = bridged
        else:
            stress = forcing.stress
            linear = self.response.linear(forcing.anomalies)
            by_regime = self.response.by_regime(forcing.memberships)
            wind[:], regimes[:] = linear[:, -len(LEADS) :], by_regime[:, -len(LEADS) :]
            hours = np.arange(-MEMORY_HOURS, 0) - len(LEADS) - age[:, None]
            forced = (linear + by_regime)[np.arange(len(issues))[:, None], hours]
            left = bridge(past - forced)
            unforced[:] = remember(self.unforced, left, age)
        autoregression[:] = self.autoregression.predict(bridged, stress, age)
        return result

    def by_cell(self, history: History, local: list[NDArray], issues: NDArray) -> NDArray:
        """Anomalies on (expert, issue, lead, cell) from the gap-free `local` series of `history`."""
        cells = history.anomalies.shape[1]
        result = np.zeros((len(local), len(issues), len(LEADS), cells), np.complex64)
        if not local:
            return result
        age = history.age(issues)
        weights = predictor(self.local, len(LEADS) + int(age.max()))
        for issue in np.flatnonzero(age <= OLDEST_HOURS):
            stop = issues[issue] - age[issue] - history.first_hour + 1
            hours = min(stop, MEMORY_HOURS)
            for part, series in enumerate(local):
                ahead = weights[part, age[issue] : age[issue] + len(LEADS), -hours:]
                np.matmul(ahead, series[stop - hours : stop], out=result[part, issue])
        return result
