"""Each night: check a slice of the store, drop what has expired, join partitions, sweep."""

import time
from bisect import bisect_right
from functools import partial

from currentcast.core.errors import DamagedError
from currentcast.core.log import log
from currentcast.core.timesteps import DAY, day_of
from currentcast.store.catalogue import UPKEEP
from currentcast.store.checking import check_manifest, check_partitions
from currentcast.store.compaction import compact
from currentcast.store.sealing import seal
from currentcast.store.sweep import ImplausibleSweep, sweep
from currentcast.tasks.housekeeping.retention import drop_expired
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.damage import note_damage, noting_damage

NIGHTS, LEAST_CHECKED = 30, 300  # all is checked once in so many nights; a small store every night
MOST_SEALED = 2000  # partitions a night: each is stored twice until it is swept


def tidy(context: StageContext, *, force: bool = False) -> None:
    """Damage stops the rest, since what has been superseded may help to mend it."""
    store = context.inputs
    if not store.snapshot().exists:
        return
    _check_slice(context)
    with noting_damage(context):
        store.transact(partial(drop_expired, context))
        joined = compact(store, before=day_of(context.at) - DAY)
        if sealed := seal(store, MOST_SEALED):
            log.info(f"{sealed} partitions of format version 1 now have checksums")
    try:
        removed = sweep(store, time.time(), force=force) + sweep(
            store.replay, time.time(), force=True
        )
    except ImplausibleSweep as error:
        why = str(error)
        store.transact(lambda tx: tx.set_state(UPKEEP, refused=why, since=context.at))
        raise
    store.transact(lambda transaction: transaction.set_state(UPKEEP, refused=""))
    log.info(
        f"housekeeping: {joined} partitions joined, {removed} unused files and partitions removed"
    )


def _check_slice(context: StageContext) -> None:
    """Check the manifest, what was damaged before, and the next partitions in turn."""
    snapshot = context.inputs.snapshot()
    survey, state = check_manifest(snapshot), snapshot.state(UPKEEP)
    paths = sorted(survey.partitions)
    start, count = bisect_right(paths, state.checked), max(LEAST_CHECKED, len(paths) // NIGHTS + 1)
    turn = (paths[start:] + paths[:start])[:count]
    again = [path for path in paths if any(path in name for name in state.damage)]
    damage = survey.damage | check_partitions(snapshot, {*turn, *again})
    stopped = turn[-1] if len(turn) < len(paths) else ""
    note_damage(context, damage, checked=stopped, checked_at=context.at)
    if damage:
        raise DamagedError(context.inputs.backend.label, *min(damage.items()))
