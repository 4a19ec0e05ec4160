"""One stage at a time, without Prefect: each command calls its stage's plain function."""

from datetime import datetime
from typing import Annotated

import typer

from currentcast.cli.options import At, Every, RegionFile, time_option
from currentcast.core.errors import InputError
lazy from currentcast.cli.tables import print_scores
lazy from currentcast.flows import cycle as cycles
lazy from currentcast.store.catalogue import HINDCAST, SCORES
lazy from currentcast.store.scores import merged_scores, recent_scores
lazy from currentcast.tasks.fill import stage as filling
lazy from currentcast.tasks.forecast import stage as forecasting
lazy from currentcast.tasks.housekeeping.stage import tidy
lazy from currentcast.tasks.ingest.runs import ingest_runs
lazy from currentcast.tasks.ingest.totals import ingest_totals
lazy from currentcast.tasks.monitor import stage as monitoring
lazy from currentcast.tasks.monitor.alerts import send_test_alert
lazy from currentcast.tasks.monitor.drift import prepare_drift
lazy from currentcast.tasks.publish.latest import publish_latest
lazy from currentcast.tasks.publish.pages import hindcast_pages
lazy from currentcast.tasks.publish.site import write_pages
lazy from currentcast.tasks.qc.stage import check_radar
lazy from currentcast.tasks.replay import hindcast as hindcasting
lazy from currentcast.tasks.shared.context import StageContext, to_hour
lazy from currentcast.tasks.train import stage as training
lazy from currentcast.tasks.verify import stage as scoring
lazy from currentcast.tasks.waves.ingest import ingest_waves

app = typer.Typer()


@app.command()
def ingest(region: RegionFile, at: At = None) -> None:
    """Take in every new or changed file, with quality control."""
    if unusable := ingest_everything(StageContext.of(region, at)):
        raise InputError(f"no usable file for {' or '.join(unusable)}; the warnings above say why")


def ingest_everything(context: StageContext) -> list[str]:
    return _ingest_currents(context) + (ingest_waves(context) if context.region.waves else [])


def _ingest_currents(context: StageContext) -> list[str]:
    """Returns the sources that never gave anything; of radials and totals, one is enough."""
    if (radar := context.region.radar) is None:
        return []
    usable = ingest_totals(context) | check_radar(context)
    sources = [name for name in ("totals", "radials") if getattr(radar, name) and not usable]
    return sources + ingest_runs(context)


@app.command()
def fill(region: RegionFile, at: At = None) -> None:
    """Fill the gaps in all stored totals."""
    filling.fill(StageContext.of(region, at))


@app.command()
def train(region: RegionFile, at: At = None) -> None:
    """Train a model; it is promoted if it is the first, or beats the champion."""
    training.train(context := StageContext.of(region, at))
    prepare_drift(context)


@app.command()
def forecast(region: RegionFile, at: At = None) -> None:
    """Issue a 72-hour forecast."""
    forecasting.forecast(context := StageContext.of(region, at))
    publish_latest(context)


@app.command()
def verify(region: RegionFile, at: At = None) -> None:
    """Score the issued forecasts against the measurements."""
    scoring.verify(context := StageContext.of(region, at))
    print_scores(recent_scores(context.outputs.snapshot()), simulated=context.region.simulated)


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
    _ingest_currents(context := StageContext.of(region, train_end, reading=True))
    filling.fill(context)
    result = hindcasting.hindcast(context, every, to)
    pages = hindcast_pages(context.region, result.model, result.sums, result.perfect)
    print(f"skill pages: {write_pages(context.inputs, HINDCAST, pages)}")
    print_scores(result.sums, simulated=context.region.simulated)


@app.command()
def backfill(
    region: RegionFile,
    start: Annotated[datetime, time_option("--from", "The first cycle.")],
    end: Annotated[datetime, time_option("--to", "The last cycle.")],
    every: Every = 6,
) -> None:
    """Replay past cycles with retraining and monitoring, apart from the live results."""
    _ingest_currents(context := StageContext.of(region, end, replay=True))
    filling.fill(context)
    cycles.backfill(context, to_hour(start), every)
    replay = context.outputs.snapshot()
    print_scores(merged_scores(replay, replay.entries(SCORES)), simulated=context.region.simulated)


@app.command()
def housekeeping(
    region: RegionFile,
    force: Annotated[bool, typer.Option("--force", help="Make a sweep that was refused.")] = False,
) -> None:
    """Check a slice of the store, join small partitions, and remove those long superseded."""
    tidy(StageContext.of(region), force=force)
