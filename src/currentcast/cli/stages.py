"""One stage at a time, without Prefect: each command calls a function and prints."""

from datetime import datetime
from typing import Annotated

import typer

from currentcast.cli.options import At, Every, RegionFile, time_option
from currentcast.core.errors import InputError
lazy from currentcast.api.region import open_region
lazy from currentcast.cli.tables import print_scores
lazy from currentcast.tasks.housekeeping.stage import tidy
lazy from currentcast.tasks.monitor import stage as monitoring
lazy from currentcast.tasks.monitor.alerts import send_test_alert
lazy from currentcast.tasks.shared.context import StageContext

app = typer.Typer()


@app.command()
def ingest(region: RegionFile, at: At = None) -> None:
    """Take in every new or changed file, with quality control."""
    open_region(region).ingest(at)


@app.command()
def fill(region: RegionFile, at: At = None) -> None:
    """Fill the gaps in all stored totals."""
    open_region(region).fill(at)


@app.command()
def train(region: RegionFile, at: At = None) -> None:
    """Train a model; it is promoted if it is the first, or beats the champion."""
    open_region(region).train(at)


@app.command()
def forecast(region: RegionFile, at: At = None) -> None:
    """Issue a 72-hour forecast."""
    open_region(region).issue(at)


@app.command()
def verify(region: RegionFile, at: At = None) -> None:
    """Score the issued forecasts against the measurements."""
    print_scores(open_region(region).score(at))


@app.command()
def monitor(
    region: RegionFile,
    at: At = None,
    test_alert: Annotated[
        bool, typer.Option("--test-alert", help="Only send a test to each URL.")
    ] = False,
) -> None:
    """Check skill, sites and inputs; fire, resolve and deliver alerts."""
    if not test_alert:
        monitoring.monitor(StageContext.of(region, at))
    elif problems := send_test_alert(StageContext.of(region)):
        raise InputError("; ".join(problems))
    else:
        print("a test alert and its all-clear went to every URL")


@app.command()
def hindcast(
    region: RegionFile,
    train_end: Annotated[datetime, time_option("--train-end", "Train before it, score after it.")],
    every: Every = 6,
    to: Annotated[str | None, typer.Option(metavar="OUT.nc", help="Keep the forecasts.")] = None,
) -> None:
    """Train on the past, forecast what followed with every method, and print the scores."""
    scores = open_region(region).hindcast(train_end, every, to)
    print(f"skill pages: {scores.pages}")
    print_scores(scores)


@app.command()
def backfill(
    region: RegionFile,
    start: Annotated[datetime, time_option("--from", "The first cycle.")],
    end: Annotated[datetime, time_option("--to", "The last cycle.")],
    every: Every = 6,
) -> None:
    """Replay past cycles with retraining and monitoring, apart from the live results."""
    print_scores(open_region(region).backfill(start, end, every))


@app.command()
def housekeeping(
    region: RegionFile,
    force: Annotated[bool, typer.Option("--force", help="Make a sweep that was refused.")] = False,
) -> None:
    """Check a slice of the store, join small partitions, and remove those long superseded."""
    tidy(StageContext.of(region), force=force)
