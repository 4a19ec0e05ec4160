"""HTTP: indexes, conditional and partial requests, and redirects that carry no secret."""

import gzip
import html
import io
import logging
import re
import tempfile
import time
import zlib
from email.utils import parsedate_to_datetime
from functools import cached_property, partial
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urljoin

import httpx

from currentcast.core.errors import FeedError
from currentcast.core.secrets import secrets_in, split_query
from currentcast.core.version import VERSION
from currentcast.feeds.protocols import server
from currentcast.feeds.protocols.server import Item, Reply, Server, Sink

MOST_REDIRECTS = 8
_FAULTS = (httpx.HTTPError, httpx.InvalidURL, EOFError, zlib.error, gzip.BadGzipFile)
_PASSING = (408, 425, 429, 500, 502, 503, 504)
_LINK = re.compile(r"(?is)<a\s[^>]*?href\s*=\s*[\"']?([^\"'>]+)[^>]*>.*?</a>(.*?)(?=<a\s|</tr|$)")
_CONDITIONS = frozendict({"etag": "If-None-Match", "date": "If-Modified-Since"})

logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log every URL, keys and all


class Http(Server):
    @cached_property
    def _client(self) -> httpx.Client:
        agent = {"User-Agent": f"currentcast/{VERSION}"}
        return httpx.Client(timeout=server.TIMEOUT_S, headers=agent)

    def stat(self, url: str) -> Item:
        """Costs no request: only fetching tells whether a file is there, or has changed."""
        address = split_query(url)[0]
        return Item(address.rstrip("/").rpartition("/")[2], folder=address.endswith("/"))

    def ls(self, url: str) -> list[Item]:
        """The links to a folder's own children, with the date and size that follow each."""
        address, query = split_query(url)
        folder = address.rstrip("/") + "/"
        page, items = io.BytesIO(), {}
        reply = self._ask(folder + query, page, {})
        base = str(reply.url.copy_with(query=None, username="", password=""))
        for link, rest in _LINK.findall(page.getvalue().decode(errors="replace")):
            target = urljoin(base, re.split("[?#]", html.unescape(link))[0])
            name = unquote(target.removeprefix(base))
            if target.startswith(base) and name.strip("/.") and "/" not in name[:-1]:
                row = " ".join(re.sub("<[^>]*>|&nbsp;", " ", rest).split()[:5])
                stamp = row if re.search(r"\d:\d\d", row) else ""
                items[name] = Item(name.rstrip("/"), name.endswith("/"), version=stamp)
        return list(items.values())

    def get(self, url: str, target: Path, validator: str = "") -> Reply | None:
        kind, _, value = validator.partition(" ")
        with target.open("w+b") as stream:
            reply = self._ask(url, stream, {_CONDITIONS[kind]: value} if kind else {})
        if _unchanged(reply):
            return None
        headers, validator = reply.headers, ""
        modified = _seconds(headers.get("last-modified"))
        # Without a stated end, a reply that was cut short looks whole; so it is fetched again.
        if {"content-length", "transfer-encoding", "content-encoding"} & set(headers):
            if "etag" in headers:
                validator = f"etag {headers['etag']}"
            elif modified and modified < _seconds(headers.get("date")):  # else it may change unseen
                validator = f"date {headers['last-modified']}"
        return Reply(validator, modified)

    def read(self, url: str) -> bytes:
        self._ask(url, stream := io.BytesIO(), {})
        return stream.getvalue()

    def part(self, url: str, start: int, end: int | None) -> bytes | None:
        headers = {"Range": f"bytes={start}-{end - 1 if end else ''}"}
        reply = self._ask(url, stream := io.BytesIO(), headers | {"Accept-Encoding": "identity"})
        return stream.getvalue() if reply.status_code == httpx.codes.PARTIAL_CONTENT else None

    def close(self) -> None:
        if client := self.__dict__.pop("_client", None):
            client.close()

    def _ask(self, url: str, stream: IO[bytes], headers: dict[str, str]) -> httpx.Response:
        return self.patience.ask(partial(self._follow, url, stream, headers), _FAULTS)

    def _follow(self, url: str, stream: IO[bytes], headers: dict[str, str]) -> httpx.Response:
        first = address = httpx.URL(url)
        for _ in range(MOST_REDIRECTS):
            asked = {"Accept-Encoding": "gzip"} | headers
            with self._client.stream("GET", address, headers=asked) as reply:
                if reply.has_redirect_location:
                    address = _redirected(url, first, address.join(reply.headers["location"]))
                    continue
                _check(reply)
                wanted = reply.status_code == httpx.codes.PARTIAL_CONTENT or "Range" not in headers
                if wanted and not _unchanged(reply):
                    _save(reply, stream)
                return reply
        raise FeedError("too many redirects")


def _redirected(url: str, first: httpx.URL, target: httpx.URL) -> httpx.URL:
    """The login goes with a redirect on the same server. Another one sees no secret."""
    same_port = (first.scheme, first.port) == (target.scheme, target.port)
    secured = target.scheme == "https" and first.port is None and target.port is None
    if first.host == target.host and (same_port or secured):
        return target.copy_with(userinfo=first.userinfo)
    secrets = secrets_in(url)
    terms = target.query.decode().split("&")
    kept = "&".join(one for one in terms if unquote(one.partition("=")[2]) not in secrets)
    target = target.copy_with(userinfo=b"", query=kept.encode() or None)
    if any(secret in unquote(unquote(str(target))) for secret in secrets if len(secret) > 3):
        raise FeedError(f"it redirects to {target.host}, which would be told a secret")
    return target


def _unchanged(reply: httpx.Response) -> bool:
    """A server that ignores the condition still shows that it holds, before the body is read."""
    pairs = (("If-None-Match", "etag"), ("If-Modified-Since", "last-modified"))
    asked = reply.request.headers
    same = any(one in asked and asked[one] == reply.headers.get(told) for one, told in pairs)
    return same or reply.status_code == httpx.codes.NOT_MODIFIED


def _check(reply: httpx.Response) -> None:
    code = reply.status_code
    status = f"HTTP {code} {httpx.codes.get_reason_phrase(code)}".strip()
    if code in (404, 410):
        raise FileNotFoundError(status)
    if code not in (200, 203, 206, 304):
        told = reply.headers.get("retry-after", "").strip()
        wait = float(told) if told.isdecimal() else max(0, _seconds(told) - time.time())
        status += f", retry after {wait:.0f} s" if wait else ""
        raise FeedError(status, status=code, passing=code in _PASSING, retry_after=wait)


def _save(reply: httpx.Response, stream: IO[bytes]) -> None:
    """httpx would unpack a gzip stream that was cut short without a word."""
    stream.seek(0)
    stream.truncate()
    packed = "gzip" in reply.headers.get("content-encoding", "")
    with tempfile.SpooledTemporaryFile(2**24) as raw:
        sink = Sink(raw if packed else stream)
        for chunk in reply.iter_raw():
            sink.write(chunk)
        if packed:
            raw.seek(0)
            sink = Sink(stream)
            with gzip.open(raw) as unpacked:
                while chunk := unpacked.read(2**20):
                    sink.write(chunk)


def _seconds(date: str | None) -> float:
    try:
        return parsedate_to_datetime(date or "").timestamp()
    except ValueError:
        return 0
