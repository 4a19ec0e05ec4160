import logging

import pandas as pd
import pytest
from publishers import Web
from regions import cli, snapshot_of

from currentcast.core.secrets import public_name, redact
from currentcast.records.files import InputEntry
from currentcast.store.catalogue import INPUTS

KEY = "s3cr3tK3y"
DAY = pd.date_range("2024-03-01", periods=24, freq="h")


@pytest.mark.parametrize(
    "url",
    [
        f"https://host/a.csv?apikey={KEY}",
        f'https://host/erddap/tabledap/a.csv?time,u,v&station="a b"&apikey={KEY}',
        f"https://host/a.csv?t={KEY}&x=1",
        f"ftp://me:{KEY}@host/a.csv",
        f"sftp://me:a/{KEY}@host/a.csv",
    ],
)
def test_a_typed_secret_is_not_shown(url):
    assert KEY not in public_name(url) + redact(f"cannot read {url}: gone")
    assert "host" in public_name(url)


def test_a_new_key_leaves_the_name():
    names = [public_name(f"http://h/a?day={day}&apikey={key}") for day, key in ("1a", "1b", "2b")]
    assert names[0] == names[1] != names[2]


@pytest.mark.parametrize("typed", [KEY, "${FEED_KEY}"])
@pytest.mark.parametrize(
    "url",
    ["http://me:KEY@HOST/*.csv", "http://HOST/*.csv?time,u&apikey=KEY", "http://HOST/KEY/a.csv"],
)
def test_a_secret_reaches_its_server_only(url, typed, site, web, monkeypatch, caplog):
    if typed == KEY and "/KEY/" in url:
        typed = "${FEED_KEY}"  # a path cannot be told to be secret unless it is given so
    monkeypatch.setenv("FEED_KEY", KEY)
    caplog.set_level(logging.INFO)
    for folder in ("", KEY):
        site.table(web.folder / folder / "a.csv", DAY, 0.1)
    (web.folder / "broken.csv").write_text("not a table")
    site.set(totals=url.replace("KEY", typed).replace("HOST", web.url[7:]))
    said = site.ingest()
    path, headers, _ = web.requests[-1]
    assert KEY in path or "Authorization" in headers
    web.fault = "refused"
    said += site.ingest() + cli("monitor", site.folder).output
    said += cli("status", site.folder, code=None).output
    assert "feed-failing totals" in said
    assert KEY not in said + caplog.text and KEY.encode() not in site.stored()


def test_a_variable_that_is_not_set_is_named(site, web):
    site.set(totals=web.url + "/a.csv?key=${NO_SUCH_KEY}")
    assert "NO_SUCH_KEY is not set" in site.ingest(code=1)
    assert not web.requests


def test_a_redirect_to_another_host_carries_no_secret(site, web, tmp_path):
    with Web(tmp_path / "other") as other:
        site.table(other.folder / "a.csv", DAY, 0.1)
        web.routes["/a"] = lambda query: (302, {"Location": f"/b?{query}"}, b"")
        web.routes["/b"] = lambda query: (302, {"Location": f"{other.url}/a.csv?{query}"}, b"")
        site.set(totals=f"http://me:pass{KEY}@{web.url[7:]}/a?day=1&token={KEY}")
        site.ingest()
        assert all("Authorization" in headers for _, headers, _ in web.requests)
        [(path, headers, _)] = other.requests
        assert path == "/a.csv?day=1" and "Authorization" not in headers

        web.routes["/b"] = lambda _: (302, {"Location": f"{other.url}/{KEY}/a.csv"}, b"")
        assert "would be told a secret" in site.ingest()
        assert len(other.requests) == 1


def test_an_old_store_is_scrubbed(site):
    site.set()
    site.ingest()
    url = f"https://host/erddap/tabledap/a.csv?time,u,v&apikey={KEY}"
    for number in (1, 2):  # the superseded shard holds it too
        entry = InputEntry(version=str(number), rejected=f"cannot read {url}")
        snapshot_of(site.folder).store.transact(
            lambda transaction, entry=entry: transaction.put(
                INPUTS["totals"], f"1970-01 {url}", entry
            )
        )
    assert KEY.encode() in site.stored()
    assert "change any" in site.ingest()
    assert KEY.encode() not in site.stored()
    assert f"1970-01 {public_name(url)}" in snapshot_of(site.folder).entries(INPUTS["totals"])
    cli("check", site.folder)
