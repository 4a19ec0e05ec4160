from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from publishers import Web
from regions import cli, snapshot_of, write_table

from currentcast import open_product
from currentcast.store.catalogue import PROVIDED
from currentcast.store.series import read_series
from currentcast.tasks.ingest.runs import ingest_runs
from currentcast.tasks.ingest.totals import ingest_totals
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.status import status


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    """A fiftieth of the real ones."""
    for name, seconds in {"TIMEOUT_S": 0.5, "PATIENCE_S": 1, "FIRST_PAUSE_S": 0.01}.items():
        monkeypatch.setattr(f"currentcast.feeds.protocols.server.{name}", seconds)


@pytest.fixture(autouse=True)
def _no_known_hosts(monkeypatch, tmp_path):
    monkeypatch.setattr("currentcast.feeds.protocols.sftp.FIRST_KEYS", str(tmp_path / "hosts"))


@pytest.fixture
def patient(monkeypatch, _short_waits):
    for name, seconds in {"TIMEOUT_S": 25, "PATIENCE_S": 50}.items():
        monkeypatch.setattr(f"currentcast.feeds.protocols.server.{name}", seconds)


@pytest.fixture
def web(tmp_path):
    with Web(tmp_path / "published") as server:
        yield server


class Site:
    """A region in the open Atlantic, with a mooring of its own unless `totals` names a feed."""

    now = pd.Timestamp.now("UTC").tz_localize(None).floor("h")

    def __init__(self, folder):
        self.folder = Path(folder)

    def set(self, settings="", totals="own.csv", radar=""):
        times = pd.date_range(end=self.now, periods=30, freq="h")
        if not (self.folder / "own.csv").exists():
            self.table(self.folder / "own.csv", times, 0.1)
        head = f'name = "bay"\nstore = "store"\n[radar]\ntotals = {totals!r}\n{radar}\n'
        (self.folder / "region.toml").write_text(head + settings)

    def table(self, path, times, speed, names=("u", "v")):
        vectors = speed + 0.01j * np.sin(np.arange(len(times)))
        write_table(path, times, vectors, names, lat=40, lon=-30)

    def ingest(self, code=0):
        return cli("ingest", self.folder, code=code).output

    def cycle(self):
        """The part of a cycle that takes in totals and runs."""
        ingest_totals(context := StageContext.of(self.folder), recent=True)
        ingest_runs(context, recent=True)

    def read(self, product):
        return open_product(self.folder / "store", product).load()

    def provided(self):
        snapshot = snapshot_of(self.folder)
        return read_series(snapshot.store, PROVIDED, snapshot.entries(PROVIDED))

    def alerts(self):
        return {alert.name: alert for alert in status(StageContext.of(self.folder)).alerts}

    def stored(self):
        return b"".join(p.read_bytes() for p in (self.folder / "store").rglob("*") if p.is_file())


@pytest.fixture
def site(tmp_path):
    (tmp_path / "bay").mkdir()
    return Site(tmp_path / "bay")
