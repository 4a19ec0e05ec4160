"""The stage as Prefect runs it."""

from prefect.events import emit_event

from currentcast.tasks.artifacts import slug
from currentcast.tasks.monitor import drift, stage
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.task import in_flow, stage_task

prepare_drift = stage_task(minutes=60)(drift.prepare_drift)


@stage_task(minutes=20)
def monitor(context: StageContext) -> None:
    resource = {"prefect.resource.id": f"currentcast.region.{slug(context.region.name)}"}
    for change in stage.monitor(context):
        if in_flow():
            emit_event(f"currentcast.alert.{change.state}", resource, payload=change.to_json())
