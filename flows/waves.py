"""The hourly wave estimate."""

from datetime import datetime

from currentcast.flows.definition import region_flow
from currentcast.tasks.monitor.task import monitor
from currentcast.tasks.publish.task import publish_site
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.waves.task import estimate_waves, ingest_waves, train_waves
from currentcast.tasks.waves.train import training_due


@region_flow("waves", minutes=110)
def waves(region_file: str, at: datetime | None = None) -> None:
    """Take in new files, train if that is due, and publish the estimate.

    A stage that fails fails the run, but only after the alerts and the site are brought up to date.
    """
    context = StageContext.of(region_file, at)
    try:
        try:
            ingest_waves(context, recent=True)
            if training_due(context):
                train_waves(context)
        finally:
            estimate_waves(context, only_changed=True)
    finally:
        monitor(context)
        publish_site(context)
