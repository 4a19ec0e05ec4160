"""The decisions that are an operator's."""

from typing import Annotated

import typer

from currentcast.cli.options import RegionFile, Replay
from currentcast.cli.tables import print_table
from currentcast.core.errors import InputError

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
    from currentcast.moment import Moment
    from currentcast.store.registry import CURRENTS, WAVES

    moment = Moment.of(region, None, replay=replay)
    store, now = moment.outputs, moment.key
    registry = WAVES if waves or moment.region.radar is None else CURRENTS
    if action == "promote" and model_id:
        store.transact(lambda transaction: registry.choose(transaction, now, model_id))
    elif action in ("rollback", "release") and not model_id:
        store.transact(lambda transaction: getattr(registry, action)(transaction, now))
    elif action:
        raise InputError("after REGION give `promote ID`, `rollback`, `release` or nothing")
    snapshot = store.snapshot()
    champion = registry.champion(snapshot)
    if champion is None:
        print("no model yet; `currentcast train` makes one")
        return
    rows = [
        {
            "id": model["id"],
            "role": "champion" + " (held)" * registry.held(snapshot) if model is champion else "",
            "learned from": f"{model.get('start', '')[:10]} to {model['end'][:10]}",
            "validation RMSE": min(
                model.get("validation", {}).items(), key=lambda item: item[1], default=("", 0)
            ),
        }
        for model in snapshot.entries(registry.product).values()
    ]
    for row in rows:
        method, error = row["validation RMSE"]
        row["validation RMSE"] = f"{error:.3f} ({method})" if method else ""
    print_table("Models" + " (simulated)" * moment.region.simulated, rows)
    decisions = list(snapshot.entries(registry.log_product).values())[-SHOWN:]
    columns = ("time", "action", "model", "reason")
    print_table("Latest decisions", [{key: row[key] for key in columns} for row in decisions])


@app.command()
def acknowledge(region: RegionFile, site: Annotated[str, typer.Argument(metavar="SITE")]) -> None:
    """Accept a site's changed bearing or antenna pattern, so that its hours train again."""
    from currentcast.config import load_region
    from currentcast.store.alerts import acknowledge

    load_region(region).open_store().transact(lambda transaction: acknowledge(transaction, site))
    print(f"the change at {site} is accepted; its alert resolves at the next check")
