"""The stage as Prefect runs it."""

from currentcast.store.scores import recent_scores
from currentcast.tasks.artifacts import show_table
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.task import stage_task
from currentcast.tasks.verify import stage
from currentcast.verify.summary import summary_tables


@stage_task(minutes=6 * 60)
def verify(context: StageContext, *, whole_days: bool = False) -> None:
    news = stage.verify(context, whole_days=whole_days) or not whole_days
    if news and (sums := recent_scores(context.outputs.snapshot())):
        for title, rows in list(summary_tables(sums).items())[-1:]:
            show_table(context.region, "scores", title, rows)
