import gzip

import numpy as np
import pytest
import xarray as xr

from currentcast import read
from currentcast.core.errors import InputError
from currentcast.formats.waves.reading import read_waves
from currentcast.formats.waves.stations import name_in, read_stations
from currentcast.waves.settings import Waves

HOURS = ("time", [0, 1, 2], {"units": "hours since 2024-01-01"})


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def netcdf(folder, variables, coords, **attrs):
    xr.Dataset(variables, {"time": HOURS} | coords, attrs).to_netcdf(folder / "waves.nc")
    return read_waves(folder / "waves.nc")


def test_real_standard_meteorological_text_with_tabs(data):
    folder = data / "waves/gulf-2008-stdmet"
    options = Waves(buoys=["*"], stations=str(folder / "stations.csv"))
    first = read_waves(folder / "42007h2008.txt", options).isel(time=0, point=0)
    assert (first["station"], first["lat"], first["lon"]) == ("42007", 30.09, -88.77)
    assert [first[name] for name in ("hs", "peak_period", "pressure")] == pytest.approx(
        [0.44, 4.17, 1018.7]
    )
    blowing = -2.5 * np.sin(np.radians(62)), -2.5 * np.cos(np.radians(62))  # from 62 degrees
    assert (first["wind_east"], first["wind_north"]) == pytest.approx(blowing)


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("dutch-coast-era5/ERA5_DutchCoast.nc", "swh"),
        ("dutch-coast-era5/CMEMS_DutchCoast_2017-10-28.nc", "VHM0"),
        ("java-sea-cmems/wave_data.nc", "VHM0"),
        ("gulf-2019-2022/buoys/42001.nc", "hs"),
    ],
)
def test_real_netcdf_matches_xarray(data, name, variable):
    waves = read_waves(data / "waves" / name)
    with xr.open_dataset(data / "waves" / name) as plain:
        places = {"latitude": waves["lat"], "longitude": waves["lon"]}
        expected = plain[variable].broadcast_like(plain["latitude"] + plain["longitude"])
        expected = expected.sel(places, method="nearest")
        expected = expected.broadcast_like(waves["hs"]).transpose("time", "point")
        np.testing.assert_allclose(waves["hs"], expected, rtol=1e-6)
        assert waves["hs"].count() == plain[variable].count()


def test_real_station_with_x_and_y(data):
    waves = read_waves(data / "waves/dutch-coast-era5/HKNA_Hm0.nc").isel(point=0)
    assert (waves["station"], waves["lat"], waves["lon"]) == ("HKNA", 52.6887, 4.242)


def test_an_old_gzipped_layout(tmp_path):
    text = "YY MM DD hh WD WSPD WVHT BAR\n"
    text += "97 01 01 00 90 5.0 1.50 1010\n97 01 01 01 90 5.0 99.00 1010\n"
    (tmp_path / "42001h1997.txt.gz").write_bytes(gzip.compress(text.encode()))
    waves = read_waves(tmp_path / "42001h1997.txt.gz")
    np.testing.assert_array_equal(waves["hs"], [[1.5], [np.nan]])
    assert waves["station"] == "42001"
    assert waves["time"][0] == np.datetime64("1997-01-01")


def test_a_file_is_matched_to_its_station():
    stations = dict.fromkeys(["4200", "42001", "B1", "B12", "SAUF1"], (0, 0))
    names = ["42001h2008.txt.gz", "4200112020.txt", "buoy_b12.csv", "sauf1/2020.txt", "b123.csv"]
    assert [name_in(name, stations) for name in names] == ["42001", "42001", "B12", "SAUF1", "B123"]


def test_a_spreadsheet_table_equals_a_clean_one(tmp_path):
    clean = "time,lat,lon,hs\n2024-01-13T00:00Z,54.5,-3.5,1.25\n2024-01-13T01:00Z,54.5,-3.5,\n"
    saved = "\ufeffTime;Latitude;Longitude;Hm0 (cm)\r\n"
    saved += "13.01.2024 01:00;54,5;356,5;-999\r\n13.01.2024 00:00;54,5;356,5;125\r\n"
    xr.testing.assert_equal(
        *(read_waves(written(tmp_path, "a.csv", text)) for text in (clean, saved))
    )


def test_a_swinging_mooring_is_one_point(tmp_path):
    rows = [f"2024-01-01T{hour:02}:00,{54 + hour / 2000},3,1" for hour in range(11)]
    waves = read_waves(written(tmp_path, "a.csv", "\n".join(["time,lat,lon,hs", *rows, ""])))
    assert waves["lat"].values.tolist() == [54.0025]


@pytest.mark.parametrize("number", ["42001.0", '"42,001"', "42\xa0001"])
def test_stations_in_one_table_are_placed_by_name(tmp_path, number):
    stations = written(tmp_path, "stations.csv", f"station,lat,lon\nnorth,55,3\n{number},25,-89\n")
    text = "time,station,hs\n2024-01-01T00:00,42001,1\n2024-01-01T00:00,North,2\n"
    waves = read_waves(written(tmp_path, "a.csv", text), Waves(buoys=["*"], stations=str(stations)))
    assert waves["lat"].values.tolist() == [25, 55]


@pytest.mark.parametrize("name", ["hs", "Hsig", "htsgwsfc"])
def test_a_grid_that_ingest_reads_is_recognised_as_waves(tmp_path, name):
    coords = {"time": [np.datetime64("2024-01-01", "ns")], "lat": [40.0, 41], "lon": [3.0, 4]}
    grid = xr.Dataset({name: (tuple(coords), [[[1.0, 2], [3, 4]]])}, coords)
    grid.to_netcdf(tmp_path / "model.nc")
    waves = read(tmp_path / "model.nc")
    assert waves.attrs["kind"] == "waves" and waves["hs"].values.tolist() == [[1, 2, 3, 4]]


def test_wavewatch_point_output(tmp_path):
    dims = ("time", "station")
    variables = {
        "phs1": (dims, np.zeros((3, 2)), {"standard_name": "sea_surface_wave_significant_height"}),
        "hs": (dims, [[1.0, 2]] * 3, {"units": "m"}),
        "latitude": (dims, [[10.0, 11]] * 3),
        "longitude": (dims, [[350.0, 351]] * 3),
    }
    waves = netcdf(tmp_path, variables, {"station": [1, 2]})
    assert waves["lon"].values.tolist() == [-10, -9]
    assert waves["hs"].values[0].tolist() == [1, 2]
    assert "station" not in waves


def test_in_situ_netcdf_with_levels_flags_and_fixes(tmp_path):
    dims = ("time", "DEPTH")
    variables = {
        "VHM0": (dims, [[np.nan, 1], [np.nan, 9], [np.nan, 3]], {"units": "m"}),
        "VHM0_QC": (dims, [[9, 1], [9, 4], [9, 1]]),
    }
    fixes = {"LATITUDE": [50.0, 50.001, 50.002], "LONGITUDE": [1.0, 1.001, 1.002]}
    waves = netcdf(tmp_path, variables, fixes, platform_code="6200305").isel(point=0)
    np.testing.assert_array_equal(waves["hs"], [1, np.nan, 3])
    assert (waves["station"], waves["lat"]) == ("6200305", 50.001)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "time,lat,lon,hs\n2024-01-01T00:00,1,2,125\n2024-01-01T01:00,1,2,140\n",
            "state their unit",
        ),
        ("time,lat,lon,hs\n2024-01-01T00:00,1,2,99\n", "holds no wave height"),
        ("time,lat,lon,u,v\n2024-01-01T00:00,1,2,0,0\n", "no wave height among time,lat,lon,u,v"),
        ("#YY MM DD hh mm WDIR\n2024 01 01 00 00 90\n", "no wave height among #YY"),
    ],
)
def test_bad_files_are_named_with_their_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"a\.csv: .*{cause}"):
        read_waves(written(tmp_path, "a.csv", text))


def test_a_station_with_two_positions_is_refused(tmp_path):
    with pytest.raises(InputError, match="'a' has two positions"):
        read_stations(written(tmp_path, "s.csv", "station,lat,lon\nA,1,2\na,1,3\n"))
