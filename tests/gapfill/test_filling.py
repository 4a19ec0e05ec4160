import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from series import HOUR, as_totals, filling_trial, hidden_discs, real_grid, rms_in_common

import currentcast
from currentcast import fill_gaps
from currentcast.core.errors import InputError
from currentcast.forecast.hours import vectors
from currentcast.gapfill import patches

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MEASURED, FILLED, MISSING = range(3)


def sea(hours=240, side=8, noise=0.01):
    """A travelling eddy field and a tide on a 2 km grid, with and without noise."""
    rng = np.random.default_rng(0)
    north, east = np.indices((side, side)).reshape(2, -1)
    time = np.arange(hours)[:, None]
    truth = 0.1 * np.exp(1j * (east / 3 - north / 5 - time / 9)) + 0.2 * np.cos(time / 1.977)
    values = truth + noise * (rng.normal(size=(*truth.shape, 2)) @ [1, 1j])
    return as_totals(values, 45 + north * 0.018, 13 + east * 0.0255), truth


def without(totals, hours, cells=slice(None)):
    gaps = np.zeros(totals["u"].shape, bool)
    gaps[hours, cells] = True
    return totals.where(~gaps)


def miss(filled, truth):
    misses = np.abs(vectors(filled, "time", "cell") - truth)[filled["status"].values == FILLED]
    return np.sqrt(np.mean(misses**2))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    hours=st.sampled_from([1, 2, 5, 6, 7, 30, 100]),
    side=st.integers(1, 5),
    share=st.sampled_from([0, 0.1, 0.6, 0.97, 1]),
    size=st.sampled_from([0, 1e-3, 1, 10]),
    method=st.sampled_from(["covariance", "gaussian"]),
)
def test_measured_values_stay_and_every_value_is_marked(hours, side, share, size, method):
    totals = sea(hours, side)[0] * size
    gaps = np.random.default_rng(hours).random(totals["u"].shape) < share
    totals = totals.where(~gaps)
    before = totals.copy(deep=True)
    filled = fill_gaps(totals, method=method)
    status, error = filled["status"].values, filled["error"].values
    xr.testing.assert_identical(totals, before)
    xr.testing.assert_equal(filled[["u", "v"]].where(~gaps), totals)
    assert np.array_equal(status == MEASURED, ~gaps)
    for name in ("u", "v", "error"):
        assert np.array_equal(np.isfinite(filled[name]), status != MISSING)
    assert (error[~gaps] == 0).all() and (error[status == FILLED] >= 0).all()
    assert np.nan_to_num(np.abs(filled["u"].values)).max() <= size


def test_holes_are_filled_near_the_truth_and_the_error_says_how_near():
    totals, truth = sea()
    filled = fill_gaps(totals.where(~hidden_discs(totals, seed=0)))
    assert (filled["status"] != MISSING).all()
    assert miss(filled, truth) < 0.025  # the field varies by 0.17


def test_the_error_grows_into_a_hole():
    error = fill_gaps(without(sea()[0], slice(100, 120), slice(32)))["error"].values
    assert error[110, 4] > error[110, 28] > 0  # far from the edge, and beside it
    assert error[110, 4] > error[100, 4]


def test_a_mooring_keeps_its_tide_across_a_gap():
    totals, truth = sea(720, side=1)
    filled = fill_gaps(without(totals, slice(300, 318)))
    assert (filled["status"][300:318] == FILLED).all()
    assert miss(filled, truth) < 0.07  # the field varies by 0.17


def test_what_nothing_supports_stays_missing():
    totals = without(without(sea()[0], slice(60, 180)), slice(None), 7)
    status = fill_gaps(totals)["status"].values
    assert (status[84:156] == MISSING).all() and (status[:, 7] == MISSING).all()
    assert (status[[60, 83, 156, 179], :7] == FILLED).all()


def test_one_hour_is_filled_by_gaussian_weights():
    east = 13 + 0.0255 * np.array([0, 1, 2, 3, 40])
    filled = fill_gaps(as_totals([[1, np.nan, 3, 5j, np.nan]], np.full(5, 45.0), east))
    weights = np.exp(-0.5 * np.array([1, 1, 4]))
    assert vectors(filled, "time", "cell")[0, 1] == pytest.approx(
        np.average([1, 3, 5j], weights=weights), abs=1e-3
    )
    assert filled["status"].values.tolist() == [[MEASURED, FILLED, MEASURED, MEASURED, MISSING]]


def test_a_failed_vector_is_a_gap():
    totals = sea()[0]
    flag = xr.ones_like(totals["u"], np.int8)
    flag[50, 20], totals["u"][50, 20] = 4, 9
    xr.testing.assert_equal(
        fill_gaps(totals.assign(provider_flag=flag)), fill_gaps(without(totals, 50, 20))
    )


def test_order_absent_hours_late_stamps_and_laziness_change_nothing():
    totals = without(without(sea()[0], np.r_[90:99, 200:205], slice(20)), slice(120, 130))
    rows = np.random.default_rng(0).permutation(np.r_[:120, 130:240])
    other = totals.isel(time=rows).transpose("cell", "time").chunk(time=50)
    other["time"] = other["time"] + np.timedelta64(10, "m")
    np.testing.assert_allclose(fill_gaps(other)["u"], fill_gaps(totals)["u"][rows], atol=1e-6)


def test_some_hours_alone_come_out_as_in_the_whole():
    totals = without(sea()[0], slice(215, 230), slice(24))
    hours = slice(totals["time"].values[-1] - 47 * HOUR, None)
    xr.testing.assert_allclose(
        fill_gaps(totals, hours=hours), fill_gaps(totals).sel(time=hours), atol=0.01
    )


def test_patches_and_blocks_fill_about_as_well_as_the_whole(monkeypatch):
    totals, truth = sea(400, side=14)
    totals = totals.where(~hidden_discs(totals, seed=0))
    whole = fill_gaps(totals)
    for name, value in {"WHOLE_CELLS": 100, "CORE_CELLS": 70, "BLOCK_HOURS": 150}.items():
        monkeypatch.setattr(patches, name, value)
    pieces = fill_gaps(totals)
    assert (pieces["status"] == MISSING).mean() < 0.001
    assert not pieces.equals(whole) and miss(pieces, truth) < 1.5 * miss(whole, truth)


def test_bad_input_is_named():
    with pytest.raises(InputError, match="use covariance or gaussian"):
        fill_gaps(sea()[0], method="kriging")
    with pytest.raises(InputError, match="needs totals"):
        fill_gaps(sea()[0].isel(time=0))


@pytest.mark.parametrize("name", ["monterey", "malta"])
def test_real_radar_is_filled_better_than_by_any_gaussian(data, name):
    totals = real_grid(data, name)
    ours, gaussian, stated = rms_in_common([filling_trial(totals, seed) for seed in range(8)])
    assert ours <= 0.7 * gaussian
    assert 0.7 < stated / ours < 1.4


def test_every_real_totals_file_can_be_filled(data):
    files = [*data.glob("totals/*/*.nc"), data / "series/ndbc-41117/adcp.nc"]
    assert len(files) > 10
    for file in files:
        totals = currentcast.read(file)
        filled = fill_gaps(totals)
        good = np.isfinite(totals["u"] + totals["v"]) & (totals["provider_flag"] != 4)
        assert np.array_equal(filled["status"] == MEASURED, good), file
