"""Repair a store, or take files' data out, and bring what was derived from them up to date."""

from contextlib import suppress
from functools import partial

from currentcast.api.ingesting import ingest_everything
from currentcast.core.errors import NotEnoughData, StoreError
from currentcast.core.log import log
from currentcast.store.catalogue import FORECAST, SCORES, SITE, TOTALS, WAVE_MODELS, WAVES
from currentcast.store.history import newest_hour
from currentcast.store.manifest import Bound
from currentcast.store.repair import repair as repair_store
from currentcast.store.sealing import seal
from currentcast.store.sourced import Days
from currentcast.tasks.fill.stage import fill
from currentcast.tasks.forecast.audit import restore_forecasts
from currentcast.tasks.gates.judging import judge
from currentcast.tasks.housekeeping import recovery, retraction
from currentcast.tasks.publish.latest import publish_latest
from currentcast.tasks.publish.site import publish_site
from currentcast.tasks.qc.stage import check_radar
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.verify.stage import verify
from currentcast.tasks.waves.estimate import estimate_waves


def repair(context: StageContext) -> list[str]:
    """Returns what could not be restored."""
    store, losses = context.inputs, repair_store(context.inputs, recovery.reopen)
    lost = [
        f"replay {product.name}; run `backfill` again"
        for product in repair_store(store.replay).entries
    ]
    if not store.snapshot().exists:
        return lost
    if losses.entries or losses.months or losses.root:
        ingest_everything(context)
    store.transact(partial(recovery.relink, losses))
    restore_forecasts(context, losses.entries.get(FORECAST, {}))
    _refresh(context, recovery.lost_days(losses, WAVES))
    seal(store)
    return lost + recovery.not_restored(losses, store.snapshot())


def retract(context: StageContext, files: list[str], *, undo: bool) -> tuple[set[str], Days]:
    """Returns the names of the files, and the days that changed."""
    store = context.inputs
    taken = retraction.find_taken(context, store.snapshot(), files)
    if unmarked := [file for file in taken if file.unmarked]:
        store.transact(partial(retraction.read_again, unmarked))
        ingest_everything(context)
        taken = retraction.find_taken(context, store.snapshot(), files)
    estimated = newest_hour(store.snapshot(), WAVES, None)
    days = store.transact(partial(retraction.retract, context, taken, undo=undo))
    for source in ("totals", "wind", "roms"):
        judge(context, source)
    check_radar(context, recent=True)
    _refresh(context, days if estimated else set(), estimated)
    return {file.name for file in taken}, days


def _refresh(context: StageContext, wave_days: Days, waves_end: Bound = None) -> None:
    """Bring up to date each derived product that the store has, as of when it was last made."""
    snapshot = context.inputs.snapshot()
    with suppress(NotEnoughData):
        if snapshot.state(TOTALS).settings:
            fill(context)
    if until := snapshot.state(SCORES).until:
        verify(context.as_of(until))
    if wave_days and context.region.waves and snapshot.shards(WAVE_MODELS):
        estimate_waves(
            context, min(*wave_days, waves_end or context.at), waves_end, only_changed=True
        )
    try:
        publish_latest(context)
    except StoreError as error:  # what the forcing was made from may be among the losses
        log.warning(f"latest/ is not whole until the next forecast: {error}")
    if built := snapshot.state(SITE).at:
        publish_site(context.as_of(built))
