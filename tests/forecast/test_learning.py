"""Training on series whose best forecast is known, and on records that are barely usable."""

import dask
import numpy as np
import pytest
from scipy.signal import lfilter
from series import HOUR, START, as_measured_wind, as_totals, skill_of, train_before

from currentcast.core.errors import InputError, NotEnoughData
from currentcast.forecast import training
from currentcast.forecast.issuing import issue
from currentcast.forecast.training import train

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
HOURS, SPLIT = 4000, 2400


def noise(seed, pole=0.0):
    """A complex first-order autoregression of unit variance."""
    white = np.random.default_rng(seed).normal(size=(HOURS, 2)) @ [1, 1j] / np.sqrt(2)
    return lfilter([np.sqrt(1 - abs(pole) ** 2)], [1, -pole], white)


def hindcast(values, wind=None, first=SPLIT):
    totals = as_totals(values)
    runs = None if wind is None else as_measured_wind(as_totals(wind))
    model = train_before(totals, runs, START + SPLIT * HOUR, perfect=["wind"])
    times = START + np.arange(first, HOURS - 72, 5) * HOUR
    return skill_of(issue(model, totals, times, wind=runs, perfect=["wind"]), totals)


def test_an_inertial_oscillation_is_forecast_as_well_as_theory_allows():
    pole = 0.97 * np.exp(-2j * np.pi / 16.9)
    skill = hindcast(0.1 * noise(0, pole))
    best = 0.1 * np.sqrt(1 - abs(pole) ** (2 * np.arange(1, 73)))
    np.testing.assert_allclose(skill.by_lead("hybrid"), best, rtol=0.15)
    np.testing.assert_allclose(skill.by_lead("eof-ar")[1:], best[1:], rtol=0.2)
    assert 0.85 < skill.coverage < 0.95


def test_white_noise_is_not_overfitted():
    skill = hindcast(0.3 + 0.1 * noise(0), wind=8 * noise(1, 0.97))
    assert skill.rmse("hybrid") < 1.02 * skill.rmse("climatology")


def test_tide_and_wind_drift_are_learned_down_to_the_noise():
    wind = 8 * noise(1, 0.97)
    drift = lfilter([0.2], [1, -0.8], 0.02 * np.exp(-0.6j) * wind)
    tide = 0.3 * np.cos(2 * np.pi * np.arange(HOURS) / 12.4206012)
    assert hindcast(0.1j + tide + drift + 0.02 * noise(0), wind).rmse("hybrid") < 0.023


def test_a_response_to_wind_that_changes_after_training_is_followed():
    wind = 8 * noise(1, 0.97)
    drift = 0.02 * wind * np.where(np.arange(HOURS) < SPLIT, 1, 1.6)
    skill = hindcast(drift + 0.03 * noise(0), wind, first=SPLIT + 480)
    assert skill.rmse("hybrid") < 0.05  # the trained response alone would miss by 0.1


def test_a_quieter_instrument_does_not_lose_the_first_hour_to_persistence():
    values = 0.15 * noise(0, 0.98) + np.where(np.arange(HOURS) < SPLIT, 0.1, 0.03) * noise(1)
    skill = hindcast(values, first=SPLIT + 480)
    ratio = skill.by_lead("hybrid") / skill.by_lead("persistence")
    assert ratio[0] < 1 and ratio.max() < 1.03  # here persistence is nearly the best possible


@pytest.mark.parametrize("lat", [0.0, -35.0, 78.0])
@pytest.mark.parametrize(
    "values",
    [
        np.zeros(200),
        np.full(200, 0.3 - 0.1j),
        0.1 * noise(0, 0.9)[:48],
        0.1 * noise(0, 0.9)[:300].real,
        np.where(np.arange(600) % 3, np.nan, 0.1 * noise(0, 0.9)[:600]),
        np.where((np.arange(HOURS) + 30) % HOURS < 60, 0.1 * noise(0, 0.9), np.nan),
    ],
    ids=["still", "steady", "two days", "one axis", "three-hourly", "two ends"],
)
def test_a_poor_record_still_gives_a_sane_forecast(values, lat):
    totals = as_totals(values, lat=lat)
    wind = as_measured_wind(as_totals(8 * noise(1, 0.97), lat=lat)) if lat else None
    model = train_before(totals, wind, START + len(values) * HOUR)
    forecast = issue(model, totals, totals["time"].values[-1:], wind=wind)
    assert (np.hypot(forecast["u"], forecast["v"]) < 0.6).all()
    assert ((forecast["radius90"] > 0) & (forecast["radius90"] < 1)).all()


def test_too_little_or_wrong_input_is_named():
    with pytest.raises(NotEnoughData, match=r"needs 48 hours.*has 47"):
        train(as_totals(noise(0)[:47]))
    with pytest.raises(InputError, match='"auto"'):
        train(as_totals(noise(0)), shape="large")


def test_a_record_too_large_for_memory_is_cut_to_its_latest_hours(monkeypatch):
    monkeypatch.setattr(training, "MOST_VECTORS", 500)
    summary = train(as_totals(noise(0))).summary
    assert np.datetime64(summary.start) == START + (HOURS - 500) * HOUR


def test_the_summary_reports_the_map_and_what_each_part_adds(sea, wind, model, trained_at):
    parts = model.summary.parts
    assert parts["tides"] > parts["wind"] > parts["memory"] > parts["local"]
    assert model.summary.pattern_correlation["mean"] > 0.8
    assert {"M2", "S2", "K1"} <= set(model.summary.constituents)
    assert len(model.patterns.joint.regimes) > len(model.patterns.joint.wind) == 20
    with dask.config.set(scheduler="synchronous"):
        searched = train_before(sea.totals, wind, trained_at, shape="auto")
    assert searched.atlas().sizes["unit"] == np.prod(searched.summary.shape)
