"""The Python interface, against known values and the commands' own output."""

import re
import shutil
from datetime import datetime, timedelta, timezone

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from regions import at, exported, mooring, write_mooring
from stack import REPOSITORY

import currentcast
from currentcast import CurrentcastError, nearest_cell, plot_map, plot_series, to_grid

matplotlib.use("agg")
LAT, LON = (axis.ravel() for axis in np.meshgrid(45 + np.arange(5) / 50, 13 + np.arange(6) / 50))


def sloping(lat, lon):
    """Two hours of a current that is linear in position."""
    u, v = np.outer([1, 2], lat - 45), np.outer([1, 2], lon - 13)
    return xr.Dataset(
        {"u": (("time", "cell"), u), "v": (("time", "cell"), v), "flag": ("cell", lat > 0)},
        {"time": pd.date_range(at(0), periods=2, freq="h"), "lat": ("cell", lat)},
    ).assign_coords(lon=("cell", lon))


def test_the_worked_example_runs(demo, tmp_path, monkeypatch, capsys):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    page, made = (REPOSITORY / "docs/python.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], made)
    assert made["forecast"].sizes["time"] == 72 and made["mean_flow"]["u"].dims == ("lat", "lon")
    assert made["scores"].rmse()["hybrid"] < made["scores"].rmse()["persistence"]
    assert "(simulated)" in capsys.readouterr().out and made["paths"].sizes["time"] == 13
    assert (tmp_path / "map.png").stat().st_size > 10_000
    for product in ("filled", "analysis", "wind", "roms", "forcing"):
        plot_map(made["region"].read(product))
    for product in ("forecast", "ensemble", "scores", "alerts"):
        assert made["region"].read(product).data_vars
    matplotlib.pyplot.close("all")


def test_a_region_gives_what_the_commands_write(tmp_path):
    times, current, wind = mooring(8)
    region = currentcast.open_region(file := write_mooring(tmp_path, times, current, wind))
    region.ingest()
    day = region.read("totals", since=at(2), until=np.datetime64(at(2), "ns"))
    np.testing.assert_allclose(day["u"][:, 0], current.real[48:72], atol=1e-4)
    assert region.train(at(6)).action == "promoted"
    with pytest.raises(CurrentcastError, match="no forecast"):
        region.score(at(6)).rmse()

    forecast = region.forecast(datetime(2024, 1, 7, 2, tzinfo=timezone(timedelta(hours=2))))
    assert forecast["issue_time"] == np.datetime64(at(6))
    np.testing.assert_allclose(forecast["v"][:, 0], exported(file, "forecast")["v"], atol=1e-3)
    east, north = plot_series(forecast).lines
    np.testing.assert_array_equal(north.get_ydata(), forecast["v"][:, 0])
    assert east.get_xdata()[0] == np.datetime64(at(6, 1))

    later = (forecast["u"] + 1j * forecast["v"]).values[:47, 0] - current[6 * 24 + 1 :]
    rmse = np.sqrt(np.mean(np.abs(later) ** 2))
    assert region.score(at(8)).rmse()["hybrid"] == pytest.approx(rmse, rel=0.01)
    with pytest.raises(CurrentcastError, match="'yesterday' is not a time"):
        region.train("yesterday")


def test_cells_of_a_grid_keep_their_values_and_holes():
    grid = to_grid(sloping(LAT[1:], LON[1:]))
    assert dict(grid["u"].sizes) == {"time": 2, "lat": 5, "lon": 6} and "flag" in grid
    assert np.argwhere(np.isnan(grid["u"].values[0])).tolist() == [[0, 0]]
    assert np.nanmax(np.abs(grid["v"][1] - 2 * (grid["lon"] - 13))) < 1e-6


def test_a_tilted_grid_is_interpolated():
    turned = (LON - 13 + 1j * (LAT - 45)) * np.exp(0.4j)
    grid = to_grid(sloping(45 + turned.imag, 13 + turned.real))
    assert np.nanmedian(np.abs(grid["u"][0] - (grid["lat"] - 45))) < 1e-6 and "flag" not in grid


def test_the_nearest_cell_and_none_far_away():
    data = sloping(LAT, LON)
    cell = nearest_cell(data, 45.049, 13.06)
    assert (float(cell["lat"]), float(cell["lon"])) == pytest.approx((45.04, 13.06))
    assert float(cell["distance_km"]) == pytest.approx(1.0, abs=0.01)
    with pytest.raises(CurrentcastError, match="km from 13"):
        nearest_cell(data, 13.06, 45.04)
    assert nearest_cell(data, 45.2, 13, within_km=20)["lat"] == LAT.max()


def test_a_map_shows_the_hour_asked_for():
    data = sloping(LAT, LON)
    colours = plot_map(data, at(0)).collections[0].get_array()
    np.testing.assert_allclose(colours, np.hypot(LAT - 45, LON - 13))
    with pytest.raises(CurrentcastError, match="they run from"):
        plot_map(data, at(3))
    with pytest.raises(CurrentcastError, match="one cell"):
        plot_series(data)


def test_the_package_shows_its_names():
    assert re.fullmatch(r"\d+\.\d+\.\d+", currentcast.__version__)
    assert {"open_region", "read", "track"} <= set(dir(currentcast))
    page = (REPOSITORY / "docs/python.md").read_text()
    names = [name for name in dir(currentcast) if getattr(currentcast, name)]
    assert [name for name in names if name not in page] == ["OpenRegion"]
