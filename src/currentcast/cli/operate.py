"""Commands that run flows."""

import logging
import os
from importlib import import_module
from typing import Annotated

import typer

from currentcast.cli.options import At, RegionFile
lazy from currentcast.flows import definition
lazy from currentcast.flows.cycle import cycle
lazy from currentcast.flows.server import closed_temporary_server
lazy from currentcast.flows.serving import serve_regions
lazy from currentcast.flows.waves import waves
lazy from currentcast.tasks.monitor.failures import telling_failure
lazy from currentcast.tasks.shared.context import StageContext

app = typer.Typer()


def quiet_prefect() -> None:
    """Leave Prefect's own account of each task, and its tracebacks, to its UI."""
    import_module("currentcast.flows")  # first, as it turns Prefect's telemetry off
    import_module("prefect.main")  # sets up the handlers
    for handler in logging.getLogger().handlers + logging.getLogger("prefect").handlers:
        if handler.name == "console" and not os.environ.get("CURRENTCAST_DEBUG"):
            handler.addFilter(lambda _: False)


@app.command()
def run(region: RegionFile, at: At = None) -> None:
    """Run one whole cycle as a Prefect flow."""
    # A wrong setting should not wait for a server to start.
    with telling_failure(region, "cycle", resolves=False):
        context = StageContext.of(region, at)
        context.inputs.snapshot()
    quiet_prefect()
    definition.OWN_PROCESS.set()
    with closed_temporary_server():
        try:
            if context.region.radar:
                cycle(definition.as_parameter(region), at)
        finally:
            if context.region.waves:
                waves(definition.as_parameter(region), at)


@app.command()
def serve(
    regions: Annotated[list[str], typer.Argument(metavar="REGION...")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the embedded server.")] = 4200,
) -> None:
    """Run the schedules, with an embedded Prefect server unless PREFECT_API_URL is set."""

    serve_regions(regions, port)
