"""S3 servers that differ from MinIO, played by a proxy on loopback in front of a real one."""

import os
import threading
from datetime import datetime
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from regions import at, cli, mooring, write_mooring
from s3fs import S3FileSystem

from currentcast.core import files
from currentcast.core.errors import StoreError
from currentcast.flows.cycle import cycle
from currentcast.store import backend, partitions
from currentcast.store.catalogue import TOTALS
from currentcast.store.manifest import Store
from currentcast.store.recall import RECALLS, recalling


class Proxy(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def forward(self):
        """The server's `quirk` gives a status to answer with, "lose" the reply, or "hang"."""
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        quirk = self.server.quirk(self)
        self.close_connection = quirk in ("hang", "lose")
        if quirk == "hang":
            self.server.released.wait(30)
        elif isinstance(quirk, int):
            self.answer(quirk, {"ETag": '"any"'}, b"")
        else:
            minio = HTTPConnection(self.server.minio)
            minio.request(self.command, self.path, body, dict(self.headers))
            reply = minio.getresponse()
            if quirk != "lose":
                self.answer(reply.status, reply.headers, reply.read())

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward


@pytest.fixture
def server(s3, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.minio, proxy.requests = urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc, []
        proxy.block_on_close = False
        proxy.quirk, proxy.released = lambda request: None, threading.Event()
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        S3FileSystem.clear_instance_cache()
        yield proxy
        proxy.released.set()
        proxy.shutdown()
    S3FileSystem.clear_instance_cache()


def count(url):
    store = Store(url, "r")
    store.transact(lambda tx: tx.set_state(TOTALS, revision=tx.state(TOTALS).revision + 1))
    return store.snapshot().state(TOTALS).revision


def writes_root(request):
    return request.command == "PUT" and request.path.split("/", 3)[3] == "manifest.json"


def test_ceph_matches_a_tag_only_without_its_quotes(s3, server):
    server.quirk = lambda request: 412 if '"' in request.headers.get("If-Match", "") else None
    assert [count(s3), count(s3)] == [1, 2]


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
def test_a_server_that_ignores_a_condition_is_refused(s3, server, header):
    server.quirk = lambda request: 200 if header in request.headers else None
    with pytest.raises(StoreError, match="does not honour conditional writes"):
        count(s3)
    assert not Store(s3).backend.names("")


def test_a_commit_whose_reply_was_lost_counts_once(s3, server):
    count(s3)
    lost = iter(["lose"])
    server.quirk = lambda request: next(lost, None) if writes_root(request) else None
    assert count(s3) == 2
    assert not list(lost)


def test_a_server_that_refuses_every_commit_is_given_up(s3, server, monkeypatch):
    monkeypatch.setattr(backend, "ATTEMPTS", 3)
    server.quirk = lambda request: 412 if writes_root(request) else None
    with pytest.raises(StoreError, match="refused 3 writes"):
        count(s3)


def test_a_hung_server_gets_three_attempts(s3, server, monkeypatch):
    monkeypatch.setitem(files._S3["config_kwargs"], "read_timeout", 0.2)
    server.quirk = lambda request: "hang"
    with pytest.raises(StoreError, match=r"cannot read manifest\.json"):
        count(s3)
    assert len(server.requests) == 3


def test_an_upload_that_the_server_never_asks_for_ends(s3, server, monkeypatch):
    monkeypatch.setattr(Proxy, "handle_expect_100", lambda _: server.released.wait(30) and False)
    monkeypatch.setattr(files, "UPLOAD_WAIT_S", 0.5)
    with pytest.raises(StoreError, match="did not answer in time"):
        count(s3)


def test_an_upload_has_the_one_checksum_that_r2_allows_and_forbids_stale_caches(s3, server):
    count(s3)
    Store(s3).backend.replace("latest/forecast.nc", b"forecast")
    uploads = [request.headers for request in server.requests if request.command == "PUT"]
    assert uploads and all("Content-MD5" in headers for headers in uploads)
    assert not [name for headers in uploads for name in headers if "checksum" in name.lower()]
    stored = S3FileSystem().call_s3(
        "head_object", Bucket="currentcast", Key=f"{s3.split('/')[-1]}/latest/forecast.nc"
    )
    assert stored["CacheControl"] == "no-cache"


def test_a_cycle_asks_for_nothing_that_the_last_one_had(s3, server, serverless, tmp_path):
    def objects_read(hour):
        asked = []
        server.quirk = lambda request: asked.append((request.command, request.path))
        serverless(cycle)(str(region), datetime.fromisoformat(at(5, hour)))
        return [path for command, path in asked if command == "GET" and ".zarr/" in path]

    region = write_mooring(tmp_path, *mooring(6), store=s3)
    objects_read(1)
    partitions.forget_reads()
    assert objects_read(2) == []
    for copy in (tmp_path / "prefect/currentcast/objects").glob("*/*"):
        copy.write_bytes(b"spoiled")
    partitions.forget_reads()
    assert objects_read(3) != []
    for hour in (2, 3):
        cli("audit", region, "--issue", at(5, hour))


def test_a_recalled_root_loses_no_commit_of_another_writer(s3, tmp_path):
    with recalling(s3, tmp_path):
        assert count(s3) == 1
        recall = RECALLS.pop(s3)
        assert count(s3) == 2
        RECALLS[s3] = recall
        assert count(s3) == 3
