"""The hourly wave estimate."""

from datetime import datetime

from currentcast.flows.definition import region_flow
from currentcast.moment import Moment
from currentcast.pipeline.wave_models import training_due
from currentcast.tasks.monitor import monitor
from currentcast.tasks.publish import site
from currentcast.tasks.waves import estimate_waves, ingest_waves, train_waves


@region_flow("waves", minutes=110)
def waves(region_file: str, at: datetime | None = None) -> None:
    """Take in new files, train if that is due, and publish the estimate.

    A stage that fails fails the run, but only after the alerts and the site are brought up to date.
    """
    try:
        try:
            ingest_waves(region_file, at, recent=True)
            if training_due(Moment.of(region_file, at)):
                train_waves(region_file, at)
        finally:
            estimate_waves(region_file, at, only_changed=True)
    finally:
        monitor(region_file, at)
        site(region_file, at)
