"""Which flows a region runs, and when."""

from prefect import Flow

from currentcast.config.region import Region
from currentcast.flows import stages
from currentcast.flows.cycle import cycle
from currentcast.flows.waves import waves


def scheduled_flows(region: Region) -> list[tuple[Flow, str]]:
    """Each flow with its cron expression."""
    crons = region.schedule
    flows: list[tuple[Flow, str]] = [(stages.housekeeping, crons.housekeeping)]
    if region.radar:
        flows += [
            (cycle, crons.cycle),
            (stages.verify, crons.verify),
            (stages.retrain, crons.retrain),
        ]
    if region.waves:
        flows.append((waves, crons.waves))
    return flows
