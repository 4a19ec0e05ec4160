"""Commands that come before a region exists."""

import json
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from currentcast.cli.options import Json
from currentcast.core.errors import InputError
lazy from currentcast.cli.demo import run_demo
lazy from currentcast.config.loading import read_bounds, read_options
lazy from currentcast.core.files import write_atomically
lazy from currentcast.feeds.reading import at_hand
lazy from currentcast.feeds.recipes import recipe_lines
lazy from currentcast.formats.inspection import describe, write_csv
lazy from currentcast.formats.survey.draft import draft_region

app = typer.Typer()


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("demo"),
    days: Annotated[int, typer.Option(min=20, help="The length of the record.")] = 50,
    cells: Annotated[int | None, typer.Option(min=1, help="Default: the whole 2 km grid.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Simulate a region and run the whole chain through Prefect and Dask."""

    run_demo(folder, days=days, cells=cells, seed=seed)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE...", help="Files, folders or globs.")
    ] = None,
    wind: Annotated[
        str, typer.Option(metavar="RECIPE", help="gfs, hrrr, ecmwf or open-meteo.")
    ] = "",
    roms: Annotated[
        str, typer.Option(metavar="RECIPE", help="copernicus, or NOAA's cbofs, wcofs, ...")
    ] = "",
    totals: Annotated[
        str, typer.Option(metavar="RECIPE", help="As hfrnet:uswc_6km or eu-node:CALYPSO.")
    ] = "",
    bounds: Annotated[
        str, typer.Option(metavar="W,S,E,N", help="The part of --totals to take.")
    ] = "",
    mirror: Annotated[
        str,
        typer.Option(
            metavar="URL", envvar="CURRENTCAST_MIRROR", help="A server with the providers' paths."
        ),
    ] = "",
) -> None:
    """Write a commented region.toml that fits the files, with any feeds."""

    target = folder / "region.toml"
    if target.exists():
        raise InputError(f"{target} exists already; remove it or choose another folder")
    if not files and not totals:
        raise InputError("give some files, or a feed of currents with --totals")
    if totals.lower().startswith("hfrnet") and not bounds:
        raise InputError("HFRNet's grids span whole coasts; give --bounds WEST,SOUTH,EAST,NORTH")
    box = [f"bounds = {list(read_bounds(bounds))}"] if bounds else []

    def lines(source: str, choice: str, first: date | None) -> list[str]:
        recipe = recipe_lines(source, choice, mirror, datetime.now(UTC).date(), first)
        return recipe + box * (source == "totals")

    chosen = {"wind": wind, "roms": roms, "totals": totals}
    feeds = {source: partial(lines, source, name) for source, name in chosen.items() if name}
    write_atomically(target, draft_region(folder, files or [], feeds).encode())
    print(f"wrote {target}; next: currentcast ingest {target}")


@app.command()
def inspect(
    file: Annotated[str, typer.Argument(metavar="FILE")],
    as_json: Json = False,
    to: Annotated[str | None, typer.Option(metavar="OUT.csv", help="Write its values.")] = None,
    setting: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="What the file cannot tell: day_first=true."
        ),
    ] = None,
) -> None:
    """Show a file as it is read."""

    options = read_options(setting or [])
    with at_hand(file) as location:
        facts = describe(location, options)
        if to:
            write_csv(location, options, to)
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        grounds = facts.pop("grounds")
        print("\n".join(f"{name}: {value}" for name, value in facts.items()), "grounds:", sep="\n")
        for name, ground in grounds.items():
            words = "; ".join(ground) if isinstance(ground, list) else ground
            print(f"  {name}: {words or 'nothing'}")
