import json

import numpy as np
import pytest
import xarray as xr
from series import HOUR, known_by, skill_of, train_before

from currentcast.core.errors import InputError
from currentcast.forecast.hours import vectors
from currentcast.forecast.issuing import BASES, HISTORY_HOURS, issue
from currentcast.forecast.methods import METHODS
from currentcast.forecast.model import Model

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def now(trained_at):
    return trained_at + 246 * HOUR  # 06 UTC, when the run of midnight has arrived


def basis(forecast):
    return [BASES[index] for index in forecast["basis"].values[0]]


def test_nothing_after_the_issue_time_changes_a_forecast(sea, wind, model, now):
    times = now + np.array([-30, 0, 1, 40]) * HOUR
    roms = sea.roms(now - 96 * HOUR, now + 96 * HOUR)

    def forecasts(cut, factor):
        def spoilt(runs):
            return runs.where(runs["reference_time"] + 4 * HOUR <= cut, runs * factor)

        totals = sea.totals.where(sea.totals["time"] <= cut, sea.totals * factor)
        return issue(model, totals, times, wind=spoilt(wind), roms=spoilt(roms))

    honest = forecasts(now, 1)
    assert list(honest["forecaster"].values) == list(METHODS)
    for factor in (-3, np.nan):
        changed = forecasts(now, factor)
        early, late = ({"issue_time": rows} for rows in ([0, 1], [2]))
        # Gaps regroup the later issues of a batch, which changes its float32 rounding.
        rounding = 1e-5 if np.isnan(factor) else 0
        xr.testing.assert_allclose(changed[early], honest[early], rtol=0, atol=rounding)
        assert np.abs(changed["u"] - honest["u"])[late].max() > 0.01


def test_a_forecast_is_the_same_alone_as_among_many(sea, wind, model, now):
    totals = sea.totals.where(np.abs(sea.totals["time"] - (now - 400 * HOUR)) > 100 * HOUR)
    many = issue(model, totals, now + np.arange(240, -240, -6) * HOUR, wind=wind)
    recent = totals.sel(time=slice(now - HISTORY_HOURS * HOUR, now))
    alone = issue(model, recent, [now], wind=known_by(wind, now))
    xr.testing.assert_allclose(many.sel(issue_time=[now]), alone, rtol=1e-4, atol=1e-5)


def test_a_stored_model_gives_the_same_forecast(sea, wind, model, now, tmp_path):
    model.to_dataset().to_zarr(tmp_path / "model", consolidated=False)
    stored = xr.open_zarr(tmp_path / "model", consolidated=False)
    first, second = (
        issue(one, sea.totals, [now], wind=wind) for one in (model, Model.from_dataset(stored))
    )
    xr.testing.assert_allclose(first, second, atol=1e-6)
    with pytest.raises(InputError, match="train again"):
        Model.from_dataset(stored.assign_attrs(model_version=99))


def test_each_lead_says_what_it_rests_on(sea, wind, model, now):
    late = known_by(wind, now - 24 * HOUR)  # the newest run started 30 h ago and is 90 h long
    cut = wind.isel(
        record=(wind["reference_time"] != now - 6 * HOUR) | (wind["time"] <= now + 10 * HOUR)
    )
    down = sea.totals.sel(time=slice(now - 20 * HOUR))
    full, previous, alone, forced, bare = BASES
    for totals, runs, expected in [
        (sea.totals, wind, [full] * 72),
        (sea.totals, cut, [full] * 10 + [previous] * 62),
        (sea.totals, late, [previous] * 60 + [alone] * 12),
        (sea.totals, None, [alone] * 72),
        (down, late, [forced] * 60 + [bare] * 12),
        (down.isel(time=[]), None, [bare] * 72),
    ]:
        forecast = issue(model, totals, [now], wind=runs)
        assert basis(forecast) == expected
        assert list(forecast["forecaster"].values) == [name for name in METHODS if name != "roms"]
        assert all(np.isfinite(forecast[name]).all() for name in ("u", "v", "radius90"))


def test_with_radar_and_wind_gone_the_forecast_is_the_tide_and_the_mean(sea, model, now):
    forecast = issue(model, sea.totals.isel(time=[]), [now])
    hybrid, *others = forecast["u"].sel(forecaster=["hybrid", "combined", "tidal-persistence"])
    np.testing.assert_allclose(others, [hybrid, hybrid], atol=1e-6)
    assert forecast.attrs["published"] == "hybrid"


def test_each_lost_input_costs_skill_and_widens_the_radius(sea, wind, model, trained_at):
    times = trained_at + np.arange(0, 27 * 24, 9) * HOUR
    errors, radii = [], []
    for totals, runs in [(sea.totals, wind), (sea.totals, None), (sea.totals.isel(time=[]), None)]:
        forecasts = issue(model, totals, times, wind=runs, methods=["hybrid"])
        skill = skill_of(forecasts, sea.totals)
        assert 0.83 < skill.coverage < 0.97
        errors.append(skill.rmse("hybrid"))
        radii.append(float(forecasts["radius90"].mean()))
    assert errors[0] < errors[1] < errors[2] and radii[0] < radii[1] < radii[2]


def test_hybrid_beats_the_baselines_on_the_simulated_sea(sea, wind, model, trained_at):
    times = trained_at + np.arange(0, 27 * 24, 9) * HOUR
    skill = skill_of(issue(model, sea.totals, times, wind=wind), sea.totals)
    assert min(skill.squares, key=skill.rmse) == "hybrid"
    assert skill.rmse("som") < skill.rmse("climatology")
    assert (skill.by_lead("hybrid") < skill.by_lead("persistence")).all()


@pytest.mark.parametrize("with_wind", [True, False])
def test_som_gives_only_its_own_patterns(sea, wind, model, now, with_wind):
    forecast = issue(model, sea.totals, [now], wind=wind if with_wind else None, methods=["som"])
    patterns = model.atlas().sel(unit=forecast["unit"].values[0])
    assert np.array_equal(forecast["u"][0, 0], patterns["u"])
    assert np.array_equal(forecast["v"][0, 0], patterns["v"])


def test_the_simple_methods_are_what_their_names_say(sea, model, now, trained_at):
    roms = sea.roms(now - 30 * HOUR, now + 30 * HOUR)
    forecast = issue(model, sea.totals, [now], roms=roms)["u"].isel(issue_time=0)
    measured = sea.totals["u"].to_pandas()
    run = roms["u"][roms["reference_time"] == now - 6 * HOUR]
    np.testing.assert_allclose(forecast.sel(forecaster="roms"), run[7:79])
    ahead = forecast.sel(lead=40)
    np.testing.assert_allclose(ahead.sel(forecaster="persistence"), measured.ffill().loc[now])
    mean = measured[: trained_at - HOUR].mean()
    np.testing.assert_allclose(ahead.sel(forecaster="climatology"), mean, atol=1e-5)


def test_the_ocean_model_is_blank_where_it_is_asked_for_but_absent(sea, model, now):
    assert issue(model, sea.totals, [now], methods=["roms"])["u"].isnull().all()
    with pytest.raises(InputError, match="no forecast method is called arima"):
        issue(model, sea.totals, [now], methods=["arima"])


def test_cells_that_training_hardly_saw_get_no_forecast(sea, trained_at, now):
    totals = sea.totals.where((sea.totals["cell"] != 3) | (sea.totals["time"] > trained_at))
    model = train_before(totals.isel(cell=slice(20)), None, trained_at)
    forecast = issue(model, totals, [now])
    assert "som" not in forecast["forecaster"] and forecast.sizes["cell"] == 20
    given = np.isfinite(vectors(forecast, "cell", "forecaster", "issue_time", "lead"))
    assert np.array_equal(given.mean(axis=(1, 2, 3)), np.arange(20) != 3)


def test_renamed_fields_keep_their_stored_names(model):
    stored = json.loads(model.to_dataset().attrs["layout"]).keys()
    assert {"known", "spread"} <= stored
    assert not {"trained_cells", "error_radius"} & stored
