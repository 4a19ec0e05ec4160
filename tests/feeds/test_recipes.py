"""Each recipe against a stand-in with its provider's paths, and the bytes that it fetches."""

import json
import os
import re
import subprocess
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from regions import cli
from samples import REGULAR, grib, gridded, roms, write
from stack import PATH, REPOSITORY

from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate

HOUR = pd.Timedelta(hours=1)
pytestmark = pytest.mark.usefixtures("patient")


def init(site, web, *options, files=("own.csv",)):
    site.set()
    (site.folder / "region.toml").unlink()
    cli("init", site.folder, *(site.folder / name for name in files), *options, "--mirror", web.url)


def edit(site, **settings):
    text = (site.folder / "region.toml").read_text()
    for key, value in settings.items():
        text = re.sub(f"(?m)^{key} = .*", f"{key} = {value}", text)
    (site.folder / "region.toml").write_text(text)


def indexed_grib(path, run, step, wind=5 - 2j, grid=REGULAR, padding=20_000):
    """Write a file with its index as NOAA or ECMWF does. Returns the size of its wind."""
    fields = [("2t", "TMP:2", 280), ("10u", "UGRD:10", wind.real), ("10v", "VGRD:10", wind.imag)]
    body, lines, needed = b"", [], 0
    for number, (name, label, value) in enumerate([*fields, ("2d", "DPT:2", 270)], 1):
        message = grib(name, value, run=run, step=step, grid=grid)
        message += bytes(padding)  # as large as a real field
        needed += len(message) * name.startswith("10")
        if "oper-fc" in path.name:
            lines.append(json.dumps({"param": name, "_offset": len(body), "_length": len(message)}))
        else:
            lines.append(
                f"{number}:{len(body)}:d={run:%Y%m%d%H}:{label} m above ground:{step} hour fcst:"
            )
        body += message
    write(path, body)
    write(
        path.with_suffix(".index") if "oper-fc" in path.name else f"{path}.idx",
        "\n".join(lines) + "\n",
    )
    return needed


GRIB_PATHS = {
    "gfs": "gfs.{0:%Y%m%d/%H}/atmos/gfs.t{0:%H}z.pgrb2.0p25.f{1:03}",
    "hrrr": "hrrr.{0:%Y%m%d}/conus/hrrr.t{0:%H}z.wrfsfcf{1:02}.grib2",
    "ecmwf": "{0:%Y%m%d/%H}z/ifs/0p25/oper/{0:%Y%m%d%H%M%S}-{1}h-oper-fc.grib2",
}


@pytest.mark.parametrize("recipe", GRIB_PATHS)
def test_only_the_wind_of_a_new_run_is_fetched(recipe, site, web):
    def publish(run, steps=(0, 6, 12)):
        paths = {step: web.folder / GRIB_PATHS[recipe].format(run, step) for step in steps}
        return sum(indexed_grib(path, run, step, padding=2000) for step, path in paths.items())

    init(site, web, "--wind", recipe)
    edit(site, steps=[0, 6, 12])
    newest = site.now.floor("12h")
    publish(newest - 12 * HOUR)
    site.ingest()
    assert web.bytes_of(site.cycle) == 0
    needed = publish(newest, (0, 6))
    late = web.folder / GRIB_PATHS[recipe].format(newest, 12)
    write(late, bytes(10**6))  # its index is yet to come
    fetched = web.bytes_of(site.cycle)
    needed += publish(newest, [12])
    fetched += web.bytes_of(site.cycle)
    assert needed <= fetched <= 1.2 * needed
    wind = site.read("wind")
    assert (
        wind.sizes["record"] == 6 and np.allclose(wind["u10"], 5) and np.allclose(wind["v10"], -2)
    )
    assert "feed-failing wind" not in site.alerts()


def test_grib_comes_whole_from_a_server_without_ranges(site, web):
    web.ranges, run = False, site.now.floor("6h")
    indexed_grib(web.folder / GRIB_PATHS["gfs"].format(run, 0), run, 0, padding=0)
    init(site, web, "--wind", "gfs")
    site.ingest()
    assert np.allclose(site.read("wind")["u10"], 5)


def test_open_meteo(site, web):
    def forecast(query):
        asked = {key: value for key, [value] in parse_qs(query).items()}
        if (run := pd.Timestamp(asked["run"])) > site.now - 7 * HOUR:
            return 400, {}, b'{"error":true,"reason":"The requested model run is not available"}'
        lines = [
            "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation",
            f"{asked['latitude']},{asked['longitude']},0.0,0,GMT,GMT\n",
            "time,wind_speed_10m (m/s),wind_direction_10m (°)",
            *(f"{run + lead * HOUR:%Y-%m-%dT%H:%M},6.0,270" for lead in range(120)),
        ]
        return 200, {}, "\n".join([*lines, ""]).encode()

    web.routes["/v1/forecast"] = forecast
    init(site, web, "--wind", "open-meteo")
    assert "warning" not in site.ingest()
    wind = site.read("wind")
    assert np.unique(wind["reference_time"]).size >= 4 and np.allclose(wind["u10"], 6)
    assert web.bytes_of(site.cycle) < 200


def test_noaa_roms_is_cut_to_the_region_and_the_surface(site, web):
    rows, columns = np.mgrid[-30:31, -40:41]
    rho, levels = ("eta_rho", "xi_rho"), np.array([1, 1, 0.3], "f4")[:, None, None]

    def publish(run):
        for step in (1, 2):
            small = roms(0.3, 0.1, degrees=0, count=1, start=run + step * HOUR)
            file = xr.Dataset(
                {
                    "u": (
                        small["u"].dims,
                        np.zeros((1, 3, 61, 80), "f4") + levels,
                    ),
                    "v": (small["v"].dims, np.zeros((1, 3, 60, 81), "f4") + 0.1),
                    "angle": (rho, 0.0 * rows),
                    "mask_rho": (rho, 1.0 + 0 * rows),
                    "lat_rho": (rho, 40 + 0.01 * rows),
                    "lon_rho": (rho, -30 + 0.01 * columns),
                },
                small.coords,
            )
            name = f"{run:%Y/%m/%d}/cbofs.t{run:%H}z.{run:%Y%m%d}.fields.f{step:03}.nc"
            path = web.folder / "thredds/dodsC/NOAA/CBOFS/MODELS" / name
            write(path, bytes(file.to_netcdf(engine="scipy")))
        return 2 * path.stat().st_size

    init(site, web, "--roms", "cbofs")
    publish((run := site.now.floor("6h")) - 6 * HOUR)
    site.ingest()
    assert web.bytes_of(site.cycle) == 0
    whole = publish(run)
    assert 0 < web.bytes_of(site.cycle) < 0.05 * whole
    model = site.read("roms")
    assert model["reference_time"].values.tolist() == [(run - n * HOUR).value for n in (6, 6, 0, 0)]
    assert np.allclose(model["u"], 0.3) and np.allclose(model["v"], 0.1)


@pytest.mark.parametrize(
    ("recipe", "path"),
    [
        ("hfrnet:uswc_6km", "thredds/dodsC/hfradar_uswc_6km"),
        ("eu-node:CALYPSO", "erddap/griddap/EUHFR_NRTcurrent_HFR-CALYPSO-Total_v3"),
    ],
)
def test_of_a_radar_network_only_the_region_and_new_hours(recipe, path, site, web):
    axis = np.arange(-45, 45) / 20

    def publish(count):
        flow = 0.1 + 0.01 * np.arange(count)[:, None, None] + 0j
        grid = gridded(("u", "v"), flow, lat=40 + axis, lon=axis - 30, count=count).astype("f4")
        grid["time"].attrs["units"] = f"hours since {site.now - 6 * HOUR}"
        write(web.folder / path, bytes(grid.to_netcdf(engine="scipy")))

    init(site, web, "--totals", recipe, "--bounds=-31.51,38.49,-28.49,41.51", files=())
    publish(4)
    site.ingest()
    assert web.bytes_of(site.cycle) < 1500
    publish(5)
    needed = 61 * 61 * 2 * 4
    assert needed < web.bytes_of(site.cycle) <= 1.2 * needed
    totals = site.provided()
    assert totals.sizes["cell"] == 61 * 61
    assert totals["u"].values[:, 0] == pytest.approx([0.1, 0.11, 0.12, 0.13, 0.14])


def test_copernicus(site, web):
    grid = gridded(("utotal", "vtotal"), 0.2 + 0.1j, count=24 * 30)
    grid["time"].attrs["units"] = f"hours since {site.now - 24 * 25 * HOUR}"
    init(site, web, "--roms", "copernicus")
    store = re.search(rf'{web.url}/(.*zarr)"', (site.folder / "region.toml").read_text())[1]
    encoding = {name: {"chunks": (48, 3, 3)} for name in grid.data_vars}
    grid.to_zarr(web.folder / store, zarr_format=2, consolidated=True, encoding=encoding)
    site.ingest()
    assert len([path for path, *_ in web.requests if "/utotal/" in path]) <= 4
    model = site.read("roms")
    ahead = model.isel(record=model["time"].values > site.now + HOUR)
    assert (ahead["reference_time"].values >= site.now).all() and np.allclose(ahead["u"], 0.2)
    web.requests.clear()
    site.cycle()
    assert not [path for path, *_ in web.requests if "/utotal/" in path]


def test_an_erddap_table_is_asked_for_its_new_rows(site, web):
    times = pd.date_range(end=site.now, periods=200, freq="h")

    def rows(query):
        first = pd.Timestamp(found[1]) if (found := re.search("&time>=(.*)Z", query)) else times[0]
        lines = [f"{time:%FT%TZ},40,-30,0.1,0.2\n" for time in times[:count] if time >= first]
        head = "time,latitude,longitude,u,v\nUTC,degrees_north,degrees_east,m s-1,m s-1\n"
        return (200, {}, (head + "".join(lines)).encode()) if lines else (404, {}, b"")

    web.routes["/erddap/tabledap/buoy.csv"], count = rows, 198
    site.set(totals=f"{web.url}/erddap/tabledap/buoy?time,latitude,longitude,u,v")
    site.ingest()
    count = 200
    assert web.bytes_of(site.cycle) < 200
    assert site.provided().sizes["record"] == 200


def test_an_unknown_recipe_names_the_known(site, web):
    site.set()
    said = cli("init", site.folder / "new", site.folder / "own.csv", "--wind", "icon", code=1)
    assert "gfs, hrrr, ecmwf, open-meteo" in said.output


def test_the_tutorial_goes_from_radar_files_to_a_live_forecast(site, web, tmp_path):
    first = (site.now - 24 * 16 * HOUR).floor("D")
    sea = simulate(
        seed=0,
        days=(site.now + HOUR - first) / (24 * HOUR),
        start=first.isoformat(),
        cells=12,
        sites=2,
    )
    write_region(sea, tmp_path / "simulated", roms_days=0, brief=True)
    (work := tmp_path / "work/archive").mkdir(parents=True)
    (tmp_path / "simulated/radials").rename(work / "radials")
    south, west = np.floor(sea.lat.mean()) - 1, np.floor(sea.lon.mean()) - 1
    grid = REGULAR | {
        "latitudeOfFirstGridPointInDegrees": south + 4,
        "latitudeOfLastGridPointInDegrees": south,
        "longitudeOfFirstGridPointInDegrees": west,
        "longitudeOfLastGridPointInDegrees": west + 4,
    }
    for path in (tmp_path / "simulated/wind").iterdir():
        wind = xr.load_dataset(path).mean(["lat", "lon"])
        run = pd.Timestamp(wind["time"].values[0])
        for step in range(0, 85, 3) if run.hour == 0 or run > site.now - 24 * HOUR else ():
            vector = complex(wind["u10"][step], wind["v10"][step])
            indexed_grib(
                web.folder / GRIB_PATHS["gfs"].format(run, step), run, step, vector, grid, 0
            )

    page = (REPOSITORY / "docs/tutorial.md").read_text()
    commands = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()
    assert len(commands) == 3
    settings = {"CURRENTCAST_MIRROR": web.url, "PREFECT_HOME": str(tmp_path / "prefect")}
    for line in commands:
        done = subprocess.run(
            ["bash", "-c", line],
            cwd=work.parent,
            env=os.environ | settings | {"PATH": PATH},
            text=True,
            capture_output=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
    forecast = xr.load_dataset(work.parent / "live/store/latest/forecast.nc")
    assert forecast["time"].values[-1] >= site.now + 72 * HOUR
    assert re.search(r"72 h from radar and wind", done.stdout), done.stdout
    cli("audit", work.parent / "live")
