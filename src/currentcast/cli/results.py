"""Commands that only read the store. None imports Prefect."""

import json
from datetime import datetime
from typing import Annotated

import typer

from currentcast.cli.options import At, Json, RegionFile, Replay, time_option
lazy from currentcast.api.region import open_region
lazy from currentcast.core.files import redact, write_atomically
lazy from currentcast.monitor.metrics import prometheus_text
lazy from currentcast.tasks.forecast.audit import audit as recompute
lazy from currentcast.tasks.publish.pages import build_site
lazy from currentcast.tasks.shared.context import StageContext
lazy from currentcast.tasks.shared.status import status as read_status

app = typer.Typer()


@app.command()
def export(
    region: RegionFile,
    product: Annotated[
        str,
        typer.Argument(
            help="totals, filled, analysis, wind, roms, forecast, forcing, ensemble, scores, "
            "alerts or waves."
        ),
    ],
    to: Annotated[str, typer.Option(metavar="OUT", help="Ends in .csv, .nc, .zarr or .geojson.")],
    issue: Annotated[
        datetime | None, time_option("--issue", "Default: the latest forecast.")
    ] = None,
    start: Annotated[datetime | None, time_option("--since", "The first day.")] = None,
    end: Annotated[datetime | None, time_option("--until", "The last day.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Keep vectors that failed QC.")] = False,
    members: Annotated[int | None, typer.Option(help="Of the ensemble. Default: 128.")] = None,
    replay: Replay = False,
) -> None:
    """Write a product to a file."""
    which = {"since": start, "until": end, "issue": issue, "failed": failed, "members": members}
    open_region(region).export(product, to, replay=replay, **which)
    print(f"wrote {redact(to)}")


@app.command()
def status(
    region: RegionFile,
    as_json: Json = False,
    metrics: Annotated[
        str | None, typer.Option(metavar="OUT.prom", help="Also write Prometheus metrics.")
    ] = None,
    at: At = None,
) -> None:
    """Show freshness and open alerts, from the store alone; exit 1 when unhealthy."""
    health = read_status(context := StageContext.of(region, at, reading=True))
    if metrics:
        write_atomically(metrics, prometheus_text(health))
    if as_json:
        print(json.dumps(health.to_json(), indent=2))
    else:
        print(f"{health.region}: {'healthy' if health.healthy else 'UNHEALTHY'}")
        trained = health.model.trained if health.model else None
        for name, time in (health.newest | health.sites | {"model": trained}).items():
            print(
                f"  {name:<9}", f"{time}:00:00Z, {health.age_hours(time)} h ago" if time else "none"
            )
        for alert in health.alerts:
            print(f"{alert.kind}: {alert.message_for(context.region.argument)}")
    raise typer.Exit(0 if health.healthy else 1)


@app.command()
def report(
    region: RegionFile,
    to: Annotated[str, typer.Option(metavar="DIR", help="Where to write the site.")] = "site",
    at: At = None,
    replay: Replay = False,
) -> None:
    """Write the status site, which starts at index.html."""
    for name, content in build_site(
        StageContext.of(region, at, replay=replay, reading=True)
    ).items():
        write_atomically(f"{to}/{name}", content)
    print(f"wrote {redact(to)}/index.html")


@app.command()
def audit(
    region: RegionFile,
    issue: Annotated[datetime | None, time_option("--issue", "Default: the latest.")] = None,
) -> None:
    """Recompute a forecast from its recorded model and inputs; exit 1 if it differs."""
    context = StageContext.of(region, issue, reading=True)
    result = recompute(context.outputs.snapshot(), context.at if issue else None)
    print(f"forecast of {result.issue}:00 UTC")
    for name, value in result.recorded.items():
        print(f"  {name}: {value}")
    print(f"  inputs revised since: {', '.join(result.revised) or 'none'}")
    verdict = "reproduced" if result.reproduced else "DIFFERS"
    print(f"{verdict}: greatest difference {result.difference:.1e} m/s")
    raise typer.Exit(0 if result.reproduced else 1)
