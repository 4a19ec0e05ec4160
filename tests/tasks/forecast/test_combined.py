"""`combined` through the commands, with an ocean model whose faults are known."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from regions import at, cli, exported, mooring, snapshot_of, write_mooring

from currentcast import open_product, track
from currentcast.store.catalogue import MODELS

DAYS, TRAINED, LAST_RUN = 30, 18, 26
ROMS = '[roms]\nfiles = "roms.csv"\navailable_after_hours = 2\n'


def write_runs(folder, times, modelled):
    """Two runs a day of 48 h each, until the model stops."""
    starts = np.arange(0, LAST_RUN * 24 + 1, 12)[:, None]
    rows = (starts + np.arange(49)).ravel()
    columns = {"reference_time": times[np.repeat(starts, 49)], "time": times[rows]}
    vectors = {"lat": 45.2, "lon": 13.1, "u": modelled.real[rows], "v": modelled.imag[rows]}
    pd.DataFrame(columns | vectors).to_csv(folder / "roms.csv", index=False)


@pytest.fixture(scope="module")
def region(tmp_path_factory):
    """It is first trained without the model, which is too strong, turned and an hour late."""
    folder = tmp_path_factory.mktemp("combined")
    times, current, _ = mooring(DAYS)
    region = write_mooring(folder, times, current)
    write_runs(folder, times, 1.6 * np.exp(0.6j) * np.roll(current, 1) + 0.1)
    for extra in ("", ROMS):
        region.write_text(region.read_text() + extra)
        cli("ingest", region)
        said = cli("train", region, "--at", at(TRAINED)).output
    assert "the first to use the ocean model" in said
    return region


def test_it_is_published_and_falls_back_where_no_run_reaches(region):
    cli("forecast", region, "--at", at(LAST_RUN, 12))
    table = exported(region, "forecast")
    stored = open_product(region.parent / "store", "forecast").isel(issue_time=-1, cell=0).load()
    combined, hybrid = (stored["u"].sel(forecaster=name) for name in ("combined", "hybrid"))
    np.testing.assert_allclose(table["u"], combined, atol=1e-3)
    np.testing.assert_allclose(table["radius90"], stored["radius90_combined"], atol=1e-3)
    ratio = stored["radius90"] / stored["radius90_hybrid"]
    assert (ratio[6:36] < 0.7).all() and (combined[:36] != hybrid[:36]).mean() > 0.8
    assert (ratio[36:] == 1).all() and (combined[36:] == hybrid[36:]).all()
    assert "reproduced" in cli("audit", region).output
    cli("verify", region, "--at", at(DAYS - 1))
    scores = exported(region, "scores").query("by == 'all'").dropna(subset="coverage90")
    assert scores["forecaster"].tolist() == ["hybrid", "combined"]
    assert set(exported(region, "scores").dropna(subset="held90")["forecaster"]) == {"combined"}
    start = {"start": at(LAST_RUN, 12), "hours": 1}
    assert track(region, (45.2, 13.1), **start).attrs["forecaster"] == "combined"

    cli("report", region, "--to", site := region.parent / "site", "--at", at(DAYS - 1))
    pages = {name: (site / f"{name}.html").read_text() for name in ("index", "skill", "models")}
    assert pages["index"].count(", with the ocean model") == 36
    assert "(combined)</strong> is the published forecast" in pages["skill"]
    assert f"90% range {scores['coverage90'].iloc[1]:.0%} of the time" in pages["skill"]
    assert "Where the ocean model reaches" in pages["models"]


def test_it_sees_no_later_run_and_the_other_methods_see_none(region, tmp_path):
    times, current, _ = mooring(DAYS)
    runs = pd.read_csv(region.parent / "roms.csv", parse_dates=["reference_time"])
    cut = pd.Timestamp(at(TRAINED + 3))
    runs.loc[runs["reference_time"] > cut - pd.Timedelta(hours=2), ["u", "v"]] *= 0.8
    regions = {"same": region}
    for name, extra in (("changed", ROMS), ("without", "")):
        regions[name] = write_mooring(tmp_path / name, times, current, extra=extra)
        runs.to_csv(tmp_path / name / "roms.csv", index=False)
        cli("ingest", regions[name])
    for name, file in regions.items():
        cli("hindcast", file, "--train-end", at(TRAINED), "--to", tmp_path / f"{name}.nc")
    same, changed, without = (xr.load_dataset(tmp_path / f"{name}.nc") for name in regions)
    xr.testing.assert_equal(*(one.sel(issue_time=slice(cut)) for one in (same, changed)))
    assert not same.sel(forecaster="combined").equals(changed.sel(forecaster="combined"))
    xr.testing.assert_equal(same["u"].sel(forecaster=without["forecaster"]), without["u"])
    np.testing.assert_array_equal(same["radius90_hybrid"], without["radius90"])


def test_a_model_that_knows_nothing_is_not_published(tmp_path):
    times, current, _ = mooring(DAYS)
    region = write_mooring(tmp_path, times, current, extra=ROMS)
    write_runs(tmp_path, times, mooring(DAYS, seed=5)[1])
    cli("ingest", region)
    cli("train", region)
    model = snapshot_of(region).latest(MODELS)
    assert model.published == "hybrid"
    assert model.with_roms["combined"] == pytest.approx(model.with_roms["hybrid"], rel=0.1)
