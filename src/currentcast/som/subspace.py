"""Leading empirical orthogonal functions (EOFs), without forming a covariance matrix."""

import numpy as np

from currentcast.core.arrays import Floats, Numbers

EOF_SAMPLES = 1500  # rows of a long record that are enough to find its EOFs
OVERSAMPLING = 8


def leading_eofs(anomalies: Numbers, count: int, *, passes: int = 1) -> tuple[Numbers, Floats]:
    """Return orthonormal rows that span most of (sample, value) `anomalies`, and their variances.

    Randomised subspace iteration (Halko et al. 2011) from a fixed start, so it is repeatable.
    `anomalies ≈ (anomalies @ eofs.conj().T) @ eofs`.
    """
    samples, width = anomalies.shape
    sketch = count + OVERSAMPLING
    if width <= 2 * sketch:
        subspace, scores = np.eye(width, dtype=anomalies.dtype), anomalies
    else:
        scores = np.random.default_rng(0).standard_normal((samples, min(sketch, samples)))
        for _ in range(passes):
            spanning = scores.conj().T.astype(anomalies.dtype) @ anomalies
            subspace = np.linalg.qr(spanning.T)[0].T
            scores = anomalies @ subspace.conj().T
    scores = scores.astype(np.result_type(scores.dtype, np.float64))
    power, rotation = np.linalg.eigh(scores.conj().T @ scores)
    eofs = rotation[:, ::-1][:, :count].conj().T.astype(anomalies.dtype) @ subspace
    return eofs, np.maximum(power[::-1][:count], 0) / samples
