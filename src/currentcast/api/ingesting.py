"""Every source of a region, taken in one after another."""

from currentcast.tasks.ingest.runs import ingest_runs
from currentcast.tasks.ingest.totals import ingest_totals
from currentcast.tasks.qc.stage import check_radar
from currentcast.tasks.shared.context import StageContext
lazy from currentcast.tasks.waves.ingest import ingest_waves


def ingest_everything(context: StageContext) -> list[str]:
    """Returns the sources that never gave a usable file."""
    return ingest_currents(context) + (ingest_waves(context) if context.region.waves else [])


def ingest_currents(context: StageContext) -> list[str]:
    """`ingest_everything` but the waves. Of radials and totals, one usable source is enough."""
    if (radar := context.region.radar) is None:
        return []
    usable = ingest_totals(context) | check_radar(context)
    sources = [name for name in ("totals", "radials") if getattr(radar, name) and not usable]
    return sources + ingest_runs(context)
