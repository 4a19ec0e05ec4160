"""Fill the gaps in the stored totals."""

from datetime import datetime
from functools import partial

from currentcast.moment import Moment
from currentcast.pipeline.filled import update_filled
from currentcast.tasks.stage import stage, tell


@stage(minutes=12 * 60)
def fill(region_file: str, at: datetime | None = None) -> None:
    """Bring `filled` up to date with all that is stored. No forecast reads it."""
    moment = Moment.of(region_file, at)
    days = moment.inputs.transact(partial(update_filled, moment.region))
    tell(f"filled: {days} days brought up to date")
