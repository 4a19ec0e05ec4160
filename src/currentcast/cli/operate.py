"""Commands that run flows."""

import os
from typing import Annotated

import typer

from currentcast.cli.options import At, RegionFile

app = typer.Typer()


def quiet_prefect() -> None:
    """Leave Prefect's own account of each task, and its tracebacks, to its UI."""
    import logging

    import currentcast.tasks  # noqa: F401  (first, as it turns Prefect's telemetry off)

    if not os.environ.get("CURRENTCAST_DEBUG"):
        import prefect.main  # noqa: F401  (sets up the handlers)

        for logger in (logging.getLogger(), logging.getLogger("prefect")):
            for handler in logger.handlers:
                if handler.name == "console":
                    handler.setFormatter(logging.Formatter("%(message)s"))
                    handler.addFilter(lambda record: record.funcName == "tell")


@app.command()
def run(region: RegionFile, at: At = None) -> None:
    """Run one whole cycle as a Prefect flow."""
    from currentcast.config import load_region

    settings = load_region(region)
    settings.open_store().snapshot()  # a wrong setting should not wait for a server to start
    quiet_prefect()
    from currentcast.flows.definition import as_parameter

    try:
        if settings.radar:
            from currentcast.flows.cycle import cycle

            cycle(as_parameter(region), at)
    finally:
        if settings.waves:
            from currentcast.flows.waves import waves

            waves(as_parameter(region), at)


@app.command()
def serve(
    regions: Annotated[list[str], typer.Argument(metavar="REGION...")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the embedded server.")] = 4200,
) -> None:
    """Run the schedules, with an embedded Prefect server unless PREFECT_API_URL is set."""
    from currentcast.flows.serving import serve_regions

    serve_regions(regions, port)
