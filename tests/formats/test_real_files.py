"""Real files, against values taken from them by other means than the product's readers."""

import json
import re

import eccodes
import netCDF4
import numpy as np
import pandas as pd
import pytest
from regions import cli
from samples import vectors

from currentcast import read
from currentcast.formats.reading import read_grid, read_radials, sample_runs

pytestmark = pytest.mark.filterwarnings("ignore:WARNING. .*not used since", "ignore:invalid value")


def inspect(path):
    return json.loads(cli("inspect", path, "--json").output)


def raw(path, *names):
    with netCDF4.Dataset(path) as file:
        return [np.ma.filled(file[name][:].astype(float), np.nan) for name in names]


def test_every_lluv_file(data):
    files = [*data.glob("**/*.[ret]uv"), *data.glob("**/*.hfrweralluv1.0")]
    assert len(files) > 180
    for path in files:
        text = path.read_text("latin-1")
        codes = re.search("%TableColumnTypes:(.*)", text)[1].split()
        lines = text.split("%TableEnd")[0].splitlines()
        rows = [line.split() for line in lines if line.strip() and "%" not in line]
        table = dict(zip(codes, np.array(rows, float).reshape(-1, len(codes)).T, strict=True))
        stamp = pd.Timestamp(*map(int, re.search("%TimeStamp:(.*)", text)[1].split()))
        result = read(path)
        if path.suffix == ".tuv":
            found = vectors(result)[0]
        else:  # the operator's own components check the sign and the heading
            found = (result["velocity"] * 1j * np.exp(-1j * np.radians(result["heading"]))).values
        assert result["time"].values.ravel()[0] == stamp
        np.testing.assert_allclose(found, (table["VELU"] + 1j * table["VELV"]) / 100, atol=0.004)
        np.testing.assert_array_equal(
            [result["lat"], result["lon"]], [table["LATD"], table["LOND"]]
        )


@pytest.mark.parametrize("layout", ["tabular", "multidimensional"])
def test_netcdf_radials_equal_the_file_that_they_were_made_from(data, layout):
    name = "RDLi_SEAB_2019_01_01_0000"
    text = read_radials(data / f"radials/seab-48h/{name}.ruv")
    netcdf = read_radials(data / f"radials/seab-netcdf/{layout}/{name}.nc")
    ours, theirs = (np.lexsort([one.bearing, one.range_km]) for one in (netcdf, text))
    assert (netcdf.site, netcdf.time, netcdf.pattern) == (text.site, text.time, "ideal")
    np.testing.assert_allclose(netcdf.velocity[ours], text.velocity[theirs], atol=1e-5)
    np.testing.assert_array_equal(netcdf.vector_flag[ours], text.vector_flag[theirs])
    assert np.cos(np.radians(netcdf.heading[ours] - text.heading[theirs])).min() > 0.9999


IMOS, BONC = "totals/imos/*", "ssr_Surface_{}ward_Sea_Water_Velocity"


@pytest.mark.parametrize(
    ("pattern", "kind", "u", "v", "start", "end"),
    [
        ("totals/eu*/*0900.nc", "totals", "EWCT", "NSCT", "2019-04-15T09:00", None),
        ("totals/eu*/*1000.nc", "totals", "EWCT", "NSCT", "2019-04-15T10:00", None),
        ("totals/eu*/*1100.nc", "totals", "EWCT", "NSCT", "2019-04-15T11:00", None),
        ("totals/hfrnet*/*.nc", "totals", "u", "v", "2017-01-20T06:00", "2017-01-25T21:00"),
        (
            f"{IMOS}BONC*",
            "totals",
            BONC.format("East"),
            BONC.format("North"),
            "2010-12-01T05:00",
            None,
        ),
        (f"{IMOS}ROT_FV01*", "totals", "UCUR", "VCUR", "2017-01-01T00:30", None),
        (f"{IMOS}ROT_FV00*", "totals", "UCUR", "VCUR", "2018-05-01T00:30", None),
        (f"{IMOS}T000000Z_TURQ*", "totals", "UCUR", "VCUR", "2024-01-01T00:00", None),
        (f"{IMOS}T010000Z_TURQ*", "totals", "UCUR", "VCUR", "2024-01-01T01:00", None),
        ("totals/malta*/1_*", "totals", "u", "v", "2023-08-04T00:00", "2023-08-04T23:00"),
        ("totals/malta*/3_*", "totals", "u", "v", "2023-08-01T00:00", "2023-08-03T23:00"),
        ("wind/era5-new*/*.nc", "wind", "u10", "v10", "2025-05-23T00:00", "2025-05-28T23:00"),
        ("wind/era5-old*/*NA*", "wind", "u10", "v10", "2012-01-01T00:00", "2013-01-01T00:00"),
        ("wind/era5-old*/*reg*", "wind", "u10", "v10", "2020-02-01T00:00", "2020-02-01T01:00"),
        ("wind/wrf*/*.nc", "wind", "U10", "V10", "2005-08-28T12:00", "2005-08-28T21:00"),
        ("ocean/glorys/*NA*", "model", "uo", "vo", "2012-01-01T12:00", "2012-12-31T12:00"),
        ("ocean/glorys/*coarse*", "model", "uo", "vo", "2021-06-29T00:00", None),
    ],
)
def test_netcdf_with_east_and_north_components(data, pattern, kind, u, v, start, end):
    (path,) = data.glob(pattern)
    east, north = raw(path, u, v)
    expected = (east + 1j * north)[..., 0, :, :] if kind == "model" else east + 1j * north
    expected = expected[np.isfinite(expected)]
    facts, found = inspect(path), vectors(read(path))
    assert (facts["kind"], facts["start"], facts["end"]) == (
        kind,
        f"{start}:00Z",
        f"{end or start}:00Z",
    )
    assert facts["max_speed"] == pytest.approx(np.abs(expected).max(), abs=1e-4)
    np.testing.assert_allclose(found[np.isfinite(found)], expected, atol=0.01 * (u == "U10") + 1e-5)


def test_providers_flags_and_geometry(data):
    assert inspect(next(data.glob("totals/eu*/*0900.nc")))["failed_by_provider"] == 678
    path = next(data.glob(f"{IMOS}T000000Z_TURQ*"))
    u, flag, angle = (
        values.ravel() for values in raw(path, "UCUR", "UCUR_quality_control", "GDOP")
    )
    totals, seen = read(path).isel(time=0), np.isfinite(u)
    np.testing.assert_array_equal(totals["provider_flag"] == 4, flag[seen] >= 3)
    np.testing.assert_array_equal(totals["gdop"] > 2, np.abs(angle[seen] - 90) > 60)


def test_wera_totals(data):
    totals = read(next(data.glob("totals/wera*/*.cur_asc"))).isel(time=0, cell=0)
    assert totals["time"] == np.datetime64("2021-02-22T09")
    assert vectors(totals) == pytest.approx(0.064 + 0.336j)
    # Where hfradarpy's WERA grid has the cell (117, 148).
    assert (totals["lat"], totals["lon"]) == pytest.approx((31.84899, 34.35644), abs=1e-4)


def test_a_mooring_with_speed_and_direction(data):
    path = data / "series/ndbc-41117/adcp.nc"
    speed, towards = (values.ravel() for values in raw(path, "water_spd", "water_dir"))
    expected = speed / 100 * (np.sin(np.radians(towards)) + 1j * np.cos(np.radians(towards)))
    np.testing.assert_allclose(vectors(read(path))[:, 0], expected, atol=1e-5)


def test_a_buoy_gives_its_waves_and_its_wind(data):
    path = data / "series/ndbc-41117/41009h2022.txt"
    speed, height = np.loadtxt(path, usecols=(6, 8), unpack=True)
    facts = inspect(path)
    assert facts["max_speed"] == pytest.approx(speed[speed < 99].max(), abs=1e-4)
    assert facts["max_hs"] == height[height < 99].max()


def message(path, **keys):
    """The first message with these keys."""
    eccodes.codes_grib_multi_support_on()
    with open(path, "rb") as file:
        handles = list(iter(lambda: eccodes.codes_grib_new_from_file(file), None))
    eccodes.codes_grib_multi_support_off()
    return next(h for h in handles if all(eccodes.codes_get(h, k) == x for k, x in keys.items()))


@pytest.mark.parametrize("step", [0, 3])
def test_arome_grib_is_turned_by_the_lambert_formula(data, step):
    path = data / f"wind/arome-grib1-lambert/fc2018071000+00{step}grib_fp"
    u, v = (message(path, indicatorOfParameter=number, level=10) for number in (33, 34))
    cone, centre = (eccodes.codes_get(u, f"{key}InDegrees") for key in ("Latin1", "LoV"))
    turn = np.sin(np.radians(cone)) * np.radians(eccodes.codes_get_array(u, "longitudes") - centre)
    expected = (eccodes.codes_get_values(u) + 1j * eccodes.codes_get_values(v)) * np.exp(-1j * turn)
    wind = read(path)
    np.testing.assert_allclose(vectors(wind)[0], expected, atol=0.01)
    assert wind["time"].values[0] == np.datetime64(f"2018-07-10T0{step}")


def test_arome_netcdf_is_turned_by_the_lambert_formula(data):
    (path,) = data.glob("wind/arome-netcdf*/*.nc")
    x, y, lon = raw(path, "x_wind_10m", "y_wind_10m", "longitude")
    expected = (x + 1j * y) * np.exp(-1j * np.sin(np.radians(63)) * np.radians(lon - 15))
    np.testing.assert_allclose(vectors(read(path)), expected.reshape(3, -1), atol=0.01)


def test_gfs_holds_u_and_v_in_one_message(data):
    (path,) = data.glob("wind/gfs*/*.grib2")
    u, v = (eccodes.codes_get_values(message(path, shortName=name)) for name in ("10u", "10v"))
    wind = sample_runs(path, [45.0], [-1.25], "wind")
    grid = (u + 1j * v).reshape(73, 144)
    assert vectors(wind)[0, 0] == pytest.approx((grid[18, 0] + grid[18, -1]) / 2, abs=1e-4)
    assert wind["reference_time"].values[0] == np.datetime64("2011-01-10T12")
    assert wind["time"].values[0] == np.datetime64("2011-01-15T12")


def test_ecmwf_components_in_separate_files_add_up(data):
    paths = [data / f"wind/ecmwf-grib1/10{name}_sfc.grib" for name in "uv"]
    u, v = (message(path, endStep=120) for path in paths)
    lat, lon = (eccodes.codes_get_array(u, key)[[30]] for key in ("latitudes", "longitudes"))
    found = sum(vectors(sample_runs(path, lat, lon, "wind"))[1, 0] for path in paths)
    expected = eccodes.codes_get_values(u)[30] + 1j * eccodes.codes_get_values(v)[30]
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "u", "v"),
    [
        ("roms-nordic4km-avg/Nordic_subset.nc", "u", "v"),
        ("roms-nordic4km-avg/Nordic_subset_day1.nc", "u", "v"),
        ("roms-nordic4km-avg/Nordic_subset_day2.nc", "u", "v"),
        ("roms-wcofs-surface/WCOFS_subset.nc", "u_sur", "v_sur"),
    ],
)
def test_roms_cell_by_cell(data, name, u, v):
    path = data / "ocean" / name
    u, v, angle, mask, lat, lon = raw(path, u, v, "angle", "mask_rho", "lat_rho", "lon_rho")
    u, v = (values[-1, -1] if values.ndim == 4 else values[-1] for values in (u, v))
    water, model = mask > 0.5, read(path).isel(time=-1)
    assert model.sizes["cell"] == water.sum()
    found = np.full(mask.shape, np.nan, complex)
    found[water] = vectors(model)
    np.testing.assert_allclose([model["lat"], model["lon"]], [lat[water], lon[water]], atol=1e-4)
    for j, i in np.argwhere(water[1:-1, 1:-1]) + 1:
        x = sum(u[j, face] for face in (i - 1, i) if water[j, face : face + 2].all()) / 2
        y = sum(v[face, i] for face in (j - 1, j) if water[face : face + 2, i].all()) / 2
        assert abs(found[j, i] - (x + 1j * y) * np.exp(1j * angle[j, i])) < 1e-4


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ocean/croco-benguela/croco_his.nc", "no surface level"),
        ("ocean/croco-benguela/croco_grd.nc", "a model's grid"),
        ("wind/ecmwf-grib1/reduced_gg.grib", "no v"),
    ],
)
def test_files_that_are_refused_for_a_true_cause(data, name, cause):
    output = cli("inspect", data / name, code=1).output
    assert name in output and cause in output


def test_operators_grids(data):
    folder = data / "networks/catalan-5site-2024"
    lat, lon = read_grid(folder / "hfradar_totals_grid_icatmar.nc")
    totals = read(folder / "TOTL_CATS_2024_07_01_0100.tuv")
    apart = np.hypot(totals["lat"].values[:, None] - lat, totals["lon"].values[:, None] - lon)
    assert (apart.min(axis=1) < 1e-4).mean() > 0.99
    path = data / "networks/monterey-4site-2007/cocmpMNTY.grid"
    np.testing.assert_array_equal(read_grid(path), np.loadtxt(path, comments="%").T[::-1])
