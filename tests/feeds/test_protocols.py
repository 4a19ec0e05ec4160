"""Each protocol's real server, with late, changed, truncated, refused and hung replies."""

import json
import os
import time
from urllib.parse import urlsplit
from uuid import uuid4

import fsspec
import numpy as np
import pandas as pd
import pytest
from publishers import PASSWORD, Ftp, Relay, Sftp, Web
from regions import cli, listing
from samples import gridded, lluv, radial_columns, write

from currentcast.core import files
from currentcast.feeds.protocols import server as limits

SERVERS = {
    "http": Web,
    "opendap": Web,
    "ftp": Ftp,
    "ftp-without-mlsd": lambda folder: Ftp(folder, mlsd=False),
    "sftp": Sftp,
}


def hours(day):
    return pd.date_range(f"2024-03-{day:02}", periods=24, freq="h")


@pytest.mark.parametrize("protocol", SERVERS)
def test_a_feed_through_every_trouble(protocol, site, tmp_path, monkeypatch):
    served = protocol == "opendap"

    def publish(day, speed):
        if served:
            grid = gridded(("u", "v"), speed + 0j, count=24)
            grid["time"].attrs["units"] = f"hours since 2024-03-{day:02}"
            write(path := feed.folder / f"dodsC/{day}.nc", bytes(grid.to_netcdf(engine="scipy")))
        else:
            site.table(path := feed.folder / f"2024/03/day {day}.csv", hours(day), speed)
        os.utime(path, (stamp := time.time() - 100 + 100 * speed, stamp))
        return path.stat().st_size

    def speeds():
        return np.round(site.provided()["u"].values[::24, 0].astype(float), 2).tolist()

    with SERVERS[protocol](tmp_path / "published") as feed:
        named = [f"{feed.url}/dodsC/{day}.nc" for day in (1, 2, 3)]
        site.set(totals=named if served else f"{feed.url}/**/*.csv")
        publish(2, 0.2)
        site.ingest()
        before = listing(site.folder / "store")
        assert feed.bytes_of(site.ingest) < 1500
        assert listing(site.folder / "store") == before

        publish(1, 0.1)  # late
        publish(2, 0.25)  # changed
        if served:  # nothing tells of that, but its last day is fetched again once a day
            monkeypatch.setattr("currentcast.feeds.collecting.REVISION_S", 0)
        site.ingest()
        assert speeds() == (known := [0.1, 0.25])

        publish(3, 0.3)
        for feed.fault, told in [
            ("truncated", "cut short|complete message|size mismatch"),
            ("refused", "401|530|Authentication"),
            ("hung", "timed out|Timeout"),
        ]:
            started = time.monotonic()
            said = site.ingest()
            assert time.monotonic() - started < 4
            assert "totals: " + feed.url.replace(f"radar:{PASSWORD}@", "") in said
            assert any(word in said for word in told.split("|")), said
            assert "feed-failing totals" in site.alerts()
            assert speeds() == known
            assert PASSWORD not in said and PASSWORD.encode() not in site.stored()
        feed.fault = None
        site.ingest()
        assert speeds() == [*known, 0.3]
        assert "feed-failing totals" not in site.alerts()


def test_a_public_bucket_through_every_trouble(s3, site, tmp_path, monkeypatch):
    owner, bucket = fsspec.filesystem("s3", skip_instance_cache=True), uuid4().hex
    owner.mkdir(bucket)

    def publish(day, speed):
        site.table(tmp_path / "day.csv", hours(day), speed)
        owner.pipe(f"{bucket}/2024/{day}.csv", (tmp_path / "day.csv").read_bytes())

    publish(2, 0.2)
    site.set(totals=f"s3://{bucket}/*/*.csv")
    quick = files._S3["config_kwargs"] | {"read_timeout": 1, "retries": {"total_max_attempts": 1}}
    monkeypatch.setattr(files, "_S3", files._S3 | {"config_kwargs": quick})
    with Relay(tmp_path, urlsplit(os.environ["AWS_ENDPOINT_URL"]).port) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.delenv(name)
        assert "Access Denied" in site.ingest(code=1)
        resources = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]
        rule = {"Effect": "Allow", "Principal": "*", "Resource": resources}
        rules = [rule | {"Action": ["s3:GetObject", "s3:ListBucket"]}]
        policy = json.dumps({"Version": "2012-10-17", "Statement": rules})
        owner.call_s3("put_bucket_policy", Bucket=bucket, Policy=policy)
        site.ingest()
        publish(1, 0.1)
        publish(2, 0.25)
        for relay.fault in ("truncated", "hung"):
            assert f"totals: s3://{bucket}" in site.ingest()
            assert "feed-failing totals" in site.alerts()
            assert site.provided()["u"].values[::24, 0] == pytest.approx([0.2])
        relay.fault = None
        site.ingest()
    assert site.provided()["u"].values[::24, 0] == pytest.approx([0.1, 0.25])


@pytest.mark.parametrize("kind", [Web, Ftp, Sftp])
def test_radials_are_fetched_once(kind, site, tmp_path, patient):
    with kind(tmp_path / "published") as feed:
        size = 0
        for name in ("WEST", "SOUT"):
            path = feed.folder / f"{name}/RDLm_{name}_2024_03_01_0000.ruv"
            size += write(path, lluv(radial_columns(name), name)).stat().st_size
        site.set(totals=[], radar=f'radials = "{feed.url}/*/RDLm_*_{{time:%Y_%m_%d_%H%M}}.ruv"')
        assert size <= feed.bytes_of(site.ingest) < 1.1 * size
    assert float(site.read("totals")["u"].median()) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("etags", [True, False])
def test_urls_that_differ_in_their_query_and_change(etags, site, web):
    web.etags, web.ranges, web.gzipped = etags, False, True
    for day in (1, 2):
        site.table(web.folder / f"{day}.csv", hours(day), day / 10)
    web.routes["/data"] = lambda query: (200, {}, (web.folder / f"{query[-1]}.csv").read_bytes())
    site.set(totals=[f"{web.url}/data?day={day}" for day in (1, 2)])
    assert "2 new or changed" in site.ingest()
    assert "0 new or changed" in site.ingest()
    site.table(web.folder / "2.csv", hours(2), 0.4)
    site.cycle()
    assert site.provided()["u"].values[::24, 0] == pytest.approx([0.1, 0.4])
    assert '"times": 24' in cli("inspect", f"{web.url}/data?day=1", "--json").printed


def test_a_gzipped_stream_that_ends_early_is_not_taken_in(site, web):
    site.table(web.folder / "a.csv", hours(1), 0.1)
    web.routes["/a"] = lambda _: (
        200,
        {"Content-Length": None},
        (web.folder / "a.csv").read_bytes(),
    )
    web.gzipped, web.fault = True, "truncated"
    site.set(totals=f"{web.url}/a")
    assert "ended before" in site.ingest(code=1)
    assert site.provided() is None


def test_retry_after_is_honoured_within_a_run_and_across_runs(site, web, patient):
    site.table(web.folder / "a.csv", hours(1), 0.1)
    site.set(totals=f"{web.url}/a.csv")
    web.replies = [(503, {"Retry-After": 1}, b"")]
    site.ingest()
    assert 1 <= web.requests[1][2] - web.requests[0][2] < 2

    web.replies, web.requests = [(429, {"Retry-After": 3600}, b"")], []
    assert all("HTTP 429" in site.ingest() for _ in range(2))
    assert len(web.requests) == 1


def test_retries_are_bounded(site, web):
    web.replies = [(503, {}, b"")] * 1000
    site.set(f'[wind]\nfiles = "{web.url}/{{run}}.nc"\nevery_hours = 1\nconnections = 1')
    assert "wind: " + web.url + "/{run}.nc: HTTP 503" in site.ingest(code=1)
    assert len(web.requests) == limits.ATTEMPTS * limits.FAILURES_IN_A_ROW


def test_a_dead_host_is_waited_for_once(site, web):
    site.set()
    site.cycle()
    feed = f'files = "{web.url}/{{run}}.nc"\nevery_hours = 1\n'
    site.set(f"[wind]\n{feed}[roms]\n{feed}", totals=["own.csv", f"{web.url}/*.csv"])
    web.fault, started = "hung", time.monotonic()
    site.cycle()
    assert time.monotonic() - started < 120 / 50
    assert {f"feed-failing {name}" for name in ("totals", "wind", "roms")} <= site.alerts().keys()


def test_a_new_host_must_keep_its_first_key(site, tmp_path):
    with Sftp(tmp_path / "published") as feed, Sftp(tmp_path) as other:
        site.set(totals=f"{feed.url}/*.csv")
        assert "host key" not in site.ingest(code=None)
        feed.key = other.key
        assert "host key" in site.ingest(code=1)


def test_a_changed_host_key_is_refused(site, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with Sftp(tmp_path / "published") as feed, Sftp(tmp_path) as other:
        host = f"[127.0.0.1]:{urlsplit(feed.url).port}"
        write(
            tmp_path / ".ssh/known_hosts", f"{host} {other.key.get_name()} {other.key.get_base64()}"
        )
        site.set(totals=f"{feed.url}/*.csv")
        assert "host key" in site.ingest(code=1)


def test_a_server_that_ignores_conditions_is_not_read_again(site, web):
    site.table(web.folder / "a.csv", hours(1), 0.1)
    body = (web.folder / "a.csv").read_bytes()
    web.routes["/a"] = lambda _: (200, {"ETag": '"one"'}, body)
    site.set(totals=f"{web.url}/a")
    site.ingest()
    web.fault = "truncated"  # which only a client that reads the body would notice
    assert "warning" not in site.ingest()
