"""The stage as Prefect runs it."""

from currentcast.tasks.forecast import stage
from currentcast.tasks.task import stage_task

forecast = stage_task(minutes=30)(stage.forecast)
