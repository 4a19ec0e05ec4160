"""The schedules of one or many regions, served from this process."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import cast
from uuid import UUID

from prefect import get_client, serve
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_UI_URL,
    temporary_settings,
)
from prefect.types.entrypoint import EntrypointType

from currentcast.config.loading import load_region
from currentcast.core.errors import InputError
from currentcast.core.files import redact
from currentcast.flows.definition import HOURLY, as_parameter
from currentcast.flows.schedules import scheduled_flows
from currentcast.flows.server import credentials, own_server
from currentcast.tasks.artifacts import slug
from currentcast.tasks.monitor.failures import private_folder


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
            password, where = credentials()
            api = stack.enter_context(own_server(port, password))
            stack.enter_context(
                temporary_settings({PREFECT_API_URL: api, PREFECT_API_AUTH_STRING: password})
            )
            print(f"The user and password are in {where}", flush=True)
        # Prefect puts a run's working folder on the import path, and this one may be anybody's.
        os.environ["PREFECT_HOME"] = str(private_folder().parent.absolute())
        os.chdir("/")
        ui = PREFECT_UI_URL.value() or PREFECT_API_URL.value().removesuffix("/api")
        print(f"Prefect UI: {redact(ui)}", flush=True)
        for deployment in scheduled:
            if deployment.flow_name in HOURLY:  # catch up now, not at the next scheduled time
                with get_client(sync_client=True) as client:
                    client.create_flow_run_from_deployment(cast(UUID, deployment.apply()))
            print(f"scheduled: {deployment.flow_name}/{deployment.name}", flush=True)
        serve(*scheduled, print_starting_message=False)
