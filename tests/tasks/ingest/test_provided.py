"""Totals that come ready made, and the runs of wind and ocean models."""

import numpy as np
import pandas as pd
import pytest
from regions import listing
from samples import TIME, grib, gridded, hours, lluv, roms, vectors, write

TOTALS = 'totals = ["totals/*"]'
WIND = '[wind]\nfiles = ["nwp/*"]'


def tuv(hour, lons, **columns):
    columns = {"LOND": lons, "LATD": 40, "VELU": 20, "VELV": 10} | columns
    columns = {code: np.resize(values, len(lons)) for code, values in columns.items()}
    time = TIME + pd.Timedelta(hours=hour)
    return lluv(columns, time=time, FileType="LLUV tots", TableType="LLUV TOT4")


def test_new_cells_are_appended_and_old_ones_keep_their_ids(network):
    network.configure(radar=TOTALS)
    write(network.folder / "totals/b.tuv", tuv(0, [-30, -30.1], VELU=[1, 2]))
    network.ingest()
    write(network.folder / "totals/a.tuv", tuv(30, [-30.2, -30.10001], VELU=[3, 4]))
    network.ingest()
    totals = network.totals().dropna("time", how="all", subset=["u"])
    np.testing.assert_allclose(totals["lon"], [-30, -30.1, -30.2])
    np.testing.assert_allclose(100 * totals["u"], [[1, 2, np.nan], [np.nan, 4, 3]], 1e-6)


def test_one_glob_may_match_several_layouts(network):
    network.configure(radar=TOTALS)
    write(network.folder / "totals/a.dat", tuv(1, [-30]))
    write(network.folder / "totals/b.dat", gridded("uv", 0.2 + 0.1j, lat=[40], lon=[-30], count=1))
    write(network.folder / "totals/c.dat", "time;lat;lon;u;v\n2024-03-01 02:00;40;-30;0,2;0,1\n")
    network.ingest()
    assert network.table()[["hour", "u", "v"]].values.tolist() == [[h, 0.2, 0.1] for h in range(3)]


def test_the_users_limit_applies_to_geometry_that_the_provider_let_through(network):
    network.configure(radar=TOTALS)
    write(network.folder / "totals/a.tuv", tuv(0, [-30, -30.1, -30.2], GDOP=[1, 1.5, 9], VFLG=0))
    network.ingest()
    assert network.table()["gdop"].tolist() == [1, 1.5]
    network.configure("[radar.qc.totals]\ngdop_fail = 1.25", radar=TOTALS)
    network.ingest()
    assert network.table()["gdop"].tolist() == [1]
    assert network.table("totals", "--failed")["flag_gdop"].tolist() == [1, 4, 4]


def test_an_ingest_in_which_every_vector_fails_says_by_which_test(network):
    network.configure(radar=TOTALS)
    write(network.folder / "totals/a.tuv", tuv(0, [-30, -30.1], VFLG=128))
    assert "provider: 2" in " ".join(network.ingest().split())


def test_radials_win_the_hours_that_both_cover(network):
    network.configure(radar=f'{TOTALS}\ngrid = "grid.csv"\nsearch_radius_km = 4')
    for hour in (0, 1):
        write(network.folder / f"totals/{hour}.tuv", tuv(hour, [-30], LATD=39.99, VELU=30))
    network.deliver([0])
    network.ingest()
    assert network.table().groupby("hour")["u"].agg(set).tolist() == [{0.2}, {0.3}]


def test_faster_data_are_averaged_into_the_hour_without_their_bad_values(network):
    network.configure(radar=TOTALS)
    rows = {"00:29": 0.5, "00:30": 0.1, "00:50": 9, "01:10": 0.3, "01:30": 0.6}
    text = "".join(f"2024-03-01 {clock},40,-30,{u},0\n" for clock, u in rows.items())
    write(network.folder / "totals/a.csv", f"time,lat,lon,u,v\n{text}")
    network.ingest()
    assert network.table()[["hour", "u"]].values.tolist() == [[0, 0.5], [1, 0.2], [2, 0.6]]


def test_a_store_begun_with_one_hour_grows_from_a_rolling_file(network):
    network.configure(radar=TOTALS)
    for first, count in ((0, 1), (0, 30), (29, 2)):
        dataset = gridded("uv", 0.1 + first / 100, lat=[40], lon=[-30], count=count)
        time = hours(count, TIME + pd.Timedelta(hours=first))
        write(network.folder / "totals/latest.nc", dataset.assign_coords(time=time))
        network.ingest()
    table = network.table()
    assert table["hour"].tolist() == list(range(31))
    assert table["u"].tolist() == [0.1] * 29 + [0.39] * 2


def test_a_changed_reading_setting_reads_the_files_again(network):
    network.configure(radar=TOTALS)
    write(network.folder / "totals/a.csv", "time,lat,lon,u,v\n2024-03-01 12:00,40,-30,2,1\n")
    network.ingest()
    network.configure(radar=f'{TOTALS}\nspeed_unit = "cm/s"\ntime_zone = "Etc/GMT-2"')
    network.ingest()
    assert network.table()[["hour", "u"]].values.tolist() == [[10, 0.02]]


def test_a_corrected_order_of_day_and_month_leaves_nothing_at_the_wrong_date(network):
    write(network.folder / "totals/a.csv", "time,lat,lon,u,v\n01/03/2024 00:00,40,-30,0.2,0\n")
    write(network.folder / "nwp/a.csv", "time,lat,lon,u10,v10\n01/03/2024 00:00,40,-30,5,0\n")
    for setting in ("day_first = false", "day_first = true"):
        network.configure(f"{WIND}\n{setting}", radar=f"{TOTALS}\n{setting}")
        network.ingest()
    assert network.table()["hour"].tolist() == network.table("wind")["hour"].tolist() == [0]


@pytest.fixture
def windy(network):
    network.configure(WIND)
    network.deliver([0])
    return network


def test_components_in_separate_files_wait_for_each_other(windy):
    write(windy.folder / "nwp/u.grib", grib("10u", 3) + grib("10u", 4, step=3))
    assert "no file holds the other" in " ".join(windy.ingest(code=1).split())
    write(windy.folder / "nwp/v0.grib", grib("10v", -1))
    windy.ingest()
    write(windy.folder / "nwp/v3.grib", grib("10v", -2, step=3))
    assert "warning" not in windy.ingest()
    wind = windy.table("wind")[["hour", "u10", "v10"]].drop_duplicates()
    assert wind.values.tolist() == [[0, 3, -1], [3, 4, -2]]
    before = listing(windy.store)
    windy.ingest()
    assert listing(windy.store) == before


def test_runs_are_kept_apart_and_outlive_their_files(windy):
    for run, step in ((0, 12), (6, 6)):  # each overwrites the last
        keys = {"run": TIME + pd.Timedelta(hours=run), "step": step}
        write(windy.folder / "nwp/latest", grib("10u", run + 1, **keys) + grib("10v", 0, **keys))
        windy.ingest()
    wind = windy.table("wind")[["hour", "reference_time", "u10"]].drop_duplicates()
    assert wind.values.tolist() == [
        [12, "2024-03-01T00:00:00Z", 1],
        [12, "2024-03-01T06:00:00Z", 7],
    ]


def test_a_calm_packed_file_and_then_a_stormy_one(windy):
    for hour, speed in enumerate([0.5, 38.0]):
        dataset = gridded(("u10", "v10"), speed, count=1)
        packing = {"dtype": "int16", "scale_factor": speed / 30000, "_FillValue": -32767}
        dataset["u10"].encoding = packing
        time = hours(1, TIME + pd.Timedelta(hours=hour))
        write(windy.folder / f"nwp/{hour}.nc", dataset.assign_coords(time=time))
        windy.ingest()
    np.testing.assert_allclose(windy.table("wind").groupby("hour")["u10"].min(), [0.5, 38], 1e-4)


def test_a_grid_that_misses_the_region_fails_the_ingest(windy):
    write(windy.folder / "nwp/a.nc", gridded(("u10", "v10"), 5, lat=[40.5, 41, 42]))
    assert "misses the region" in " ".join(windy.ingest(code=1).split())
    assert len(windy.table()) == 9


def test_an_ocean_model_is_sampled_at_the_cells(network):
    network.configure('[roms]\nfiles = ["roms/*.nc"]')
    network.deliver([0])
    days = [roms(0.3, 0.1, start=start) for start in ("2024-03-01", "2024-03-02")]
    for number, day in enumerate(days):
        write(network.folder / f"roms/{number}.nc", day)
    network.ingest()
    model = network.table("roms")
    assert model.groupby("hour").size().to_dict() == {0: 9, 1: 9, 24: 9, 25: 9}
    np.testing.assert_allclose(vectors(model), (0.3 + 0.1j) * np.exp(1j * np.pi / 6), atol=1e-4)
