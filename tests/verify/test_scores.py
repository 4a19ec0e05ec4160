import numpy as np
import pytest
import scores.continuous
import xarray as xr

from currentcast.verify.filtering import lowpass_forecast
from currentcast.verify.measures import by_lead, differences, overall, rmse, score_table
from currentcast.verify.merging import as_period, merge
from currentcast.verify.sums import Measured, score

HOUR = np.timedelta64(1, "h")
START = np.datetime64("2024-01-01", "ns")
LEADS = np.arange(1, 73)
LAT, LON = (grid.ravel() for grid in np.meshgrid(45 + np.arange(5) / 10, 13 + np.arange(5) / 7))
RAW = {"filter": "unfiltered", "sample": "all"}


def totals_of(vectors):
    return xr.Dataset(
        {"u": (("time", "cell"), vectors.real), "v": (("time", "cell"), vectors.imag)},
        {
            "time": START + np.arange(len(vectors)) * HOUR,
            "lat": ("cell", LAT),
            "lon": ("cell", LON),
        },
    )


def noise(rng, *shape):
    return rng.normal(size=(*shape, 2)) @ [0.1, 0.1j]


def scored(truth, methods, days=2, radius=0.1):
    """Score forecasts issued every 12 h; each method maps the true 72 hours to its forecast."""
    measured, periods, issued = Measured(totals_of(truth)), [], []
    for day in range(2, 2 + days):
        hours = 24 * day + np.array([0, 12])
        values = np.array([[make(truth[h + LEADS]) for h in hours] for make in methods.values()])
        dims = ("forecaster", "issue_time", "lead", "cell")
        issued.append(
            xr.Dataset(
                {
                    "u": (dims, values.real.astype(np.float32)),
                    "v": (dims, values.imag.astype(np.float32)),
                    "radius90": (dims[1:], np.full(values.shape[1:], radius)),
                    "unit": (dims[1:3], np.tile(LEADS > 18, (2, 1)).astype(int)),
                },
                {"forecaster": list(methods), "issue_time": START + hours * HOUR, "lead": LEADS},
            )
        )
        periods.append(as_period(score(issued[-1], measured, 2), f"2024-01-{day + 1:02d}", "m"))
    return merge(*periods), xr.concat(issued, "issue_time")


def test_rmse_and_bias_agree_with_the_scores_library_on_gappy_data():
    rng = np.random.default_rng(0)
    truth = noise(rng, 200, 25)
    truth[rng.random(truth.shape) < 0.3] = complex(np.nan, np.nan)
    sums, issued = scored(truth, {"hybrid": lambda z: 0.02 + noise(rng, *z.shape)})
    valid = issued["issue_time"] + issued["lead"] * HOUR
    observed = totals_of(truth).sel(time=valid).reset_coords(drop=True)
    forecast = issued[["u", "v"]].sel(forecaster="hybrid")
    errors = scores.continuous.mse(forecast, observed, preserve_dims="lead")
    ours = by_lead(sums).sel(forecaster="hybrid", **RAW)
    np.testing.assert_allclose(ours["rmse"], np.sqrt(errors["u"] + errors["v"]), rtol=1e-5)
    bias = scores.continuous.additive_bias(forecast["u"], observed["u"], preserve_dims="lead")
    np.testing.assert_allclose(ours["bias_u"], bias, atol=1e-6)
    errors = scores.continuous.mse(forecast, observed, preserve_dims="cell")
    cells = rmse(sums["by_cell"])["rmse"].sel(filter="unfiltered", cell_sample="all")
    np.testing.assert_allclose(cells[0], np.sqrt(errors["u"] + errors["v"]), rtol=1e-5)


def test_a_turned_and_stretched_forecast_has_that_veering_and_speed_ratio():
    truth = noise(np.random.default_rng(1), 200, 25)
    turn = 1.5 * np.exp(1j * np.radians(30))
    sums, _ = scored(truth, {"hybrid": lambda z: turn * z, "persistence": lambda z: 0 * z})
    result = overall(sums).sel(forecaster="hybrid", **RAW)
    assert float(result["veering_degrees"]) == pytest.approx(30, abs=1e-3)
    assert float(result["speed_ratio"]) == pytest.approx(1.5)
    assert float(result["correlation"]) == pytest.approx(1)
    assert float(result["skill_over_persistence"]) == pytest.approx(1 - abs(turn - 1), abs=1e-5)


def test_methods_share_samples_and_a_short_roms_run_does_not_shrink_the_others():
    truth = noise(np.random.default_rng(2), 200, 25)
    truth[np.arange(200) % 3 > 0, :5] = complex(np.nan, np.nan)  # five poorly covered cells
    short = np.where(LEADS <= 48, 1, np.nan)[:, None]
    sums, _ = scored(truth, {"hybrid": lambda z: z + 0.1, "roms": lambda z: (z + 0.2) * short})
    counts = overall(sums)["n"].sel(filter="unfiltered")
    assert counts.sel(sample="all").values.tolist() == [4 * (72 * 20 + 24 * 5), 0]
    assert counts.sel(sample="with-roms").values.tolist() == [4 * (48 * 20 + 16 * 5)] * 2
    assert counts.sel(sample="covered", forecaster="hybrid") == 4 * 72 * 20
    table = score_table(sums).query("forecaster == 'hybrid' and filter == 'unfiltered'")
    pooled = table.query("by == 'all' and sample == 'with-roms'")
    assert pooled["skill_over_roms"].item() == pytest.approx(0.5, abs=1e-5)
    assert table.query("by == 'unit' and sample == 'all'")["frequency"].tolist() == [0.25, 0.75]


def test_radius_coverage_matches_the_rayleigh_distribution():
    rng = np.random.default_rng(3)
    methods = {"hybrid": lambda z: z + noise(rng, *z.shape)}
    sums, _ = scored(noise(rng, 200, 25), methods, radius=0.1 * np.sqrt(2 * np.log(10)))
    assert float(overall(sums)["coverage90"].sel(**RAW)[0]) == pytest.approx(0.9, abs=0.015)


def test_the_low_pass_takes_the_tide_out_of_a_forecast_up_to_its_ends():
    slow = 0.1 + 0.1 * np.sin(2 * np.pi * LEADS / 200)
    for phase in range(6):
        tide = np.cos(2 * np.pi * LEADS / 12.42 + phase) + 0.2 * np.cos(2 * np.pi * LEADS / 23.93)
        forecast = np.tile(slow + tide, (2, 1, 1))[..., None].astype(np.float32)
        assert np.abs(lowpass_forecast(forecast)[0, 0, :, 0] - slow).max() < 0.08


def test_low_passed_scores_forgive_a_missing_tide():
    hours = np.arange(240)[:, None]
    truth = 0.2 + 0.5 * np.cos(2 * np.pi * hours / 12.42) + np.zeros(25, complex)
    sums, _ = scored(truth, {"hybrid": lambda z: 0.2 + 0 * z})
    errors = overall(sums)["rmse"].sel(sample="all", forecaster="hybrid").values
    assert errors[0] == pytest.approx(0.5 / np.sqrt(2), rel=0.02)
    assert errors[1] < 0.01


def test_bootstrap_intervals_hold_a_true_difference_of_zero_about_as_often_as_they_say():
    rng, held = np.random.default_rng(4), 0
    for _ in range(60):
        weather = [np.convolve(rng.normal(size=92), np.ones(3) / 3, "valid") for _ in "ab"]
        error2 = 1 + 0.2 * np.array(weather)
        by_day = xr.DataArray(
            np.stack([np.ones_like(error2), error2], axis=-1),
            {"forecaster": ["hybrid", "som"], "day": np.arange(90), "stat": ["n", "error2"]},
        )
        interval = differences(by_day).sel(forecaster="som")
        held += bool(interval["excess_low"] < 0 < interval["excess_high"])
    assert 50 <= held < 60
    assert differences(by_day.isel(day=slice(4)))["excess_low"].isnull().all()
