"""SFTP, with a password in the URL or else the user's SSH keys."""

import logging
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import paramiko

from currentcast.core.errors import FeedError
from currentcast.feeds.protocols import server
from currentcast.feeds.protocols.ftp import path_of
from currentcast.feeds.protocols.server import Item, Reply, Server, Sink, check_whole

FIRST_KEYS = "~/.local/state/currentcast/known_hosts"
_FAULTS = (OSError, EOFError, paramiko.SSHException, paramiko.SFTPError)

logging.getLogger("paramiko").setLevel(logging.CRITICAL)  # its thread logs what we report anyway


class Sftp(Server):
    parallel = False
    _ssh: paramiko.SSHClient | None = None
    _session: paramiko.SFTPClient | None = None

    def stat(self, url: str) -> Item:
        return self._ask(lambda sftp: _stat(sftp, path_of(url)))

    def ls(self, url: str) -> list[Item]:
        def listing(sftp: paramiko.SFTPClient) -> list[Item]:
            items = []
            for one in sftp.listdir_attr(folder := path_of(url)):
                with suppress(FileNotFoundError):
                    linked = stat.S_ISLNK(one.st_mode or 0)
                    path = f"{folder}/{one.filename}"
                    items.append(_stat(sftp, path) if linked else _item(one.filename, one))
            return items

        return self._ask(listing)

    def get(self, url: str, target: Path, validator: str = "") -> Reply:
        def fetch(sftp: paramiko.SFTPClient) -> Reply:
            before = _stat(sftp, path := path_of(url))
            with target.open("wb") as stream:
                sftp.getfo(path, sink := Sink(stream), max_concurrent_prefetch_requests=64)
            check_whole(before, sink.size, _stat(sftp, path))
            return Reply(modified=before.modified)

        return self._ask(fetch)

    def close(self) -> None:
        if self._ssh:
            self._ssh.close()
        self._ssh = self._session = None

    def _ask[T](self, request: Callable[[paramiko.SFTPClient], T]) -> T:
        def once() -> T:
            try:
                return request(self._session or self._connect())
            except FileNotFoundError:
                raise
            except Exception as error:
                self.close()
                if isinstance(error, paramiko.BadHostKeyException):
                    known = f"~/.ssh/known_hosts or {FIRST_KEYS}"
                    raise FeedError(f"its host key is not the one in {known}") from None
                if isinstance(error, paramiko.AuthenticationException):
                    raise FeedError(f"SFTP: {error}") from None
                raise

        return self.patience.ask(once, _FAULTS)

    def _connect(self) -> paramiko.SFTPClient:
        url, wait = urlsplit(self.url), server.TIMEOUT_S
        ssh = self._ssh = paramiko.SSHClient()
        ssh.load_system_host_keys()
        (seen := Path(FIRST_KEYS).expanduser()).parent.mkdir(parents=True, exist_ok=True)
        seen.touch()
        ssh.load_host_keys(str(seen))  # where the policy then keeps a new host's key
        ssh.set_missing_host_key_policy(paramiko.AutoAddPolicy())
        ssh.connect(
            url.hostname or "",
            url.port or 22,
            url.username and unquote(url.username),
            url.password and unquote(url.password),
            allow_agent=not url.password,
            look_for_keys=not url.password,
            timeout=wait,
            banner_timeout=wait,
            auth_timeout=wait,
        )
        channel = ssh.get_transport().open_session(timeout=wait)
        channel.settimeout(wait)
        channel.invoke_subsystem("sftp")
        self._session = paramiko.SFTPClient(channel)
        return self._session


def _stat(sftp: paramiko.SFTPClient, path: str) -> Item:
    return _item(path.rpartition("/")[2], sftp.stat(path))


def _item(name: str, facts: paramiko.SFTPAttributes) -> Item:
    size, modified = facts.st_size or 0, facts.st_mtime or 0
    folder = stat.S_ISDIR(facts.st_mode or 0)
    return Item(name, folder, size, f"{size} {modified}", modified, modified)
