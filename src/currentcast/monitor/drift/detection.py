"""Skill drift: for each likely cause, a CUSUM of daily indicators against their usual values.

Each cause would reverse some indicators. They are weighted by how steady they have been in this
region, so a tidal strait is judged by its tides and an open sea by its wind response.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from currentcast.records.alerts import Finding, Reference
from currentcast.records.models import CurrentsModel

WINDOW_DAYS = 7
USUAL_DAYS, LEAST_USUAL_DAYS = 50, 10
# In log-likelihood. A day counts for at most MOST_A_DAY, so that no event of two days can fire.
LIMIT, MOST_A_DAY = 6.5, 3.0
# Where indicators are steady, a shift this large is drift short of a reversal; but they must
# fall by LEAST_FALL times their usual value, since a storm also drowns some of them.
SOUGHT_SIGMAS, LEAST_FALL = 5.0, 1.3
LEAST_SIGMAS = 0.7  # indicators that are usually no clearer than this cannot tell of their cause
# These indicators scatter mostly on windy days, and then away from the fault, which understates it.
SKEW = {"swapped": 1.5}
# Indicators of a turn that move together tell less than each apart. Fifty days give their
# covariance only roughly, so it counts for this much.
SHARED = 0.3
RECOVERED_DAYS = 3

type Indicators = Mapping[str, float]  # of one day, by name
type Days = Mapping[np.datetime64, Indicators]  # oldest first

_CORRELATIONS = ("flow", "tendency", "pattern", "wind", "tide")
_AXES = ("axis", "axis_hourly", "axis_local", "axis_local_tendency")


def _turned(sense: int) -> Callable[[Indicators], list[float]]:
    def values(indicators: Indicators) -> list[float]:
        parts = [
            indicators.get(f"{n}.{p}", np.nan) for n in _CORRELATIONS + _AXES for p in ("re", "im")
        ]
        count = 2 * len(_CORRELATIONS)
        pairs = zip(parts[:count:2], parts[1:count:2], strict=True)
        return [re - sense * im for re, im in pairs] + parts[count:]

    return values


def _plain(*names: str) -> Callable[[Indicators], list[float]]:
    return lambda indicators: [indicators.get(name, np.nan) for name in names]


_TURNED = "the currents, or the way that they are measured, have changed direction or pattern"
_WIND = "the wind is wrong: its components are swapped, or it is 'from' in place of 'towards'"
CAUSES = {
    "anticlockwise": (_turned(1), _TURNED),
    "clockwise": (_turned(-1), _TURNED),
    "swapped": (_plain("swapped", "swapped_hourly"), _WIND),
    "reversed": (_plain("reversed", "reversed_hourly"), _WIND),
    "baseline": (
        _plain("over_persistence"),
        "the model no longer fits the sea or its measurements",
    ),
}


@dataclass(frozen=True)
class Evidence:
    cause: str
    days: list[np.datetime64]
    daily: NDArray[np.float64]  # log-likelihood of the cause against the usual
    share: NDArray[np.float64]  # 1 where a day was as usual, -1 where its indicators were reversed

    @property
    def _totals(self) -> NDArray[np.float64]:
        return np.cumsum(self.daily[::-1])[::-1]

    @property
    def level(self) -> float:
        """1 is the limit."""
        return max(float(self._totals.max()), 0) / LIMIT

    @property
    def since(self) -> np.datetime64:
        return self.days[int(self._totals.argmax())]


def _weigh(cause: str, usual: Days, recent: Days) -> Evidence | None:
    values = CAUSES[cause][0]
    past, now = (
        np.array([values(indicators) for indicators in days.values()]) for days in (usual, recent)
    )
    usable = np.isfinite(past).sum(axis=0) >= LEAST_USUAL_DAYS
    if not usable.any():
        return None
    past, now = past[:, usable], now[:, usable]
    past = past[np.isfinite(past).any(axis=1)]
    mean = np.nanmean(past, axis=0)
    covariance = np.diag(np.nanvar(past, axis=0) + 1e-4)
    if CAUSES[cause][1] == _TURNED:
        departures, counts = np.nan_to_num(past - mean), np.isfinite(past).sum(axis=0)
        together = departures.T @ departures / np.sqrt(np.outer(counts, counts))
        covariance += SHARED * (together - covariance)
    weights = np.linalg.solve(covariance, mean)
    scores = np.where(np.isfinite(past), past, mean) @ weights
    # An indicator that is missing today speaks neither way.
    share = np.where(np.isfinite(now), now, mean / 2) @ weights / (scores.mean() + 1e-12)
    scatter = scores - scores.mean()
    sigmas = scores.mean() / (scatter.std() + 1e-12)
    if sigmas < LEAST_SIGMAS:
        return None
    carried = np.clip(scatter[1:] @ scatter[:-1] / (scatter @ scatter + 1e-12), 0, 0.6)
    # Against persistence only a real loss counts, since a steady spell favours it.
    shift = (
        2 * sigmas
        if cause == "baseline"
        else np.clip(SOUGHT_SIGMAS, LEAST_FALL * sigmas, 2 * sigmas)
    )
    daily = (1 - carried) * shift * ((1 - share) * sigmas - shift / 2)
    daily = np.where(np.isfinite(now).any(axis=1), daily * SKEW.get(cause, 1), 0)
    return Evidence(cause, list(recent), np.clip(daily, -2 * MOST_A_DAY, MOST_A_DAY), share)


def _split(days: Days, alert: Finding | None) -> tuple[Days, Days]:
    """The usual days and the newest. Days under an alert are never usual."""
    items = [item for item in days.items() if item[1]]
    window = int(np.clip(len(items) - LEAST_USUAL_DAYS, 0, WINDOW_DAYS))
    usual, recent = items[: len(items) - window], items[len(items) - window :]
    if alert:
        usual = [item for item in items if item[0] < alert.since]
        recent = items[len(usual) :][-WINDOW_DAYS:]
    return dict(usual[-USUAL_DAYS:]), dict(recent)


def strongest(days: Days, alert: Finding | None = None) -> Evidence | None:
    """The cause with the most evidence, as of the last of the days."""
    usual, recent = _split(days, alert)
    found = [_weigh(cause, usual, recent) for cause in CAUSES] if usual and recent else []
    return max(filter(None, found), key=lambda e: (e.level, -e.share[-3:].sum()), default=None)


def drift_found(days: Days, champion: CurrentsModel, sensitivity: float) -> Finding | None:
    """The alert to fire, if there is one."""
    evidence = strongest(days)
    if evidence is None or evidence.level * sensitivity < 1:
        return None
    usual, _ = _split(days, None)
    recent = {day: indicators for day, indicators in days.items() if day >= evidence.since}

    def mean(period: Days, name: str) -> float:
        return float(
            np.mean(
                [indicators[name] for indicators in period.values() if name in indicators] or np.nan
            )
        )

    def skill(period: Days) -> tuple[float, complex]:
        loss = mean(period, "over_persistence")
        flow = complex(mean(period, "flow.re"), mean(period, "flow.im"))
        return np.sqrt((1 + loss) / max(1 - loss, 1e-9)), flow

    (ratio, flow), (usual_ratio, usual_flow) = skill(recent), skill(usual)
    validated = champion.error_ratio
    figures = (
        f"since {evidence.since} its error has been {ratio:.2f} of persistence's (usually "
        f"{usual_ratio:.2f}, in validation {validated:.2f}), and at 25 to 72 h it correlates "
        f"{abs(flow):.2f} with the measured currents (usually {abs(usual_flow):.2f}), which run "
        f"{-np.angle(flow, deg=True):+.0f}° clockwise of it"
    )
    return Finding(
        kind="skill-drift",
        figures=figures,
        since=evidence.since,
        cause=CAUSES[evidence.cause][1],
        reference=Reference(cause=evidence.cause, model=champion.id),
    )


def recovered(days: Days, alert: Finding, *, retrained: bool) -> bool:
    """Whether the last days were as usual again, or after retraining over halfway there."""
    usual, recent = _split(days, alert)
    if retrained:  # no model can turn the sea's own axes back
        usual = {d: {n: v for n, v in s.items() if "axis" not in n} for d, s in usual.items()}
    if len(recent) < RECOVERED_DAYS:
        return False
    evidence = _weigh(alert.reference.cause, usual, recent) if usual else None
    if evidence is None:
        return retrained
    daily, share = evidence.daily[-RECOVERED_DAYS:], evidence.share[-RECOVERED_DAYS:]
    return bool((daily < 0).all() or (retrained and share.mean() > 0.5))
