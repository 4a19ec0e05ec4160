import shutil

import fsspec
import pytest
from kills import stored_at
from regions import at, cli, mooring, write_mooring, write_table
from served import Served


@pytest.fixture(scope="session")
def _served(tmp_path_factory):
    """A mooring whose files came in two months, with a model, forecasts, scores and a site."""
    folder, (times, current, wind) = tmp_path_factory.mktemp("served"), mooring(36)
    region = write_mooring(folder, times, current, wind)
    write_table(folder / "in/currents.csv", times[: 24 * 31], current[: 24 * 31])
    write_table(folder / "in/february.csv", times[24 * 31 :], current[24 * 31 :])
    for command in ("ingest", "fill", "train", "forecast"):
        cli(command, region, "--at", at(12))
    for command in ("forecast", "verify", "monitor"):
        cli(command, region, "--at", at(33))
    Served(region, str(folder / "store")).publish_site()
    return folder


@pytest.fixture
def served(_served, store_url, tmp_path):
    """A copy of that region, on disk and on MinIO. Nothing of it is in this process's caches."""
    folder = shutil.copytree(_served, tmp_path / "region", ignore=shutil.ignore_patterns("store"))
    fs, path = fsspec.url_to_fs(store_url)
    fs.put(f"{_served}/store", path, recursive=True)
    return Served(stored_at(folder / "region.toml", store_url), store_url)
