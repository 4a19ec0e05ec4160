"""The simulated wind, ocean model and totals, laid out as their real files are."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from currentcast.core.arrays import Numbers, real_times_complex
from currentcast.simulation.chance import Time, times_of
from currentcast.simulation.sea import (
    ROMS_EVERY_HOURS,
    ROMS_RUN_HOURS,
    WIND_EVERY_HOURS,
    WIND_RUN_HOURS,
    Sea,
)

MAX_MODEL_POINTS = 12_000
_LAT = {"standard_name": "latitude", "units": "degrees_north"}
_LON = {"standard_name": "longitude", "units": "degrees_east"}
_ATTRS = {"Conventions": "CF-1.8", "source": "currentcast simulation"}

type NamedFiles = Iterator[tuple[str, xr.Dataset]]


def wind_files(sea: Sea, start: Time | None, end: Time | None) -> NamedFiles:
    """Yield each wind run on a longitude-latitude grid."""
    step = 0.05 if sea.layout.adriatic else 0.1
    lat, lon = (
        np.arange(axis.min() // step - 1, axis.max() // step + 3) * step
        for axis in (sea.lat, sea.lon)
    )
    points = [axis.ravel() for axis in np.meshgrid(lat, lon, indexing="ij")]
    references = sea.references(WIND_EVERY_HOURS, start, end)
    for reference, wind in zip(references, sea.wind_runs(references, *points), strict=True):
        wind = wind.reshape(-1, lat.size, lon.size).astype(np.complex64)
        coords = {
            **_run_times("time", reference, WIND_RUN_HOURS),
            "lat": ("lat", lat, _LAT),
            "lon": ("lon", lon, _LON),
            "height": ((), 10.0, {"standard_name": "height", "units": "m", "positive": "up"}),
        }
        variables = {
            "u10": (("time", "lat", "lon"), wind.real, _speed("eastward_wind")),
            "v10": (("time", "lat", "lon"), wind.imag, _speed("northward_wind")),
        }
        yield f"wind_{_stamp(reference)}.nc", xr.Dataset(variables, coords, _ATTRS)


def roms_files(sea: Sea, start: Time | None, end: Time | None) -> NamedFiles:
    """Yield each run of the ocean model on a rotated, masked Arakawa C grid."""
    references = sea.references(ROMS_EVERY_HOURS, start, end)
    if not references:
        return
    grid = _c_grid(sea)
    along = np.exp(1j * grid.angle.values[0, 0])
    # Turned so that the real part of a field is the component that lives at those points.
    patterns = {
        name: sea.ocean.patterns(*(grid[f"{x}_{name}"].values.ravel() for x in ("lat", "lon")))
        * np.complex64(1 / direction)
        for name, direction in (("u", along), ("v", 1j * along))
    }
    for reference in references:
        amplitudes = sea.ocean.model_run(reference, ROMS_RUN_HOURS)
        run = grid.assign_coords(_run_times("ocean_time", reference, ROMS_RUN_HOURS))
        for name, pattern in patterns.items():
            mask = grid[f"mask_{name}"]
            field = real_times_complex(amplitudes, pattern).real.reshape(-1, 1, *mask.shape)
            run[name] = xr.Variable(
                ("ocean_time", "s_rho", *mask.dims),
                np.where(mask, field, np.nan),
                {"long_name": f"{name}-momentum component", "units": "meter second-1"},
                {"_FillValue": 1e37},
            )
        yield f"roms_his_{_stamp(reference)}.nc", run


def totals_files(sea: Sea, start: Time | None, end: Time | None) -> NamedFiles:
    """Yield each day of totals on the longitude-latitude grid that holds the cells."""
    lat, row = np.unique(sea.lat, return_inverse=True)
    lon, column = np.unique(sea.lon, return_inverse=True)
    for day in sea.daily_totals(start, end):
        variables = {}
        for name, way in (("u", "eastward"), ("v", "northward")):
            field = np.full((day.time.size, lat.size, lon.size), np.nan, np.float32)
            field[:, row, column] = day[name].values
            attrs = _speed(f"surface_{way}_sea_water_velocity")
            variables[name] = (("time", "lat", "lon"), field, attrs)
        coords = {
            "time": ("time", day.time.values, {"standard_name": "time"}),
            "lat": ("lat", lat, _LAT),
            "lon": ("lon", lon, _LON),
        }
        first = day.indexes["time"][0]
        attrs = {**_ATTRS, "title": "HF radar total vectors"}
        yield f"{first:%Y}/totals_{first:%Y%m%d%H}.nc", xr.Dataset(variables, coords, attrs)


def _c_grid(sea: Sea) -> xr.Dataset:
    angle = np.radians(42 if sea.layout.adriatic else 3)
    cells = sea.layout.to_plane(sea.lat, sea.lon) * np.exp(-1j * angle)
    step = max(2, np.sqrt(np.ptp(cells.real) * np.ptp(cells.imag) / MAX_MODEL_POINTS))
    xi, eta = (
        np.arange(axis.min() - 2.3 * step, axis.max() + 3 * step, step)
        for axis in (cells.real, cells.imag)
    )
    rho = (xi + 1j * eta[:, None]) * np.exp(1j * angle)
    wet = ~sea.layout.on_land(*sea.layout.from_plane(rho))
    staggered: dict[str, tuple[Numbers, Numbers]] = {
        "rho": (rho, wet),
        "u": ((rho[:, 1:] + rho[:, :-1]) / 2, wet[:, 1:] & wet[:, :-1]),
        "v": ((rho[1:] + rho[:-1]) / 2, wet[1:] & wet[:-1]),
    }
    grid = xr.Dataset(
        {"angle": (("eta_rho", "xi_rho"), np.full(rho.shape, angle), {"units": "radians"})},
        {"s_rho": ("s_rho", [-0.025], {"long_name": "S-coordinate at RHO-points"})},
        {**_ATTRS, "type": "ROMS/TOMS history file"},
    )
    for name, (place, mask) in staggered.items():
        dims, (lat, lon) = (f"eta_{name}", f"xi_{name}"), sea.layout.from_plane(place)
        grid[f"mask_{name}"] = (dims, mask.astype(float), {"flag_meanings": "land water"})
        grid.coords.update({f"lat_{name}": (dims, lat, _LAT), f"lon_{name}": (dims, lon, _LON)})
    return grid


def _run_times(name: str, reference: int, hours: int) -> dict[str, tuple]:
    times = times_of(reference + np.arange(hours + 1))
    return {
        name: (name, times, {"standard_name": "time"}),
        "forecast_reference_time": ((), times[0], {"standard_name": "forecast_reference_time"}),
    }


def _speed(standard_name: str) -> dict[str, str]:
    return {"standard_name": standard_name, "units": "m s-1"}


def _stamp(hour: int) -> str:
    return f"{times_of(hour).astype('datetime64[s]').item():%Y%m%d%H}"
