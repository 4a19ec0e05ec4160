"""Keep Prefect's database small: a cycle's logs and forecast map would add gigabytes a year."""

from datetime import UTC, datetime, timedelta
from typing import Any

from prefect import get_client
from prefect.client.schemas import filters

from currentcast.core.log import log
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.task import in_flow, stage_task

KEPT = timedelta(days=14)
MOST_A_NIGHT, PAGE = 2000, 200
FLOWS = (
    "cycle",
    "waves",
    "radar_qc",
    "gap_fill",
    "retrain",
    "forecast",
    "verify",
    "monitor",
    "housekeeping",
)


def oldest_kept() -> Any:  # a datetime, for which Prefect declares a type of its own
    return datetime.now(UTC) - KEPT


@stage_task(minutes=60)
def forget_old_runs(context: StageContext) -> None:
    """Delete this region's old runs with their logs and artifacts. Other flows' runs stay."""
    if not in_flow():
        return
    region = context.region.name
    old = filters.FlowRunFilter(
        name=filters.FlowRunFilterName(like_=region),
        start_time=filters.FlowRunFilterStartTime(before_=oldest_kept()),
    )
    names = tuple(f"{region} {flow} " for flow in FLOWS)
    with get_client(sync_client=True) as client:
        pages = range(0, MOST_A_NIGHT, PAGE)
        found = [
            r
            for n in pages
            for r in client.read_flow_runs(flow_run_filter=old, limit=PAGE, offset=n)
        ]
        for run in (runs := [run for run in found if run.name.startswith(names)]):
            own = filters.ArtifactFilter(flow_run_id=filters.ArtifactFilterFlowRunId(any_=[run.id]))
            for artifact in client.read_artifacts(artifact_filter=own):
                client.delete_artifact(artifact.id)
            client.delete_flow_run(run.id)
    log.info(f"Prefect: {len(runs)} runs of over {KEPT.days} days ago deleted")
