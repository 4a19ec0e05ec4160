"""The demo's flow: a region's first weeks in service, run quickly."""

from datetime import datetime, timedelta

from currentcast.flows import stages
from currentcast.flows.cycle import cycle
from currentcast.flows.definition import region_flow
from currentcast.tasks.forecast import forecast_period
from currentcast.tasks.ingest import ingest_runs


@region_flow("demo", minutes=12 * 60)
def demo(region_file: str, at: datetime, test_days: int) -> None:
    """Train, forecast the last `test_days` as if they were to come, then run one whole cycle."""
    launch = at - timedelta(days=test_days)
    stages.radar_qc(region_file, at)
    ingest_runs(region_file, at)
    stages.gap_fill(region_file, at)
    stages.retrain(region_file, launch)
    forecast_period(region_file, launch, at)
    stages.verify(region_file, at)
    cycle(region_file, at)
