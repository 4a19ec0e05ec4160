"""`track`, as a command and as a function."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from regions import at, cli
from whirl import CENTRE, ISSUE, ISSUE_HOUR, SPIT, WIND, current, exact_end, metres_apart

import currentcast
from currentcast.formats.export.paths import search_areas, write_areas

HOUR = pd.Timedelta("1h")
START = (45.42, 13.2)


def command(region, target, *, start=ISSUE - 6 * HOUR, hours=18, starts=(START,), code=0, **more):
    places = [word for place in starts for word in ("--from", "{},{}".format(*place))]
    more = [word for name, value in more.items() for word in (f"--{name}", value)]
    times = ["--start", start, "--hours", hours]
    return cli("track", region, *places, *times, "--to", target, *more, code=code).output


@pytest.mark.parametrize(("age", "hours", "windage"), [(40.25, 30, 0), (5, -24, 0), (30, 8, 0.02)])
def test_in_the_past_the_members_centre_on_the_exact_path(region, age, hours, windage):
    def velocity(hour, lat, lon):
        return current(hour, lat, lon) + windage * np.interp(hour, np.arange(WIND.size), WIND)

    tracks = currentcast.track(region, START, ISSUE - age * HOUR, hours, windage=windage)
    end, length = exact_end(velocity, START, ISSUE_HOUR - age, hours)
    last = tracks.isel(start=0, time=-1)
    assert last.time == ISSUE + (hours - age) * HOUR and last.adrift == 128
    assert metres_apart((last.lat.mean(), last.lon.mean()), end) < 0.002 * length


def test_every_format_holds_the_same_result(region, tmp_path):
    starts = (START, CENTRE)
    for suffix in ("csv", "nc", "geojson"):
        printed = command(region, tmp_path / f"out.{suffix}", starts=starts)
    assert "start 1: 50% in" in printed and "128 members adrift, 0 stranded" in printed
    table, paths = pd.read_csv(tmp_path / "out.csv"), xr.load_dataset(tmp_path / "out.nc")
    assert list(table) == ["time", "lat", "lon", "start", "member"]
    assert len(table) == 2 * 128 * 19 and table["time"][1] == "2024-01-10T19:00:00Z"
    np.testing.assert_allclose(table.groupby("start")[["lat", "lon"]].first(), starts)
    np.testing.assert_allclose(paths.lon.values.ravel(), table["lon"], atol=1e-7)
    assert paths.featureType == "trajectory" and (paths.start[128:] == 1).all()

    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert len(features) == 2 * 19 * 2
    for feature in features[-2:]:
        about, area = feature["properties"], shapely.geometry.shape(feature["geometry"])
        members = table[(table["time"] == about["time"]) & (table["start"] == about["start"])]
        held = shapely.contains_xy(area, members["lon"], members["lat"]).mean()
        assert about["hour"] == 18 and held == pytest.approx(about["probability"], abs=0.15)
    truth = exact_end(current, CENTRE, ISSUE_HOUR - 6, 18)[0]
    assert shapely.contains_xy(area, truth[1], truth[0])


def test_members_end_at_the_coast_or_the_edge_and_are_counted(region, tmp_path):
    starts, target = [(45.54, 13.33), (45.57, 13.42)], tmp_path / "out.csv"
    printed = command(region, target, starts=starts, start=ISSUE - 40 * HOUR, hours=24)
    assert "start 0: no area; 0 members adrift, 128 stranded, 0 left" in printed
    assert "start 1: no area; 0 members adrift, 0 stranded, 128 left" in printed
    assert "100% of the members" in printed
    ends = pd.read_csv(target).groupby(["start", "member"]).last()
    assert ends["lon"][0].between(SPIT.bounds[2], SPIT.bounds[2] + 1e-4).all()
    assert ends["lat"][1].between(CENTRE[0] + 7.3 * 0.018, CENTRE[0] + 7.5 * 0.018).all()


def test_at_picks_the_issue_and_a_guessed_wind_is_told(region, tmp_path):
    printed = command(region, tmp_path / "o.nc", at=ISSUE + 5 * HOUR, windage=0.01)
    assert "forecast of 2024-01-11T00:00:00Z" in printed
    assert "no wind was known for 12 of the hours" in printed


def test_an_area_across_180_degrees_is_cut_there(region, tmp_path):
    tracks = currentcast.track(region, CENTRE, ISSUE, 12).isel(time=[-1])
    tracks["area_lon"] = (tracks.area_lon - tracks.centre_lon) % 360 - 180
    write_areas(tracks, search_areas(tracks, shapely.Polygon(), 180), tmp_path / "a.geojson")
    parts = shapely.get_parts(
        shapely.get_parts(shapely.from_geojson((tmp_path / "a.geojson").read_text()))
    )
    assert len(parts) == 4 and (abs(shapely.get_coordinates(parts)[:, 0]) > 179.8).all()
    assert shapely.total_bounds(parts)[[0, 2]].tolist() == [-180, 180]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"starts": [START, (45.55, 13.3005)]}, "13.300°E is on land"),
        ({"starts": [START[::-1]]}, "outside the coverage; the nearest cell is 4,"),
        ({"starts": [("nan", 13)]}, "not a latitude"),
        ({"start": ISSUE - 49 * HOUR}, "outside the stored times"),
        ({"hours": 79}, "which allows 78"),
        ({"hours": -43}, "which allows -42"),
        ({"hours": 0}, "other than 0"),
        ({"windage": 3}, "such as 0.03"),
        ({"members": 10}, "50 to 1000"),
        ({"at": at(9)}, "no forecast up to 2024-01-10T00"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(region, tmp_path, options, cause):
    assert cause in command(region, tmp_path / "out.csv", code=1, **options)
    assert not list(tmp_path.iterdir())
