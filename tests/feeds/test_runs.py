"""Runs stay runs, and count from when they came."""

import os
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from regions import cli, snapshot_of
from samples import gridded, roms, write

from currentcast.feeds.templates import Glob, Stamp, filled, with_region
from currentcast.forecast.runs import Runs
from currentcast.formats.options import Box
from currentcast.tasks.shared.inputs import read_inputs

START, HOUR = pd.Timestamp("2024-03-01"), pd.Timedelta(hours=1)


@pytest.mark.parametrize(
    ("template", "name", "stamp"),
    [
        (
            "a.{run:%Y%m%d}/t{run:%H}z.f{step:03d}",
            "a.20240301/t06z.f012",
            ("2024-03-01T06", None, 12),
        ),
        ("{time:%Y/%m/%d}/*.nc", "2024/03/01/x.nc", (None, "2024-03-01", None)),
        ("{time:%Y/%j}/{run:%H}.nc", "2024/061/18.nc", ("2024-03-01T18", "2024-03-01", None)),
        ("**/{run}.nc", "x/y/2024030112.nc", ("2024-03-01T12", None, None)),
        ("{run:%Y%m%d}/{run:%Y%m%d%H}.nc", "20240301/2024030200.nc", None),
        ("{run}.nc", "2024139900.nc", None),
    ],
)
def test_a_template_is_a_glob(template, name, stamp):
    times = stamp and [text and datetime.fromisoformat(text) for text in stamp[:2]]
    assert Glob(template).match(name) == (stamp and Stamp(*times, stamp[2]))


def test_a_template_is_filled_in():
    url = with_region(
        "x?w={west}&n={north:d}&r={run:%dT%H}&t={time:%H}&e={end:%H}&s={step:03d}",
        Box(-1.5, 2, 3, 4.2),
    )
    assert filled(url, datetime(2024, 3, 1, 6), 3, 6) == "x?w=-1.5&n=5&r=01T06&t=09&e=15&s=003"


def write_run(path, start, speed, came=None):
    write(path, roms(speed, 0.0, degrees=0, count=25, start=start))
    if came is not None:
        os.utime(path, (came.timestamp(),) * 2)


def seen(site, issue, valid):
    """What a replay at `issue` takes the ocean model to say of an hour."""
    issue, valid = (np.datetime64(time, "h") for time in (issue, valid))
    inputs = read_inputs(
        snapshot_of(site.folder), issue, issue + np.timedelta64(30, "h"), {"roms": 2}
    )
    runs = Runs(inputs.roms, 2)
    found = runs.take(runs.find(issue.astype(int), np.array([valid.astype(int)])))
    return round(float(found[0, 0].real), 2)


@pytest.mark.parametrize("files", ["roms/*.nc", "roms/{run}.nc", "latest.nc"])
def test_files_that_come_one_by_one_and_overlap_are_runs(files, site):
    site.set(f'[roms]\nfiles = "{files}"')
    for number in range(3):
        start = START + 6 * number * HOUR
        path = site.folder / ("latest.nc" if files == "latest.nc" else f"roms/{start:%Y%m%d%H}.nc")
        write_run(path, start, 0.1 * (number + 1))
        site.ingest()
        path.unlink()
    assert not np.isnat(site.read("roms")["reference_time"].values).any()
    said = [seen(site, START + issue * HOUR, START + 20 * HOUR) for issue in (2, 7, 8, 14)]
    assert said == [0.1, 0.1, 0.2, 0.3]


def test_a_template_takes_the_place_of_a_glob(site):
    write_run(site.folder / "roms/2024030106.nc", START, 0.1)
    for files in ("roms/*.nc", "roms/{run}.nc"):
        site.set(f'[roms]\nfiles = "{files}"')
        site.ingest()
    assert set(site.read("roms")["reference_time"].values) == {(START + 6 * HOUR).to_datetime64()}


def test_files_that_follow_or_correct_each_other_are_no_runs(site):
    for name, start, count in (("a", 0, 25), ("b", 24, 25), ("c", 24, 12)):
        grid = gridded(("u10", "v10"), 5 + 0j, count=count)
        write(
            site.folder / f"wind/{name}.nc",
            grid.assign_coords(time=grid["time"].copy(data=grid["time"].values + start)),
        )
    site.set('[wind]\nfiles = "wind/*.nc"')
    site.ingest()
    assert np.isnat(site.read("wind")["reference_time"].values).all()


def test_a_replay_waits_for_a_run_that_came_late(site):
    for number, after in enumerate((1, 9.5, 4.5)):
        start = START + 6 * number * HOUR
        write_run(
            site.folder / f"{start:%Y%m%d%H}.nc", start, 0.1 * (number + 1), start + after * HOUR
        )
    site.set('[roms]\nfiles = "{run}.nc"')
    site.ingest()
    os.utime(site.folder / "2024030106.nc")  # read again, it keeps its arrival
    site.ingest()
    said = [seen(site, START + issue * HOUR, START + 20 * HOUR) for issue in (1, 15, 16, 17)]
    assert said == [0.1, 0.1, 0.2, 0.3]


def test_an_archive_did_not_arrive_when_it_was_copied_but_the_next_run_does(site):
    site.set('[roms]\nfiles = "{run}.nc"')
    for number, age in enumerate((24, 18, 6)):
        start = site.now - age * HOUR
        write_run(site.folder / f"{start:%Y%m%d%H}.nc", start, 0.1 * (number + 1))
        if number:
            site.cycle()
    said = [seen(site, site.now - age * HOUR, site.now) for age in (22, 16, 1, -1)]
    assert said == [0.1, 0.2, 0.2, 0.3]


def test_each_version_of_a_forecast_url_is_a_run(site, web):
    times = pd.date_range(site.now - 10 * HOUR, periods=80, freq="h")
    site.table(web.folder / "forecast", times, 5, ("u10", "v10"))
    site.set(f'[wind]\nfiles = "{web.url}/forecast"')
    site.ingest()
    wind = site.read("wind")
    ahead = wind["time"].values > site.now + HOUR
    assert (wind["reference_time"].values[ahead] >= site.now).all()
    assert np.isnat(wind["reference_time"].values[wind["time"].values < site.now]).all()


def as_roms(run):
    """One station's run as a ROMS history on a turned C grid, with nothing but `ocean_time`."""
    along = ((run["u"] + 1j * run["v"]).to_numpy() * np.exp(-1j * np.radians(30)))[
        :, None, None, None
    ]
    file = roms(along.real, along.imag, count=len(run))
    file["lat_rho"] += run["lat"].iloc[0] - 40
    file["lon_rho"] += run["lon"].iloc[0] + 30
    seconds = (run["time"] - pd.Timestamp("2016-01-01", tz="UTC")).dt.total_seconds().to_numpy()
    return file.assign_coords(
        ocean_time=("ocean_time", seconds, {"units": "seconds since 2016-01-01"})
    )


def test_chesapeake_as_roms_files_scores_as_its_table(data, tmp_path):
    series = data / "series/chesapeake"
    table = pd.read_csv(series / "cb0102-cbofs.csv.gz", parse_dates=["reference_time", "time"])
    for reference, run in table.groupby("reference_time"):
        content = bytes(as_roms(run).to_netcdf(engine="scipy"))
        write(tmp_path / f"roms/cbofs.{reference:%Y%m%d.t%Hz}.nc", content)
    results = []
    for number, files in enumerate(
        [series / "cb0102-cbofs.csv.gz", "../roms/*.nc", "../roms/cbofs.{run:%Y%m%d.t%Hz}.nc"]
    ):
        region = write(
            tmp_path / f"{number}/region.toml",
            f'name = "bay"\nstore = "store"\n[radar]\ntotals = "{series}/cb0102-currents.csv"\n'
            f'[roms]\nfiles = "{files}"\navailable_after_hours = 2\n',
        )
        kept = tmp_path / f"{number}.nc"
        printed = cli("hindcast", region, "--train-end", "2021-12-19", "--to", kept).printed
        results.append(
            (printed.partition("skill pages")[2].splitlines()[1:], xr.load_dataset(kept))
        )
    (scores, forecasts), *others = results
    assert any("roms" in line for line in scores)
    for other_scores, other_forecasts in others:
        assert other_scores == scores
        np.testing.assert_allclose(other_forecasts["u"], forecasts["u"], atol=1e-5)
