"""The hourly cycle as a flow, from new radials to the published forecast and site."""

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from statistics import median

import fsspec
import numpy as np
from sizes import END, parser, sea_of, services, workspace
from timing import Cost, job, table

from currentcast.core.timesteps import DAY, HOUR
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import Sea
from currentcast.tasks.fill.stage import fill
from currentcast.tasks.forecast.stage import forecast
from currentcast.tasks.housekeeping.stage import tidy
from currentcast.tasks.ingest.runs import ingest_runs
from currentcast.tasks.ingest.totals import ingest_totals
from currentcast.tasks.qc.stage import check_radar
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.verify.stage import verify

from kills import stored_at  # isort: skip

TODAY = END - DAY
IN_SERVICE_DAYS = 20  # taken in a day at a time, as the cycles of a month mostly gone leave them
FORECAST_DAYS = 6  # as many as are still waiting for measurements
REPEATS = 5
YEARLY = '[schedule]\nretrain = "0 0 1 1 *"\n'  # so that no cycle stands in for the weekly flow


def in_service(sea: Sea, folder: Path) -> tuple[Path, Cost]:
    """A region whose store has run until an hour before today. Also the cost of its training."""
    first = TODAY - IN_SERVICE_DAYS * DAY
    region = write_region(sea, folder, end=first, totals=True, roms_days=1)
    region.write_text(
        region.read_text().replace("[radar]", '[radar]\nradials = ["radials/**/*"]') + YEARLY
    )
    context, launch = StageContext.of(region), TODAY - FORECAST_DAYS * DAY

    def take_in(**period: np.datetime64) -> None:
        write_region(sea, folder, **period)
        for stage in (ingest_totals, check_radar, ingest_runs):
            stage(context, recent=True)

    take_in(start=first - HOUR, end=first)
    for day in np.arange(first, TODAY - DAY, DAY):
        take_in(start=day, end=day + DAY, totals=True, roms_days=int(day >= launch))
        tidy(context.as_of(day + DAY))
    take_in(start=TODAY - DAY, end=TODAY)
    fill(context)
    training = job("command", "train", region, launch)
    for hour in np.arange(launch, TODAY, HOUR if sea.lat.size <= 600 else DAY):
        forecast(context.as_of(hour))
    verify(context.as_of(TODAY - DAY - HOUR))
    return region, training


def time_cycles(sea: Sea, folder: Path, stores: dict[str, str]) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        region, training = in_service(sea, folder)
    files = {"disk": region}
    if "minio" in stores:
        fsspec.filesystem("s3").put(f"{folder}/store", f"{stores['minio']}/copy", recursive=True)
        files["minio"] = stored_at(region, f"{stores['minio']}/copy")
    costs: dict[str, list[Cost]] = {place: [] for place in stores}
    for hour in TODAY + np.arange(-1, REPEATS + 2) * HOUR:
        write_region(sea, folder, start=hour, end=hour + HOUR)
        for place in stores:
            way = ("flow", "cycle") if hour <= TODAY + REPEATS * HOUR else ("command", "run")
            costs[place].append(job(*way, files[place], hour))

    def shown(some: list[Cost]) -> str:
        seconds, requests = [c.seconds for c in some], median(c.requests for c in some)
        spread = f" ({min(seconds):.1f} to {max(seconds):.1f})" * (len(some) > 1)
        middle = Cost(median(seconds), max(c.gigabytes for c in some))
        return f"{middle}{spread}" + f", {requests} requests" * bool(requests)

    table(
        ["job", *stores],
        [
            [f"an hour's cycle, median of {REPEATS}", *(shown(c[2:-1]) for c in costs.values())],
            ["midnight's, which also scores", *(shown(c[1:2]) for c in costs.values())],
            [
                "of which until the site is out",
                *(f"{c[1].published:.1f} s" for c in costs.values()),
            ],
            ["an hour's cycle as `run`, with its imports", *(c[-1] for c in costs.values())],
            ["train, as a command", training],
        ],
    )


if __name__ == "__main__":
    sizes = ["national", "one-year", "ten-years"]
    options = parser(__doc__, sizes, ["mooring", "paper", "cells"]).parse_args()
    with services(options.stores):
        for size in options.sizes:
            with workspace(size, options) as (folder, stores):
                time_cycles(sea_of(size, options.seed), folder, stores)
