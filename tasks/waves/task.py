"""The stage as Prefect runs it."""

from currentcast.tasks.task import stage_task
from currentcast.tasks.waves import estimate, ingest, train

ingest_waves = stage_task(minutes=12 * 60)(ingest.ingest_waves)
train_waves = stage_task(minutes=6 * 60)(train.train_waves)
estimate_waves = stage_task(minutes=6 * 60)(estimate.estimate_waves)
