"""The stage as Prefect runs it."""

from currentcast.tasks.artifacts import show_table
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.task import stage_task
from currentcast.tasks.train import stage


@stage_task(minutes=6 * 60)
def train(context: StageContext) -> None:
    if decision := stage.train(context):
        row = decision.model_dump(exclude={"time"})
        show_table(context.region, "promotion", "Promotion decision", [row])
