"""`inspect` and `init`."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from regions import cli, exported
from samples import SITES, TIME, grib, gridded, lluv, radial_columns, roms, vectors, write

from currentcast.formats.options import ReadOptions
from currentcast.radar.limits import RadialLimits, TotalLimits


def test_inspect_counts_flagged_values_and_writes_them_all(tmp_path):
    columns = radial_columns()
    columns["VELO"][3], columns["VFLG"][3] = -250, 128
    path = write(tmp_path / "a.nc", lluv(columns, time="2024-03-01 00:15"))
    facts = json.loads(cli("inspect", path, "--json", "--to", tmp_path / "a.csv").output)
    assert (facts["kind"], facts["site"], facts["max_speed"]) == ("radials", "WEST", 2.5)
    assert facts["start"] == facts["end"] == "2024-03-01T00:15:00Z"
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table)[:5] == ["time", "lat", "lon", "velocity", "heading"]
    np.testing.assert_allclose(table["velocity"], columns["VELO"] / 100, atol=1e-6)


def test_what_inspect_writes_reads_back_with_its_runs(tmp_path):
    path = write(tmp_path / "a", grib("10u", 3, step=6) + grib("10v", 4, step=6))
    before = json.loads(cli("inspect", path, "--json", "--to", tmp_path / "a.csv").output)
    assert list(pd.read_csv(tmp_path / "a.csv"))[:5] == ["time", "lat", "lon", "u10", "v10"]
    after = json.loads(cli("inspect", tmp_path / "a.csv", "--json").output)
    assert after | {"grounds": None} == before | {"grounds": None}
    assert (before["max_speed"], before["reference_times"]) == (5, ["2024-03-01T00:00:00Z"])


def test_inspect_takes_settings_and_never_overwrites_its_input(tmp_path):
    text = "time,lat,lon,u,v\n01/02/2024 10:00,45,13,0.1,0\n"
    path = write(tmp_path / "a.csv", text)
    assert "day_first" in cli("inspect", path, code=1).output
    shown = cli("inspect", path, "--set", "day_first=true").output
    assert "start: 2024-02-01T10" in shown and "  units: m/s, assumed\n" in shown
    cli("inspect", path, "--set", "day_first=true", "--to", path, code=1)
    assert path.read_text() == text


def write_hour(folder, time):
    for site in SITES:
        name = f"{site}/{time:%Y/%m}/RDLm_{site}_{time:%Y_%m_%d_%H%M}.ruv"
        write(folder / name, lluv(radial_columns(site), site, time))


def test_init_does_not_pin_the_antenna_pattern_in_a_name(tmp_path):
    def hour(letter, time):
        names = {site: f"in/RDL{letter}_{site}_{time:%Y_%m_%d_%H%M}.ruv" for site in SITES}
        return [write(tmp_path / n, lluv(radial_columns(s), s, time)) for s, n in names.items()]

    cli("init", tmp_path / "bay", *hour("i", TIME))
    hour("m", TIME + pd.Timedelta(hours=1))
    cli("ingest", tmp_path / "bay")
    assert exported(tmp_path / "bay/region.toml", "totals")["time"].nunique() == 2


def test_init_and_ingest_take_an_archive_to_totals_and_catch_later_files(tmp_path):
    archive = tmp_path / "archive [old]"
    write_hour(archive, TIME)
    write(archive / "nwp/run_2024030100.grb", grib("10u", 3) + grib("10v", 4))
    write(archive / "his_20240301.nc", roms(0.3, 0, degrees=0))
    write(archive / "notes.txt", "Bring the ladder.\n")
    cli("init", tmp_path / "azores", archive)
    region = tmp_path / "azores/region.toml"
    text = region.read_text()
    settings = tomllib.loads(text)
    assert (settings["name"], settings["radar"]["spacing_km"]) == ("azores", 3)
    assert all(word in text for word in (*SITES, "2024-03-01", "notes.txt"))

    write_hour(archive, pd.Timestamp("2025-01-01"))
    cli("ingest", region)
    totals = exported(region, "totals")
    assert totals["time"].dt.year.unique().tolist() == [2024, 2025] and len(totals) > 100
    np.testing.assert_allclose(vectors(totals), 0.2 + 0.1j, atol=1e-4)
    assert exported(region, "wind")["v10"].unique().tolist() == [4]
    np.testing.assert_allclose(exported(region, "roms")["u"], 0.3, atol=1e-5)
    assert "exists already" in cli("init", region.parent, archive, code=1).output


def test_init_sorts_files_of_one_ending_by_their_content(tmp_path):
    write(tmp_path / "in/1.nc", gridded("uv", 0.1))
    waves = gridded(("u10", "v10"), 5)
    write(tmp_path / "in/2.nc", waves.assign(swh=waves["u10"].assign_attrs(units="m")))
    cli("init", tmp_path, tmp_path / "in")
    settings = tomllib.loads((tmp_path / "region.toml").read_text())
    assert (settings["radar"]["totals"], settings["wind"]["files"]) == (["in/1.nc"], ["in/2.nc"])


def test_init_names_the_setting_that_a_file_needs(tmp_path):
    write(tmp_path / "a.csv", "time,lat,lon,u,v\n01/02/2024 10:00,45,13,0.1,0\n")
    cli("init", tmp_path, tmp_path / "a.csv")
    assert "TO DO" in (text := (tmp_path / "region.toml").read_text()) and "day_first" in text


@pytest.mark.parametrize(("name", "cause"), [("none*.ruv", "no such file"), ("a.ruv", "cut short")])
def test_init_writes_nothing_without_a_usable_file(tmp_path, name, cause):
    write(tmp_path / "a.ruv", lluv(radial_columns())[:900])
    assert cause in cli("init", tmp_path, tmp_path / name, code=1).output
    assert not (tmp_path / "region.toml").exists()


@pytest.mark.parametrize(
    ("page", "section"),
    [("formats", ReadOptions), ("quality-control", RadialLimits), ("quality-control", TotalLimits)],
)
def test_the_docs_give_every_setting_and_its_default(page, section):
    text = (Path(__file__).parents[3] / f"docs/{page}.md").read_text(encoding="utf-8")
    for name, field in section.model_fields.items():
        stated = re.findall(rf"`{name}` (?:under )?([\d.]*\d|true)?", text)
        assert stated, name
        if field.default is not None:
            assert field.default in [json.loads(value) for value in stated if value], name
