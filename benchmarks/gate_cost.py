"""The CPU time of an hourly cycle with the gates and without, on a simulated region of 600 cells.

Each cycle runs in a new process, after its imports, without Prefect's own cost.
"""

import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from timing import table

from currentcast.core.timesteps import DAY, HOUR
from currentcast.flows.cycle import _run_stages
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.tasks.shared.context import StageContext

START, DAYS, HOURS = np.datetime64("2024-01-01T00"), 40, 5
WITHOUT = {
    "ingest.totals.admit": lambda *arguments: arguments[-1],
    "ingest.runs.admit": lambda *arguments: arguments[-1],
    "ingest.totals.judge": lambda *_: None,
    "ingest.runs.judge": lambda *_: None,
    "qc.stage.judge": lambda *_: None,
    "forecast.stage.judge_forecast": lambda *_: (),
}


def one_cycle(region: str, hour: str, gates: str) -> None:
    context = StageContext.of(region, np.datetime64(hour, "s").item())
    with ExitStack() as stack:
        for name, nothing in WITHOUT.items() if gates == "without" else ():
            stack.enter_context(patch(f"currentcast.tasks.{name}", nothing))
        began = time.process_time()
        _run_stages(context, lambda task, *given, **options: task.fn(*given, **options))
        print(time.process_time() - began)


def run(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def cost(folder: Path, *, totals: bool) -> list[object]:
    """The hours include the arrival of a wind run and of an ocean-model run."""
    sea, now = simulate(seed=7, days=DAYS + 1, start=START, cells=600), START + DAYS * DAY
    options = {"totals": totals, "roms_days": 4, "brief": True}
    region = write_region(sea, folder / "with", end=now - HOUR, **options)
    for command in ("ingest", "fill", "housekeeping"):
        run("-m", "currentcast", command, region)
    run(__file__, region, now - 2 * HOUR, "with")
    shutil.copytree(folder / "with", folder / "without")
    seconds: dict[str, list[float]] = {"with": [], "without": []}
    for hour in now + np.arange(-1, HOURS - 1) * HOUR:
        for gates, taken in seconds.items():
            region = write_region(sea, folder / gates, start=hour, end=hour + HOUR, **options)
            taken.append(float(run(__file__, region, hour, gates).split()[-1]))
    shares = [1 - b / a for a, b in zip(seconds["with"], seconds["without"], strict=True)]
    means = (f"{np.mean(taken):.2f}" for taken in seconds.values())
    return ["totals" if totals else "radials", *means, f"{median(shares):.1%}, {max(shares):.1%}"]


if __name__ == "__main__":
    if sys.argv[1:]:
        one_cycle(*sys.argv[1:])
    else:
        with TemporaryDirectory() as scratch:
            rows = [cost(Path(scratch, str(totals)), totals=totals) for totals in (False, True)]
        table(["input", "with, CPU-s", "without", "share: median, most"], rows)
