"""Time one job in a fresh process, through a command, a flow or Python.

As a script, it is that process: timing.py INTERFACE JOB REGION TIME
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from datetime import datetime
from importlib import import_module
from pathlib import Path

import currentcast

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # the services and records

# Each job's tasks, and its flow.
JOBS = {
    "ingest": (
        ["ingest.ingest_totals", "qc.check_radar", "ingest.ingest_runs"],
        "stages.housekeeping",
    ),
    "fill": (["fill.fill"], "stages.gap_fill"),
    "train": (["train.train", "monitor.prepare_drift"], "stages.retrain"),
    "forecast": (["forecast.forecast", "publish.publish_latest"], "stages.forecast"),
    "verify": (["verify.verify"], "stages.verify"),
    "monitor": (["monitor.monitor"], "stages.monitor"),
    "cycle": ([], "cycle.cycle"),
    "waves": (["waves.ingest_waves", "waves.train_waves", "waves.estimate_waves"], "waves.waves"),
}
# What only Python offers, as functions of a region and a time.
CALLS = {
    "read totals": lambda region, _: region.read("totals")["u"].values,
    "to_grid": lambda region, _: currentcast.to_grid(region.read("filled")[["u", "v"]]),
    "plot_map": lambda region, _: currentcast.plot_map(region.read("filled")).figure.canvas.draw(),
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # the peak of the largest process, workers included
    requests: int = 0  # to the object store, by the calling process; not counted for a command
    published: float = 0  # the seconds until the site was first written

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


# A process inherits its parent's peak memory, so a small one stands in between.
_METER = """
import json, resource, subprocess, sys, time
begun = time.perf_counter()
code = subprocess.call([sys.executable, *sys.argv[1:]])
seconds = time.perf_counter() - begun
print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6]))
sys.exit(code)
"""


def _process(*arguments: object) -> tuple[Cost, list[str]]:
    metered = [sys.executable, "-c", _METER, *map(str, arguments)]
    os.sync()  # or it would wait for the disk to take the files that were simulated for it
    done = subprocess.run(metered, capture_output=True, text=True)
    if done.returncode and "UNHEALTHY" not in done.stdout:  # `status` has still done its work
        sys.exit(f"{arguments} failed:\n{done.stdout[-2000:]}{done.stderr[-3000:]}")
    *lines, last = done.stdout.splitlines()
    return Cost(*json.loads(last)), lines


def command(*arguments: object) -> Cost:
    """The whole of a `currentcast` command, with Python's start."""
    return _process("-m", "currentcast", *arguments)[0]


def job(interface: str, name: str, region: Path, at: object) -> Cost:
    """A flow or a Python call is timed after its imports, and a flow after Prefect's start."""
    if interface == "command":
        return command(*name.split(), region, "--at", at)
    whole, lines = _process(__file__, interface, name, region, at)
    return replace(whole, **json.loads(next(x for x in lines if x.startswith('{"seconds"'))))


def table(header: list[str], rows: list[list[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def _inside(interface: str, name: str, region: str, at: str) -> None:
    from aiobotocore.client import AioBaseClient

    def find(package: str, path: str):
        module, attribute = path.rsplit(".", 1)
        return getattr(import_module(f"currentcast.{package}.{module}"), attribute)

    if name in CALLS:
        steps = [lambda file, at: CALLS[name](currentcast.open_region(file), at)]
    elif interface == "flow":
        steps = [find("flows", JOBS[name][1])]
        import_module("prefect").flow(lambda: None, name="start")()
    else:
        from currentcast.tasks.shared.context import StageContext

        tasks = [find("tasks", task.replace(".", ".task.")).fn for task in JOBS[name][0]]
        steps = [lambda *when: [task(StageContext.of(*when)) for task in tasks]]
    requests, call = [], AioBaseClient._make_api_call

    async def counted(self, method, *args, **kwargs):
        requests.append(method)
        return await call(self, method, *args, **kwargs)

    AioBaseClient._make_api_call = counted
    written = []
    if name == "cycle":
        publishing = import_module("currentcast.tasks.publish.site")
        write = publishing.write_pages
        publishing.write_pages = lambda *site: (write(*site), written.append(time.perf_counter()))
    begun = time.perf_counter()
    for step in steps:
        step(region, datetime.fromisoformat(at))
    seconds, published = time.perf_counter() - begun, min(written, default=begun) - begun
    print(json.dumps({"seconds": seconds, "requests": len(requests), "published": published}))


if __name__ == "__main__":
    _inside(*sys.argv[1:])
