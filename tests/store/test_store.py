import json
import subprocess
import sys
import time

import fsspec
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from regions import listing

from currentcast.core.errors import InputError, StoreError
from currentcast.records.waves import WavesDay
from currentcast.store import manifest
from currentcast.store.catalogue import FILLED, GARBAGE, TOTALS, WAVES
from currentcast.store.compaction import compact
from currentcast.store.manifest import Conflict, Store, Transaction
from currentcast.store.products import open_product, select_product
from currentcast.store.registry import CURRENTS_REGISTRY
from currentcast.store.series import publish_series, read_series
from currentcast.store.sweep import sweep

SUMMARY = {
    "start": "2024",
    "validation": {},
    "shape": (1, 1),
    "cells": 2,
    "wind": False,
    "constituents": [],
    "parts": {},
}


def field(start, hours, cells=2, value=1.0):
    times = np.datetime64(start, "ns") + np.arange(hours) * np.timedelta64(1, "h")
    return xr.Dataset(
        {name: (("time", "cell"), np.full((hours, cells), value, np.float32)) for name in "uv"},
        coords={
            "time": times,
            "cell": np.arange(cells),
            "lat": ("cell", 45 + np.arange(cells) / 50),
            "lon": ("cell", np.full(cells, 13.0)),
        },
    )


def publish(store, dataset):
    return store.transact(lambda transaction: publish_series(transaction, FILLED, dataset))


def publish_waves(store, waves):
    entry = WavesDay(hours=[0], method="ridge")
    store.transact(lambda transaction: publish_series(transaction, WAVES, waves, lambda _: entry))


def test_a_store_begun_with_one_hour_keeps_its_times_and_gains_cells(store_url):
    store = Store(store_url, "r")
    publish(store, field("2024-01-30T23", 1))
    publish(store, field("2024-01-31", 72, cells=3, value=2))
    filled = open_product(store_url, "filled")
    assert filled["u"].chunks is not None
    np.testing.assert_array_equal(filled["time"], field("2024-01-30T23", 73)["time"])
    np.testing.assert_array_equal(filled["u"][:2], [[1, 1, np.nan], [2, 2, 2]])
    np.testing.assert_allclose(filled["lat"], [45, 45.02, 45.04])


def test_plain_xarray_opens_a_partition(store_url):
    publish(Store(store_url, "r"), field("2024-01-01", 24))

    def read(name):
        with fsspec.open(f"{store_url}/{name}") as file:
            return json.load(file)

    root = read("manifest.json")
    entry = read(root["products"]["filled"]["shards"]["2024-01"])["2024-01-01"]
    opened = xr.open_zarr(f"{store_url}/{entry['path']}")
    assert root["format_version"] == 2
    assert opened["u"].attrs["units"] == "m s-1"
    xr.testing.assert_equal(opened.load(), field("2024-01-01", 24))


def test_unchanged_data_write_nothing_and_a_change_revises_only_its_day(store_url):
    store, data = Store(store_url, "r"), field("2024-01-01", 72)
    publish(store, data)
    before = listing(store_url)
    assert publish(store, data) == set()
    assert listing(store_url) == before
    data = data.copy(deep=True)
    data["u"][30] = 5
    assert publish(store, data) == {np.datetime64("2024-01-02")}
    xr.testing.assert_equal(open_product(store_url, "filled").load(), data)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(1, 4)), min_size=1, max_size=4))
def test_each_day_holds_its_last_write(tmp_path_factory, writes):
    store, expected = Store(str(tmp_path_factory.mktemp("s")), "r"), {}
    for number, (first, days) in enumerate(writes):
        publish(
            store,
            field(
                np.datetime64("2024-01-27") + np.timedelta64(first, "D"), 24 * days, value=number
            ),
        )
        expected |= dict.fromkeys(range(first, first + days), number)
    stored = read_series(store, FILLED, store.snapshot().entries(FILLED))
    assert stored["u"].values[::24, 0].tolist() == [expected[day] for day in sorted(expected)]


COUNTER = """
import sys
from currentcast.records.files import Unused
from currentcast.store.catalogue import GARBAGE, TOTALS
from currentcast.store.manifest import Store
store = Store(sys.argv[1], "r")
def count(tx):
    tx.set_state(TOTALS, revision=tx.state(TOTALS).revision + 1)
for step in range(15):
    store.transact(count)
    key = f"2024-01 {sys.argv[2]} {step}"
    store.transact(lambda tx: tx.put(GARBAGE, key, Unused(name="", since=0)))
"""


def test_four_concurrent_writers_lose_no_update(store_url):
    writers = [
        subprocess.Popen([sys.executable, "-c", COUNTER, store_url, name]) for name in "abcd"
    ]
    assert [writer.wait(200) for writer in writers] == [0] * 4
    snapshot = Store(store_url).snapshot()
    assert snapshot.state(TOTALS).revision == len(snapshot.entries(GARBAGE)) == 60


def test_a_newer_format_another_region_and_a_foreign_manifest_are_refused(tmp_path):
    publish(Store(str(tmp_path), "roses"), field("2024-01-01", 1))
    with pytest.raises(StoreError, match="belongs to region 'roses', not 'malta'"):
        Store(str(tmp_path), "malta").snapshot()
    root = tmp_path / "manifest.json"
    root.write_text(json.dumps(json.loads(root.read_text()) | {"format_version": 3}))
    with pytest.raises(StoreError, match="format version 3 is newer"):
        open_product(tmp_path, "filled")
    (other := tmp_path / "other").mkdir()
    (other / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(StoreError, match="not currentcast's"):
        Store(str(other), "roses").snapshot()


def test_the_sweep_waits_from_supersession_and_spares_what_is_not_ours(store_url, monkeypatch):
    store = Store(store_url, "r")
    foreign = {"notes.txt": b"1", "filled/mine.zarr/zarr.json": b"2", "other/2024-01.json": b"3"}
    store.backend.write(foreign)
    publish(store, field("2024-01-01", 24))
    reader, clock = open_product(store_url, "filled"), time.time()

    def sweep_after(hours):
        return sweep(store, now=clock + 3600 * hours)

    assert sweep_after(100) == 0
    publish(store, field("2024-01-01", 24, value=2))
    assert sweep_after(200) == sweep_after(223) == 0
    assert float(reader["u"].mean()) == 1
    assert sweep_after(225) == 2  # the partition and its shard
    assert float(open_product(store_url, "filled")["u"].mean()) == 2
    assert len([name for name in store.backend.names("filled") if name.startswith("2024")]) == 2
    assert {name: store.backend.read(name) for name in foreign} == foreign


def test_a_writer_slower_than_the_grace_period_cannot_commit(tmp_path, monkeypatch):
    transaction = Transaction(Store(str(tmp_path), "r"), None)
    publish_series(transaction, FILLED, field("2024-01-01", 1))
    monkeypatch.setattr(manifest, "MAX_TRANSACTION_HOURS", 0)
    with pytest.raises(Conflict):
        transaction.commit()
    assert not transaction.store.snapshot().entries(FILLED)


def test_compaction_joins_settled_days_and_changes_no_value(tmp_path):
    store = Store(str(tmp_path), "r")
    for day in range(1, 6):
        publish(store, field(f"2024-01-0{day}", 24, cells=day, value=day))
    before = open_product(tmp_path, "filled").load()
    assert compact(store, np.datetime64("2024-01-04")) == 0
    assert compact(store, np.datetime64("2024-01-06")) == 1
    assert compact(store, np.datetime64("2024-02-01")) == 0
    assert len({entry.path for entry in store.snapshot().entries(FILLED).values()}) == 1
    xr.testing.assert_equal(open_product(tmp_path, "filled").load(), before)


@pytest.mark.parametrize("moved", [False, True])
def test_compaction_keeps_points_that_later_days_lack(tmp_path, moved):
    store = Store(str(tmp_path), "r")
    for day in range(1, 6):
        lat = [40.0, 41.0 + (moved and day == 5)]
        waves = xr.Dataset(
            {"hs": (("time", "point"), [[1.0, day]])},
            {"time": [np.datetime64(f"2024-01-0{day}", "ns")], "lat": ("point", lat)},
        ).assign_coords(lon=("point", [3.0, 3.0]))
        publish_waves(store, waves)
    assert compact(store, np.datetime64("2024-02-01")) == 1 + moved
    second = select_product(store.snapshot(), WAVES, *[np.datetime64("2024-01-02")] * 2)
    assert second["hs"].values.tolist() == [[1, 2]] and second["lat"].values.tolist() == [40, 41]


def test_compaction_keeps_each_days_model_only_label(tmp_path):
    store = Store(str(tmp_path), "r")
    for day in range(1, 6):
        waves = xr.Dataset(
            {"hs": (("time", "point"), [[1.0]])},
            {"time": [np.datetime64(f"2024-01-0{day}", "ns")], "lat": ("point", [40.0])},
            {"model_only": int(day < 3)},
        ).assign_coords(lon=("point", [3.0]))
        publish_waves(store, waves)
    compact(store, np.datetime64("2024-02-01"))
    assert len({entry.path for entry in store.snapshot().entries(WAVES).values()}) == 1
    assert open_product(tmp_path, "waves")["source"].values.tolist() == [1, 1, 0, 0, 0]


def test_a_replay_never_gets_a_model_that_saw_its_future(tmp_path):
    store = Store(str(tmp_path), "r")

    def promote(hour):
        def work(transaction):
            model = CURRENTS_REGISTRY.add(
                transaction, hour, field("2024-01-01", 1), SUMMARY, end=hour, settings={}
            ).id
            CURRENTS_REGISTRY.promote(transaction, hour, model, "test")
            return model

        return store.transact(work)

    june, march = (promote(np.datetime64(hour)) for hour in ("2024-06-01T00", "2024-03-01T00"))
    snapshot = store.snapshot()
    assert CURRENTS_REGISTRY.champion(snapshot).id == june
    assert CURRENTS_REGISTRY.champion(snapshot, np.datetime64("2024-05-31T23")).id == march
    assert CURRENTS_REGISTRY.champion(snapshot, np.datetime64("2024-02-01T00")) is None
    with pytest.raises(InputError, match="no model 'x'"):
        store.transact(
            lambda transaction: CURRENTS_REGISTRY.choose(transaction, "2024-07-01T00", "x")
        )
