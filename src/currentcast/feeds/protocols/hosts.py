"""The server behind each URL."""

import threading

from currentcast.core.digests import digest
from currentcast.feeds.protocols.disk import Disk
from currentcast.feeds.protocols.server import Patience, Server
lazy from currentcast.feeds.protocols.ftp import Ftp
lazy from currentcast.feeds.protocols.http import Http
lazy from currentcast.feeds.protocols.sftp import Sftp

type Patiences = dict[str, Patience]  # by a digest of the host, which may be a secret


def is_fetched(url: str) -> bool:
    """Whether a file is copied here before it is read."""
    return url.startswith(("http://", "https://", "ftp://", "ftps://", "sftp://", "ssh://"))


def _origin(url: str) -> str:
    scheme, mark, rest = url.partition("://")
    return f"{scheme}://{rest.partition('/')[0].partition('?')[0]}" if mark else ""


class Hosts:
    """Keeps one connection to each. Sources that share `patience` wait once for a dead host."""

    def __init__(self, patience: Patiences | None = None) -> None:
        self._shared = {} if patience is None else patience
        self.patience: Patiences = {}  # with the hosts that were asked
        self._servers: dict[str, Server] = {}
        self._lock = threading.Lock()

    def server(self, url: str) -> Server:
        origin = _origin(url)
        with self._lock:
            if origin not in self._servers:
                key = digest(origin.partition("://")[2].rpartition("@")[2])
                patience = self.patience[key] = self._shared.setdefault(key, Patience())
                patience.failures = 0  # another source's login may have been refused
                self._servers[origin] = _kind(url)(origin, patience)
            return self._servers[origin]

    def close(self) -> None:
        for server in self._servers.values():
            server.close()


def _kind(url: str) -> type[Server]:
    if not is_fetched(url):
        return Disk
    if url.startswith("http"):
        return Http
    return Ftp if url.startswith("ftp") else Sftp
