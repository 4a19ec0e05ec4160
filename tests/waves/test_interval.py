import numpy as np
import pytest
from scipy.stats import norm

from currentcast.waves.interval import Misses, bounds, calibrate, working_km


def misses(spread, places=200, hours=200):
    random = np.random.default_rng(0)
    estimate, km = random.uniform(1, 6, (hours, places)), random.uniform(20, 400, (hours, places))
    return Misses(estimate, estimate + spread(estimate, km) * random.normal(size=km.shape), km)


def test_the_ends_are_the_quantiles_of_a_known_error():
    def spread(hs, km):
        return 0.02 * hs * km**0.3

    interval = calibrate([misses(spread)])
    hs, km = np.array([2.0, 2, 5, 5]), np.array([50, 300, 50, 300])
    low, high = bounds(interval, hs, km)
    for reach in (hs - low, high - hs):
        assert reach == pytest.approx(norm.ppf(0.95) * spread(hs, km), rel=0.1)


def test_it_widens_even_where_the_errors_say_otherwise():
    interval = calibrate([misses(lambda hs, km: 20 / hs / km)])
    low, high = bounds(interval, np.array([1.0, 4, 4]), np.array([50, 50, 300]))
    assert (np.diff(high - low) > 0).all()


def test_a_few_values_calibrate_nothing():
    assert calibrate([]) is None
    assert calibrate([misses(lambda hs, km: 0.1, places=2, hours=10)]) is None


def test_the_distance_is_to_a_buoy_that_reports():
    hs = np.array([[1, 1, 1], [np.nan, 1, 1], [np.nan, np.nan, 1]])
    km = np.array([[5, 60, 90], [70, 80, 10]])
    assert working_km(hs, km).tolist() == [[5, 10], [60, 10], [90, 10]]
