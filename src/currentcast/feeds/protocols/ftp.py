"""FTP, and FTP over TLS as `ftps://`."""

import ftplib
import ssl
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote, urlsplit

from currentcast.core.errors import FeedError
from currentcast.feeds.protocols import server
from currentcast.feeds.protocols.server import Item, Reply, Server, Sink, check_whole


class Ftp(Server):
    parallel = False
    _session: ftplib.FTP | None = None

    def stat(self, url: str) -> Item:
        return self._ask(lambda ftp: _stat(ftp, path_of(url)))

    def ls(self, url: str) -> list[Item]:
        return self._ask(lambda ftp: _list(ftp, path_of(url)))

    def get(self, url: str, target: Path, validator: str = "") -> Reply:
        def fetch(ftp: ftplib.FTP) -> Reply:
            before = _stat(ftp, path := path_of(url))
            with target.open("wb") as stream:
                try:
                    ftp.retrbinary(f"RETR {path}", (sink := Sink(stream)).write, 2**16)
                except ftplib.error_perm as error:
                    raise FeedError(f"FTP {error}", status=550) from None
            check_whole(before, sink.size, _stat(ftp, path))
            return Reply(modified=before.modified)

        return self._ask(fetch)

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session = None

    def _ask[T](self, request: Callable[[ftplib.FTP], T]) -> T:
        def once() -> T:
            try:
                return request(self._session or self._connect())
            except FileNotFoundError:
                raise
            except Exception as error:
                self.close()  # a reply may still be on its way
                if isinstance(error, ftplib.error_perm):
                    raise FeedError(f"FTP {error}") from None
                raise

        return self.patience.ask(once, ftplib.all_errors)

    def _connect(self) -> ftplib.FTP:
        url = urlsplit(self.url)
        secure = url.scheme == "ftps"
        ftp = ftplib.FTP_TLS(context=ssl.create_default_context()) if secure else ftplib.FTP()
        self._session = ftp
        ftp.connect(url.hostname or "", url.port or 21, server.TIMEOUT_S)
        ftp.login(unquote(url.username or ""), unquote(url.password or ""))
        if isinstance(ftp, ftplib.FTP_TLS):
            ftp.prot_p()
        return ftp


def path_of(url: str) -> str:
    """The path as typed: `?` and `#` are part of a name here."""
    return "/" + url.partition("://")[2].partition("/")[2].rstrip("/")


def _list(ftp: ftplib.FTP, folder: str) -> list[Item]:
    try:
        ftp.cwd(folder)
    except ftplib.error_perm as error:
        raise FileNotFoundError(f"FTP {error}") from None
    try:
        listed = [one for one in ftp.mlsd() if one[1].get("type") not in ("cdir", "pdir")]
    except ftplib.error_perm:  # LIST has no seconds and no zone, so each file is asked
        listed = [(name.rpartition("/")[2], {}) for name in ftp.nlst()]
    items = []
    for name, facts in listed:
        with suppress(FileNotFoundError):
            if facts.get("type") == "dir":
                items.append(Item(name, folder=True))
            elif facts.get("type") == "file" and {"size", "modify"} <= facts.keys():
                items.append(_item(name, int(facts["size"]), facts["modify"]))
            else:
                items.append(_stat(ftp, f"{folder.rstrip('/')}/{name}"))
    return items


def _stat(ftp: ftplib.FTP, path: str) -> Item:
    name, stamp = path.rpartition("/")[2], ""
    try:
        ftp.voidcmd("TYPE I")
        size = ftp.size(path) or 0
    except ftplib.error_perm as error:
        with suppress(ftplib.error_perm):
            ftp.cwd(path)
            return Item(name, folder=True)
        raise FileNotFoundError(f"FTP {error}") from None
    with suppress(ftplib.error_perm):
        stamp = ftp.voidcmd(f"MDTM {path}").split()[-1]
    return _item(name, size, stamp)


def _item(name: str, size: int, stamp: str) -> Item:
    modified = 0.0
    with suppress(ValueError):
        modified = datetime.strptime(stamp[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
    return Item(name, False, size, f"{size} {stamp}", modified, modified)
