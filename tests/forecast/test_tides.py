import numpy as np
import pytest
import utide
from series import real_series

from currentcast.forecast.hours import to_hours, to_times, vectors
from currentcast.forecast.tides import choose_constituents, fit_tides, resolvable


def test_the_fit_and_its_forecast_are_utides(data):
    totals = real_series(data, "dongji")[0].sel(time=slice("2023-01-01", "2023-06-30"))
    hours, lat = to_hours(totals["time"].values), float(totals["lat"][0])
    lines = resolvable(hours[0], hours[-1], lat)
    (tides,) = fit_tides(vectors(totals, "time", "cell"), hours[0], lines)
    u, v = (totals[name].values[:, 0].astype(float) for name in "uv")
    peer = utide.solve(to_times(hours), u, v, lat=lat, trend=False, conf_int="none", verbose=False)
    assert sorted(lines.names) == sorted(peer.name)
    later = hours[-1] + np.arange(-500, 3 * 8766, 37)  # far enough for the nodal cycle to matter
    theirs = utide.reconstruct(to_times(later), peer, min_SNR=0, verbose=False)
    np.testing.assert_allclose(tides.predict(later)[:, 0], theirs.u + 1j * theirs.v, atol=1e-3)


def record(hours, share=1.0):
    rng = np.random.default_rng(0)
    time = np.arange(hours)[:, None]
    tide = 0.2 + [0.3, 0.1j] * np.cos(time / 1.976801) + 0.1 * np.exp(1j * time / 3.809289)
    values = tide + 0.1 * rng.normal(size=(hours, 2, 2)) @ [1, 1j]
    values[np.repeat(rng.random(hours // 24) > share, 24)] = np.nan
    return values.astype(np.complex64), tide


@pytest.mark.parametrize(("hours", "share"), [(24 * 15, 1), (24 * 200, 1), (24 * 90, 0.15)])
def test_only_lines_that_stand_above_the_noise_shape_the_tide(hours, share):
    values, tide = record(hours, share)
    lines, penalty = choose_constituents(values, 470_000, 45)
    (tides,) = fit_tides(values, 470_000, lines, penalty)
    assert {"M2", "K1"} <= set(lines.names)
    assert len(lines.names) < len(resolvable(0, hours, 45).names) / 2
    assert np.abs(tides.predict(470_000 + np.arange(hours)) - tide).std() < 0.02


def test_the_fit_without_a_fold_has_not_seen_it():
    values, _ = record(24 * 30)
    lines, folds = resolvable(0, len(values), 45), [slice(0, 200), slice(200, 720)]
    first, _, whole = fit_tides(values, 0, lines, folds=folds)
    np.testing.assert_allclose(
        whole.coefficients, fit_tides(values, 0, lines)[0].coefficients, atol=1e-5
    )
    values[:200] = 9
    assert np.array_equal(
        fit_tides(values, 0, lines, folds=folds)[0].coefficients, first.coefficients
    )
