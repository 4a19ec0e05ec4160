"""Radial files that are refused, retracted or dropped take nothing else with them."""

import pytest
import xarray as xr
from regions import cli, snapshot_of

from currentcast.store.catalogue import RADIALS


@pytest.fixture
def lattice(network, store_url):
    network.store = store_url
    network.configure(radar="spacing_km = 3")
    network.deliver(range(3))
    network.ingest()
    return network


@pytest.mark.parametrize(("origin", "cause"), [("0 0", "no position"), ("40 30", "km from its")])
def test_a_file_with_an_impossible_origin_is_refused(lattice, origin, cause):
    before = lattice.totals()
    lattice.deliver([3], ["WEST"], Origin=origin)
    for _ in range(2):
        assert cause in lattice.ingest()
    assert before["u"].count()
    xr.testing.assert_equal(lattice.totals(), before)


def test_retracted_radials_give_way_to_those_that_they_replaced(lattice):
    before = lattice.totals()
    lattice.deliver([1, 30], add=0.2, prefix="TEST")
    lattice.ingest()
    mistaken = lattice.totals()
    assert not mistaken["u"][:24].equals(before["u"])
    for file in lattice.folder.glob("in/**/RDLm*"):
        file.unlink()
    assert "4 files retracted" in cli("retract", lattice.region, "*TEST*").output
    lattice.ingest()
    xr.testing.assert_equal(lattice.totals(), before)
    cli("retract", lattice.region, "--undo", *lattice.folder.glob("in/**/TEST*"))
    xr.testing.assert_equal(lattice.totals(), mistaken)


def test_totals_outlive_the_radials_that_retention_drops(network):
    network.configure("[retention]\nradials_days = 30")
    network.deliver(range(3))
    network.ingest()
    before = network.table()
    cli("housekeeping", network.region)
    assert not snapshot_of(network.region).entries(RADIALS)
    network.deliver([5])
    network.ingest()
    assert network.table().query("hour < 3").equals(before)
