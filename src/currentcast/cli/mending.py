"""Commands that look after the store: check it, repair it, and take a file's data out."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from currentcast.cli.options import RegionFile
from currentcast.core.errors import DamagedError, NotEnoughData
lazy from currentcast.cli.stages import ingest_everything
lazy from currentcast.core.files import redact
lazy from currentcast.store import checking
lazy from currentcast.store.catalogue import FORECAST, SCORES, SITE, TOTALS, WAVE_MODELS, WAVES
lazy from currentcast.store.history import newest_hour
lazy from currentcast.store.manifest import Bound, Store
lazy from currentcast.store.repair import repair as repair_store
lazy from currentcast.store.sealing import seal, unsealed
lazy from currentcast.store.sourced import Days
lazy from currentcast.tasks.fill.stage import fill
lazy from currentcast.tasks.forecast.audit import restore_forecasts
lazy from currentcast.tasks.gates.judging import judge
lazy from currentcast.tasks.housekeeping import recovery, retraction
lazy from currentcast.tasks.housekeeping.settings_check import try_settings
lazy from currentcast.tasks.publish.latest import publish_latest
lazy from currentcast.tasks.publish.site import publish_site
lazy from currentcast.tasks.qc.stage import check_radar
lazy from currentcast.tasks.shared.context import StageContext
lazy from currentcast.tasks.shared.damage import note_damage
lazy from currentcast.tasks.verify.stage import verify
lazy from currentcast.tasks.waves.estimate import estimate_waves

app = typer.Typer()


@app.command()
def check(
    region: RegionFile,
    repair: Annotated[bool, typer.Option("--repair", help="Mend what can be mended.")] = False,
    settings: Annotated[bool, typer.Option("--settings", help="Try the settings instead.")] = False,
) -> None:
    """Read the whole store against its checksums; exit 1 if anything is damaged or lost."""
    context = StageContext.of(region)
    if settings:
        problems = dict(try_settings(context))
        for name, problem in problems.items():
            print(redact(f"{name}: {problem or 'ok'}"))
        raise typer.Exit(1 if any(problems.values()) else 0)
    lost = _repair(context) if repair else []
    damage = _damage(context.inputs)
    damage |= {f"replay/{name}": fault for name, fault in _damage(context.inputs.replay).items()}
    for name, fault in damage.items():
        print(f"{fault}: {name}")
    for line in lost:
        print(f"could not be restored: {line}")
    if repair and context.inputs.snapshot().exists:
        note_damage(context, damage, checked="", checked_at=context.at)
    elif damage:
        print("restore these from a backup, or run `currentcast check REGION --repair`")
    if not damage and not lost:
        print("the store is whole")
    raise typer.Exit(1 if damage or lost else 0)


def _damage(store: Store) -> checking.Damage:
    try:
        snapshot = store.snapshot()
    except DamagedError as error:
        return {error.name: error.fault}
    if not snapshot.exists:
        return {}
    survey = checking.check_manifest(snapshot)
    if old := unsealed(survey.partitions):
        print(
            f"{len(old)} partitions of format version 1 have no checksums until housekeeping runs"
        )
    partitions = checking.check_partitions(snapshot, survey.partitions)
    return survey.damage | partitions | checking.check_published(snapshot)


def _repair(context: StageContext) -> list[str]:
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


@app.command()
def retract(
    region: RegionFile,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Paths, URLs or globs.")],
    undo: Annotated[bool, typer.Option("--undo", help="Bring their data back.")] = False,
) -> None:
    """Take files' data out, bring back what they replaced, and keep those files out."""
    context = StageContext.of(region)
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
    names = {file.name for file in taken}
    print(f"{len(names)} files {'brought back' if undo else 'retracted'}; {len(days)} days changed")
    print("issued forecasts stay as they were; `currentcast train` makes a model of what is left")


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
    publish_latest(context)
    if built := snapshot.state(SITE).at:
        publish_site(context.as_of(built))
