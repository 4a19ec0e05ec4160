"""Stores that earlier format versions wrote open whole, and their models still forecast.

Each archive holds a few simulated days: `region.toml`, the store, and the products as that version
exported them. An archive is never written again.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from regions import cli, exported

from currentcast.store.manifest import FORMAT_VERSION, Store
from currentcast.store.partitions import open_partition
from currentcast.store.sweep import named


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_earlier_store_opens_whole(version, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"version-{version}.zip"), tmp_path)
    region, store = tmp_path / "region.toml", Store(str(tmp_path / "store"))
    partitions = [path for path in named(store.snapshot()) if path and path.endswith(".zarr")]
    assert all(open_partition(store, path).load().nbytes for path in partitions)
    tables = sorted(tmp_path.glob("expected/*.csv"))
    assert len(tables) == 8
    for table in tables:
        exported(region, table.stem)
        then, now = pd.read_csv(table), pd.read_csv(tmp_path / f"{table.stem}.out.csv")
        pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-4)

    assert "from radar and wind" in cli("forecast", region, "--at", "2024-02-04T06").output
    cli("waves", "estimate", region, "--from", "2024-01-05", "--to", "2024-01-05T03")
    for command in ("verify", "monitor", "models", "housekeeping"):
        cli(command, region)
    cli("report", region, "--to", tmp_path / "site")
