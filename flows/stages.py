"""One flow for each stage, to run by hand or on a schedule of its own."""

from datetime import datetime

from currentcast.flows.definition import region_flow
from currentcast.tasks import fill, ingest, publish, train
from currentcast.tasks import forecast as forecasting
from currentcast.tasks import housekeeping as tidying
from currentcast.tasks import monitor as monitoring
from currentcast.tasks import verify as verifying


@region_flow("radar_qc", minutes=12 * 60)
def radar_qc(region_file: str, at: datetime | None = None) -> None:
    """Take in new radar files, check them and combine them into totals."""
    ingest.ingest_radar(region_file, at)


@region_flow("gap_fill", minutes=12 * 60)
def gap_fill(region_file: str, at: datetime | None = None) -> None:
    """Fill the gaps in the stored totals."""
    fill.fill(region_file, at)


@region_flow("retrain", minutes=6 * 60)
def retrain(region_file: str, at: datetime | None = None) -> None:
    """Train a challenger and decide on its promotion."""
    train.train(region_file, at)


@region_flow("forecast", minutes=60)
def forecast(region_file: str, at: datetime | None = None) -> None:
    """Take in new wind, issue a forecast and hand it over."""
    ingest.ingest_runs(region_file, at, recent=True)
    forecasting.forecast(region_file, at)
    publish.hand_over(region_file, at)


@region_flow("verify", minutes=6 * 60)
def verify(region_file: str, at: datetime | None = None) -> None:
    """Score the forecasts against the measurements so far."""
    verifying.verify(region_file, at)


@region_flow("monitor", minutes=30)
def monitor(region_file: str, at: datetime | None = None) -> None:
    """Fire, resolve and deliver alerts."""
    monitoring.monitor(region_file, at)


@region_flow("housekeeping", minutes=12 * 60)
def housekeeping(region_file: str, at: datetime | None = None) -> None:
    """Look through all inputs, however old, and tidy the store."""
    try:
        ingest.ingest_radar(region_file, at)
        ingest.ingest_runs(region_file, at)
    finally:
        tidying.tidy(region_file, at)
