"""The command that tells where something drifts."""

from datetime import datetime
from typing import Annotated

import typer

from currentcast.cli.options import RegionFile, time_option
lazy from currentcast.core.files import redact
lazy from currentcast.tasks.publish import tracking
lazy from currentcast.tracks.summary import clock, outcomes

app = typer.Typer()


def _position(text: str) -> tuple[float, float]:
    try:
        lat, lon = map(float, text.split(","))
    except ValueError:
        message = f"'{text}' is not a latitude and a longitude like 45.45,13.25"
        raise typer.BadParameter(message, param_hint="--from") from None
    return lat, lon


@app.command()
def track(
    region: RegionFile,
    starts: Annotated[
        list[str], typer.Option("--from", metavar="LAT,LON", help="In degrees. May be repeated.")
    ],
    start: Annotated[datetime, time_option("--start", "Up to 48 hours before the issue.")],
    hours: Annotated[int, typer.Option(help="How long it drifts; negative to trace it back.")],
    to: Annotated[str, typer.Option(metavar="OUT", help="Ends in .csv, .nc, .geojson or .html.")],
    at: Annotated[
        datetime | None, time_option("--at", "Use the newest forecast up to then. Default: now.")
    ] = None,
    windage: Annotated[float, typer.Option(help="The share of the wind to add, such as 0.03.")] = 0,
    members: Annotated[
        int | None, typer.Option(help="Paths from each start. Default: 128.")
    ] = None,
) -> None:
    """Tell where something will drift, or where it came from, with 50% and 90% search areas."""
    count = tracking.MEMBERS if members is None else members
    places = list(map(_position, starts))
    tracks = tracking.track(
        region, places, start, hours, at=at, windage=windage, members=count, to=to
    )
    issue, simulated = tracks.attrs["issue_time"], " (simulated)" * tracks.attrs["simulated"]
    print(f"{clock(tracks['time'].values[-1])}, by the forecast of {issue}{simulated}")
    for number, outcome in enumerate(outcomes(tracks.isel(time=[-1]))[0]):
        print(f"start {number}: {outcome}")
    print(f"wrote {redact(to)}")
