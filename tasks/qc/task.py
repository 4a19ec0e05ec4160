"""The stage as Prefect runs it."""

from currentcast.store.catalogue import TOTALS
from currentcast.tasks.artifacts import show_table
from currentcast.tasks.qc import stage
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.task import stage_task


@stage_task(minutes=12 * 60)
def check_radar(context: StageContext, *, recent: bool = False) -> None:
    stage.check_radar(context, recent=recent)
    if entry := context.inputs.snapshot().latest(TOTALS, context.at):
        counts: dict[str, object] = {"vectors seen": entry.seen, "passed": entry.good}
        counts |= {f"failed {test}": count for test, count in entry.failed.items()}
        for name, site in entry.sites.items():
            counts[f"site {name}"] = (
                f"{len(site.hours)} h, {site.count:.0f} radials an hour, "
                f"{site.share_failed or 0:.1%} failed"
            )
        rows = [{str(entry.day): name, "count": count} for name, count in counts.items()]
        show_table(context.region, "qc", "Quality control", rows)
