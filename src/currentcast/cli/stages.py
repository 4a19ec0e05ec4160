"""One stage at a time, with no Prefect server: each command calls its task's plain function."""

from datetime import datetime
from typing import Annotated

import typer

from currentcast.cli.options import At, Every, RegionFile, time_option
from currentcast.cli.tables import print_scores
from currentcast.core.errors import InputError

app = typer.Typer()


@app.command()
def ingest(region: RegionFile, at: At = None) -> None:
    """Take in every new or changed file, with quality control."""
    if barren := _ingest(region, at):
        raise InputError(f"no usable file for {' or '.join(barren)}; the warnings above say why")


def _ingest(region: str, at: datetime | None, *, waves: bool = True) -> list[str]:
    """Returns the sources that never gave anything; of radials and totals, one is enough."""
    from currentcast.config import load_region
    from currentcast.tasks.ingest import ingest_radar, ingest_runs

    radar = ingest_radar.fn(region, at)
    outcomes = radar * all(outcome.barren for outcome in radar) + ingest_runs.fn(region, at)
    if waves and load_region(region).waves:
        from currentcast.tasks.waves import ingest_waves

        outcomes += ingest_waves.fn(region, at)
    return [outcome.source for outcome in outcomes if outcome.barren]


@app.command()
def fill(region: RegionFile, at: At = None) -> None:
    """Fill the gaps in all stored totals."""
    from currentcast.tasks.fill import fill

    fill.fn(region, at)


@app.command()
def train(region: RegionFile, at: At = None) -> None:
    """Train a model; it is promoted if it is the first, or beats the champion."""
    from currentcast.tasks.train import train

    train.fn(region, at)


@app.command()
def forecast(region: RegionFile, at: At = None) -> None:
    """Issue a 72-hour forecast."""
    from currentcast.tasks.forecast import forecast
    from currentcast.tasks.publish import hand_over

    forecast.fn(region, at)
    hand_over.fn(region, at)


@app.command()
def verify(region: RegionFile, at: At = None) -> None:
    """Score the issued forecasts against the measurements."""
    from currentcast.tasks.verify import verify

    verify.fn(region, at)
    _print_recent(region, replay=False)


def _print_recent(region_file: str, *, replay: bool) -> None:
    from currentcast.config import load_region
    from currentcast.store.scores import merged_scores, recent_scores

    region = load_region(region_file)
    snapshot = region.open_store(replay=replay).snapshot()
    sums = (
        merged_scores(snapshot, snapshot.entries("scores")) if replay else recent_scores(snapshot)
    )
    print_scores(sums, simulated=region.simulated)


@app.command()
def monitor(region: RegionFile, at: At = None) -> None:
    """Check skill, sites and inputs; fire, resolve and deliver alerts."""
    from currentcast.tasks.monitor import monitor

    monitor.fn(region, at)


@app.command()
def hindcast(
    region: RegionFile,
    train_end: Annotated[datetime, time_option("--train-end", "Train before it, score after it.")],
    every: Every = 6,
    to: Annotated[str | None, typer.Option(metavar="OUT.nc", help="Keep the forecasts.")] = None,
) -> None:
    """Train on the past, forecast what followed with every method, and print the scores."""
    from currentcast.config import load_region
    from currentcast.tasks.hindcast import hindcast

    _ingest(region, None, waves=False)
    fill(region)
    result = hindcast.fn(region, train_end, every, to)
    print_scores(result.sums, simulated=load_region(region).simulated)


@app.command()
def backfill(
    region: RegionFile,
    start: Annotated[datetime, time_option("--from", "The first cycle.")],
    end: Annotated[datetime, time_option("--to", "The last cycle.")],
    every: Every = 6,
) -> None:
    """Replay past cycles with retraining and monitoring, apart from the live results."""
    from currentcast.tasks.backfill import backfill

    _ingest(region, None, waves=False)
    fill(region)
    backfill.fn(region, start, end, every)
    _print_recent(region, replay=True)


@app.command()
def housekeeping(region: RegionFile) -> None:
    """Join small partitions, and remove those that were superseded over a day ago."""
    from currentcast.tasks.housekeeping import tidy

    tidy.fn(region)
