"""The forcing, the ensemble and the paths, as other people's tools see them."""

import json
import os
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from compliance import faults
from regions import cli
from stack import REPOSITORY
from whirl import CENTRE, GEOD, ISSUE, metres_apart, ocean_drift, without_downloads

import currentcast

START = (ISSUE - pd.Timedelta("6h")).to_pydatetime()


def recipe(model, folder):
    """The manual's code, for the store in this folder."""
    manual = (REPOSITORY / "docs/handover.md").read_text()
    code = re.search(rf"## In {model}\n.*?```python\n(.*?)```", manual, re.DOTALL)[1]
    return code.replace('"demo/', f'"{folder}/')


def test_the_files_follow_the_cf_conventions(region, tmp_path):
    currentcast.track(region, [CENTRE, (45.54, 13.33)], START, 30, to=tmp_path / "paths.nc")
    cli("export", region, "forcing", "--to", tmp_path / "forcing.nc")
    cli("export", region, "ensemble", "--members", 4, "--to", tmp_path / "ensemble.nc")
    assert faults(tmp_path / "paths.nc", "cf:1.8") == []
    assert faults(tmp_path / "forcing.nc", "cf:1.8") == []
    assert faults(tmp_path / "ensemble.nc", "cf:1.8", ["high"]) == []


def test_opendrift_takes_each_member_where_track_does(region, tmp_path):
    cli("export", region, "ensemble", "--members", 50, "--to", tmp_path / "ensemble.nc")
    tracks = currentcast.track(region, (45.42, 13.2), START, 18, members=50)
    theirs = ocean_drift(tmp_path / "ensemble.nc", np.tile([45.42, 13.2], (50, 1)), START, 18)
    ours = tracks.lat.values[0, :, -1], tracks.lon.values[0, :, -1]
    length = GEOD.inv(
        *(tracks[n].values[0][:, part] for part in (np.s_[:-1], np.s_[1:]) for n in ("lon", "lat"))
    )[2]
    share = metres_apart(ours, theirs) / length.sum(axis=1)
    print(f"OpenDrift: at most {share.max():.2%} of the length apart")
    assert share.max() < 0.01 and np.ptp(theirs[0]) > 0.005


def test_the_leeway_recipe_uses_the_radar_inside_and_the_wider_model_outside(region, monkeypatch):
    monkeypatch.chdir(region.parent)
    hole = xr.load_dataset("store/latest/forcing.nc")  # a radar whose coverage ends near the start
    wider = hole.reindex(lat=np.linspace(44, 47, 31), lon=np.linspace(12, 15, 31), method="nearest")
    wider.assign(u=wider.u * 0 + 0.25, v=wider.v * 0).to_netcdf("wider-model.nc")
    edge = float(hole.lon[7:9].mean())
    (region.parent / "cut/store/latest").mkdir(parents=True)
    hole = hole.assign({name: hole[name].where(hole.lon < edge) for name in "uv"})
    hole.to_netcdf("cut/store/latest/forcing.nc")
    without_downloads()
    exec(recipe("OpenDrift", "cut").replace("Leeway()", "Leeway(loglevel=50)"), done := {})
    steps = (
        done["model"]
        .result.isel(time=slice(-1))
        .stack(step=("trajectory", "time"))
        .dropna("step", subset=["lon"])
    )
    lat, lon, u = steps.lat.values, steps.lon.values, steps.x_sea_water_velocity.values
    outside = (lon > edge) | (lon < hole.lon.values[0])
    outside |= (lat < hole.lat.values[0]) | (lat > hole.lat.values[-1])
    assert 0.05 < outside.mean() < 0.95
    np.testing.assert_array_equal(np.isclose(u, 0.25), outside)
    first = {"time": START, "lat": CENTRE[0], "lon": CENTRE[1]}
    assert float(steps.x_wind[0]) == pytest.approx(
        float(hole.u10.sel(first, method="nearest")), abs=1e-4
    )


def test_the_pygnome_recipe_ends_where_track_does(region):
    if not (python := os.environ.get("GNOME_PYTHON")):
        pytest.skip("GNOME_PYTHON is not set")
    # In the measured past, and briefly, since this small sea is soon crossed with the wind.
    code = recipe("PyGNOME", region.parent).replace("hours=18", "hours=6")
    code += "print(model.get_spill_property('positions').mean(axis=0).tolist())"
    done = subprocess.run([python, "-I", "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lon, lat, _ = json.loads(done.stdout.splitlines()[-1])
    path = currentcast.track(region, CENTRE, START, 6, windage=0.03).mean("member").isel(start=0)
    share = metres_apart((lat, lon), (path.lat[-1], path.lon[-1])) / GEOD.line_length(
        path.lon, path.lat
    )
    print(f"PyGNOME: {share:.2%} of the length apart")
    assert share < 0.01
