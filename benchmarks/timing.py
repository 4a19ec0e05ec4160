"""Time one job in a fresh process, through a command, a flow or Python.

As a script, it is that process: timing.py INTERFACE STAGE REGION TIME
"""

import json
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # the services and the kills

# Each stage's tasks, and its flow.
STAGES = {
    "ingest": (["ingest.ingest_radar", "ingest.ingest_runs"], "stages.housekeeping"),
    "fill": (["fill.fill"], "stages.gap_fill"),
    "train": (["train.train"], "stages.retrain"),
    "forecast": (["forecast.forecast", "publish.hand_over"], "stages.forecast"),
    "verify": (["verify.verify"], "stages.verify"),
    "monitor": (["monitor.monitor"], "stages.monitor"),
    "cycle": ([], "cycle.cycle"),
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    gigabytes: float  # the peak of the largest process
    requests: int = 0  # to the object store

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.0f} CPU), {self.gigabytes:.2f} GB"


# A process inherits its parent's peak memory, so a small one stands in between.
_METER = """
import json, resource, subprocess, sys, time
begun = time.perf_counter()
code = subprocess.call([sys.executable, *sys.argv[1:]])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
seconds = time.perf_counter() - begun
print(json.dumps([seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1e6]))
sys.exit(code)
"""


def _process(*arguments: object) -> tuple[Cost, list[str]]:
    metered = [sys.executable, "-c", _METER, *map(str, arguments)]
    done = subprocess.run(metered, capture_output=True, text=True)
    if done.returncode and "UNHEALTHY" not in done.stdout:  # `status` has still done its work
        sys.exit(f"{arguments} failed:\n{done.stdout[-2000:]}{done.stderr[-3000:]}")
    *lines, last = done.stdout.splitlines()
    return Cost(*json.loads(last)), lines


def command(*arguments: object) -> Cost:
    """The whole of a `currentcast` command, with Python's start."""
    return _process("-m", "currentcast", *arguments)[0]


def stage(interface: str, name: str, region: Path, at: object) -> Cost:
    """A flow or a Python call is timed after its imports, and a flow after its server's start."""
    if interface == "command":
        return command(name, region, "--at", at)
    lines = _process(__file__, interface, name, region, at)[1]
    return Cost(**json.loads(next(line for line in lines if line.startswith('{"seconds"'))))


def table(header: list[str], rows: list[list[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def _inside(interface: str, name: str, region: str, at: str) -> None:
    from s3fs import S3FileSystem

    def find(package: str, path: str):
        module, attribute = path.split(".")
        return getattr(import_module(f"currentcast.{package}.{module}"), attribute)

    tasks, flow = STAGES[name]
    jobs = [find("tasks", task).fn for task in tasks]
    if interface == "flow":
        jobs = [find("flows", flow)]
        import_module("prefect").flow(lambda: None, name="start")()
    requests, call = [], S3FileSystem._call_s3

    async def counted(self, method, *args, **kwargs):
        requests.append(method)
        return await call(self, method, *args, **kwargs)

    S3FileSystem._call_s3 = counted
    begun, cpu = time.perf_counter(), time.process_time()
    for job in jobs:
        job(region, datetime.fromisoformat(at))
    seconds, cpu = time.perf_counter() - begun, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(json.dumps(vars(Cost(seconds, cpu, peak, len(requests)))), flush=True)


if __name__ == "__main__":
    _inside(*sys.argv[1:])
