"""Commands that look after the store: check it, repair it, and take a file's data out."""

from typing import Annotated

import typer

from currentcast.cli.options import RegionFile
from currentcast.core.errors import DamagedError
lazy from currentcast.api import mending
lazy from currentcast.core.files import redact
lazy from currentcast.store import checking
lazy from currentcast.store.manifest import Store
lazy from currentcast.store.sealing import unsealed
lazy from currentcast.tasks.housekeeping.settings_check import try_settings
lazy from currentcast.tasks.shared.context import StageContext
lazy from currentcast.tasks.shared.damage import note_damage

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
    lost = mending.repair(context) if repair else []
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


@app.command()
def retract(
    region: RegionFile,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Paths, URLs or globs.")],
    undo: Annotated[bool, typer.Option("--undo", help="Bring their data back.")] = False,
) -> None:
    """Take files' data out, bring back what they replaced, and keep those files out."""
    names, days = mending.retract(StageContext.of(region), files, undo=undo)
    print(f"{len(names)} files {'brought back' if undo else 'retracted'}; {len(days)} days changed")
    print("issued forecasts stay as they were; `currentcast train` makes a model of what is left")
