"""The stage as Prefect runs it."""

from currentcast.tasks.ingest import runs, totals
from currentcast.tasks.task import stage_task

ingest_totals = stage_task(minutes=12 * 60)(totals.ingest_totals)
ingest_runs = stage_task(minutes=12 * 60)(runs.ingest_runs)
