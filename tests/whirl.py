"""A small sea whose current is known everywhere: a whirl, a tide, and some weather."""

import json
import sys
from datetime import timedelta
from types import ModuleType

import numpy as np
import pandas as pd
import shapely
from issued import lattice
from pyproj import Geod
from regions import START, at, cli, mooring
from scipy.integrate import solve_ivp
lazy from opendrift.models import oceandrift
lazy from opendrift.readers import reader_netCDF_CF_generic

DAYS, ISSUE_HOUR = 14, 10 * 24
ISSUE = START + pd.Timedelta(hours=ISSUE_HOUR)
CENTRE = (45.45, 13.25)
LAT, LON = lattice(15, 15, CENTRE[0] - 7 * 0.018, CENTRE[1] - 7 * 0.0256)
SPIT = shapely.box(13.3, 45.5, 13.301, 45.7)  # far thinner than a step of a path
GAP = slice(ISSUE_HOUR - 3, ISSUE_HOUR - 1), slice(0, 20)  # hours and cells
GEOD = Geod(ellps="WGS84")
_, _WEATHER, WIND = mooring(DAYS)


def current(hour, lat, lon):
    """u + iv. It is linear in space, and between whole hours, so a grid holds it exactly."""
    whirl = 0.8j * (0.7 * (lon - CENTRE[1]) + 1j * (lat - CENTRE[0]))
    return whirl + 0.3 * np.interp(hour, np.arange(_WEATHER.size), _WEATHER - 0.1)


def exact_end(velocity, start, first, hours):
    """Where SciPy ends a path through `velocity(hour, lat, lon)`, and the path's length in m."""

    def rates(hour, state):
        lat, lon, _ = state
        east, north = (GEOD.inv(lon, lat, lon + x, lat + y)[2] for x, y in 1e-4 * np.eye(2))
        metres = 3600 * velocity(hour, lat, lon)
        return [1e-4 * metres.imag / north, 1e-4 * metres.real / east, abs(metres)]

    end = solve_ivp(rates, (first, first + hours), (*start, 0), rtol=1e-9, atol=1e-9, max_step=0.25)
    return end.y[:2, -1], abs(end.y[2, -1])


def metres_apart(one, other):
    return GEOD.inv(one[1], one[0], other[1], other[0])[2]


def write_inputs(folder, *, hours=DAYS * 24, outage=slice(0), wind=True):
    steps = np.arange(hours)
    values = current(steps[:, None], LAT, LON)
    values[GAP] = values[outage] = np.nan
    times = START + pd.to_timedelta(steps, "h")
    table = {"time": times.repeat(LAT.size), "lat": np.tile(LAT, hours), "lon": np.tile(LON, hours)}
    table |= {"u": values.real.ravel(), "v": values.imag.ravel()}
    folder.mkdir(exist_ok=True)
    pd.DataFrame(table).dropna().to_csv(folder / "currents.csv", index=False, float_format="%.5f")
    (folder / "land.geojson").write_text(json.dumps(shapely.geometry.mapping(SPIT)))
    settings = 'name = "<b>whirl</b>"\nstore = "store"\n'
    settings += '[radar]\ntotals = "currents.csv"\nland = "land.geojson"\n'
    if wind:
        table = {"time": times, "lat": CENTRE[0], "lon": CENTRE[1]}
        table |= {"u10": WIND.real[:hours], "v10": WIND.imag[:hours]}
        pd.DataFrame(table).to_csv(folder / "wind.csv", index=False, float_format="%.4f")
        settings += '[wind]\nfiles = "wind.csv"\n'
    (folder / "region.toml").write_text(settings)
    return folder / "region.toml"


def make_region(folder, **inputs):
    region = write_inputs(folder, **inputs)
    cli("ingest", region)
    cli("train", region, "--at", at(7))
    cli("forecast", region, "--at", ISSUE.isoformat())
    return region


def without_downloads():
    """OpenDrift imports this client, which is not installed, but reads files without it."""
    sys.modules.setdefault("copernicusmarine", ModuleType("copernicusmarine"))


def ocean_drift(path, starts, time, hours):
    """The latitudes and longitudes to which OpenDrift's fourth-order scheme carries the starts."""
    without_downloads()
    model = oceandrift.OceanDrift(loglevel=50)
    model.add_reader(reader_netCDF_CF_generic.Reader(str(path)))
    model.set_config("general:use_auto_landmask", False)
    model.set_config("environment:constant:land_binary_mask", 0)
    model.set_config("drift:advection_scheme", "runge-kutta4")
    model.seed_elements(lat=starts[:, 0], lon=starts[:, 1], time=time, wind_drift_factor=0)
    model.run(duration=timedelta(hours=hours), time_step=3600)
    return model.result.lat.values[:, -1], model.result.lon.values[:, -1]
