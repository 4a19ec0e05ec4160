"""The maps of Vilibić et al. 2016: patterns of currents, and of currents joined with wind."""

from dataclasses import dataclass

import numpy as np

from currentcast.core.arrays import (
    Amplitudes,
    Floats,
    HourlyVectors,
    Index,
    Vectors,
    as_pairs,
    from_pairs,
)
from currentcast.core.errors import NotEnoughData
from currentcast.forecast.hours import evenly_spaced
from currentcast.forecast.regression import mean_present, power
from currentcast.forecast.wind.modes import WindWindows
from currentcast.som.fitting import fit_som, squared_distances
from currentcast.som.lowpass import HALF_WIDTH_HOURS, lowpass
from currentcast.som.search import search_shape
from currentcast.som.subspace import leading_eofs

STEP_HOURS = 3  # low-passed hours in between add nothing
LEAST_SAMPLES = 8  # for a map, or for each unit of the second map
MOST_VALUES, FEWEST_ROWS = 10_000_000, 800  # samples × cells; it bounds the memory
EXTREME_SHARE = 0.1  # of the samples: the windiest units, which a second map splits
EXTREME_SHAPE = (2, 3)


@dataclass(frozen=True)
class JointMap:
    currents: Vectors  # (unit, cell)
    wind: Amplitudes  # (unit, wind mode)
    frequency: Floats
    regimes: Amplitudes  # (regime, wind mode): the units, with the windiest split by a second map
    softness: float  # the temperature of the softmax over regimes
    usual: Floats  # (regime,) mean membership

    def units(self, wind: Amplitudes) -> Index:
        """The unit whose wind is nearest to low-passed (..., wind mode) amplitudes."""
        return _closeness(wind.astype(complex), self.wind).argmax(axis=-1)

    def memberships(self, wind: Amplitudes) -> Floats:
        """Each regime's softmax weight for the low-passed wind, less its mean: (..., regime)."""
        return _soft_weights(wind, self.regimes, self.softness) - self.usual


@dataclass(frozen=True)
class Patterns:
    shape: list[int]
    currents: Vectors  # (unit, cell), from currents alone
    frequency: Floats
    joint: JointMap | None

    def distance(self, states: Vectors) -> Floats:
        """The quantization error of (state, cell) currents, as an RMS over the cells present."""
        return np.sqrt(squared_distances(states, self.currents).min(axis=1))

    def correlation(self) -> dict[str, float] | None:
        """Complex correlation (Kundu 1976) of each joint pattern with the nearest current one.

        It is the paper's test that wind explains the patterns. One cell always gives 1.
        """
        if self.joint is None:
            return None
        joint = self.joint.currents
        alone = self.currents[squared_distances(joint, self.currents).argmin(axis=1)]
        norm = np.sqrt(power(joint).sum(axis=1) * power(alone).sum(axis=1)) + 1e-20
        match = np.minimum(np.abs((joint * alone.conj()).sum(axis=1)) / norm, 1)
        return {"min": float(match.min()), "mean": float(match.mean()), "max": float(match.max())}


def _closeness(wind: Amplitudes, patterns: Vectors) -> Floats:
    """Minus the squared distance to each pattern, up to a constant."""
    pairs = np.ascontiguousarray(wind).view(wind.real.dtype)
    flat = pairs.reshape(-1, pairs.shape[-1]) @ (2 * as_pairs(patterns).T)
    flat -= power(patterns).sum(axis=1)
    return flat.reshape(*wind.shape[:-1], -1)


def _soft_weights(wind: Amplitudes, patterns: Vectors, softness: float) -> Floats:
    weights = _closeness(wind, patterns)
    weights -= weights.max(axis=-1, keepdims=True)
    weights = np.exp(np.maximum(weights / np.float32(softness), -30))
    return weights / weights.sum(axis=-1, keepdims=True)


def smooth_wind(winds: WindWindows, daily: Vectors) -> Amplitudes:
    """The low-passed wind amplitudes of each window; its ends are mirrored for the filter."""
    wind = (winds.anomalies(daily) + daily.mean(axis=0))[..., : winds.modes]
    edge = HALF_WIDTH_HOURS
    return lowpass(np.pad(wind, ((0, 0), (edge, edge), (0, 0)), "reflect"), axis=1)[:, edge:-edge]


def _frequency(samples: Floats, patterns: Floats) -> tuple[Index, Floats]:
    units = squared_distances(samples, patterns.astype(np.float32)).argmin(axis=1)
    return units, np.bincount(units, minlength=len(patterns)) / len(units)


def _fit_joint(
    currents: Floats, wind: Floats, scale: float, shape: tuple[int, int], seed: int
) -> JointMap:
    samples = np.hstack([currents, wind])
    patterns = fit_som(samples, shape, seed).patterns
    units, frequency = _frequency(samples, patterns)
    split = currents.shape[1]
    unit_wind = from_pairs(patterns[:, split:] / scale)

    windiest = np.argsort(-power(unit_wind).sum(axis=1))
    extreme = windiest[: np.searchsorted(np.cumsum(frequency[windiest]), EXTREME_SHARE) + 1]
    stormy = samples[np.isin(units, extreme)]
    regimes = unit_wind
    if len(stormy) >= LEAST_SAMPLES * np.prod(EXTREME_SHAPE):
        finer = fit_som(stormy, EXTREME_SHAPE, seed).patterns[:, split:]
        regimes = np.vstack([np.delete(unit_wind, extreme, axis=0), from_pairs(finer / scale)])
    winds = from_pairs(wind / scale)
    softness = 0.3 * float(winds.var(axis=0).sum()) + 1e-6
    usual = _soft_weights(winds, regimes, softness).mean(axis=0)
    return JointMap(from_pairs(patterns[:, :split]), unit_wind, frequency, regimes, softness, usual)


def smooth_currents(filled: HourlyVectors) -> tuple[Index, Floats]:
    """The hours of filled (hour, cell) currents that the maps learn from, and their samples."""
    smooth = lowpass(filled, step=STEP_HOURS)
    if np.isfinite(smooth).any(axis=1).sum() < LEAST_SAMPLES:
        smooth = filled[::STEP_HOURS]  # too gappy to filter anywhere
    coverage = np.isfinite(smooth).sum(axis=1)
    if not coverage.any():
        raise NotEnoughData("the currents are too sparse to find patterns in")
    rows = np.flatnonzero(coverage >= 0.5 * np.median(coverage[coverage > 0]))
    rows = evenly_spaced(rows, max(MOST_VALUES // filled.shape[1], FEWEST_ROWS))
    smooth = smooth[rows]
    # A cell that is never seen for long enough keeps its mean in every pattern.
    unseen = ~np.isfinite(smooth).any(axis=0)
    smooth[:, unseen] = mean_present(filled[:, unseen], axis=0)
    return rows * STEP_HOURS, as_pairs(smooth)


def fit_patterns(
    hours: Index,
    currents: Floats,
    wind: Amplitudes | None,
    shape: tuple[int, int] | str,
    seed: int,
) -> Patterns:
    """Fit both maps to `smooth_currents`, and to low-passed (hour, mode) wind if there is any."""
    anomalies = currents - mean_present(currents, axis=0)
    anomalies[np.isnan(anomalies)] = 0

    forcing, paired, scale = np.empty((len(hours), 0), np.float32), np.ones(len(hours), bool), 1.0
    if wind is not None and np.isfinite(wind[hours, 0]).sum() >= LEAST_SAMPLES:
        paired = np.isfinite(wind[hours, 0])
        forcing = as_pairs(wind[hours[paired]])
        # Wind and currents weigh the same in the joint map, whatever their units and sizes.
        scale = float(
            np.sqrt((anomalies.var(axis=0).sum() + 1e-12) / (forcing.var(axis=0).sum() + 1e-6))
        )
        forcing = forcing * np.float32(scale)
    if isinstance(shape, str):
        scores = anomalies[paired] @ leading_eofs(anomalies, 32, passes=2)[0].T
        shape = search_shape(scores, forcing, seed)
    del anomalies
    alone = fit_som(currents, shape, seed).patterns
    joint = _fit_joint(currents[paired], forcing, scale, shape, seed) if forcing.size else None
    return Patterns(
        [int(n) for n in shape], from_pairs(alone), _frequency(currents, alone)[1], joint
    )
