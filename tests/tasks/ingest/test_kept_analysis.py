"""`fill` keeps `analysis` in step with the radials, or with the totals where there are none."""

import shutil

import numpy as np
import xarray as xr
from regions import cli, exported, mooring, snapshot_of, write_mooring

from currentcast import open_product
from currentcast.store.catalogue import ANALYSIS


def miss(network, table):
    return np.abs(table["u"] + 1j * table["v"] - network.flow(table["hour"]))


def test_hour_by_hour_gives_what_all_at_once_does_and_leaves_old_days_alone(network):
    network.deliver(range(58))
    network.ingest()
    cli("fill", network.region)
    before = snapshot_of(network.region).entries(ANALYSIS)
    network.deliver([58])
    network.ingest()
    cli("fill", network.region)
    after = snapshot_of(network.region).entries(ANALYSIS)
    assert [before[day].path == after[day].path for day in after] == [True, True, False]
    assert "analysis: 0 days" in cli("fill", network.region).output
    table = network.table("analysis")
    assert list(table)[:6] == ["time", "lat", "lon", "u", "v", "error"]
    assert set(table["hour"]) == set(range(59))
    assert miss(network, table).max() < 0.04 and (table["error"] > 0).all()
    stepwise = open_product(network.store, "analysis").load()
    shutil.rmtree(network.store)
    network.ingest()
    cli("fill", network.region)
    xr.testing.assert_allclose(open_product(network.store, "analysis").load(), stepwise)


def test_an_hour_of_one_site_is_mapped_and_an_excluded_site_is_not_used(network):
    network.deliver(range(8))
    network.deliver(range(8, 20), ["WEST"])
    network.deliver(range(8, 20), ["SOUT"], add=0.3 + 0.3j)
    network.ingest()
    cli("fill", network.region)
    assert miss(network, network.table("analysis").query("hour == 19")).min() > 0.15
    start = f"{network.table()['time'].min() + np.timedelta64(8, 'h'):%Y-%m-%dT%H:%M:%SZ}"
    network.configure(f'[[radar.qc.exclude]]\nsite = "SOUT"\nstart = {start}')
    network.ingest()
    cli("fill", network.region)
    table = network.table("analysis")
    assert 19 not in set(network.table()["hour"])
    assert miss(network, table.query("hour == 19")).median() < 0.1
    assert table.query("hour == 19")["error"].mean() > table.query("hour == 3")["error"].mean()


def test_without_radials_it_is_made_from_the_totals(tmp_path):
    times, current, _ = mooring(5)
    given = current.copy()
    given[50:53] = np.nan
    region = write_mooring(tmp_path, times, given)
    cli("ingest", region)
    cli("fill", region)
    table = exported(region, "analysis")
    assert list(table["time"]) == list(times)
    assert np.abs(table["u"] + 1j * table["v"] - current).median() < 0.01
    assert table["error"][51] > 1.5 * table["error"][40] > 0
