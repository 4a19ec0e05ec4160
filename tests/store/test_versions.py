"""Stores that earlier format versions wrote open whole, and go on without redoing any work.

Each archive holds a few simulated days: `region.toml`, its input files, the store after the cycle
of LAST_CYCLE, and the products as that version exported them. Version 1 is of commit 456a5e6.
"""

import shutil
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
from regions import cli, exported, snapshot_of

from currentcast.flows.cycle import cycle
from currentcast.flows.waves import waves
from currentcast.store.catalogue import PRODUCTS
from currentcast.store.manifest import FORMAT_VERSION
from currentcast.store.partitions import open_partition
from currentcast.store.sweep import named

LAST_CYCLE = datetime(2024, 1, 6, 6)


@pytest.fixture(params=range(1, FORMAT_VERSION))
def region(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"version-{request.param}.tar.xz"), tmp_path)
    return tmp_path / "region.toml"


def partitions(region):
    return {path for path in named(snapshot_of(region)) if path.endswith(".zarr")}


def assert_exports_as_then(region):
    tables = sorted(region.parent.glob("expected/*.csv"))
    assert len(tables) == 8
    for table in tables:
        exported(region, table.stem)
        then, now = pd.read_csv(table), pd.read_csv(region.parent / f"{table.stem}.out.csv")
        pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-4)


def test_an_earlier_store_opens_exports_and_audits(region, tmp_path):
    store = snapshot_of(region).store
    assert all(open_partition(store, path).load().nbytes for path in partitions(region))
    assert_exports_as_then(region)
    for issue in ("2024-01-04T06", "2024-01-05T00", LAST_CYCLE):
        assert "reproduced" in cli("audit", region, "--issue", issue).output
    assert "2024-01-04T00" in cli("models", region).output
    cli("report", region, "--to", tmp_path / "site")


def test_a_cycle_on_an_earlier_store_reprocesses_nothing(region, serverless):
    def entries():
        snapshot = snapshot_of(region)
        return {name: snapshot.entries(product) for name, product in PRODUCTS.items()}

    before, written = entries(), partitions(region)
    serverless(cycle)(str(region), LAST_CYCLE)
    serverless(waves)(str(region), LAST_CYCLE)
    assert "nothing has changed" in cli("train", region, "--at", "2024-01-04T00").output
    assert entries() == before and partitions(region) == written
    serverless(cycle)(str(region), LAST_CYCLE.replace(hour=7))
    assert {path.split("/")[0] for path in partitions(region) ^ written} == {"forecast"}
