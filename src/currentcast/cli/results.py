"""Commands that only read the store. None imports Prefect."""

import json
from datetime import datetime
from typing import Annotated

import typer

from currentcast.cli.options import At, Json, RegionFile, Replay, time_option

app = typer.Typer()


@app.command()
def export(
    region: RegionFile,
    product: Annotated[
        str, typer.Argument(help="totals, filled, wind, roms, forecast, scores, alerts or waves.")
    ],
    to: Annotated[str, typer.Option(metavar="OUT", help="Ends in .csv, .nc, .zarr or .geojson.")],
    issue: Annotated[
        datetime | None, time_option("--issue", "Default: the latest forecast.")
    ] = None,
    start: Annotated[datetime | None, time_option("--since", "The first day.")] = None,
    end: Annotated[datetime | None, time_option("--until", "The last day.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Keep vectors that failed QC.")] = False,
    replay: Replay = False,
) -> None:
    """Write a product to a file."""
    from currentcast.config import load_region
    from currentcast.core.files import redact
    from currentcast.pipeline.exporting import export_product

    export_product(
        load_region(region),
        product,
        to,
        issue=issue,
        start=start,
        end=end,
        failed=failed,
        replay=replay,
    )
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
    from currentcast.moment import Moment
    from currentcast.pipeline.status import status

    facts = status(Moment.of(region, at))
    if metrics:
        from currentcast.core.files import write_atomically
        from currentcast.monitor.metrics import prometheus_text

        write_atomically(metrics, prometheus_text(facts))
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        print(f"{facts['region']}: {'healthy' if facts['healthy'] else 'UNHEALTHY'}")
        for name, dated in (facts["newest"] | facts["sites"] | {"model": facts["model"]}).items():
            age = (
                f"{dated['time']}, {dated['age_hours']} h ago"
                if dated and dated["time"]
                else "none"
            )
            print(f"  {name:<9} {age}")
        for alert in facts["alerts"]:
            print(f"{alert['kind']}: {alert['message']}")
    raise typer.Exit(0 if facts["healthy"] else 1)


@app.command()
def report(
    region: RegionFile,
    to: Annotated[str, typer.Option(metavar="DIR", help="Where to write the site.")] = "site",
    at: At = None,
    replay: Replay = False,
) -> None:
    """Write the status site, which starts at index.html."""
    from currentcast.core.files import redact, write_atomically
    from currentcast.moment import Moment
    from currentcast.report.site import build_site

    moment = Moment.of(region, at, replay=replay)
    for name, content in build_site(moment.region, moment.outputs, moment.at).items():
        write_atomically(f"{to}/{name}", content)
    print(f"wrote {redact(to)}/index.html")


@app.command()
def audit(
    region: RegionFile,
    issue: Annotated[datetime | None, time_option("--issue", "Default: the latest.")] = None,
) -> None:
    """Recompute a forecast from its recorded model and inputs; exit 1 if it differs."""
    from currentcast.moment import Moment
    from currentcast.pipeline.audit import TOLERANCE, audit

    moment = Moment.of(region, issue)
    result = audit(moment.outputs.snapshot(), moment.key if issue else None)
    print(f"forecast of {result.issue}:00 UTC")
    for name in ("model", "code_version", "settings"):
        print(f"  {name}: {result.recorded[name]}")
    print(f"  inputs revised since: {', '.join(result.revised) or 'none'}")
    same = result.difference <= TOLERANCE
    print(f"{'reproduced' if same else 'DIFFERS'}: greatest difference {result.difference:.1e} m/s")
    raise typer.Exit(0 if same else 1)
