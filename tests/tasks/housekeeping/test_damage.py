"""Damage is an error that names its object, `check` finds it, and `--repair` mends it."""

import random
import re
import subprocess
import time
from types import SimpleNamespace

import pytest
import xarray as xr
from regions import at, listing, snapshot_of
from served import PRODUCTS
from stack import PATH, REPOSITORY, need

from currentcast.core.errors import StoreError
from currentcast.store.manifest import Store
from currentcast.store.rebuilding import mend_root

ON_DISK = pytest.mark.parametrize("store_url", ["disk"], indirect=True)


def assert_as_before(served, before, **tolerance):
    assert "the store is whole" in served.run("check")
    for product, dataset in served.contents().items():
        check = xr.testing.assert_equal if product == "alerts" else xr.testing.assert_allclose
        check(dataset, before[product], **({} if product == "alerts" else tolerance))


@pytest.mark.parametrize("copies", [1, 2])
def test_a_lost_root_is_refused_and_then_rebuilt(served, copies):
    before = served.contents()
    served.remove(*["manifest.json", "spare/manifest.json"][:copies])
    left = listing(served.url)
    for command in ("ingest", "housekeeping", "status"):
        said = served.run(command, code=1)
        assert "manifest.json is missing" in said and "check REGION --repair" in said
    assert "missing: manifest.json" in served.run("check", code=1)
    assert listing(served.url) == left
    served.run("check", "--repair")
    assert_as_before(served, before)
    assert "by model 2024-01-13T00" in served.run("forecast", "--at", at(34))


def test_the_newest_shards_are_found_whatever_dates_a_copy_gave_them(served):
    before = snapshot_of(served.region).root["products"]
    for name in sorted(served.fs.glob(f"{served.path}/*/*.json"), reverse=True):
        served.fs.pipe_file(name, served.fs.cat_file(name))
    served.remove("manifest.json", "spare/manifest.json")
    mend_root(Store(served.url, "mooring"))
    after = snapshot_of(served.region).root["products"]
    for product in ("kept", "totals", "forecast"):
        assert after[product]["shards"] == before[product]["shards"]


def test_a_lost_chunk_is_an_error_and_an_alert_until_its_files_are_read_again(served):
    before = served.contents()
    served.remove(chunk := served.chunk("totals/2024-02"))
    served.flip(served.chunk("provided/2024-02"))
    assert f"{chunk} is missing" in served.run("forecast", "--at", at(34), code=1)
    served.run("housekeeping", code=1)
    assert "store-damaged: The store is damaged: " in served.run("status", "--at", at(33), code=1)
    assert chunk in served.run("monitor", "--at", at(33))
    before["alerts"] = served.read("alerts")
    served.run("check", "--repair")
    assert_as_before(served, before)
    assert "reproduced" in served.run("audit")
    assert "resolved" in served.run("monitor", "--at", at(33))


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("product", ["totals", "forecast"])
def test_a_lost_shard_is_rebuilt(served, product, copies):
    before = served.contents()
    [shard] = [name for name in served.objects(f"{product}/2024-02") if name.count("/") == 1]
    served.remove(*[shard, f"spare/{shard}"][:copies])
    assert f"missing: {shard}" in served.run("check", code=1)
    served.run("check", "--repair")
    assert_as_before(served, before)


@ON_DISK
def test_what_cannot_be_restored_is_listed_and_its_totals_stay(served):
    before = served.read("totals")
    (served.folder / "in/february.csv").unlink()
    served.flip(chunk := served.chunk("provided/2024-02"))
    said = served.run("check", "--repair", code=1)
    assert "could not be restored: provided 2024-02-01 to 2024-02-05" in said
    assert "in/february.csv, which no longer exists" in said
    served.region.write_text(served.region.read_text() + "[radar.qc.totals]\nspeed_fail = 5\n")
    served.run("ingest")
    xr.testing.assert_equal(served.read("totals")["u"], before["u"])
    assert chunk in served.objects()


@ON_DISK
@pytest.mark.parametrize("seed", range(3))
def test_any_one_object_lost_or_damaged_is_never_misread(served, seed):
    rng, before = random.Random(seed), served.contents()
    by_folder = {}
    for name in served.objects():
        by_folder.setdefault(name.split("/")[0], []).append(name)
    for folder in sorted(by_folder)[seed::3]:
        name = rng.choice(by_folder[folder])
        whole = served.fs.cat_file(f"{served.path}/{name}")
        served.remove(name) if rng.random() < 0.5 else served.flip(name, rng.random())
        for product in PRODUCTS:
            try:
                xr.testing.assert_equal(served.read(product), before[product])
            except StoreError as error:
                assert name in str(error)
        assert name in served.run("check", code=1)
        served.fs.pipe_file(f"{served.path}/{name}", whole)


@ON_DISK
def test_every_derived_product_and_every_copy_is_made_again(served):
    before = served.contents()
    for start in ("filled/", "wind/2024-02", "forecast/2024-02"):
        served.flip(served.chunk(start, "u10" if "wind" in start else "u"))
    served.remove(served.chunk("scores/", "by_lead"), served.chunk("recent-scores/", "by_lead"))
    served.remove(served.chunk("models/", "single"), served.chunk("spare/cells/", "lat"))
    served.remove("latest/forecast.nc", "site/index.html", "spare/manifest.json")
    served.run("check", "--repair")
    assert_as_before(served, before, atol=1e-3)
    assert "restored" in served.run("audit") and "site/index.html" in served.objects()


def test_a_sweep_under_an_old_root_is_refused(served, monkeypatch):
    old = served.fs.cat_file(f"{served.path}/manifest.json")
    for hour in (1, 2, 3):
        served.run("forecast", "--at", at(33, hour))
    newer = served.objects("forecast/")
    served.fs.pipe_file(f"{served.path}/manifest.json", old)
    served.run("housekeeping")
    later = SimpleNamespace(time=lambda: time.time() + 25 * 3600)
    monkeypatch.setattr("currentcast.tasks.housekeeping.stage.time", later)
    assert "3 partitions" in served.run("housekeeping", code=1)
    assert all(served.fs.exists(f"{served.path}/{name}") for name in newer)
    assert "sweep-refused" in served.run("status", "--at", at(33), code=1)
    served.run("housekeeping", "--force")
    assert not all(served.fs.exists(f"{served.path}/{name}") for name in newer)
    assert "sweep-refused" not in served.run("status", "--at", at(33), code=None)


def test_the_runbooks_backup_and_restore(served, tmp_path, monkeypatch):
    need("rclone")
    text = (REPOSITORY / "docs/runbook.md").read_text().split("## Backup and restore")[1]
    backup, restore = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)[:2]
    monkeypatch.setenv("PATH", PATH)
    monkeypatch.delenv("AWS_CA_BUNDLE", raising=False)  # rclone cannot use one
    monkeypatch.setenv("STORE", served.url.replace("s3://", ":s3,env_auth,provider=Other:"))
    monkeypatch.setenv("BACKUP", str(tmp_path / "backup"))
    monkeypatch.setenv("REGION", str(served.region))
    before = served.contents()
    subprocess.run(["bash", "-ec", backup], check=True)
    served.fs.rm(served.path, recursive=True)
    subprocess.run(["bash", "-ec", restore], check=True)
    assert_as_before(served, before)
