"""The embedded Prefect server."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from currentcast.core.errors import CurrentcastError

START_S = 180
_PREFECT = """
import runpy, currentcast.core.process
currentcast.core.process.become_helper()
runpy.run_module("prefect", run_name="__main__")
"""


@contextmanager
def own_server(port: int) -> Iterator[str]:
    """A Prefect server on loopback, started again if it dies. A taken port gives way."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    api, stopping = f"http://127.0.0.1:{port}/api", threading.Event()
    command = [sys.executable, "-c", _PREFECT, "server", "start", "--host", "127.0.0.1"]

    def start() -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [*command, "--port", str(port)],
            env=os.environ | {"PREFECT_API_URL": api},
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
