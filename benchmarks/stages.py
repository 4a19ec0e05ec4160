"""Each stage through each interface, and the hourly cycle, on simulated seas of several sizes."""

import argparse
import io
import secrets
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from timing import Cost, command, stage, table

from currentcast.simulation.files import write_region
from currentcast.simulation.sea import Sea, simulate
from currentcast.tasks.fill import fill
from currentcast.tasks.ingest import ingest_radar, ingest_runs

HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(24, "h")
END = np.datetime64("2024-11-27T00")  # the same for all, since a cycle's cost follows the calendar
SIZES = {
    "mooring": {"cells": 1, "days": 300},
    "paper": {"cells": 600, "days": 300},
    "cells": {"cells": 6000, "days": 300},
    "years": {"cells": 600, "days": 3000},
    "one-year": {"cells": 10, "days": 365},
    "ten-years": {"cells": 10, "days": 3650},
    "national": {"cells": 20000, "days": 120, "sites": 40},
}
STEPS = {"ingest": 3, "fill": 3, "train": 3, "forecast": 3, "verify": 0, "monitor": 0}  # days back
IN_SERVICE_DAYS = 20  # taken in a day at a time, as the cycles of a month half gone leave them


def history(sea: Sea, folder: Path, end: np.datetime64) -> Path:
    return write_region(sea, folder, end=end, totals=True, roms_days=4)


def with_store(region: Path, store: str) -> Path:
    from kills import stored_at

    return stored_at(region, store)


def time_stages(sea: Sea, folder: Path, stores: dict[str, str], interfaces: list[str]) -> None:
    end = sea.end.astype("M8[h]") - HOUR
    region, columns = history(sea, folder, end + HOUR), {}
    for place, prefix in stores.items():
        for interface in interfaces:
            settings = with_store(region, f"{prefix}/{interface}")
            costs = {s: stage(interface, s, settings, end - n * DAY) for s, n in STEPS.items()}
            if interface == "command":
                costs["export"] = command("export", settings, "forecast", "--to", folder / "f.nc")
                costs["report"] = command("report", settings, "--to", folder / "site", "--at", end)
                costs["status"] = command("status", settings, "--at", end)
                costs["hindcast, 30 days"] = command(
                    "hindcast", settings, "--train-end", end - 30 * DAY
                )
            columns[f"{interface}, {place}"] = costs
    names = max(columns.values(), key=len)
    table(["stage", *columns], [[n, *(c.get(n, "") for c in columns.values())] for n in names])


def time_cycles(sea: Sea, folder: Path, stores: dict[str, str]) -> None:
    """New radials to the site: the day's first cycle, which also scores, and later ones."""
    today = sea.end.astype("M8[h]") - DAY
    first = today - IN_SERVICE_DAYS * DAY
    region = history(sea, folder, first)
    region.write_text(
        region.read_text().replace("[radar]", '[radar]\nradials = ["radials/**/*.ruv"]')
    )
    settings = {place: with_store(region, f"{prefix}/{place}") for place, prefix in stores.items()}

    def take_in() -> None:
        for file in settings.values():
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                for task in (ingest_radar, ingest_runs):
                    task.fn(str(file))

    take_in()
    for day in np.arange(first, today, DAY):
        write_region(
            sea,
            folder,
            start=day,
            end=day + DAY,
            totals=True,
            roms_days=int(day >= today - 4 * DAY),
        )
        take_in()
    write_region(sea, folder, start=today - HOUR, end=today)  # first radials: all is checked again
    take_in()
    rows: dict[str, list[Cost | str]] = {"train": []}
    for file in settings.values():
        with redirect_stdout(io.StringIO()):
            fill.fn(str(file))
        rows["train"].append(stage("command", "train", file, today - HOUR))
        stage("flow", "cycle", file, today - HOUR)
    for start, hour in ((0, 0), (1, 11), (12, 12)):
        write_region(sea, folder, start=today + start * HOUR, end=today + (hour + 1) * HOUR)
        costs = [stage("flow", "cycle", file, today + hour * HOUR) for file in settings.values()]
        label = f"cycle at {hour:02d} UTC, {hour - start + 1} new h"
        rows[label] = [f"{c}" + f", {c.requests} requests" * bool(c.requests) for c in costs]
    table(["job", *settings], [[name, *costs] for name, costs in rows.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--jobs", nargs="+", default=["stages", "cycles"])
    parser.add_argument("--interfaces", nargs="+", default=["command", "flow", "python"])
    parser.add_argument("--stores", nargs="+", default=["disk", "minio"])
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--keep", type=Path, help="a new folder to leave the regions in")
    options = parser.parse_args()
    with ExitStack() as stack:
        if "minio" in options.stores:
            from stack import Services

            services = Services(stack.enter_context(TemporaryDirectory()), "minio")
            stack.enter_context(services).enter(pytest.MonkeyPatch(), "AWS_")
        for size in options.sizes:
            sea = simulate(seed=options.seed, start=END - SIZES[size]["days"] * DAY, **SIZES[size])
            for job in options.jobs[-1:] if size == "national" else options.jobs:
                print(f"### {job}: {size} {SIZES[size]}, seed {options.seed}\n", flush=True)
                with TemporaryDirectory() as scratch:
                    folder = (options.keep or Path(scratch)).resolve() / f"{size}-{job}"
                    places = {"disk": str(folder), "minio": f"s3://currentcast/{folder.name}"}
                    stores = {place: places[place] for place in options.stores}
                    if job == "stages":
                        time_stages(sea, folder, stores, options.interfaces)
                    else:
                        time_cycles(sea, folder, stores)


if __name__ == "__main__":
    main()
