"""The schedules of one or many regions, served from this process."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import cast
from uuid import UUID

import httpx
from prefect import get_client, serve
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.settings import PREFECT_API_URL, PREFECT_UI_URL, temporary_settings
from prefect.types.entrypoint import EntrypointType

from currentcast.config import load_region
from currentcast.errors import CurrentcastError, InputError
from currentcast.files import redact
from currentcast.flows.definition import as_parameter
from currentcast.flows.schedules import scheduled_flows
from currentcast.tasks.artifacts import slug

START_S = 180
HOURLY = ("cycle", "waves")
_PREFECT = """
import runpy, currentcast.parallel
currentcast.parallel.end_with_parent()
runpy.run_module("prefect", run_name="__main__")
"""


def deployments(region_files: Sequence[str]) -> list[RunnerDeployment]:
    """Each run gets a process of its own and takes no lock, so none can stop another."""
    served: dict[tuple[str, str], RunnerDeployment] = {}
    for file in map(as_parameter, region_files):
        region = load_region(file)
        for flow, cron in scheduled_flows(region):
            if (key := (flow.name, slug(region.name))) in served:
                raise InputError(f"{file}: another region is also named '{region.name}'")
            served[key] = RunnerDeployment.from_flow(
                flow,
                slug(region.name),
                schedules=[CronSchedule(cron=cron, timezone="UTC")],
                parameters={"region_file": file},
                tags=["currentcast", slug(region.name)],
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
    return list(served.values())


def serve_regions(region_files: Sequence[str], port: int) -> None:
    """Run the schedules until SIGTERM or Ctrl-C."""
    # Prefect takes this over once it runs; until then the server must be stopped too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    scheduled = deployments(region_files)
    with ExitStack() as stack:
        if not PREFECT_API_URL.value():
            api = stack.enter_context(own_server(port))
            stack.enter_context(temporary_settings({PREFECT_API_URL: api}))
        ui = PREFECT_UI_URL.value() or PREFECT_API_URL.value().removesuffix("/api")
        print(f"Prefect UI: {redact(ui)}", flush=True)
        for deployment in scheduled:
            if deployment.flow_name in HOURLY:  # catch up now, not at the next scheduled time
                with get_client(sync_client=True) as client:
                    client.create_flow_run_from_deployment(cast(UUID, deployment.apply()))
            print(f"scheduled: {deployment.flow_name}/{deployment.name}", flush=True)
        serve(*scheduled, print_starting_message=False)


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
