"""The embedded Prefect server."""

import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_SERVER_API_AUTH_STRING,
    temporary_settings,
)

from currentcast.core.errors import CurrentcastError
from currentcast.tasks.monitor.failures import private_folder

START_S = 180
_SETTINGS = frozendict(
    PREFECT_SERVER_UI_API_URL="/api",
    PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE="prefect.server.concurrency.lease_storage.filesystem",
)


def credentials() -> tuple[str, str]:
    """The server's `user:password`, and where an operator finds it."""
    if given := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
        return given, "PREFECT_SERVER_API_AUTH_STRING"
    if not (file := private_folder() / "password").exists() or not file.read_text().strip():
        file.touch(0o600)
        file.write_text(f"admin:{secrets.token_urlsafe(24)}\n")
    return file.read_text().strip(), str(file)


@contextmanager
def own_server(port: int, password: str) -> Iterator[str]:
    """A Prefect server on loopback, started again if it dies. A taken port gives way."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    api, stopping = f"http://127.0.0.1:{port}/api", threading.Event()
    command = [sys.executable, "-P", "-m", "currentcast.flows.local_api", str(port)]
    own = {"PREFECT_API_URL": api, "PREFECT_SERVER_API_AUTH_STRING": password}

    def start() -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            env={**_SETTINGS, **os.environ, **own},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C must reach the runner first, which needs it to stop
        )

    server = start()

    def keep_alive() -> None:
        nonlocal server
        while not stopping.wait(5):
            if server.poll() is not None:
                server = start()

    keeper = threading.Thread(target=keep_alive, daemon=True)
    try:
        _wait_for(api, server)
        keeper.start()
        yield api
    finally:
        stopping.set()
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()


@contextmanager
def closed_temporary_server() -> Iterator[None]:
    """Give a password to the server that Prefect starts for a run when no other is set."""
    password = f"run:{secrets.token_urlsafe(24)}"
    closed = (
        [] if PREFECT_API_URL.value() else [PREFECT_SERVER_API_AUTH_STRING, PREFECT_API_AUTH_STRING]
    )
    with temporary_settings(dict.fromkeys(closed, password)):
        yield


def _wait_for(api: str, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_S
    while server.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(f"{api}/health", trust_env=False).raise_for_status()
        except httpx.HTTPError:
            time.sleep(0.5)
        else:
            return
    raise CurrentcastError("the Prefect server did not start; `prefect server start` shows why")
