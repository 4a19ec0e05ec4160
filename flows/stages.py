"""One flow for each stage, to run by hand or on a schedule of its own."""

from datetime import datetime

from currentcast.flows.definition import region_flow
from currentcast.flows.history import forget_old_runs
from currentcast.tasks.fill.task import fill
from currentcast.tasks.forecast import task as forecasting
from currentcast.tasks.housekeeping.task import tidy
from currentcast.tasks.ingest.task import ingest_runs, ingest_totals
from currentcast.tasks.monitor import task as monitoring
from currentcast.tasks.publish.task import publish_latest
from currentcast.tasks.qc.task import check_radar
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.train.task import train
from currentcast.tasks.verify import task as verifying
lazy from currentcast.tasks.waves.task import ingest_waves


@region_flow("radar_qc", minutes=12 * 60)
def radar_qc(region_file: str, at: datetime | None = None) -> None:
    """Take in new radar files, check them and combine them into totals."""
    context = StageContext.of(region_file, at)
    ingest_totals(context)
    check_radar(context)


@region_flow("gap_fill", minutes=12 * 60)
def gap_fill(region_file: str, at: datetime | None = None) -> None:
    """Fill the gaps in the stored totals."""
    fill(StageContext.of(region_file, at))


@region_flow("retrain", minutes=6 * 60)
def retrain(region_file: str, at: datetime | None = None) -> None:
    """Train a challenger and decide on its promotion."""
    context = StageContext.of(region_file, at)
    train(context)
    monitoring.prepare_drift(context)


@region_flow("forecast", minutes=60)
def forecast(region_file: str, at: datetime | None = None) -> None:
    """Take in new wind, issue a forecast and hand it over."""
    context = StageContext.of(region_file, at)
    ingest_runs(context, recent=True)
    forecasting.forecast(context)
    publish_latest(context)


@region_flow("verify", minutes=6 * 60)
def verify(region_file: str, at: datetime | None = None) -> None:
    """Score the forecasts against the measurements so far."""
    verifying.verify(StageContext.of(region_file, at))


@region_flow("monitor", minutes=30)
def monitor(region_file: str, at: datetime | None = None) -> None:
    """Fire, resolve and deliver alerts."""
    monitoring.monitor(StageContext.of(region_file, at))


@region_flow("housekeeping", minutes=12 * 60)
def housekeeping(region_file: str, at: datetime | None = None) -> None:
    """Look through all inputs, however old, and tidy the store."""
    context = StageContext.of(region_file, at)
    try:
        ingest_totals(context)
        check_radar(context)
        ingest_runs(context)
        if context.region.waves:
            ingest_waves(context)
    finally:
        forget_old_runs(context, return_state=True)  # its failure must not stop the store's upkeep
        tidy(context)
