"""The stage as Prefect runs it."""

from currentcast.tasks.fill import stage
from currentcast.tasks.task import stage_task

fill = stage_task(minutes=12 * 60)(stage.fill)
