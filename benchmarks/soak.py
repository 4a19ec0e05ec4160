"""Hundreds of cycles in one process, with faults thrown in: does anything grow?

Each is the real flow, against a Prefect server. It fails if memory, open files or
temporary files have grown from the second fifth of the run to the last.
"""

import argparse
import gc
import io
import logging
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import psutil
from sizes import services
from timing import table

from currentcast.core.errors import CurrentcastError
from currentcast.flows.cycle import cycle

from regions import mooring, write_mooring, write_table  # isort: skip
from webhook import Webhook  # isort: skip

FIRST_DAYS = 40  # more than a forecast reads, so that a cycle's work is the same throughout
FAULTS = ("typo", "root damaged", "bad file", "webhook down", "none", "none", "none", "none")
EVERY = 5  # cycles between draws from FAULTS
MEMORY_SLACK = 1.05


@contextmanager
def fault(name: str, region: Path, hook: Webhook) -> Iterator[None]:
    spoiled = {
        "typo": region,
        "root damaged": region.parent / "store/manifest.json",
        "bad file": region.parent / "in/currents.csv",
    }.get(name)
    good = spoiled.read_bytes() if spoiled else b""
    if spoiled:
        spoiled.write_bytes(b"{ not what it should be")
    hook.status = 503 if name == "webhook down" else 200
    yield
    if spoiled:
        spoiled.write_bytes(good)


def held(scratch: Path) -> list[float]:
    gc.collect()
    process = psutil.Process()
    return [
        process.memory_info().rss / 1e6,
        process.num_fds(),
        len(list(scratch.rglob("*"))),
    ]


def soak(folder: Path, hook: Webhook, cycles: int, seed: int) -> tuple[np.ndarray, Counter]:
    first = 24 * FIRST_DAYS
    times, current, _ = mooring(FIRST_DAYS + cycles // 24 + 1, seed)
    region = write_mooring(folder, times[:first], current[:first], extra=hook.settings)
    (scratch := folder / "tmp").mkdir()
    tempfile.tempdir = str(scratch)
    rng, samples, outcomes = np.random.default_rng(seed), [], Counter()
    logging.disable()
    for number in range(cycles):
        now = slice(first + number, first + number + 1)
        write_table(folder / f"in/{times[now][0]:%F/%H}.csv", times[now], current[now])
        name = str(rng.choice(FAULTS)) if number % EVERY == EVERY - 1 else "none"
        with (
            fault(name, region, hook),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            try:
                cycle(str(region), times[now][0].to_pydatetime())
                outcomes[name, "completed"] += 1
            except CurrentcastError:
                outcomes[name, "failed"] += 1
        samples.append(held(scratch))
    return np.array(samples), outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with services([]), tempfile.TemporaryDirectory() as folder, Webhook() as hook:
        samples, outcomes = soak(Path(folder), hook, options.cycles, options.seed)
    table(["fault", "cycle", "times"], [[*key, n] for key, n in sorted(outcomes.items())])
    print(f"{len(hook.about('run-failed'))} messages of run-failed\n")
    fifths = np.array([np.median(part, axis=0) for part in np.array_split(samples, 5)])
    names = ["memory, MB", "open files", "temporary files"]
    rows = [[name, *row.round().astype(int)] for name, row in zip(names, fifths.T, strict=True)]
    table(["median in each fifth", *"12345"], rows)
    grown = np.compress(fifths[-1] > fifths[1] * [MEMORY_SLACK, 1, 1], names)
    sys.exit(f"grown: {', '.join(grown)}" if grown.size else 0)
