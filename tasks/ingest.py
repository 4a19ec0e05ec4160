"""Take in the radar, the wind and the ocean model."""

from datetime import datetime

from currentcast.ingest.intake import Intake, Outcome
from currentcast.ingest.provided import take_provided
from currentcast.ingest.radar import advice, update_totals
from currentcast.ingest.runs import Product, take_runs
from currentcast.moment import Moment, to_hour
from currentcast.tasks.artifacts import show_table
from currentcast.tasks.stage import stage, tell

NAMED_PROBLEMS = 50


@stage(minutes=12 * 60)
def ingest_radar(
    region_file: str, at: datetime | None = None, recent: bool = False
) -> list[Outcome]:
    """Take in radials and totals. `recent` skips folders and files dated weeks back."""
    moment = Moment.of(region_file, at)
    region, radar, store = moment.region, moment.region.radar, moment.inputs
    if radar is None:
        return []
    before = store.snapshot()
    provided = Intake(region, "totals", radar.totals, before, settings=radar.reading, recent=recent)
    take_provided(store, radar, provided)
    radials = Intake(region, "radials", radar.radials, before, settings=None, recent=recent)
    update_totals(store, region, radar, radials)
    outcomes = [finish(intake) for intake in (provided, radials) if intake.patterns]
    if (after := store.snapshot()).state("totals") != before.state("totals"):
        for note in advice(after, radar):
            tell(note, warning=True)
    show_table(region, "qc", "Quality control", lambda: _qc_rows(moment))
    return outcomes


@stage(minutes=12 * 60)
def ingest_runs(
    region_file: str, at: datetime | None = None, recent: bool = False
) -> list[Outcome]:
    """Take in the wind and the ocean model, at the radar's cells."""
    moment = Moment.of(region_file, at)
    region, store = moment.region, moment.inputs
    outcomes = []
    products: tuple[Product, ...] = ("wind", "roms")
    for product in products:
        before, source = store.snapshot(), getattr(region, product)
        if source and not before.state("cells"):
            tell(f"{product}: waits for the first currents, which tell where it is needed")
        elif source:
            settings = (source.reading, before.state("cells")["sampled"])
            intake = Intake(region, product, source.files, before, settings=settings, recent=recent)
            take_runs(store, product, source, intake)
            outcomes.append(finish(intake))
    return outcomes


def finish(intake: Intake) -> Outcome:
    """Close a scan, and tell what it took in and what it could not."""
    outcome = intake.finish(today=str(to_hour(None))[:10])
    problems = sorted(outcome.problems.items())
    for name, cause in problems[:NAMED_PROBLEMS]:
        tell(f"{name}: {cause}", warning=True)
    if len(problems) > NAMED_PROBLEMS:
        tell(f"and {len(problems) - NAMED_PROBLEMS} more files were rejected", warning=True)
    tell(f"{outcome.source}: {outcome.taken} new or changed files taken in")
    return outcome


def _qc_rows(moment: Moment) -> list[dict[str, object]]:
    entry = moment.inputs.snapshot().latest("totals", moment.key[:10])
    if entry is None:
        return []
    counts = {"vectors seen": entry["seen"], "passed": entry["good"]}
    counts |= {f"failed {test}": count for test, count in entry["failed"].items()}
    for site, health in entry.get("sites", {}).items():
        counts[f"site {site}"] = (
            f"{len(health['hours'])} h, {health['count']:.0f} radials an hour, "
            f"{health['share_failed'] or 0:.1%} failed"
        )
    return [{entry["day"]: name, "count": count} for name, count in counts.items()]
