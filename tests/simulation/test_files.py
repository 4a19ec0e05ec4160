"""The simulated files, read back as a user's would be."""

import numpy as np
import pytest

from currentcast.config.loading import load_region
from currentcast.formats.reading import read_grid, read_radials, read_totals, sample_runs
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate


@pytest.fixture(scope="module")
def sea():
    return simulate(seed=5, days=1, bearing_error=("BIBI", 20, "2024-02-01T12"))


@pytest.fixture(scope="module")
def folder(sea, tmp_path_factory):
    return write_region(sea, tmp_path_factory.mktemp("sea")).parent


@pytest.mark.parametrize("brief", [False, True])
def test_radial_files_hold_the_radials(sea, tmp_path, brief):
    write_region(sea, tmp_path, brief=brief, roms_days=0)
    files = sorted((tmp_path / "radials/2024/02/01").glob("*.ruv"))
    expected = sorted(sea.radials(), key=lambda radials: (radials.site, radials.time))
    for path, radials in zip(files, expected, strict=True):
        read = read_radials(path)
        assert (read.site, read.time, read.sound) == (radials.site, radials.time, True)
        np.testing.assert_allclose(read.velocity, radials.velocity, atol=6e-5)
        np.testing.assert_allclose(read.lon, radials.lon, atol=1e-6)
        np.testing.assert_array_equal(read.vector_flag, radials.vector_flag)
    assert load_region(tmp_path).roms is None


@pytest.mark.parametrize(("kind", "tolerance"), [("wind", 0.1), ("model", 0.004)])
def test_model_files_hold_the_runs(sea, folder, kind, tolerance):
    name, runs = ("wind", sea.wind()) if kind == "wind" else ("roms", sea.roms())
    first = min((folder / name).glob("*.nc"))
    read = sample_runs(first, runs.lat.values, runs.lon.values, kind)
    runs = runs.isel(record=slice(read.sizes["record"]))
    assert read.sizes["record"] > 84
    for coordinate in ("time", "reference_time"):
        np.testing.assert_array_equal(read[coordinate], runs[coordinate])
    error = np.hypot(read.u.values - runs.u.values, read.v.values - runs.v.values)
    assert np.isfinite(error).mean() > 0.95
    assert np.nanmedian(error) < tolerance


def test_the_region_is_labelled_and_uses_the_cells(sea, folder):
    region = load_region(folder)
    assert region.simulated
    np.testing.assert_allclose(read_grid(region.radar.grid), [sea.lat, sea.lon])


@pytest.mark.parametrize("cells", [1, 40])
def test_totals_can_be_written_in_two_goes(tmp_path, cells):
    sea = simulate(seed=5, days=2, cells=cells)
    write_region(sea, tmp_path, end="2024-02-01T18", totals=True)
    write_region(sea, tmp_path, start="2024-02-01T18", totals=True)
    pieces = [read_totals(path) for path in sorted(tmp_path.glob("totals/*/*.nc"))]
    assert [piece.sizes["time"] for piece in pieces] == [18, 6, 24]
    assert len([*tmp_path.glob("wind/*")]) == 4
    for piece in pieces:
        expected = sea.totals.u.sel(time=piece.time).values
        np.testing.assert_allclose(np.nansum(piece.u, axis=1), np.nansum(expected, 1), atol=1e-5)
