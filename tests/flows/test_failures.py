"""Each failure ends in recovery or one clear error, with nothing lost and no secret shown."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import kills
import pytest
from regions import cli, exported, mooring, write_table
from s3fs import S3FileSystem
from stack import Services


@pytest.fixture(scope="module")
def region(tmp_path_factory):
    return kills.small_region(tmp_path_factory.mktemp("failures"))


@pytest.fixture(scope="module")
def expected(region):
    for stage in kills.STAGES:
        kills.run_stage(region, stage)
    return kills.contents(str(region.parent / "store"))


def test_kills_at_random_moments_lose_nothing(region, store_url):
    assert sum(kills.survive_kills(region, store_url, kills=3).values()) >= 3


def test_four_ingests_at_once_lose_no_update(tmp_path, store_url):
    times, current, _ = mooring(4)
    for n in range(4):  # every fourth hour each, so that all of them revise every day
        write_table(tmp_path / f"{n}.csv", times[n::4], current[n::4])
        settings = f'name = "m"\nstore = "{store_url}"\n[radar]\ntotals = ["{n}.csv"]\n'
        (tmp_path / f"{n}.toml").write_text(settings)
    processes = [kills.start(tmp_path / f"{n}.toml", "ingest") for n in range(4)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4
    assert list(exported(tmp_path / "0.toml", "totals")["time"]) == list(times)


def test_a_full_disk(region, expected, tmp_path, monkeypatch):
    store, write = str(tmp_path / "full"), Path.write_bytes
    settings = kills.stored_at(region, store)

    def limited(path, data):
        nonlocal free
        write(path, data[: max(free, 0)])
        if (free := free - len(data)) < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for stage in kills.STAGES:
        free = 9000
        with monkeypatch.context() as patch:
            patch.setattr(Path, "write_bytes", limited)
            last = kills.run_stage(settings, stage, code=1).output.splitlines()[-1]
        assert last.startswith(f"error: store {store}") and "No space left" in last
        kills.assert_whole(store, expected)
        kills.run_stage(settings, stage)
    kills.assert_same(store, expected)


def test_the_object_store_down_and_back(region, expected, tmp_path, monkeypatch):
    store = "s3://currentcast/outage"
    settings = kills.stored_at(region, store)
    with Services(tmp_path, "minio") as services:
        services.enter(monkeypatch, "AWS_")
        kills.run_stage(settings, "ingest")
        services.do("stop", "minio")
        output = kills.run_stage(settings, "fill", code=1).output
        assert output.startswith(f"error: store {store}") and output.count("\n") == 0
        assert services.env["AWS_SECRET_ACCESS_KEY"] not in output
        services.do("start", "minio")
        for stage in kills.STAGES:
            kills.run_stage(settings, stage)
        kills.assert_same(store, expected)


@pytest.mark.parametrize("command", ["ingest", "run", "status"])
def test_wrong_credentials(region, s3, command):
    done = subprocess.run(
        [sys.executable, "-m", "currentcast", command, kills.stored_at(region, s3)],
        env=os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong-secret-1234"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert (
        "AWS_SECRET_ACCESS_KEY" in done.stderr and "wrong-secret" not in done.stderr + done.stdout
    )
    assert not S3FileSystem().exists(s3)


def test_a_missing_bucket_is_named(region, s3):
    output = cli("ingest", kills.stored_at(region, "s3://no-bucket/x"), code=1).output
    assert "s3://no-bucket/x" in output and "bucket does not exist" in output
