import numpy as np
import pytest
import xarray as xr

from currentcast.core.errors import InputError
from currentcast.simulation.sea import simulate

FAULT = "2024-02-02T06"


def vectors(dataset):
    return dataset.u.values + 1j * dataset.v.values


def rms(values):
    return np.sqrt(np.nanmean(np.abs(values) ** 2))


@pytest.fixture(scope="module")
def sea():
    return simulate(seed=1, days=90)


def test_the_default_is_the_size_of_the_papers_network(sea):
    files = sea.radials(end="2024-02-04")
    assert 550 <= sea.lat.size <= 680
    assert len({file.site for file in files}) == 4
    assert 600 <= np.mean([len(file) for file in files]) <= 800
    assert not sea.layout.on_land(sea.lat, sea.lon).any()


@pytest.mark.parametrize(("sites", "cells"), [(4, 1), (2, 50), (4, 3000), (8, 2000)])
def test_any_size_is_measured(sites, cells):
    totals = simulate(seed=0, days=2, sites=sites, cells=cells).totals
    assert totals.sizes == {"time": 48, "cell": cells}
    assert totals.u.dtype == np.float32
    assert totals.u.notnull().mean() > 0.5


def test_an_hour_is_the_same_however_it_is_reached(sea):
    later = simulate(seed=1, days=35.5, start="2024-02-20T07")
    xr.testing.assert_allclose(later.totals, sea.totals.sel(time=later.totals.time), atol=1e-5)
    other = simulate(seed=2, days=90)
    assert rms(vectors(other.truth) - vectors(sea.truth)) > 0.1


def test_measurements_are_noisy_and_gappy(sea):
    assert 0.02 < rms(vectors(sea.totals) - vectors(sea.truth)) < 0.05
    assert 0.7 < sea.totals.u.notnull().mean() < 0.95
    assert len(sea.radials(end="2024-03-01")) < 4 * 29 * 24


def test_the_current_holds_a_tide_and_flows_to_the_right_of_the_wind(sea):
    current = vectors(sea.truth).mean(axis=1)
    hours = np.arange(current.size)
    tide, between = (abs(np.mean(current * np.exp(2j * np.pi * hours / p))) for p in (12.4206, 11))
    assert 0.015 < tide < 0.06
    assert tide > 10 * between
    runs = sea.wind()
    wind = vectors(runs)[runs.time - runs.reference_time < np.timedelta64(12, "h")].mean(axis=1)
    transfer = np.vdot(wind - wind.mean(), current) / np.vdot(wind, wind)
    assert 0.005 < abs(transfer) < 0.03
    assert -60 < np.degrees(np.angle(transfer)) < -15


def test_forecasts_get_worse_with_lead(sea):
    wind = vectors(sea.wind()).reshape(180, 91, -1)
    assert rms(wind[:-6, 72] - wind[6:, 0]) > 1.5 * rms(wind[:-1, 12] - wind[1:, 0])
    roms, truth = vectors(sea.roms()).reshape(90, 103, -1), vectors(sea.truth)[::24]
    assert 0.04 < rms(roms[:, 0] - truth) < 0.85 * rms(roms[:-3, 72] - truth[3:])


def test_radials_point_toward_the_site_and_spikes_are_marked(sea):
    period = {"start": "2024-02-10", "end": "2024-02-11"}
    errors, spikes = [], sea.spikes(**period)
    for file in sea.radials(**period):
        distance = np.hypot(file.lat[:, None] - sea.lat, 0.7 * (file.lon[:, None] - sea.lon))
        current = vectors(sea.truth.sel(time=file.time))[distance.argmin(axis=1)]
        toward = 0.7 * (file.site_lon - file.lon) + 1j * (file.site_lat - file.lat)
        error = file.velocity - (current * toward.conj()).real / abs(toward)
        errors.append(np.where(distance.min(axis=1) < 0.01, error, np.nan))
    error, spike = np.concatenate(errors), np.concatenate(spikes)
    assert rms(error[~spike]) < 0.06
    assert np.nanmin(abs(error[spike])) > 0.4


def test_turned_currents():
    sound = simulate(seed=3, days=2, cells=5).truth
    turned = simulate(seed=3, days=2, cells=5, turn_currents=(90, FAULT)).truth
    np.testing.assert_array_equal(turned.u[:30], sound.u[:30])
    np.testing.assert_allclose(turned.u[30:], sound.v[30:], atol=1e-6)


def test_swapped_wind():
    sound = simulate(seed=3, days=2, cells=5).wind()
    swapped = simulate(seed=3, days=2, cells=5, swap_wind_from=FAULT).wind()
    late = sound.reference_time.values >= np.datetime64(FAULT)
    np.testing.assert_array_equal(swapped.u, np.where(late[:, None], sound.v, sound.u))


def test_a_bearing_error_moves_one_sites_radials_and_spoils_the_totals():
    sound = simulate(seed=3, days=3)
    faulty = simulate(seed=3, days=3, bearing_error=("SAVU", 20, FAULT))
    for before, after in zip(sound.radials(), faulty.radials(), strict=True):
        turned = after.site == "SAVU" and after.time >= np.datetime64(FAULT)
        np.testing.assert_array_equal(after.velocity, before.velocity)
        np.testing.assert_allclose((after.bearing - before.bearing) % 360, 20 * turned)
        assert (after.lon != before.lon).any() == turned
    change = vectors(faulty.totals) - vectors(sound.totals)
    assert rms(change[:30]) == 0
    assert rms(change[30:]) > 0.015


@pytest.mark.parametrize(
    "options", [{"sites": 1}, {"cells": 0}, {"days": 0}, {"bearing_error": ("NONE", 5, FAULT)}]
)
def test_impossible_seas_are_refused(options):
    with pytest.raises(InputError):
        simulate(**{"seed": 0, "days": 1, **options})
