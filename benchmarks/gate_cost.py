"""The CPU time of an hourly cycle and of its gates, on a simulated region of 600 cells.

Each cycle runs in a new process, after its imports, without Prefect's own cost.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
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
GATES = (
    "ingest.totals.admit",
    "ingest.runs.admit",
    "ingest.totals.judge",
    "ingest.runs.judge",
    "qc.stage.judge",
    "forecast.stage.judge_forecast",
    "shared.status.faulty_inputs",
    "shared.status.rejected_vectors",
    "shared.status.forecast_trouble",
)


def one_cycle(region: str, hour: str) -> None:
    """Print the seconds of the gates and of all. What they read first is charged to them."""
    context, spent = StageContext.of(region, np.datetime64(hour, "s").item()), []

    def timed(function: Callable[..., object], *arguments: object) -> object:
        began, result = time.process_time(), function(*arguments)
        spent.append(time.process_time() - began)
        return result

    with ExitStack() as stack:
        for name in (f"currentcast.tasks.{name}" for name in GATES):
            stack.enter_context(patch(name, partial(timed, resolve_name(name))))
        began = time.process_time()
        _run_stages(context, lambda task, *given, **options: task.fn(*given, **options))
        print(sum(spent), time.process_time() - began)


def run(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def cost(folder: Path, *, totals: bool) -> list[object]:
    """The hours include the arrival of a wind run and of an ocean-model run."""
    sea, now = simulate(seed=7, days=DAYS + 1, start=START, cells=600), START + DAYS * DAY
    options = {"totals": totals, "roms_days": 4, "brief": True}
    region = write_region(sea, folder, end=now - HOUR, **options)
    for command in ("ingest", "fill", "housekeeping"):
        run("-m", "currentcast", command, region)
    run(__file__, region, now - 2 * HOUR)
    seconds = []
    for hour in now + np.arange(-1, HOURS - 1) * HOUR:
        write_region(sea, folder, start=hour, end=hour + HOUR, **options)
        seconds.append([float(text) for text in run(__file__, region, hour).split()[-2:]])
    gates, whole = np.array(seconds).T
    shares = f"{np.median(gates / whole):.1%}, {(gates / whole).max():.1%}"
    return ["totals" if totals else "radials", f"{whole.mean():.2f}", f"{gates.mean():.2f}", shares]


if __name__ == "__main__":
    if sys.argv[1:]:
        one_cycle(*sys.argv[1:])
    else:
        with TemporaryDirectory() as scratch:
            rows = [cost(Path(scratch, str(totals)), totals=totals) for totals in (False, True)]
        table(["input", "cycle, CPU-s", "gates", "share: median, most"], rows)
