"""Arguments that several commands share."""

from datetime import datetime
from typing import Annotated, Any

import typer


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"'{text}' is not a time like 2024-03-01T06:00") from None


def time_option(name: str, help: str) -> Any:
    return typer.Option(name, parser=_time, metavar="TIME", help=help)


RegionFile = Annotated[
    str, typer.Argument(metavar="REGION", help="A region.toml or its folder; a path or a URL.")
]
At = Annotated[datetime | None, time_option("--at", "Act as of this time. Default: now.")]
Every = Annotated[int, typer.Option(min=1, help="Hours between issue times, from 00 UTC.")]
Replay = Annotated[bool, typer.Option("--replay", help="Show the last backfill's results.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
