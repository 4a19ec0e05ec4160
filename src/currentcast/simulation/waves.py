"""A simulated basin's wave height, its buoys, and a wave model that covers part of the time."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import gaussian_filter

from currentcast.core.arrays import Floats

START = np.datetime64("2024-01-01T00", "ns")
SOUTH, WEST, STEP = 54.0, 1.5, 0.25  # open water in the North Sea
ROWS, COLUMNS = 12, 18
CELLS_AN_HOUR = 1  # how fast the weather moves east


@dataclass(frozen=True)
class WaveSea:
    """Each is `hs (time, point)`; the buoys also have `wind_east`, `wind_north`, `peak_period`."""

    truth: xr.Dataset
    buoys: xr.Dataset
    model: xr.Dataset


def _weather(random: np.random.Generator, hours: int) -> Floats:
    """A smooth field (hour, row, column) of unit variance that drifts east as it changes."""
    width = 4 * COLUMNS
    noise = random.standard_normal((hours, 2 * ROWS, width), np.float32)
    smooth = gaussian_filter(noise, (14, 6, 11), mode="wrap")
    column = (np.arange(COLUMNS) - CELLS_AN_HOUR * np.arange(hours)[:, None]) % width
    field = np.take_along_axis(smooth[:, :ROWS], column[:, None], axis=2)
    return field / field.std()


def simulate_waves(*, seed: int, days: int = 60, model_days: int = 25, buoys: int = 7) -> WaveSea:
    """Wind sea that grows with fetch, over swell that a bank in the south-east breaks down."""
    random, hours = np.random.default_rng(seed), 24 * days
    wind = 4 + 5 * _weather(random, hours) + 5j * _weather(random, hours)
    row, column = np.mgrid[:ROWS, :COLUMNS]
    westerly = 0.5 + 0.5 * wind.real / np.abs(wind)
    fetch = 0.3 + (westerly * column + (1 - westerly) * column[:, ::-1]) / COLUMNS
    sea = 0.022 * np.abs(wind) ** 2 * np.sqrt(fetch)
    bank = 1 - 0.5 * np.exp(-((row - 3) ** 2 + (column - 12) ** 2) / 10)
    hs = (bank * np.hypot(sea, 0.8 * np.exp(0.4 * _weather(random, hours)))).reshape(hours, -1)
    coords = {
        "time": START + np.arange(hours) * np.timedelta64(1, "h"),
        "lat": ("point", SOUTH + STEP * row.ravel()),
        "lon": ("point", WEST + STEP * column.ravel()),
    }
    dims = ("time", "point")
    truth = xr.Dataset({"hs": (dims, hs)}, coords).astype(np.float32)

    wind = wind.reshape(hours, -1)
    extras = {"wind_east": wind.real, "wind_north": wind.imag, "peak_period": 4.5 * np.sqrt(hs)}
    measured = truth.assign({name: (dims, values) for name, values in extras.items()})
    measured = measured.isel(point=np.sort(random.choice(hs.shape[1], buoys, replace=False)))
    measured["hs"] = measured["hs"] * np.exp(0.05 * random.standard_normal((hours, buoys)))
    working = gaussian_filter(random.standard_normal((hours, buoys)), (12, 0)) > -0.22
    working[-12:] = True
    measured = measured.where(xr.Variable(dims, working)).astype(np.float32)
    names = [f"SIM{number:02d}" for number in range(1, buoys + 1)]

    # Models run low, and miss some of the weather.
    error = 0.88 * np.exp(0.08 * _weather(random, hours)).reshape(hours, -1)
    model = (truth * xr.Variable(dims, error)).isel(time=slice(0, 24 * model_days, 3))
    return WaveSea(truth, measured.assign_coords(station=("point", names)), model)


def _ndbc_text(buoy: xr.Dataset) -> str:
    wind = buoy["wind_east"].values + 1j * buoy["wind_north"].values
    table = pd.DataFrame(
        {
            "WDIR": (270 - np.degrees(np.angle(wind))).round() % 360,
            "WSPD": np.abs(wind).round(1),
            "WVHT": buoy["hs"].values.round(2),
            "DPD": buoy["peak_period"].values.round(1),
        },
        index=buoy["time"].dt.strftime("%Y %m %d %H %M").values,
    )
    rows = table.to_csv(sep="\t", header=False, na_rep="MM", float_format="%g").replace("\t", " ")
    return "#YY  MM DD hh mm WDIR WSPD WVHT DPD\n#yr  mo dy hr mn degT m/s m sec\n" + rows


def write_wave_region(sea: WaveSea, folder: Path) -> Path:
    """Write NDBC text, a station table, a CF grid and region.toml, whose path is returned."""
    (folder / "buoys").mkdir(parents=True, exist_ok=True)
    for _, buoy in sea.buoys.groupby("station"):
        (folder / "buoys" / f"{buoy['station'].item()}.txt").write_text(_ndbc_text(buoy.squeeze()))
    stations = pd.DataFrame({name: sea.buoys[name].values for name in ("station", "lat", "lon")})
    stations.to_csv(folder / "stations.csv", index=False)
    grid = sea.model.set_index(point=["lat", "lon"]).unstack("point")
    grid["hs"].attrs = {"standard_name": "sea_surface_wave_significant_height", "units": "m"}
    grid.to_netcdf(folder / "model.nc")
    region = folder / "region.toml"
    region.write_text(
        'name = "simulated-waves"\nstore = "store"\nsimulated = true\n\n'
        '[waves]\nbuoys = ["buoys/*.txt"]\nstations = "stations.csv"\nmodel = ["model.nc"]\n'
    )
    return region
