"""Commands that run flows, and the decisions that are an operator's."""

import os
from typing import Annotated

import typer

from currentcast.cli.options import At, RegionFile, Replay
from currentcast.cli.tables import print_table
from currentcast.errors import InputError

app = typer.Typer()
SHOWN = 20


def quiet_prefect() -> None:
    """Leave Prefect's own account of each task, and its tracebacks, to its UI."""
    import logging

    import currentcast.tasks  # noqa: F401  (first, as it turns Prefect's telemetry off)

    if not os.environ.get("CURRENTCAST_DEBUG"):
        import prefect.main  # noqa: F401  (sets up the handlers)

        for logger in (logging.getLogger(), logging.getLogger("prefect")):
            for handler in logger.handlers:
                if handler.name == "console":
                    handler.setFormatter(logging.Formatter("%(message)s"))
                    handler.addFilter(lambda record: record.funcName == "tell")


@app.command()
def run(region: RegionFile, at: At = None) -> None:
    """Run one whole cycle as a Prefect flow."""
    from currentcast.config import load_region

    settings = load_region(region)
    settings.open_store().snapshot()  # a wrong setting should not wait for a server to start
    quiet_prefect()
    from currentcast.flows.definition import as_parameter

    try:
        if settings.radar:
            from currentcast.flows.cycle import cycle

            cycle(as_parameter(region), at)
    finally:
        if settings.waves:
            from currentcast.flows.waves import waves

            waves(as_parameter(region), at)


@app.command()
def serve(
    regions: Annotated[list[str], typer.Argument(metavar="REGION...")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the embedded server.")] = 4200,
) -> None:
    """Run the schedules, with an embedded Prefect server unless PREFECT_API_URL is set."""
    from currentcast.flows.serving import serve_regions

    serve_regions(regions, port)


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
