"""The wave-height commands. Each first takes in any new files."""

import json
import sys
from contextlib import redirect_stdout
from datetime import datetime
from math import isnan
from pathlib import Path
from typing import Annotated

import typer

from currentcast.cli.options import At, Json, RegionFile, time_option
from currentcast.cli.tables import print_table
from currentcast.core.errors import InputError
lazy from currentcast.simulation.waves import simulate_waves, write_wave_region
lazy from currentcast.tasks.monitor.stage import monitor
lazy from currentcast.tasks.publish.site import publish_site
lazy from currentcast.tasks.shared.context import StageContext, given_hour
lazy from currentcast.tasks.waves.estimate import estimate_waves
lazy from currentcast.tasks.waves.ingest import ingest_waves
lazy from currentcast.tasks.waves.train import evaluate_waves, train_waves

app = typer.Typer(help="Estimate wave height between buoys.", no_args_is_help=True)

Steps = Annotated[
    int | None, typer.Option(min=0, help="Most steps for Orca; 0 leaves it out. Default: [waves].")
]
DEMO_STEPS = 20


@app.command()
def train(
    region: RegionFile,
    train_end: Annotated[
        datetime | None, time_option("--train-end", "Use only what came before this time.")
    ] = None,
    steps: Steps = None,
    at: At = None,
) -> None:
    """Train the baselines and Orca, and choose the one to publish."""

    ingest_waves(context := StageContext.of(region, at))
    train_waves(context, given_hour(train_end), steps)


@app.command()
def estimate(
    region: RegionFile,
    start: Annotated[datetime | None, time_option("--from", "The first hour.")] = None,
    end: Annotated[datetime | None, time_option("--to", "The last hour. Default: now.")] = None,
    method: Annotated[
        str | None, typer.Option(help="nearest, inverse-distance, ridge, kriging or orca.")
    ] = None,
    at: At = None,
) -> None:
    """Publish wave height at every point, by the method that validated best."""

    ingest_waves(context := StageContext.of(region, at))
    estimate_waves(context, given_hour(start), given_hour(end), method)


@app.command()
def evaluate(
    region: RegionFile,
    train_end: Annotated[
        datetime | None,
        time_option("--train-end", "Train before it, score after it. Default: the last fifth."),
    ] = None,
    groups: Annotated[int, typer.Option(min=2, help="Groups of buoys to withhold from Orca.")] = 3,
    steps: Steps = None,
    as_json: Json = False,
) -> None:
    """Score every method on withheld buoys and later time."""

    with redirect_stdout(sys.stderr):  # progress; the result alone goes to a pipe
        ingest_waves(context := StageContext.of(region))
        table = evaluate_waves(context, given_hour(train_end), groups, steps)
    if as_json:
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        print(json.dumps(table.attrs | {"scores": rows}, indent=2))
        return
    labels = "".join(f" ({label})" for label in table.attrs["labels"])
    for test, scores in table.groupby("test", sort=False):
        rows = [
            {
                "method": row.method,
                "MAE (m)": f"{row.mae:.3f}",
                "MSE (m²)": f"{row.mse:.4f}",
                "RMSE (m)": f"{row.rmse:.3f}",
                "values": row.n,
                "90% interval held": f"{row.held:.1%}",
                "above 3 m": "–" if isnan(row.held_above_3m) else f"{row.held_above_3m:.1%}",
                "width (m)": f"{row.width:.2f}",
            }
            for row in scores.itertuples()
        ]
        print_table(f"From {table.attrs['train_end']}, {test}{labels}", rows, numbers=True)


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("waves-demo"),
    steps: Annotated[int, typer.Option(min=0, help="For Orca, if installed.")] = DEMO_STEPS,
) -> None:
    """Simulate buoys and a wave model, then train, estimate, evaluate and build the site."""

    stamp = folder / "SIMULATED-WAVES"
    if folder.exists() and any(folder.iterdir()) and not stamp.exists():
        raise InputError(f"{folder} holds something other than this demo; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    sea = simulate_waves(seed=0)
    region = str(write_wave_region(sea, folder.resolve()))
    end = sea.buoys["time"].values[-1].astype("M8[s]").item()
    train(region, steps=steps, at=end)
    estimate(region, at=end)
    evaluate(region, steps=0)
    monitor(context := StageContext.of(region, end))
    publish_site(context)
    print(f"Settings: {region}")
