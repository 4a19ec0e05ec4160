"""The forecast file as other people's tools see it."""

import json
import sys
from datetime import datetime, timedelta
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from compliance import faults
from issued import ISSUED, export, forecast_of, lattice
from pyproj import Geod
from regions import cli
from scipy.integrate import solve_ivp


def tilted():
    """A 2 km grid at 30° to the meridian, as radar software makes them."""
    km = (np.arange(-12, 13) + 1j * np.arange(-12, 13)[:, None]).ravel() * 2 * np.exp(0.52j)
    return 45.4 + km.imag / 111.2, 13.3 + km.real / 78.1


def sheared(lead, lat, lon):
    return 0.08 + 0.3 * (lat - 45.4) + 0.05 * np.sin(lead / 6) + 1j * (0.05 - 0.2 * (lon - 13.3))


LAYOUTS = {"lattice": lattice(25, 25), "tilted": tilted(), "mooring": ([45.4], [13.3])}


def exported(folder, lat, lon, *field, suffix=".nc"):
    export(forecast_of(np.array(lat), np.array(lon), *field), "forecast", folder / f"f{suffix}")
    return xr.load_dataset(folder / f"f{suffix}")


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_cells_on_a_lattice_keep_their_values(tmp_path, suffix):
    kept = np.random.default_rng(0).permutation(180)[:120]
    lat, lon = (axis[kept].astype("f4").astype(float) for axis in lattice())
    grid = exported(tmp_path, lat, lon, sheared, suffix=suffix)
    at_cells = grid.sel(lat=xr.DataArray(lat), lon=xr.DataArray(lon), method="nearest")
    np.testing.assert_array_equal(at_cells.u, forecast_of(lat, lon, sheared).u[1, 0])
    assert grid.u.notnull().sum() == grid.radius90.notnull().sum() == 72 * 120
    assert grid.time[0] == ISSUED + np.timedelta64(1, "h")
    assert grid.issue_time == ISSUED
    assert grid.attrs["model"] == "2024-02-28-abc"
    assert "simulated" in grid.title


def test_other_cells_are_interpolated_and_no_water_is_invented(tmp_path):
    lat, lon = tilted()
    round_an_island = np.hypot(111.2 * (lat - 45.4), 78.1 * (lon - 13.3)) > 7
    lat, lon = lat[round_an_island], lon[round_an_island]
    grid = exported(tmp_path, lat, lon, sheared).isel(time=5)
    y, x = np.meshgrid(grid.lat, grid.lon, indexing="ij")
    km = np.hypot(111.2 * (y[..., None] - lat), 78.1 * (x[..., None] - lon)).min(axis=-1)
    assert np.isnan(grid.u.values[km > 1.6]).all()
    assert np.isfinite(grid.u.values[km < 1.4]).all()
    error = np.abs(grid.u.values + 1j * grid.v.values - sheared(6, y, x))
    assert np.nanmedian(error) < 1e-6
    assert np.nanmax(error) < 0.005


@pytest.mark.parametrize(
    ("lat", "lon"),
    [
        ([10.0], [20.0]),
        ([10.0, 10.0, 10.0], [20.0, 20.02, 20.04]),
        ([10.0, 11.0], [20.0, 21.0]),
        ([10.0, 10.0, 40.0], [20.0, 20.001, 60.0]),
        lattice(3, 6, lon=179.95),
    ],
    ids=["mooring", "line", "two moorings", "far apart", "date line"],
)
def test_every_cell_is_on_an_even_grid(tmp_path, lat, lon):
    issued = forecast_of(np.array(lat), np.array(lon)).isel(lead=[0, 1])
    export(issued, "forecast", tmp_path / "f.nc")
    grid = xr.load_dataset(tmp_path / "f.nc")
    for axis in (grid.lat.values, grid.lon.values):
        np.testing.assert_allclose(np.diff(axis), abs(axis[1] - axis[0]))
    assert grid.lon[-1] - grid.lon[0] < 50
    at = {"lat": xr.DataArray(lat), "lon": xr.DataArray(np.array(lon) % 360)}
    np.testing.assert_allclose(grid.v.sel(at, method="nearest"), 0.2, rtol=1e-6)
    assert grid.v[0].notnull().sum() <= 9 * len(lat)


@pytest.mark.parametrize("layout", ["lattice", "mooring"])
def test_the_ioos_checker_finds_no_fault(tmp_path, layout):
    exported(tmp_path, *LAYOUTS[layout])
    assert faults(tmp_path / "f.nc", "cf:1.8") == []
    # CF has no standard name for a radius of uncertainty.
    assert faults(tmp_path / "f.nc", "acdd:1.3", ["high"]) == ["standard_name"]


@pytest.mark.parametrize("product", ["totals", "filled", "wind", "roms", "forecast", "scores"])
def test_the_command_writes_the_same_values_in_every_format(demo, tmp_path, product):
    name = {"wind": "u10", "scores": "rmse"}.get(product, "u")

    def written(suffix):
        target = tmp_path / f"out{suffix}"
        cli("export", demo / "region.toml", product, "--to", target, "--since", "2024-02-25")
        return target

    values = pd.read_csv(written(".csv"))[name].dropna()  # the scores of drift have no RMSE
    assert len(values) > 500
    others = [xr.load_dataset(written(suffix))[name].values for suffix in (".nc", ".zarr")]
    if product != "scores":
        features = json.loads(written(".geojson").read_text())["features"]
        others.append(np.array([feature["properties"][name] for feature in features]))
    for other in others:
        np.testing.assert_allclose(np.sort(other[np.isfinite(other)]), np.sort(values), atol=1e-5)
    assert faults(tmp_path / "out.nc", "cf:1.8", ["high"]) == []


def test_the_command_finds_an_earlier_issue(demo, tmp_path):
    command = ["export", demo / "region.toml", "forecast", "--to", tmp_path / "f.csv", "--issue"]
    cli(*command, "2024-02-20T06")
    assert pd.read_csv(tmp_path / "f.csv").time[0] == "2024-02-20T07:00:00Z"
    assert "no forecast for that time" in cli(*command, "2024-02-20T07", code=1).output


@pytest.mark.parametrize(("layout", "hours"), [("lattice", 24), ("tilted", 24), ("mooring", 1)])
def test_opendrift_carries_a_particle_as_the_field_does(tmp_path, layout, hours):
    # OpenDrift imports this download client, which is not installed, but reads files without it.
    sys.modules.setdefault("copernicusmarine", ModuleType("copernicusmarine"))
    from opendrift.models.oceandrift import OceanDrift
    from opendrift.readers.reader_netCDF_CF_generic import Reader

    start = (45.4, 13.3) if layout == "mooring" else (45.35, 13.2)
    field = (lambda *_: 0.1 + 0.2j) if layout == "mooring" else sheared
    exported(tmp_path, *LAYOUTS[layout], field)
    model = OceanDrift(loglevel=50)
    model.add_reader(Reader(str(tmp_path / "f.nc")))
    model.set_config("general:use_auto_landmask", False)
    model.set_config("environment:constant:land_binary_mask", 0)
    model.set_config("drift:advection_scheme", "runge-kutta")
    model.seed_elements(lat=start[0], lon=start[1], time=datetime(2024, 3, 1, 7))
    model.run(duration=timedelta(hours=hours), time_step=1800)

    def degrees_per_hour(lead, place):
        metres = 3600 * field(lead, *place)
        return [metres.imag / 111_140, metres.real / (111_508 * np.cos(np.radians(place[0])))]

    lat, lon = solve_ivp(degrees_per_hour, (1, 1 + hours), start, rtol=1e-10, max_step=1).y[:, -1]
    geod = Geod(ellps="WGS84")
    miss = geod.inv(lon, lat, model.elements.lon[0], model.elements.lat[0])[2]
    travelled = geod.inv(lon, lat, start[1], start[0])[2]
    print(f"{layout}: {miss:.1f} m off after {travelled:.0f} m")
    assert miss < 0.01 * travelled
