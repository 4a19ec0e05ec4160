import numpy as np
import pytest
import xarray as xr

from currentcast.core.errors import InputError, NotEnoughData
from currentcast.formats.waves.reading import read_waves
from currentcast.waves import training
from currentcast.waves.evaluation import evaluate, run_trial
from currentcast.waves.layout import matching
from currentcast.waves.model import WaveModel
from currentcast.waves.orca.inputs import Recipe
from currentcast.waves.records import Records, before, hourly, pseudo_buoys, to_hours
from currentcast.waves.scoring import Tally
from currentcast.waves.training import train

BASELINES = Recipe(steps=0)
SPLIT = np.datetime64("2024-01-22")


@pytest.fixture(scope="module")
def model(sea):
    return train(Records(before(sea.buoys, SPLIT), sea.model), BASELINES)


def error(model, sea, method, buoys=None):
    estimate = model.estimate(sea.buoys if buoys is None else buoys, method=method)
    misses = (estimate["hs"] - sea.truth["hs"]).sel(time=slice(SPLIT, None))
    return float(np.sqrt((misses**2).mean(skipna=False)))


def test_kriging_is_best_where_there_is_no_buoy(model, sea):
    errors = {method: error(model, sea, method) for method in model.methods}
    assert errors["kriging"] < errors["ridge"] < errors["nearest"]


def test_the_published_method_is_the_one_that_validated_best(model, sea):
    scores = model.summary.validation
    assert set(scores) == {"nearest", "inverse-distance", "ridge", "kriging"}
    assert scores[model.estimate(sea.buoys).attrs["method"]] == min(scores.values())


def test_the_models_bias_is_taken_out(sea):
    low = sea.model.assign(hs=sea.model["hs"] * 0.6)
    estimate = train(Records(sea.buoys, low), BASELINES).estimate(sea.buoys, method="kriging")
    assert float(estimate["hs"].mean()) == pytest.approx(float(sea.truth["hs"].mean()), rel=0.08)


@pytest.mark.parametrize("method", ["nearest", "inverse-distance", "ridge", "kriging"])
def test_any_buoys_may_be_silent_and_no_height_is_negative(model, sea, method):
    random = np.random.default_rng(0)
    wild = random.choice([0.01, 0.5, 15, np.nan], sea.buoys["hs"].shape, p=[0.2, 0.1, 0.1, 0.6])
    estimate = model.estimate(sea.buoys.assign(hs=(("time", "point"), wild)), method=method)
    assert estimate.sizes["time"] == np.isfinite(wild).any(axis=1).sum()
    assert (estimate["hs"].values >= 0).all()


def test_a_missing_buoy_costs_little_and_order_does_not_matter(model, sea):
    fewer = sea.buoys.isel(point=[4, 2, 1, 0])
    assert error(model, sea, "kriging", fewer) < 1.4 * error(model, sea, "kriging")
    xr.testing.assert_equal(model.estimate(fewer), model.estimate(fewer.sortby("station")))


def test_an_estimate_uses_nothing_later_and_little_earlier(model, sea):
    whole = model.estimate(sea.buoys, method="kriging")["hs"]
    part = model.estimate(sea.buoys.isel(time=slice(300, 349)), method="kriging")["hs"][-1]
    np.testing.assert_allclose(part, whole.sel(time=part["time"]), rtol=1e-6)


def test_a_model_survives_the_round_trip(model, sea):
    again = WaveModel.from_dataset(model.to_dataset())
    for method in model.methods:
        xr.testing.assert_identical(*(m.estimate(sea.buoys, method=method) for m in (model, again)))


def test_a_withheld_buoy_and_the_test_period_reach_no_training(sea, monkeypatch):
    seen = []

    def spy(records, recipe):
        seen.append(records)
        return train(records, recipe)

    monkeypatch.setattr("currentcast.waves.evaluation.train", spy)
    records, end = Records(sea.buoys, sea.model), np.datetime64("2024-01-10")
    trial = records.withholding()[0]
    run_trial(records, trial, end, BASELINES, Tally())
    assert seen[0].buoys["station"].size == 4
    assert records.buoys["station"].values[trial.hidden] not in seen[0].buoys["station"].values
    assert max(seen[0].times[-1], seen[0].model["time"].values[-1]) < end


def test_one_buoy_is_validated_on_the_model_or_not_at_all(sea):
    one = sea.buoys.isel(point=[0])
    assert train(
        Records(before(one, np.datetime64("2024-01-15")), sea.model), BASELINES
    ).summary.validation
    alone = train(Records(one, None, sea.truth), BASELINES)
    assert alone.summary.validation == alone.summary.intervals == {}
    assert (alone.estimate(one)["hs_high"] > alone.estimate(one)["hs"]).all()
    assert np.corrcoef(alone.estimate(one)["hs"][:, 0], one["hs"].dropna("time")[:, 0])[0, 1] > 0.9
    with pytest.raises(NotEnoughData, match="two buoys"):
        evaluate(Records(one, None), BASELINES)


def test_a_model_of_another_year_and_a_buoy_beyond_it(sea):
    earlier = sea.model.assign_coords(time=sea.model["time"] - np.timedelta64(900, "D"))
    west = earlier.isel(point=(earlier["lon"] < 3).values)
    model = train(Records(sea.buoys, west), BASELINES)
    assert not model.layout.covered.all()
    truth = sea.truth["hs"].isel(point=matching(west, sea.truth))
    misses = model.estimate(sea.buoys, method="kriging")["hs"] - truth
    assert np.sqrt((misses**2).mean(skipna=False)) < 0.6 * truth.std()


def test_unusable_records_are_named(sea):
    with pytest.raises(NotEnoughData, match="16 hours"):
        Records(sea.buoys.isel(time=slice(10)), sea.model)
    with pytest.raises(InputError, match="km from the wave model"):
        Records(sea.buoys.assign_coords(lon=sea.buoys["lon"] + 90), sea.model)


def test_without_pytorch_the_baselines_train_and_say_so(sea, monkeypatch):
    monkeypatch.setattr(training, "orca_installed", lambda: False)
    model = train(Records(sea.buoys.isel(point=[0, 1]), sea.model), Recipe())
    assert "PyTorch is not installed" in model.summary.orca.skipped
    assert "orca" not in model.methods


def test_real_gulf_buoys_kriging_beats_ridge(data):
    folder = data / "waves/gulf-2019-2022"
    pieces = [to_hours(read_waves(file)) for file in sorted(folder.glob("buoys/*.nc"))]
    buoys = hourly(xr.concat(pieces, "point", join="outer")).sel(time=slice("2020", "2021"))
    records, tally = Records(buoys, read_waves(folder / "ww3.csv")), Tally()
    for trial in records.withholding(3):
        run_trial(records, trial, np.datetime64("2021-01-01"), BASELINES, tally)
    rmse = tally.rmse()
    assert rmse["published"] < 0.97 * rmse["ridge"] < 0.97 * rmse["inverse-distance"]
    interval = tally.intervals("published")
    assert 0.85 <= interval["held"] <= 0.95
    assert interval["held_above_3m"] >= 0.8


def test_real_java_sea_is_known_for_model_output(data):
    model = read_waves(data / "waves/java-sea-cmems/wave_data.nc")
    records = Records(pseudo_buoys(model), model)
    assert records.model_only
    rmse = evaluate(records, BASELINES).set_index("method")["rmse"]
    assert rmse["published"] < 0.04 < rmse["nearest"]


def test_the_interval_holds_the_true_sea_where_there_is_no_buoy(model, sea):
    estimate = model.estimate(sea.buoys).sel(time=slice(SPLIT, None))
    truth = sea.truth["hs"].sel(time=estimate["time"]).values
    low, hs, high = (estimate[name].values for name in ("hs_low", "hs", "hs_high"))
    assert ((low >= 0) & (low <= hs) & (hs < high)).all()
    assert 0.8 < ((low <= truth) & (truth <= high)).mean() < 0.98


def test_the_interval_widens_when_the_nearest_buoy_falls_silent(model, sea):
    point, hours = model.layout.nearest[0], sea.buoys.dropna("time", subset=["hs"])["time"]
    widths = [
        (found["hs_high"] - found["hs_low"]).values[:, point]
        for buoys in (sea.buoys, sea.buoys.isel(point=slice(1, None)))
        if (found := model.estimate(buoys, hours))
    ]
    assert np.median(widths[1] / widths[0]) > 1.3
