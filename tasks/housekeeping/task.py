"""The stage as Prefect runs it."""

from currentcast.tasks.housekeeping import stage
from currentcast.tasks.task import stage_task

tidy = stage_task(minutes=6 * 60)(stage.tidy)
