"""Each kind of wrong input, from its files to `status`. The seas are simulated."""

import json
import os
import shutil

import numpy as np
import pytest
import xarray as xr
from regions import at, cli, exported, mooring, snapshot_of, write_mooring, write_table

from currentcast import open_product
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.store.catalogue import CELLS, GATES, PROVIDED, WIND

NOW, LATER = at(12, 5), at(13, 5)


def arrive(sea, region, start=None, end=None):
    """The next hours' totals and runs. Returns the new files, by source."""
    before = set(region.parent.glob("[rtw]*/**/*.nc"))
    write_region(sea, region.parent, start=start or at(12), end=end or at(12, 6), totals=True)
    new = sorted(set(region.parent.glob("[rtw]*/**/*.nc")) - before)
    return {file.name.split("_")[0]: file for file in new}


def rewrite(file, change):
    change(xr.load_dataset(file)).to_netcdf(file, engine="scipy")


def vectors(fault):
    """A change of a file's two components. On a C grid, a swap goes through the grid's angle."""

    def change(file):
        if "angle" in file and fault is swapped:
            turned = file.assign(angle=file["angle"].copy(data=np.pi / 2 - file["angle"].values))
            return turned.assign(v=file["v"].copy(data=-file["v"].values))
        u, v = ("u10", "v10") if "u10" in file else ("u", "v")
        new = fault(file[u].values, file[v].values)
        return file.assign({n: file[n].copy(data=x) for n, x in zip((u, v), new, strict=True)})

    return change


def times(factor):
    return lambda u, v: (factor * u, factor * v)


def swapped(u, v):
    return v, u


def half(u, v):
    return tuple(np.where(np.arange(x.shape[-1]) < x.shape[-1] / 2, x, np.nan) for x in (u, v))


def alerts(region, time=NOW, code=1):
    told = json.loads(cli("status", region, "--json", "--at", time, code=code).printed)
    return {f"{a['kind']} {a['subject']}".strip(): a["message"] for a in told["alerts"]}


def latest(region):
    forecast = xr.load_dataset(region.parent / "store/latest/forecast.nc")
    return forecast["u"].values + 1j * forecast["v"].values


def rms(vectors):
    return np.sqrt(np.nanmean(np.abs(vectors) ** 2))


@pytest.fixture(scope="session")
def clean(sea, _served, tmp_path_factory):
    """The region after its next forecast, from sound files."""
    region = shutil.copytree(_served.parent, tmp_path_factory.mktemp("clean") / "r") / "region.toml"
    arrive(sea, region)
    cli("ingest", region)
    cli("forecast", region, "--at", NOW)
    assert alerts(region, code=0) == {}
    cli("verify", region, "--at", NOW)
    return region


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (times(3.6), "3.6 times the previous run. Likely cause: km/h?"),
        (times(10), "ten times too large?"),
        (times(-1), "reversed?"),
        (swapped, "u and v swapped?"),
        (times(0), "every value is zero"),
        (half, "covers only part of the region"),
    ],
    ids=["km/h", "tenfold", "reversed", "swapped", "zero", "partial"],
)
def test_a_wrong_run_is_named_and_the_previous_one_serves(sea, region, clean, fault, cause):
    files = arrive(sea, region)
    for source in ("wind", "roms"):
        rewrite(files[source], vectors(fault))
    cli("ingest", region)
    cli("forecast", region, "--at", NOW)
    found = alerts(region)
    assert found.keys() == {"input-set-aside wind", "input-set-aside roms"}
    for source in ("wind", "roms"):
        assert cause in (told := found[f"input-set-aside {source}"]) and files[source].name in told
    assert rms(latest(region) - latest(clean)) < 0.3 * rms(latest(clean))


def test_the_cycle_tells_of_it_everywhere_and_a_sound_run_ends_it(sea, region, run_cycle):
    rewrite(arrive(sea, region)["wind"], vectors(times(3.6)))
    run_cycle(region, NOW)
    cli("status", region, "--at", NOW, "--metrics", metrics := region.parent / "m.prom", code=1)
    assert 'input_sound{input="wind",region="simulated-adriatic"} 0' in metrics.read_text()
    page = (region.parent / "store/site/index.html").read_text()
    assert "km/h?" in page and "wind set aside" in page
    arrive(sea, region, at(12, 6), at(13, 6))
    run_cycle(region, LATER)
    assert alerts(region, LATER, code=0) == {}
    assert list(exported(region, "alerts")["state"]) == ["firing", "resolved"]
    assert snapshot_of(region).entries(WIND.aside)


def test_acknowledge_brings_the_data_back_and_accepts_what_follows(sea, region):
    def runs():
        return len(np.unique(open_product(region.parent / "store", "wind")["reference_time"]))

    before = runs()
    rewrite(arrive(sea, region)["wind"], vectors(times(-1)))
    cli("ingest", region)
    assert runs() == before
    cli("acknowledge", region, "wind")
    assert runs() == before + 1 and not snapshot_of(region).entries(WIND.aside)
    rewrite(arrive(sea, region, at(12, 6), at(12, 18))["wind"], vectors(times(-1)))
    cli("ingest", region)
    assert runs() == before + 2
    assert "nothing else to accept" in cli("acknowledge", region, "wind", code=1).output


@pytest.mark.parametrize("mend", ["rewritten", "retracted"])
def test_mending_the_file_ends_the_alert(sea, region, mend):
    sound = (file := arrive(sea, region)["wind"]).read_bytes()
    rewrite(file, vectors(times(10)))
    cli("ingest", region)
    assert "input-set-aside wind" in alerts(region)
    if mend == "rewritten":
        file.write_bytes(sound)
        cli("ingest", region)
        assert not snapshot_of(region).entries(WIND.aside)
    else:
        cli("retract", region, file)
    assert alerts(region, code=0) == {}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda u, v: (np.broadcast_to(x[0], x.shape) for x in (u, v)), "frozen"),
        (times(0), "every value is zero"),
        (times(3600 / 1852), "knots?"),
    ],
    ids=["frozen", "zero", "knots"],
)
def test_wrong_totals_are_named_kept_and_not_used(sea, region, fault, cause):
    rewrite(file := arrive(sea, region)["totals"], vectors(fault))
    cli("ingest", region)
    told = alerts(region)["input-set-aside totals"]
    assert cause in told and file.name in told
    assert exported(region, "totals")["time"].max() <= np.datetime64(at(12))
    cli("acknowledge", region, "totals")
    assert exported(region, "totals")["time"].max() == np.datetime64(NOW)
    assert not snapshot_of(region).entries(PROVIDED.aside)


def test_a_flipped_site_is_left_out_of_the_totals(tmp_path, monkeypatch):
    sea = simulate(seed=3, days=2, start=at(0), cells=30)
    region = write_region(sea, tmp_path, end=at(1), roms_days=0, brief=True)
    cli("ingest", region)
    site, sweeps = sea.sites[1].name, list(sea.sweeps(at(1), at(1, 9)))
    for sweep in (sweep for sweep in sweeps if sweep.radar.site.name == site):
        sweep.velocity[:] *= -1
    monkeypatch.setattr(sea, "sweeps", lambda *_: sweeps)
    write_region(sea, tmp_path, start=at(1), end=at(1, 9), roms_days=0, brief=True)
    cli("ingest", region)

    def error():
        totals = exported(region, "totals").set_index("time").loc[at(1, 8)]
        assert len(totals) > 10
        truth = sea.truth.sel(time=at(1, 8))
        apart = np.hypot(*(totals[x].to_numpy()[:, None] - getattr(sea, x) for x in ("lat", "lon")))
        return rms(
            totals["u"] + 1j * totals["v"] - (truth.u + 1j * truth.v).values[apart.argmin(1)]
        )

    found, without = alerts(region, at(1, 8)), error()
    assert "sign flipped?" in found[f"input-set-aside {site}"]
    assert [name for name in found if name.startswith(("input", "site"))] == [
        f"input-set-aside {site}"
    ]
    cli("acknowledge", region, site.lower())
    assert error() > 2 * without


def test_a_grid_that_moves_keeps_its_cells_model_and_scores(sea, region, clean, run_cycle):
    cells = snapshot_of(region).state(CELLS).count
    rewrite(arrive(sea, region)["totals"], lambda file: file.assign(lat=file["lat"] + 0.6 / 111.2))
    assert "has moved by 600 m" in cli("ingest", region).output
    run_cycle(region, NOW)
    assert alerts(region, code=0) == {} and snapshot_of(region).state(CELLS).count == cells
    np.testing.assert_array_equal(latest(region), latest(clean))
    cli("verify", region, "--at", NOW)
    assert len(scores := exported(region, "scores")) and scores.equals(exported(clean, "scores"))


def test_a_new_grid_is_a_fallback(sea, region):
    rewrite(arrive(sea, region)["totals"], lambda file: file.assign(lat=file["lat"] + 0.3))
    cli("ingest", region)
    cli("forecast", region, "--at", NOW)
    assert "grid has changed" in alerts(region)["forecast-fallback"]


@pytest.mark.parametrize("hours", [1, 24])
def test_a_swinging_mooring_is_one_cell_and_its_neighbour_another(tmp_path, hours):
    stamps, current, _ = mooring(7)
    region, rng = write_mooring(tmp_path, stamps[:1], current[:1]), np.random.default_rng(0)
    for n in range(6):
        rows = slice(1 + n * hours, 1 + (n + 1) * hours)
        lat, lon = np.array([45.2, 13.1]) + 0.003 * np.array([np.cos(n), np.sin(n)])
        fixes = {"lat": lat + rng.normal(0, 1e-5, hours), "lon": lon}
        write_table(tmp_path / f"in/a{n}.csv", stamps[rows], current[rows], **fixes)
        if n % 2:
            cli("ingest", region)
    assert snapshot_of(region).state(CELLS).count == 1
    assert len(exported(region, "totals")) == 1 + 6 * hours
    write_table(tmp_path / "in/b.csv", stamps[:5], current[:5] / 2, lat=45.195)
    cli("ingest", region)
    assert snapshot_of(region).state(CELLS).count == 2


def write_wind(folder, stamps, wind, age):
    write_table(folder / "wind.csv", stamps, wind, ("u10", "v10"))
    os.utime(folder / "wind.csv", (1.7e9 + age, 1.7e9 + age))


def test_a_growing_table_is_judged_hour_by_hour_as_its_archive_is(tmp_path):
    stamps, current, wind = mooring(13, seed=4)
    wind += 6
    wind[24 * 12 : 24 * 12 + 3] *= 10
    live = write_mooring(tmp_path / "live", stamps, current, wind)
    for hour in (-1, 0, 2, 4):
        write_wind(live.parent, stamps[: 24 * 12 + hour + 1], wind[: 24 * 12 + hour + 1], hour)
        cli("ingest", live)
        assert ("input-set-aside wind" in alerts(live, at(12, hour))) == (hour in (0, 2))
    archive = write_mooring(tmp_path / "archive", stamps, current, wind)
    cli("ingest", archive)
    (spell,) = snapshot_of(archive).state(GATES["wind"]).spells
    assert snapshot_of(live).state(GATES["wind"]).spells == [spell]
    used = exported(live, "wind")["time"]
    assert used.iloc[-1] == stamps[24 * 12 + 4] and not used.isin(stamps[24 * 12 :][:3]).any()


def test_a_table_rewritten_in_another_unit_does_not_replace_the_sound_one(tmp_path):
    stamps, current, wind = mooring(9)
    region = write_mooring(tmp_path, stamps, current, wind)

    def stored(hours, factor):
        write_wind(tmp_path, stamps[:hours], factor * wind[:hours], hours)
        cli("ingest", region)
        return exported(region, "wind")["u10"].to_numpy()

    sound = stored(200, 1)
    for hours in (201, 202):
        np.testing.assert_array_equal(stored(hours, 3.6), sound)
        assert "km/h?" in alerts(region, at(0, hours - 1))["input-set-aside wind"]
    np.testing.assert_allclose(stored(203, 1), wind.real[:203], atol=1e-3)
    assert "input-set-aside wind" not in alerts(region, at(0, 202))
    stored(204, -1)
    cli("acknowledge", region, "wind")
    np.testing.assert_allclose(exported(region, "wind")["u10"], -wind.real[:204], atol=1e-3)


def test_a_record_that_is_turned_round_is_taken_and_doubted_until_it_turns_back(tmp_path):
    stamps, current, wind = mooring(20)
    region = write_mooring(tmp_path, stamps, current, wind)
    for hours, sign in ((470, 1), (471, -1), (472, -1), (473, 1)):
        write_wind(tmp_path, stamps[:hours], sign * wind[:hours], hours)
        cli("ingest", region)
        np.testing.assert_allclose(
            exported(region, "wind")["u10"], sign * wind.real[:hours], atol=1e-3
        )
        assert ("input-doubted wind" in alerts(region, at(0, hours - 1))) == (sign < 0)
