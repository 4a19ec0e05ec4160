"""A MiniSom that is fitted in vectorised batches and tolerates missing values."""

import numpy as np
from minisom import MiniSom
from numpy.typing import ArrayLike
lazy from scipy.sparse import csc_array

from currentcast.core.arrays import Floats, Index, Numbers
from currentcast.core.errors import InputError, NotEnoughData
from currentcast.som.subspace import leading_eofs

FEWEST_EOFS, MOST_EOFS = 8, 32  # between them, a map has one for every three units
_ROWS_AN_EOF = 24  # enough to find the plane in which the map is ordered
_BLOCK = 128
ORDERING_EPOCHS = 14
SETTLING_EPOCHS = 6
FINAL_SIGMA = 0.3  # neighbours keep a weight of 0.4%, so that no unit is left without samples


def squared_distances(samples: Numbers, patterns: Numbers) -> Floats:
    """Mean squared difference (sample, pattern) over the values that each sample has."""
    seen = np.isfinite(samples)
    present = np.where(seen, samples, 0)
    total = (
        np.einsum("ij,ij->i", present, present.conj()).real[:, None]
        - 2 * (present @ patterns.conj().T).real
        + seen.astype(present.real.dtype) @ (np.abs(patterns) ** 2).T
    )
    count = seen.sum(axis=1, keepdims=True)
    return np.maximum(total, 0) / np.where(count > 0, count, np.nan)


class BatchSom(MiniSom):
    """A sheet map whose distances are taken over the values present."""

    def __init__(self, shape: tuple[int, int], width: int, seed: int = 0) -> None:
        super().__init__(*shape, width, sigma=FINAL_SIGMA, random_seed=seed)
        self._weights: Floats
        self._rank = int(np.clip(shape[0] * shape[1] // 3, FEWEST_EOFS, MOST_EOFS))

    @property
    def patterns(self) -> Floats:
        """A view of the weights as (unit, value), row by row."""
        return self._weights.reshape(-1, self._input_len)

    def winner(self, x: ArrayLike) -> tuple[int, int] | None:
        """The best matching unit, or None for a sample with no value."""
        return super().winner(x) if np.isfinite(np.asarray(x)).any() else None

    def quantization_error(self, data: ArrayLike) -> float:
        """Mean distance to the best matching unit; empty samples are left out."""
        return float(np.nanmean(self._distance_from_weights(data).min(axis=1)))

    def _euclidean_distance(self, x: Floats, w: Floats) -> Floats:
        return self._distance_from_weights([x]).reshape(w.shape[:2])

    def _distance_from_weights(self, data: ArrayLike) -> Floats:
        return np.sqrt(squared_distances(np.asarray(data, float), self.patterns) * self._input_len)

    def fit(self, samples: Floats) -> None:
        """Kohonen's batch rule: order the map among the leading EOFs, then finish in full space."""
        subset = self._subset(samples)
        mean = subset.mean(axis=0)
        if np.isfinite(mean).all():
            eofs, variance = self._eofs((subset - mean).astype(np.float32, copy=False))
            # Offsets come off first only where single precision would otherwise lose the signal.
            large = mean @ mean > 1e4 * variance.sum()
            values, left = (samples - mean, 0 * mean) if large else (samples, mean)
            with np.errstate(invalid="ignore"):
                scores = values.astype(np.float32, copy=False) @ eofs.T
            scores -= left @ eofs.T
            if np.isfinite(scores).all():
                self.patterns[:] = self._means(samples, None, self._order(scores), FINAL_SIGMA)
                return
        self._fit_gappy(samples)

    def _fit_gappy(self, samples: Floats) -> None:
        present = np.isfinite(samples)
        rows = present.any(axis=1)
        if not rows.any():
            raise NotEnoughData("every sample for the map is missing")
        values, seen = np.where(present, samples, 0)[rows], present[rows].astype(np.float32)
        mean = values.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
        # Offsets come off first: single precision would lose small differences of large values.
        values -= mean
        values *= seen
        anomalies = values.astype(np.float32, copy=False)
        scores = _scores(anomalies, seen, self._eofs(self._subset(anomalies))[0])
        patterns = self._means(anomalies, seen, self._order(scores), FINAL_SIGMA)
        for _ in range(2):
            winners = (seen @ (patterns**2).T - 2 * anomalies @ patterns.T).argmin(axis=1)
            patterns = self._means(anomalies, seen, winners, FINAL_SIGMA)
        self.patterns[:] = patterns.astype(float) + mean

    def _subset(self, samples: Floats) -> Floats:
        return np.ascontiguousarray(samples[:: len(samples) // (_ROWS_AN_EOF * self._rank) + 1])

    def _eofs(self, anomalies: Floats) -> tuple[Floats, Floats]:
        return leading_eofs(anomalies, self._rank, passes=2)

    def _order(self, scores: Floats) -> Index:
        """Each sample's unit, once the map has unfolded from the plane of the first two EOFs."""
        shape = self._weights.shape[:2]
        places = np.indices(shape).reshape(2, -1)[np.argsort(shape)[::-1]].T
        sheet = (places - places.mean(axis=0)) / np.maximum(places.std(axis=0), 1e-9)
        std = scores.std(axis=0)
        patterns = 0.05 * std * self._random_generator.standard_normal((len(sheet), len(std)))
        patterns[:, :2] += sheet[:, : len(std)] * std[:2]
        sigmas = np.geomspace(max(max(shape) / 4, 1), FINAL_SIGMA, ORDERING_EPOCHS)
        # While the neighbourhood is wide, a few dozen samples a unit place the map well enough.
        subset = np.ascontiguousarray(scores[:: len(scores) // (40 * len(sheet) + 500) + 1])
        for sigma in sigmas:
            patterns = self._means(subset, None, _nearest(subset, patterns), sigma)
        for _ in range(SETTLING_EPOCHS):
            patterns = self._means(scores, None, _nearest(scores, patterns), FINAL_SIGMA)
        return _nearest(scores, patterns)

    def _means(self, samples: Floats, seen: Floats | None, winners: Index, sigma: float) -> Floats:
        """Every unit's neighbourhood-weighted mean of the samples."""
        sheet = np.indices(self._weights.shape[:2]).reshape(2, -1)
        apart = ((sheet[:, :, None] - sheet[:, None]) ** 2).sum(axis=0)
        neighbourhood = np.exp(-np.minimum(apart / (2 * sigma**2), 40)).astype(np.float32)
        ones = np.ones((len(winners), 1), np.float32)
        members = csc_array(
            (ones[:, 0], winners, np.arange(len(winners) + 1)),
            shape=(len(neighbourhood), len(winners)),
        )
        weight = neighbourhood @ (members @ (ones if seen is None else seen)).astype(samples.dtype)
        return neighbourhood @ (members @ samples) / np.maximum(weight, 1e-30)


def _nearest(samples: Floats, patterns: Floats) -> Index:
    closeness = samples @ patterns.T.astype(np.float32)
    closeness -= (patterns**2).sum(axis=1, dtype=np.float32) / 2
    return closeness.argmax(axis=1)


def _scores(anomalies: Floats, seen: Floats, eofs: Floats) -> Floats:
    """Samples in EOF space. Missing values are drawn from the EOFs, a few times over."""
    scores = anomalies @ eofs.T
    if len(eofs) < anomalies.shape[1]:
        gappy = np.flatnonzero(seen.min(axis=1) == 0)
        for rows in np.split(gappy, range(_BLOCK, len(gappy), _BLOCK)):
            first, missing = scores[rows], 1 - seen[rows]
            for _ in range(3):
                drawn = scores[rows] @ eofs
                drawn *= missing
                scores[rows] = first + drawn @ eofs.T
    return scores


def fit_som(samples: ArrayLike, shape: tuple[int, int], seed: int = 0) -> BatchSom:
    """Fit a sheet map to (sample, value) data. Its weights are in the samples' own space.

    NaN marks a missing value. A value that no sample has gets weight zero.
    """
    values = np.asarray(np.ma.filled(samples, np.nan) if np.ma.isMA(samples) else samples)
    if values.ndim != 2 or values.dtype.kind not in "fiub":
        raise InputError("samples for a map must be real numbers, one row a sample")
    if len(shape) != 2 or min(shape) < 1:
        raise InputError(f"a map's shape is two positive numbers, not {shape}")
    if not values.size:
        raise NotEnoughData("there are no samples for the map")
    som = BatchSom((int(shape[0]), int(shape[1])), values.shape[1], seed)
    som.fit(values if values.dtype in (np.float32, float) else values.astype(float))
    return som
