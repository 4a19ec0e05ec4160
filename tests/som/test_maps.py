import dask
import numpy as np
import pytest
from minisom import MiniSom

from currentcast import fit_som
from currentcast.core.errors import InputError, NotEnoughData
from currentcast.som.lowpass import lowpass
from currentcast.som.search import search_shape
from currentcast.som.subspace import leading_eofs


def clusters(width=120, count=6):
    rng = np.random.default_rng(0)
    centres = 100 + rng.normal(size=(count, width))
    return centres, centres[np.arange(600) % count] + 0.1 * rng.normal(size=(600, width))


def sheet(width=100):
    """Samples that lie on a plane in a wide space."""
    rng = np.random.default_rng(0)
    return rng.uniform(-1, 1, (1500, 2)) * [1.3, 1] @ rng.normal(size=(2, width))


@pytest.mark.parametrize("missing", [0, 0.4])
def test_the_map_finds_clusters_in_the_samples_own_space(missing):
    centres, samples = clusters()
    samples[np.random.default_rng(1).random(samples.shape) < missing] = np.nan
    som = fit_som(samples, (3, 4))
    assert isinstance(som, MiniSom) and som.get_weights().shape == (3, 4, 120)
    assert np.isfinite(som.get_weights()).all()
    for centre, sample in zip(centres, samples, strict=False):
        assert (
            np.sqrt(
                np.mean(
                    (
                        som.get_weights()[som.winner(np.where(np.isnan(sample), np.nan, centre))]
                        - centre
                    )
                    ** 2
                )
            )
            < 0.08
        )


def test_the_map_is_ordered_and_as_close_as_minisoms_own():
    samples = sheet()
    som = fit_som(samples, (4, 5))
    peer = MiniSom(4, 5, samples.shape[1], random_seed=0)
    peer.train(samples, 5000, random_order=True)
    assert som.topographic_error(samples) < 0.05
    assert som.quantization_error(samples) < 1.02 * peer.quantization_error(samples)
    direct = np.linalg.norm(samples[:, None] - som.patterns, axis=2).min(axis=1).mean()
    assert som.quantization_error(samples) == pytest.approx(direct)


def test_a_seed_gives_one_map():
    first, again = (fit_som(sheet(), (4, 5), seed=3).get_weights() for _ in range(2))
    assert np.array_equal(first, again)


def test_empty_samples_and_values_do_no_harm():
    samples = sheet(width=6)
    samples[::7], samples[:, 2] = np.nan, np.nan
    som = fit_som(np.ma.masked_invalid(samples), (2, 3))
    assert np.isfinite(som.get_weights()).all() and som.winner(samples[0]) is None
    assert np.allclose(fit_som([[1, 2]], (4, 5)).get_weights(), [1, 2])


@pytest.mark.parametrize(
    ("samples", "shape", "error"),
    [
        (np.ones(5), (2, 2), InputError),
        (np.ones((5, 2), complex), (2, 2), InputError),
        (np.ones((5, 2)), (0, 2), InputError),
        (np.full((5, 2), np.nan), (2, 2), NotEnoughData),
    ],
)
def test_bad_input_is_refused(samples, shape, error):
    with pytest.raises(error):
        fit_som(samples, shape)


def test_the_search_takes_a_large_map_only_if_wind_explains_the_currents():
    rng = np.random.default_rng(0)
    wind, noise = rng.normal(size=(2, 600, 2))
    with dask.config.set(scheduler="synchronous"):
        assert np.prod(search_shape(wind + 0.01 * noise, wind)) > 40
        assert np.prod(search_shape(noise, wind)) < 10


def test_leading_eofs_match_the_svd():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 200, 2)) @ [1, 1j] * 0.7 ** np.arange(200)
    eofs, variance = leading_eofs(values, 5, passes=2)
    _, singular, rows = np.linalg.svd(values)
    np.testing.assert_allclose(variance, singular[:5] ** 2 / 300, rtol=1e-5)
    np.testing.assert_allclose(np.abs((eofs * rows[:5].conj()).sum(axis=1)), 1, atol=1e-5)


@pytest.mark.parametrize(("period", "gain"), [(12.42, 0), (17, 0), (33, 0.5), (120, 1)])
def test_the_low_pass_halves_33_hours_and_shifts_nothing(period, gain):
    wave = np.exp(2j * np.pi * np.arange(600) / period)
    np.testing.assert_allclose(lowpass(wave)[48:-48], gain * wave[48:-48], atol=0.015)


def test_the_low_pass_bridges_short_gaps_but_not_long_ones():
    hours = np.arange(800)
    slow = 1 + np.sin(hours / 50)
    values = slow + 0.3 * np.cos(hours / 1.977)
    values[::11], values[400:460] = np.nan, np.nan
    smooth = lowpass(values)
    assert np.isnan(smooth[400:460]).all()
    np.testing.assert_allclose(smooth[48:350], slow[48:350], atol=0.05)
    np.testing.assert_allclose(lowpass(values[None], axis=1, step=3)[0], smooth[::3])
