"""The decisions that are an operator's."""

from datetime import datetime, timedelta
from functools import partial
from typing import Annotated

import typer

from currentcast.cli.options import RegionFile, Replay, time_option
from currentcast.cli.tables import print_table
from currentcast.core.errors import InputError
lazy from currentcast.core.timesteps import day_of
lazy from currentcast.store.registry import CURRENTS_REGISTRY, WAVES_REGISTRY, Registry
lazy from currentcast.tasks.gates.judging import judge
lazy from currentcast.tasks.monitor import alerts as monitor_alerts
lazy from currentcast.tasks.monitor import decisions as deciding
lazy from currentcast.tasks.qc.stage import check_radar
lazy from currentcast.tasks.shared.context import StageContext, to_hour

app = typer.Typer()
SHOWN = 20


@app.command()
def models(
    region: RegionFile,
    action: Annotated[
        str | None, typer.Argument(metavar="[promote ID | rollback | release]")
    ] = None,
    model_id: Annotated[str | None, typer.Argument(metavar="", hidden=True)] = None,
    waves: Annotated[bool, typer.Option("--waves", help="The wave-height models.")] = False,
    replay: Replay = False,
) -> None:
    """List the models, promote one, roll back and hold, or lift the hold."""
    context = StageContext.of(region, replay=replay)
    store, now = context.outputs, context.at
    registry: Registry = WAVES_REGISTRY if waves or not context.region.radar else CURRENTS_REGISTRY
    if action == "promote" and model_id:
        store.transact(lambda transaction: registry.choose(transaction, now, model_id))
    elif action in ("rollback", "release") and not model_id:
        store.transact(lambda transaction: getattr(registry, action)(transaction, now))
    elif action:
        raise InputError("after REGION give `promote ID`, `rollback`, `release` or nothing")
    snapshot = store.snapshot()
    if (champion := registry.champion(snapshot)) is None:
        print("no model yet; `currentcast train` makes one")
        return
    rows = []
    for model in snapshot.entries(registry.models).values():
        best = min(model.validation, key=model.validation.get, default="")
        rows.append(
            {
                "id": model.id,
                "role": ("champion" + " (held)" * registry.held(snapshot)) * (model == champion),
                "learned from": f"{day_of(model.start)} to {day_of(model.end)}",
                "validation RMSE": best and f"{model.validation[best]:.3f} ({best})",
            }
        )
    print_table("Models" + " (simulated)" * context.region.simulated, rows)
    decisions = list(snapshot.entries(registry.decisions).values())[-SHOWN:]
    print_table("Latest decisions", [decision.to_json() for decision in decisions])


@app.command()
def acknowledge(
    region: RegionFile,
    subject: Annotated[
        str,
        typer.Argument(metavar="WHAT", help="A site or buoy, totals, wind, roms, qc, forecast."),
    ],
) -> None:
    """Accept that a change is real: its alert ends, and what was set aside comes back."""
    context = StageContext.of(region)
    sources = context.inputs.transact(partial(deciding.acknowledge, context, subject))
    for source in sources:
        judge(context, source)
    if {"totals", "radials"} & set(sources):
        check_radar(context, recent=True)
    back = " Its data are in use, and the next forecast takes them." * bool(sources)
    print(f"the change at {subject} is accepted; its alert ends at the next check.{back}")


@app.command()
def silence(
    region: RegionFile,
    until: Annotated[datetime, time_option("--until", "When it ends. A past time lifts it.")],
    alert: Annotated[str, typer.Argument(help="A kind, or 'KIND SUBJECT'. Default: all.")] = "",
) -> None:
    """Hold back alert messages during planned work. What is still open afterwards is then told."""
    end = to_hour(until + timedelta(minutes=59))  # alerts are judged by the hour
    StageContext.of(region).outputs.transact(partial(monitor_alerts.silence, alert, end))
    print(f"{alert or 'every alert'} is silenced until {end}:00 UTC")
