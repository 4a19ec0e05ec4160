import numpy as np
import xarray as xr

from currentcast.forecast.hours import to_times
from currentcast.forecast.runs import Runs


def runs(*records, perfect=False):
    """From (reference hour or None, valid hour, u at each point)."""
    references, hours, u = zip(*records, strict=True)
    u = np.array(u, float).reshape(len(hours), -1)
    reference = [np.datetime64("NaT", "ns") if r is None else to_times(r) for r in references]
    dataset = xr.Dataset(
        {"u": (("record", "point"), u), "v": (("record", "point"), 0 * u)},
        {"time": ("record", to_times(hours)), "reference_time": ("record", np.array(reference))},
    )
    return Runs(dataset, after_hours=4, perfect=perfect)


def known(index, issue, hours):
    return index.take(index.find(issue, np.array(hours))).real.squeeze()


def test_a_run_counts_once_it_has_arrived_and_is_interpolated_within_itself():
    index = runs((0, 12, 0), (0, 18, 6), (0, 24, 12), (12, 15, 100), (12, 18, 103))
    hours = [13, 16, 18, 19, 25]
    np.testing.assert_allclose(known(index, 3, hours), np.nan)
    np.testing.assert_allclose(known(index, 15, hours), [1, 4, 6, 7, np.nan])
    np.testing.assert_allclose(known(index, 16, hours), [1, 101, 103, 7, np.nan])


def test_an_earlier_run_fills_a_hole_but_a_later_one_does_not():
    index = runs((0, 20, [1, 2]), (6, 20, [3, np.nan]), (12, 20, [5, 6]))
    np.testing.assert_allclose(known(index, 10, [20]), [3, 2])


def test_a_measurement_is_known_from_its_hour_and_the_hours_before_it_no_sooner():
    index = runs((None, 0, 0), (None, 12, 12), (0, 13, 50))
    np.testing.assert_allclose(known(index, 11, [0, 6, 12, 13]), [0, np.nan, np.nan, 50])
    np.testing.assert_allclose(known(index, 12, [0, 6, 12, 13]), [0, 6, 12, 50])


def test_as_a_perfect_forecast_measured_wind_gives_the_hours_that_no_run_reaches():
    index = runs((None, 10, 1), (None, 11, 2), (0, 11, 50), (None, 60, 3), perfect=True)
    np.testing.assert_allclose(known(index, 5, [10, 11, 30]), [1, 50, np.nan])
    assert index.is_measured(index.find(5, np.array([10, 11, 30]))).tolist() == [True, False, False]
