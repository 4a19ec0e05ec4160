import numpy as np
import pytest
import xarray as xr

from currentcast.formats.waves.reading import read_waves
from currentcast.waves.baselines import RidgeMoments, inverse_distance, nearest_buoy
from currentcast.waves.gaps import complete, fit_gaussian
from currentcast.waves.layout import Layout, lattice_around, paths
from currentcast.waves.linear import lagged
from currentcast.waves.orca.inputs import buoy_codes, patches, window_starts, z_order
from currentcast.waves.records import despike, hourly, to_hours
from currentcast.waves.scoring import Tally

NAN = np.nan


def places(lat, lon):
    return xr.Dataset(
        coords={"lat": ("point", np.array(lat, float)), "lon": ("point", np.array(lon, float))}
    )


def series(stamps, values):
    hs = (("time", "point"), np.array(values, float)[:, None])
    return places([0], [0]).assign(hs=hs).assign_coords(time=np.array(stamps, "M8[ns]"))


def test_nearest_and_inverse_distance_pass_over_a_silent_buoy():
    hs, km = np.array([[1.0, 2, 6], [NAN, 2, 6]]), np.array([[10.0, 20, 20], [50, 60, 0]])
    assert nearest_buoy(hs, km).tolist() == [[1, 6], [2, 6]]
    assert inverse_distance(hs, km) == pytest.approx(np.array([[2, 6], [4, 6]]))


def test_ridge_with_a_silent_buoy_is_the_regression_on_the_others():
    random = np.random.default_rng(0)
    model = 10 + random.standard_normal((200, 3)) @ random.standard_normal((3, 6))
    points = places(np.arange(6), np.zeros(6))
    ridge = RidgeMoments(model, Layout(points.isel(point=[0, 2, 4]), points)).ridge(0.1)
    x, y = model[:, [0, 4]] - model[:, [0, 4]].mean(0), model - model.mean(0)
    damping = np.sqrt(0.1 * 200 * model[:, [0, 2, 4]].var(0).mean()) * np.eye(2)
    weights = np.linalg.lstsq(np.vstack([x, damping]), np.vstack([y, np.zeros((2, 6))]))[0]
    expected = model.mean(0) + ([11, 9] - model[:, [0, 4]].mean(0)) @ weights
    assert ridge.predict(np.array([[11, NAN, 9]]), np.array([0]))[0] == pytest.approx(expected)


def test_a_gap_gets_its_conditional_mean():
    precision = np.linalg.inv([[1, 0.8], [0.8, 1]])
    filled, unexplained = complete(np.array([[2, NAN], [1, 3], [NAN, NAN]]), precision)
    assert filled == pytest.approx(np.array([[2, 1.6], [1, 3], [0, 0]]))
    assert unexplained[1, 1] == pytest.approx(0.36 + 1)


def test_a_buoy_that_fails_in_storms_does_not_get_a_calm_climate():
    values = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 4000)
    values[values[:, 0] > 0.5, 1] = NAN
    mean, covariance = fit_gaussian(values, np.array([[1, 0.5], [0.5, 1]]))
    assert np.nanmean(values[:, 1]) < -0.4
    assert abs(mean[1]) < 0.08
    assert covariance[0, 1] == pytest.approx(0.9, abs=0.1)


def test_lag_windows_average_what_there_is_of_the_past():
    values = np.array([[1], [2], [NAN], [8], [100.0]])
    means = lagged(values, np.array([[0, 0], [1, 3]]), np.array([0, 3]))
    np.testing.assert_array_equal(means, [[1, NAN], [8, 1.5]])


def test_stamps_go_to_the_nearest_hour_and_are_averaged():
    stamps = ["2024-01-01T00:50", "2024-01-01T01:20", "2024-01-01T01:40", "2024-01-01T03:00"]
    hours = to_hours(series(stamps, [1, 2, 4, NAN]))
    assert hours["time"].dt.hour.values.tolist() == [1, 2]
    assert hours["hs"].values.ravel().tolist() == [1.5, 4]


def test_a_spike_goes_and_a_hurricane_stays(data):
    stamps = np.arange(4) * np.timedelta64(1, "h") + np.datetime64("2024-01-01")
    kept = despike(series(stamps, [1, 1.2, 14, 1.3]))["hs"].values.ravel()
    np.testing.assert_array_equal(kept, [1, 1.2, NAN, 1.3])
    gustav = hourly(to_hours(read_waves(data / "waves/gulf-2008-stdmet/42040h2008.txt")))
    assert despike(gustav)["hs"].max() == gustav["hs"].max() > 10


def test_scores():
    tally = Tally()
    tally.add("a", np.array([1.0, 5]), np.array([2, NAN]))
    tally.add("a", np.array([4.0]), np.array([1.0]))
    assert tally.scores() == {"a": {"mae": 2, "mse": 5, "rmse": 5**0.5, "n": 2}}


def test_z_order_is_the_morton_curve():
    rows, columns = np.divmod(np.arange(16), 4)
    place = z_order(rows, columns, bits=2) @ [8, 4, 2, 1]
    assert place.tolist() == [0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15]


def test_the_date_line_is_no_edge():
    across, beside = places([0, 1, 2], [179, 180, -179]), places([0, 1, 2], [9, 10, 11])
    assert paths(across, across)[0] == pytest.approx(paths(beside, beside)[0])
    assert (buoy_codes(Layout(across, across)) == buoy_codes(Layout(beside, beside))).all()
    assert np.abs(lattice_around(across)[1]).min() > 178


def test_patches_overlap_and_end_at_their_first_hour():
    cut = patches(np.arange(48.0)[:, None, None], np.array([6]))[0, 0, :, :, 0]
    assert cut[:, -1].tolist() == [6, 12, 18, 24]
    assert np.isnan(cut[0, :5]).all()
    assert cut[1, 6:].tolist() == cut[2, :6].tolist()
    times = np.datetime64("2024-01-01T22", "ns") + np.arange(4) * np.timedelta64(1, "h")
    assert window_starts(times, np.arange(4)).tolist() == [-22, -22, 2, 2]


def test_groups_keep_neighbours_apart_and_leave_out_buoys_beyond_the_model():
    buoys = places([0, 5, 0.1, 5.1, 30], [0] * 5)
    groups = Layout(buoys, buoys.isel(point=[0, 1])).groups(2)
    assert sum(groups).tolist() == [1, 1, 1, 1, 0]
    assert all(group[0] != group[2] and group[1] != group[3] for group in groups)
