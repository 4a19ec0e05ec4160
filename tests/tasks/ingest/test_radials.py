import gzip
import json
import shutil
from itertools import pairwise

import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from regions import cli, exported, listing, snapshot_of
from samples import SITES, lluv, radial_columns, vectors, write

from currentcast import read
from currentcast.monitor.checks.sites import check_bearing
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.store.catalogue import TOTALS, product_named
from currentcast.tasks.qc.stage import check_radar
from currentcast.tasks.shared.context import StageContext


def assert_true_flow(network, hours):
    table = network.table()
    assert table.groupby("hour").size().to_dict() == dict.fromkeys(hours, 9)
    np.testing.assert_allclose(vectors(table), network.flow(table["hour"]), atol=1e-4)
    return table


def entries(network, product):
    stored = snapshot_of(network.region).entries(product_named(product))
    return {str(key): entry.to_json() for key, entry in stored.items()}


def test_a_second_run_writes_nothing(network, store_url):
    network.store = store_url
    network.configure()
    network.deliver(range(22, 26))
    write(network.folder / "in/bad.ruv", "%CTF: 1.00\n")
    assert "8 new or changed" in network.ingest()
    before = listing(store_url)
    assert "0 new or changed" in network.ingest()
    assert listing(store_url) == before
    assert_true_flow(network, range(22, 26))


def test_a_lattice_settles_in_the_run_that_widens_it(network):
    network.configure(radar="spacing_km = 3")
    network.deliver([0])
    network.ingest()
    cells = network.totals()
    columns = radial_columns("WEST")
    columns["RNGE"][-1] = 60
    write(network.deliver([1], ["SOUT", "WEST"]), lluv(columns, "WEST", "2024-03-01 01:00"))
    network.deliver([1], ["EAST"])
    network.ingest()
    before = listing(network.store)
    network.ingest()
    assert listing(network.store) == before
    wider = network.totals()
    assert wider.sizes["cell"] > cells.sizes["cell"]
    xr.testing.assert_equal(wider["u"][0, : cells.sizes["cell"]], cells["u"][0])


def test_a_late_file_revises_its_hour_and_no_other_day(network):
    network.deliver([1, 2, 3, 60], ["WEST"])
    network.deliver([1, 3, 60], ["SOUT"])
    network.ingest()
    assert_true_flow(network, [1, 3, 60])
    later = entries(network, "totals")["2024-03-03"]
    network.deliver([2], ["SOUT"])
    assert "1 new or changed" in network.ingest()
    assert_true_flow(network, [1, 2, 3, 60])
    assert entries(network, "totals")["2024-03-03"] == later


def test_a_cycle_skips_folders_dated_weeks_back_and_a_full_scan_finds_them(network):
    network.deliver([0, 24 * 40])
    network.ingest()
    network.deliver([1, 24 * 40 + 1])
    check_radar(StageContext.of(network.region), recent=True)
    assert len(entries(network, "radials-inputs")) == 6
    assert "2 new or changed" in network.ingest()


def test_files_are_read_from_a_bucket(network, s3):
    network.deliver([0, 1])
    filesystem, prefix = fsspec.url_to_fs(s3)
    for path in network.folder.glob("in/**/*.ruv"):
        filesystem.pipe_file(f"{prefix}/{path.name}.gz", gzip.compress(path.read_bytes()))
    write(network.region, network.region.read_text().replace("in/**/*.ruv", f"{s3}/*.gz"))
    network.ingest()
    assert "0 new or changed" in network.ingest()
    assert_true_flow(network, [0, 1])


def test_a_corrected_file_replaces_the_old_one(network):
    network.deliver([0], add=0.5)
    network.ingest()
    network.deliver([0])
    network.ingest()
    assert_true_flow(network, [0])


@pytest.mark.parametrize("length", [0, 150, 3000])
def test_a_half_copied_file_is_named_and_taken_once_it_is_whole(network, length):
    path = network.deliver([0, 1, 2])
    whole = path.read_bytes()
    path.write_bytes(whole[:length])
    for _ in range(2):
        output = "".join(network.ingest().split())
        assert f"{path.name}:{'cutshort' if length else 'thefileisempty'}" in output
    assert_true_flow(network, [0, 1])
    path.write_bytes(whole)
    assert "warning" not in network.ingest()
    assert_true_flow(network, [0, 1, 2])


def test_no_usable_file_is_a_failure(network):
    assert "no file matches" in network.ingest(code=1)
    write(network.folder / "in/a.ruv", "time,lat,lon,u,v\n")
    assert "not a radial file" in network.ingest(code=1)


def test_changed_settings_reprocess_from_the_store_after_the_files_are_gone(network):
    network.deliver([0, 30], add=1)
    network.ingest()
    passed = network.table()
    shutil.rmtree(network.folder / "in")
    (network.folder / "grid.csv").unlink()
    before = listing(network.store)
    network.ingest()
    assert listing(network.store) == before

    network.configure("[radar.qc.totals]\nspeed_fail = 1")
    network.ingest()
    failed = network.table("totals", "--failed")
    assert set(failed["flag_speed"]) == {4}
    pd.testing.assert_frame_equal(failed[["u", "v"]], passed[["u", "v"]])

    network.configure("[radar.qc.sites.west]\nspeed_fail = 0.5")
    network.ingest()
    assert network.totals()["u"].isnull().all()
    stored = xr.open_zarr(network.store / entries(network, "radials")["2024-03-01"]["path"])
    assert json.loads(stored.attrs["limits"])["sites"]["WEST"]["speed_fail"] == 0.5
    speed = stored["flags"][stored["flags"].attrs["tests"].split().index("speed")]
    assert (speed == 4).sum() == 104 and stored["velocity"].notnull().all()

    network.configure()
    network.ingest()
    pd.testing.assert_frame_equal(network.table(), passed)


def test_an_edited_coastline_reprocesses(network):
    network.configure(radar='grid = "grid.csv"\nland = "land.json"')
    network.deliver([0])
    failed = []
    for south in (41, 40.05):
        ring = [[-31, south], [-29, south], [-29, 42], [-31, 42], [-31, south]]
        write(network.folder / "land.json", json.dumps({"type": "Polygon", "coordinates": [ring]}))
        network.ingest()
        failed.append(network.totals()["share_failed"].sel(site="WEST").values[0])
    inland = radial_columns("WEST")["LATD"] > 40.05 + 1 / 111.195
    np.testing.assert_allclose(failed, [0, inland.mean()], 1e-6)


def test_a_dated_exclusion(network):
    hours = [0, 1, 2, 3, 80]
    network.deliver(hours, SITES)
    network.deliver([1, 2], ["EAST"], add=0.3)
    network.ingest()
    later = entries(network, "totals")["2024-03-04"]
    period = "start = 2024-03-01T01:00:00Z\nend = 2024-03-01T03:00:00Z"
    network.configure(f'[[radar.qc.exclude]]\nsite = "east"\n{period}')
    network.ingest()
    assert assert_true_flow(network, hours).groupby("hour")["n_sites"].max().tolist() == [
        3,
        2,
        2,
        3,
        3,
    ]
    assert entries(network, "totals")["2024-03-04"] == later


def test_a_setting_for_a_site_that_no_file_has_is_pointed_out(network):
    network.configure('[[radar.qc.exclude]]\nsite = "WETS"')
    network.deliver([0])
    assert "WETS" in network.ingest()


def test_ideal_and_measured_files_are_never_both_counted(network):
    network.deliver([0, 1], ["SOUT"])
    network.deliver([0], ["WEST"])
    network.deliver([0], ["WEST"], add=0.3, prefix="RDLi", PatternType="Ideal")
    network.deliver([1], ["WEST"], prefix="RDLi", PatternType="Ideal")
    network.deliver([1], ["WEST"], prefix="copy", PatternType="Ideal")
    network.ingest()
    assert assert_true_flow(network, [0, 1]).groupby("hour")["n_radials"].sum().nunique() == 1


def test_a_receivers_ellipticals_count_beside_its_radials(network):
    network.deliver([0], ["WEST"])
    header = {"FileType": "LLUV elps", "TableType": "LLUV ELP9", "RadialSite": "SOUT"}
    network.deliver([0], ["SOUT"], prefix="ELTm", Site="WEST", **header)
    network.ingest()
    assert_true_flow(network, [0])
    assert network.totals()["site"].values.tolist() == ["WEST", "WEST+SOUT"]


def test_each_sites_hourly_health_is_stored(network):
    columns = radial_columns("WEST", turn=20)
    columns["VFLG"][:26] = 128
    network.deliver([0])
    text = lluv(columns, "WEST", "2024-03-01 01:00", PatternDate="2024 02 29 00 00 00")
    write(network.folder / "in/new.ruv", text)
    network.ingest()
    health = network.totals().sel(site="WEST").isel(time=[0, 1])
    assert health["count"].values.tolist() == [104, 78]
    assert health["share_failed"].values.tolist() == [0, 0.25]
    np.testing.assert_allclose(health["mean_bearing"], [90, 110], atol=0.01)
    assert health["pattern_date"].dt.strftime("%F").values.tolist() == ["2023-05-06", "2024-02-29"]


def test_one_site_alone_is_told_why_it_has_no_totals(network):
    network.deliver([0], ["WEST"])
    assert "two sites" in " ".join(network.ingest().split())


def test_hour_by_hour_equals_all_at_once_and_later_files_change_no_earlier_hour(tmp_path):
    sea = simulate(seed=2, days=2, cells=40)
    edges = sea.start + np.timedelta64(1, "h") * np.array([0, 22, 23, 24, 25, 48])
    seen = []
    for start, end in pairwise(edges):
        region = write_region(
            sea, tmp_path / "steps", start=start, end=end, roms_days=0, brief=True
        )
        cli("ingest", region)
        seen.append(exported(region, "totals", "--failed"))
    cli("ingest", whole := write_region(sea, tmp_path / "whole", roms_days=0, brief=True))
    final = exported(whole, "totals", "--failed")
    for table, end in zip(seen, edges[1:], strict=True):
        pd.testing.assert_frame_equal(table, final[final["time"] < end], atol=2e-5)


def test_a_bearing_error_of_20_degrees_shows_in_the_stored_health(tmp_path):
    sea = simulate(seed=3, days=6, cells=20, bearing_error=(1, 20, "2024-02-05"))
    cli("ingest", region := write_region(sea, tmp_path, roms_days=0, brief=True))
    days = snapshot_of(region).entries(TOTALS)
    for index, site in enumerate(sea.sites):
        own = {day: e.sites[site.name] for day, e in days.items() if site.name in e.sites}
        finding = check_bearing(site.name, own, 10, None)
        assert (finding and str(finding.since)) == ("2024-02-05" if index == 1 else None)


@pytest.mark.parametrize(
    ("folder", "grid"),
    [
        ("roses-2site-2023", "ROSE/TOTL_ROSE_2023_03_04_1200.tuv"),
        ("catalan-5site-2024", "TOTL_CATS_2024_07_01_0100.tuv"),
    ],
)
def test_an_operators_own_totals_are_matched_under_the_default_limits(data, tmp_path, folder, grid):
    folder = data / "networks" / folder
    settings = f'radials = "{folder}/**/*.ruv"\ngrid = "{folder / grid}"\nsearch_radius_km = 6'
    region = write(tmp_path / "region.toml", f'name = "n"\nstore = "store"\n[radar]\n{settings}')
    cli("ingest", region)
    ours = exported(region, "totals").round({"lat": 3, "lon": 3})
    paths = folder.glob(f"**/{grid.split('/')[-1][:-9]}*.tuv")
    theirs = pd.concat(read(path).to_dataframe().reset_index() for path in paths)
    both = theirs.round({"lat": 3, "lon": 3}).merge(ours, on=["time", "lat", "lon"])
    apart = np.hypot(both["u_x"] - both["u_y"], both["v_x"] - both["v_y"])
    print(f"{len(both) / len(theirs):.1%} of {len(theirs)}, median {100 * apart.median():.2f} cm/s")
    assert len(both) >= 0.75 * len(theirs) and apart.median() <= 0.01
