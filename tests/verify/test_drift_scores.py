"""Scores of paths and areas, on uniform currents whose paths are known."""

import numpy as np
import pytest
import xarray as xr
from issued import lattice
from series import HOUR, START, as_totals

from currentcast.tracks.errors import ErrorFields
from currentcast.verify.drift import score_drift
from currentcast.verify.drift_sums import drift
from currentcast.verify.sums import Measured

LEADS = np.arange(1, 73)
SLOW = 0.002  # m/s, so that paths stay near their starts
RADIUS_PER_SIGMA = np.sqrt(2 * np.log(10))


def scored(truth, misses, lat=45.0, lon=13.0, sigma=0.05):
    """`misses` has each forecaster's error by issue, 12 h apart, or by issue and lead."""
    cells, issues = np.size(lat), len(misses["hybrid"])
    errors = np.array([np.reshape(miss, (issues, -1)) * np.ones(72) for miss in misses.values()])
    values = (SLOW + errors[..., None] * np.ones(cells)).astype(np.complex64)
    dims = ("forecaster", "issue_time", "lead", "cell")
    forecasts = xr.Dataset(
        {
            "u": (dims, values.real),
            "v": (dims, values.imag),
            "radius90": (dims[1:], np.full(values.shape[1:], RADIUS_PER_SIGMA * sigma, "f4")),
        },
        {"forecaster": list(misses), "issue_time": START + 12 * HOUR * np.arange(issues)},
    )
    ring = np.sqrt(2) / RADIUS_PER_SIGMA * np.exp(2j * np.pi * np.arange(32) / 32)
    shapes, sources = np.tile(ring, (72, 1)).astype(np.complex64), np.arange(32).repeat(2)
    fields = ErrorFields(20 * sources, shapes, sources[:, None].repeat(cells, axis=1))
    sums = score_drift(forecasts, Measured(as_totals(truth, lat, lon)), lambda _: fields, "hybrid")
    return drift(sums.sum("day").assign_coords(cell_sample=["all", "with-roms"]))


@pytest.mark.parametrize("places", [(45.0, 13.0), lattice(9, 9)], ids=["mooring", "grid"])
def test_paths_part_by_the_velocity_error_and_an_unmeasured_hour_ends_them(places):
    truth = np.full((80, np.size(places[0])), SLOW + 0j)
    truth[30] = np.nan
    result = scored(truth, {"hybrid": [0.1j]}, *places).sel(sample="all", forecaster="hybrid")
    np.testing.assert_allclose(result["separation_km"][:3], 0.36 * np.array([6, 12, 24]), rtol=1e-3)
    assert result["n"].values.tolist() == [min(truth.shape[1], 12)] * 3 + [0]


def test_areas_and_circles_have_the_size_and_hold_the_share_of_a_normal_distribution():
    miss = np.random.default_rng(0).normal(size=(600, 2)) @ [0.05, 0.05j]
    result = scored(np.full(7300, SLOW + 0j), {"hybrid": miss, "persistence": 2 * miss})
    day = result.sel(sample="all", drift_hours=24)
    ours, exact = day.sel(forecaster="hybrid"), np.pi * (RADIUS_PER_SIGMA * 0.05 * 86.4) ** 2
    assert float(ours["area90_km2"]) == pytest.approx(exact, rel=0.01)
    assert float(ours["held90"]) == pytest.approx(0.9, abs=0.03)
    assert float(ours["held50"]) == pytest.approx(0.5, abs=0.05)
    circle = np.pi * np.quantile(86.4 * abs(miss), 0.9) ** 2
    np.testing.assert_allclose(day["circle90_km2"], [circle, 4 * circle], rtol=0.04)
    assert day["held90"].sel(forecaster="persistence").isnull()


def test_a_short_roms_run_has_a_sample_of_its_own():
    misses = {"hybrid": [0.01], "roms": [np.where(LEADS <= 20, 0.02, np.nan)]}
    counts = scored(np.full(80, SLOW + 0j), misses)["n"]
    assert counts.sel(sample="all").values.tolist() == [[1, 1, 1, 1], [0, 0, 0, 0]]
    assert counts.sel(sample="with-roms").values.tolist() == [[1, 1, 0, 0]] * 2
