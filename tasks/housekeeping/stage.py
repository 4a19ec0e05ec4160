"""Join small partitions, and remove those long superseded."""

import time

from currentcast.core.log import log
from currentcast.core.timesteps import DAY, day_of
from currentcast.store.compaction import compact
from currentcast.store.sweep import sweep
from currentcast.tasks.shared.context import StageContext


def tidy(context: StageContext) -> None:
    joined = compact(context.inputs, before=day_of(context.at) - DAY)
    removed = sum(sweep(store, time.time()) for store in (context.inputs, context.inputs.replay))
    log.info(
        f"housekeeping: {joined} months compacted, {removed} unused files and partitions removed"
    )
