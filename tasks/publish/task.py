"""The stage as Prefect runs it."""

from currentcast.tasks.artifacts import show_picture
from currentcast.tasks.publish import latest, site
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.task import stage_task

publish_site = stage_task(minutes=20)(site.publish_site)


@stage_task(minutes=20)
def publish_latest(context: StageContext) -> None:
    if latest.publish_latest(context):
        show_picture(
            context.region, "forecast", "The latest forecast", lambda: latest.picture(context)
        )
