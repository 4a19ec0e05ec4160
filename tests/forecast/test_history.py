"""The quick forms of two steps, against the plain ones."""

import numpy as np
import pytest

from currentcast.forecast.history import fill_forward
from currentcast.forecast.regression import masked_grams


@pytest.mark.parametrize("seed", range(3))
def test_a_gap_fades_from_the_last_value_for_eleven_hours(seed):
    rng = np.random.default_rng(seed)
    series = (rng.normal(size=(60, 9, 2)) @ [1, 1j]).astype(np.complex64)
    series[rng.random(series.shape) < np.linspace(0, 1, 9)] = np.nan
    expected = np.zeros_like(series)
    for hour, cell in np.argwhere(np.isfinite(series)):
        expected[hour : hour + 12, cell] = (series[hour, cell] * 0.8 ** np.arange(12))[: 60 - hour]
    np.testing.assert_allclose(fill_forward(series), expected, atol=1e-5)


@pytest.mark.parametrize("imaginary", [0, 1j])
@pytest.mark.parametrize("series", [3, 20])
def test_masked_grams_sum_over_the_samples_that_each_series_has(series, imaginary):
    rng = np.random.default_rng(0)
    design, seen = rng.normal(size=(700, 5, 2)) @ [1, imaginary], rng.random((700, series)) < 0.6
    expected = [design[rows].conj().T @ design[rows] for rows in seen.T]
    np.testing.assert_allclose(masked_grams(design, seen), expected, atol=1e-9)
