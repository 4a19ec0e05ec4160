"""Stores that earlier format versions wrote open whole, and go on without redoing any work.

Each archive holds a few simulated days: `region.toml`, its input files, the store after the cycle
of LAST_CYCLE, and the products as that version exported them. Version 1 is of commit 456a5e6.
"""

import itertools
import shutil
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
from regions import cli, exported, snapshot_of

from currentcast.flows.cycle import cycle
from currentcast.flows.waves import waves
from currentcast.store.catalogue import BUOYS, FORECAST, PRODUCTS, UPKEEP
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


def assert_exports_as_then(region, *, rescored=False):
    tables = sorted(region.parent.glob("expected/*.csv"))
    assert len(tables) == 8
    for table in tables:
        exported(region, table.stem)
        then, now = pd.read_csv(table), pd.read_csv(region.parent / f"{table.stem}.out.csv")
        if rescored and table.stem == "scores":  # which brings the paths of today's integrator
            then, now = then.drop(columns="separation_km"), now[now["by"] != "drift"]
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

    assert "filled: 0 days" in cli("fill", region).output  # it adds `analysis`, which they lack
    before, written = entries(), partitions(region)
    serverless(cycle)(str(region), LAST_CYCLE)
    serverless(waves)(str(region), LAST_CYCLE)
    assert "nothing has changed" in cli("train", region, "--at", "2024-01-04T00").output
    assert entries() == before and partitions(region) == written
    serverless(cycle)(str(region), LAST_CYCLE.replace(hour=7))
    assert {path.split("/")[0] for path in partitions(region) ^ written} == {"forecast"}


def test_the_migration_survives_a_kill_at_any_write(region, monkeypatch):
    """A commit migrates the manifest, and housekeeping then gives the partitions checksums."""

    class Killed(BaseException):
        pass

    def dying(path, data):
        nonlocal writes
        if (writes := writes - 1) < 0:
            write(path, data[: len(data) // 2])
            raise Killed
        write(path, data)

    write, store = Path.write_bytes, snapshot_of(region).store
    for limit in itertools.count(0, 3):
        writes = limit
        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Path, "write_bytes", dying)
            store.transact(lambda transaction: transaction.set_state(UPKEEP, checked="x"))
            break
        assert partitions(region) and snapshot_of(region).latest(FORECAST).issue == LAST_CYCLE
    assert limit > 20
    for writes in (5, 150):  # noqa: B007
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(Path, "write_bytes", dying)
            cli("housekeeping", region)
    cli("housekeeping", region)
    assert snapshot_of(region).root["format_version"] == FORMAT_VERSION
    assert cli("check", region).output == "the store is whole\n"
    assert_exports_as_then(region)
    assert "reproduced" in cli("audit", region).output


def test_a_file_that_an_earlier_version_read_can_be_retracted(region):
    files = ["wind/wind_2024010600.nc", "buoys/SIM01.txt", "radials/*_0600.ruv"]
    cli("retract", region, *files)
    assert exported(region, "wind")["reference_time"].max() == "2024-01-05T12:00:00Z"
    assert exported(region, "totals")["time"].max() == LAST_CYCLE.replace(hour=5)
    assert not any("SIM01" in day.hours for day in snapshot_of(region).entries(BUOYS).values())
    cli("retract", region, "--undo", *files)
    assert_exports_as_then(region, rescored=True)
