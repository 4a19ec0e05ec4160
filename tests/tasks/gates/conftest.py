import shutil
from datetime import datetime

import pytest
from regions import at, cli

from currentcast.flows.cycle import cycle
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate


@pytest.fixture(scope="session")
def sea():
    return simulate(seed=5, days=14, start=at(0), cells=24)


@pytest.fixture(scope="session")
def _served(sea, tmp_path_factory):
    region = write_region(
        sea, tmp_path_factory.mktemp("gates"), end=at(12), totals=True, roms_days=4
    )
    cli("ingest", region)
    for command in ("train", "forecast", "monitor"):
        cli(command, region, "--at", at(11, 23))
    return region


@pytest.fixture
def region(_served, tmp_path):
    """A healthy region of totals, wind and an ocean model, at the end of its twelfth day."""
    shutil.copytree(_served.parent, tmp_path / "region")
    return tmp_path / "region/region.toml"


@pytest.fixture
def run_cycle(serverless):
    return lambda region, time: serverless(cycle)(str(region), datetime.fromisoformat(time))
