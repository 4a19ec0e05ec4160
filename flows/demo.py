"""The demo's flow: a region's first weeks in service, run quickly."""

from datetime import datetime, timedelta

from currentcast.flows import stages
from currentcast.flows.cycle import cycle, days_of_cycles
from currentcast.flows.definition import region_flow
from currentcast.tasks.forecast.task import forecast
from currentcast.tasks.ingest.task import ingest_runs
from currentcast.tasks.shared.context import StageContext, to_hour

EVERY_HOURS = 6


@region_flow("demo", minutes=12 * 60)
def demo(region_file: str, at: datetime, test_days: int) -> None:
    """Train, forecast the last `test_days` as if they were to come, then run one whole cycle."""
    context, launch = StageContext.of(region_file, at), at - timedelta(days=test_days)
    stages.radar_qc(region_file, at)
    ingest_runs(context)
    stages.gap_fill(region_file, at)
    stages.retrain(region_file, launch)
    for day in days_of_cycles(context, to_hour(launch), EVERY_HOURS):
        forecast(day)
    stages.verify(region_file, at)
    cycle(region_file, at)
