"""Leading empirical orthogonal functions (EOFs), without forming a covariance matrix."""

import numpy as np
from numpy.typing import NDArray


def leading_eofs(anomalies: NDArray, count: int, *, passes: int = 1) -> tuple[NDArray, NDArray]:
    """Return orthonormal rows that span most of (sample, value) `anomalies`, and their variances.

    Randomised subspace iteration (Halko et al. 2011) from a fixed start, so it is repeatable.
    `anomalies ≈ (anomalies @ eofs.conj().T) @ eofs`.
    """
    samples, width = anomalies.shape
    sketch = count + 8
    if width <= 2 * sketch:
        basis, scores = np.eye(width, dtype=anomalies.dtype), anomalies
    else:
        scores = np.random.default_rng(0).standard_normal((samples, min(sketch, samples)))
        for _ in range(passes):
            spanning = scores.conj().T.astype(anomalies.dtype) @ anomalies
            basis = np.linalg.qr(spanning.T)[0].T
            scores = anomalies @ basis.conj().T
    scores = scores.astype(np.result_type(scores.dtype, np.float64))
    power, turn = np.linalg.eigh(scores.conj().T @ scores)
    eofs = turn[:, ::-1][:, :count].conj().T.astype(anomalies.dtype) @ basis
    return eofs, np.maximum(power[::-1][:count], 0) / samples
