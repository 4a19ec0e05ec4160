import gzip

import numpy as np
import pytest
from samples import vectors, write

from currentcast import read
from currentcast.core.errors import InputError
from currentcast.formats.options import ReadOptions
from currentcast.formats.reading import read_grid, sample_runs
from currentcast.formats.tables.delimited import read_table

CLEAN = (
    "time,lat,lon,u,v\n2024-03-13 10:00,45.25,-13.5,0.3,0\n2024-03-13 11:00,45.25,-13.5,0,-0.4\n"
)
TIMES = np.array(["2024-03-13T10", "2024-03-13T11"], "M8[ns]")


def timed(heading, first, second):
    return f"{heading},lat,lon,u,v\n{first},45.25,-13.5,0.3,0\n{second},45.25,-13.5,0,-0.4\n"


def valued(heading, first, second):
    return CLEAN.replace("u,v", heading).replace("0.3,0", first).replace("0,-0.4", second)


SAME = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "no final line end": CLEAN.rstrip(),
    "spaces after the commas of the header": CLEAN.replace("lat,lon,u,v", " lat, lon, u, v "),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Mooring A, time series of u and v\n\n" + CLEAN,
    "comments, blank rows and a total": CLEAN + "# end\n,,,,\nTotal,,,0.3,-0.4\n",
    "two files joined": CLEAN + CLEAN,
    "long names in any case": CLEAN.replace("time,lat,lon,u,v", "Time,LATITUDE,Longitude,U,V"),
    "degrees sign in Latin-1": CLEAN.replace("lat,lon", "lat (°N),lon (°E)").encode("latin-1"),
    "longitude to 360": CLEAN.replace("-13.5", "346.5"),
    "hemispheres": CLEAN.replace("45.25,-13.5", "45°15'N,13.5W"),
    "a row of units": CLEAN.replace("v\n", "v\nUTC,degrees_north,degrees_east,m s-1,m s-1\n"),
    "units in brackets": valued("u (cm/s),v [cm s-1]", "30,0", "0,-40"),
    "units as suffixes": valued("u_mm_s,v_mm_s", "300,0", "0,-400"),
    "knots": valued("east (kt),north (knots)", "0.5831533,0", "0,-0.7775378"),
    "speed and direction": valued("speed,direction", "0.3,90", "0.4,180"),
    "direction from": valued("speed,direction_from", "0.3,270", "0.4,0"),
    "offsets": timed("time", "2024-03-13T12:00+02:00", "2024-03-13T03:00:00-0800"),
    "a zone in the heading": timed("time (UTC+1)", "2024-03-13 11:00", "2024-03-13 12:00"),
    "day first": timed("time", "13/03/2024 10:00", "13/03/2024 11:00"),
    "month first": timed("time", "3/13/24 10:00 AM", "3/13/24 11:00 AM"),
    "digits only": timed("time", "202403131000", "202403131100"),
    "Unix seconds": timed("time", "1710324000", "1710327600"),
    "hours since": timed("time (hours since 2024-03-13)", "10", "11"),
    "date and time apart": timed("date,time", "2024-03-13,1000", "2024-03-13,1100"),
    "a column each": timed("year,month,day,hour", "2024,3,13,10", "2024,3,13,11"),
}


@pytest.mark.parametrize("saved", SAME)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved):
    table = read(write(tmp_path / "table", SAME[saved]))
    assert table.attrs["kind"] == "totals"
    np.testing.assert_array_equal(table["time"], TIMES)
    np.testing.assert_allclose([table["lat"], table["lon"]], [[45.25], [-13.5]])
    np.testing.assert_allclose(vectors(table), [[0.3], [-0.4j]], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "setting", "value"),
    [
        (valued("u,v", "30,0", "0,-40"), "speed_unit", "cm/s"),
        (timed("time (CET)", "2024-03-13 11:00", "2024-03-13 12:00"), "time_zone", "Europe/Zagreb"),
        (timed("time (h)", "10", "11"), "time_origin", "2024-03-13"),
        (CLEAN.replace("lat,lon,", "").replace("45.25,-13.5,", ""), "position", (45.25, -13.5)),
    ],
)
def test_what_cannot_be_known_names_its_setting(tmp_path, text, setting, value):
    path = write(tmp_path / "a.csv", text)
    with pytest.raises(InputError, match=f"a.csv: .*{setting}"):
        read(path)
    table = read(path, ReadOptions(**{setting: value}))
    np.testing.assert_array_equal(table["time"], TIMES)
    np.testing.assert_allclose(vectors(table), [[0.3], [-0.4j]], atol=1e-6)


def test_day_or_month_first_is_never_guessed(tmp_path):
    path = write(tmp_path / "a.csv", timed("time", "01/02/2024 10:00", "01/02/2024 11:00"))
    with pytest.raises(InputError, match="day_first"):
        read(path)
    months = [read(path, ReadOptions(day_first=one)).time.dt.month[0] for one in (True, False)]
    assert months == [2, 1]


def test_the_hour_that_repeats_when_clocks_go_back(tmp_path):
    path = write(tmp_path / "a.csv", timed("time", "2024-10-27 02:00", "2024-10-27 02:00"))
    assert read(path, ReadOptions(time_zone="Europe/Zagreb")).time.dt.hour.values.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,lat,lon,u,v\n", "no rows"),
        (CLEAN[:-12], "cut short"),
        (valued("u,v", "0.3,0", "0,about 1"), "line 3: 'about 1' in column 'v' is no number"),
        (valued("u,v", "0.3,", "0,"), "column 'v' holds no values"),
        (valued("u,v", "0,3,0,1", "0,4,0,2"), "more cells than the header"),
        (valued("wind_speed", "3", "4"), "no pair of components.*among time,lat,lon,wind_speed"),
        (timed("time", "2024-02-30 10:00", "2024-03-13 11:00"), "line 2: .* is no time"),
        (CLEAN.replace("45.25", "5012345"), "not in degrees"),
        (b"PK\x03\x04 a workbook", "save the sheet as CSV"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"a.csv: .*{cause}"):
        read(write(tmp_path / "a.csv", text))


@pytest.mark.parametrize("extra", ["", ",14.5"])
def test_a_table_cut_anywhere_in_its_last_row_gives_no_wrong_value(tmp_path, extra):
    lines = [f"2024-03-13 1{n}:00,45.25,-13.5,0.31{n},-0.24{n}{extra}" for n in range(1, 4)]
    text = "\n".join(["time,lat,lon,u,v" + ",temperature" * bool(extra), *lines])
    np.testing.assert_allclose(read(write(tmp_path / "a.csv", text))["v"][-1], -0.243)
    refused = 0
    for cut in range(1, len(lines[-1])):
        try:
            found = read(write(tmp_path / "a.csv", text[:-cut]))["v"][:, 0].dropna("time")
        except InputError as error:
            refused += "cut short" in str(error)
        else:
            np.testing.assert_allclose(found, [-0.241, -0.242, -0.243][: len(found)], 1e-6)
    assert refused > 30


@pytest.mark.parametrize("blank", ["", "NaN", "n/a", "-999", "-9.999", "9999.99", "1e36"])
def test_gaps_and_fill_values(tmp_path, blank):
    table = read(write(tmp_path / "a.csv", valued("u,v", "0.3,0", f"{blank},{blank}")))
    np.testing.assert_allclose(table["u"], [[0.3], [np.nan]])


def test_wind_comes_from_its_direction_and_runs_stay_apart(tmp_path):
    text = (
        "time,reference_time,lat,lon,wind_speed,wind_dir\n"
        "2024-03-13 12:00,2024-03-13 00:00,45,13,10,0\n"
        "2024-03-13 12:00,2024-03-13 06:00,45,13,5,270\n"
    )
    wind = sample_runs(write(tmp_path / "a.csv", text), [45.1], [13.1], "wind")
    assert wind["reference_time"].dt.hour.values.tolist() == [0, 6]
    np.testing.assert_allclose(vectors(wind), [[-10j], [5]], atol=1e-5)


def test_ndbc_wind(tmp_path):
    text = (
        "#YY  MM DD hh mm WDIR WSPD\n#yr  mo dy hr mn degT m/s\n"
        "2024 03 13 11 00  999 99.0\n2024 03 13 10 00   99  4.0\n"
    )
    wind = read(write(tmp_path / "41009.txt", text))
    np.testing.assert_array_equal(wind["time"], TIMES)
    np.testing.assert_allclose(wind["u"], [[-4 * np.sin(np.radians(99))], [np.nan]], 1e-6)


def test_station_numbers_stay_text(tmp_path):
    path = write(tmp_path / "a.csv", "station,lat,lon\n00123,45,13\n42001,25,-89\n")
    assert read_table(path, ["station"])["station"].tolist() == ["00123", "42001"]


@pytest.mark.parametrize(
    "text",
    [
        "lat,lon\n45.25,-13.5\n45.5,13\n45.25,-13.5\n",
        "id;Longitude;Latitude\n1;-13,5;45,25\n2;13;45,5\n",
        "% a grid of HFR_Progs\n-13.5 45.25\n13 45.5\n",
    ],
)
def test_grids(tmp_path, text):
    np.testing.assert_allclose(read_grid(write(tmp_path / "g", text)), [[45.25, 45.5], [-13.5, 13]])
