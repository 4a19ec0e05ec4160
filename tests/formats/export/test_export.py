import json

import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from issued import export, forecast_of, lattice

from currentcast.core.errors import InputError
from currentcast.formats.export import text as export_text
from currentcast.formats.export import writing

TIMES = pd.date_range("2024-01-01", periods=3, freq="h").values
PLACES = {"lat": [45.1234567, -10.5], "lon": [13.25, 350.0]}


@pytest.fixture
def totals():
    u = np.array([[0.1, np.nan], [-0.25, 0.33333], [np.nan, np.nan]], np.float32)
    flags = np.array([np.ones((3, 2)), [[1, 4], [3, 1], [9, 9]]], np.int8)
    return xr.Dataset(
        {
            "flag": (("time", "cell"), flags.max(axis=0)),
            "flags": (("test", "time", "cell"), flags),
            "gdop": (("time", "cell"), np.array([[1.5, 9], [np.nan, 1], [0, 0]], np.float32)),
            "u": (("time", "cell"), u),
            "v": (("time", "cell"), -u),
            "count": (("time", "site"), np.ones((3, 1), np.int64)),
        },
        {
            "time": TIMES,
            "cell": [0, 1],
            "test": ["density", "speed"],
            "site": ["BIBI"],
            **{name: ("cell", values) for name, values in PLACES.items()},
        },
    )


def runs(names):
    return xr.Dataset(
        {name: (("record", "point"), np.arange(6, dtype="f4").reshape(3, 2)) for name in names},
        {
            "time": ("record", TIMES),
            "reference_time": ("record", np.array([TIMES[0], TIMES[0], "NaT"], "M8[ns]")),
            **{name: ("point", values) for name, values in PLACES.items()},
        },
    )


@pytest.mark.parametrize("rows_at_once", [2, 1000])
def test_csv_has_a_row_for_each_vector(totals, tmp_path, monkeypatch, rows_at_once):
    monkeypatch.setattr(export_text, "ROWS_AT_ONCE", rows_at_once)
    export(totals.chunk(time=2), "totals", tmp_path / "new" / "totals.CSV")
    assert (tmp_path / "new" / "totals.CSV").read_text().splitlines() == [
        "time,lat,lon,u,v,flag,gdop,cell,flag_density,flag_speed",
        "2024-01-01T00:00:00Z,45.1234567,13.25,0.1,-0.1,1,1.5,0,1,1",
        "2024-01-01T01:00:00Z,45.1234567,13.25,-0.25,0.25,3,,0,1,3",
        "2024-01-01T01:00:00Z,-10.5,350.0,0.33333,-0.33333,1,1.0,1,1,1",
    ]


@pytest.mark.parametrize(("product", "names"), [("wind", ["u10", "v10"]), ("roms", ["u", "v"])])
def test_runs_keep_their_reference_times(tmp_path, product, names):
    for suffix in writing.SUFFIXES:
        export(runs(names), product, tmp_path / f"out{suffix}")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table) == ["time", "lat", "lon", *names, "reference_time"]
    assert table[names[0]].tolist() == [0, 1, 2, 3, 4, 5]
    assert table.reference_time.isna().tolist() == [False] * 4 + [True] * 2
    for name in ("out.nc", "out.zarr"):
        with xr.open_dataset(tmp_path / name) as written:
            xr.testing.assert_equal(written, runs(names))


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
def test_a_time_that_is_all_gaps_as_in_wind_without_any_reference_time(tmp_path, name):
    wind = runs(["u10", "v10"]).isel(record=[-1])
    export(wind, "wind", tmp_path / name)
    with xr.open_dataset(tmp_path / name) as written:
        xr.testing.assert_equal(written, wind)


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_arrays_survive(totals, tmp_path, suffix):
    export(totals.chunk(time=(2, 1)), "totals", tmp_path / f"out{suffix}")
    with xr.open_dataset(tmp_path / f"out{suffix}") as written:
        for name in ("time", "lat", "u", "flags"):
            np.testing.assert_array_equal(written[name], totals[name])
        assert written.test_name.values.tolist() == ["density", "speed"]
        assert written.u.standard_name == "surface_eastward_sea_water_velocity"
    assert totals.u.attrs == {}


def test_geojson_points_carry_speed_and_direction(totals, tmp_path):
    export(totals, "totals", tmp_path / "out.geojson")
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert [f["geometry"]["coordinates"] for f in features[1:]] == [
        [13.25, 45.1234567],
        [-10, -10.5],
    ]
    expected = {"time": "2024-01-01T01:00:00Z", "speed": 0.35355, "direction": 315, "gdop": None}
    assert features[1]["properties"].items() >= expected.items()


@pytest.mark.parametrize("hours", [slice(2, 3), slice(0, 0)])
def test_a_period_without_vectors_gives_valid_empty_files(totals, tmp_path, hours):
    for suffix in writing.SUFFIXES:
        export(totals.isel(time=hours), "totals", tmp_path / f"out{suffix}")
    assert pd.read_csv(tmp_path / "out.csv").empty
    assert json.loads((tmp_path / "out.geojson").read_text())["features"] == []


def test_a_forecast_table_holds_the_hybrid_at_its_valid_times(tmp_path):
    export(forecast_of(*lattice(2, 2)), "forecast", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table)[:7] == ["time", "lat", "lon", "u", "v", "radius90", "basis"]
    assert table.time.iloc[[0, -1]].tolist() == ["2024-03-01T07:00:00Z", "2024-03-04T06:00:00Z"]
    assert table.basis.iloc[[0, -1]].tolist() == ["radar_and_wind", "radar_only"]
    assert set(table.u) == {0.1}


def test_text_that_looks_like_a_formula_stays_text(tmp_path):
    alerts = pd.DataFrame(
        {"time": TIMES, "kind": ["=1+1", "-2", 'a,"b"\nc'], "value": [-1.5, 2, np.nan]}
    )
    export(alerts, "alerts", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert table.kind.tolist() == ["'=1+1", "'-2", 'a,"b"\nc']
    assert table.value[0] == -1.5
    assert table.time[1] == "2024-01-01T01:00:00Z"
    for name in ("out.nc", "out.zarr"):
        export(alerts.iloc[:0], "alerts", tmp_path / name)
        export(alerts, "alerts", tmp_path / name)
        with xr.open_dataset(tmp_path / name) as written:
            assert written.kind.values.tolist() == alerts.kind.tolist()
    with pytest.raises(InputError, match="no positions"):
        export(alerts, "alerts", tmp_path / "out.geojson")


@pytest.mark.filterwarnings("ignore:Object at")  # memory:// keeps emptied folders
@pytest.mark.parametrize("in_memory_bytes", [0, 10**8])
@pytest.mark.parametrize("remote", [False, True])
def test_files_are_replaced(totals, tmp_path, monkeypatch, remote, in_memory_bytes):
    monkeypatch.setattr(writing, "IN_MEMORY_BYTES", in_memory_bytes)
    folder = f"memory://{tmp_path.name}" if remote else tmp_path
    for suffix in (".csv", ".zarr"):
        export(totals, "totals", f"{folder}/out{suffix}")
        export(totals[["u", "v"]] * 2, "totals", f"{folder}/out{suffix}")
    assert pd.read_csv(f"{folder}/out.csv").u[0] == 0.2
    written = xr.open_zarr(f"{folder}/out.zarr", consolidated=False)
    assert set(written) == {"u", "v"}
    assert written.u[1, 0] == -0.5
    fs, path = fsspec.url_to_fs(str(folder))
    assert len(fs.ls(path)) == 2


@pytest.mark.parametrize("suffix", writing.SUFFIXES)
def test_a_failure_midway_leaves_the_old_export(totals, tmp_path, suffix):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def unreadable(block):
        raise OSError("the store went away")

    export(totals, "totals", tmp_path / f"out{suffix}")
    before, broken = files(), totals.chunk()
    broken["v"].data = broken.v.data.map_blocks(unreadable, meta=np.empty((0, 0), "f4"))
    with pytest.raises(InputError, match="went away"):
        export(broken, "totals", tmp_path / f"out{suffix}")
    assert files() == before


def test_a_folder_that_is_no_zarr_store_is_kept(totals, tmp_path):
    (tmp_path / "mine.zarr").mkdir()
    (tmp_path / "mine.zarr" / "notes.txt").write_text("keep")
    with pytest.raises(InputError, match="not a Zarr store"):
        export(totals, "totals", tmp_path / "mine.zarr")
    assert (tmp_path / "mine.zarr" / "notes.txt").read_text() == "keep"


def test_unknown_names_are_refused(totals, tmp_path):
    with pytest.raises(InputError, match=r"out\.xlsx.*\.geojson"):
        export(totals, "totals", tmp_path / "out.xlsx")
    with pytest.raises(InputError, match="no product 'total'"):
        export(totals, "total", tmp_path / "out.csv")
