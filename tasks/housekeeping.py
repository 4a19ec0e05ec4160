"""Keep the store small and quick to read."""

import time
from datetime import datetime

from currentcast.core.timesteps import DAY
from currentcast.moment import Moment
from currentcast.store.compaction import compact
from currentcast.store.series import day
from currentcast.store.sweep import sweep
from currentcast.tasks.stage import stage, tell


@stage(minutes=6 * 60)
def tidy(region_file: str, at: datetime | None = None) -> None:
    """Join the small partitions of days before yesterday, and remove those long superseded."""
    moment = Moment.of(region_file, at)
    joined = compact(moment.inputs, before_day=day(moment.at - DAY))
    removed = sum(sweep(store, time.time()) for store in (moment.inputs, moment.inputs.replay))
    tell(f"housekeeping: {joined} months compacted, {removed} unused files and partitions removed")
