"""A simulated year of the paper's network: ingest of radials, map search, hindcast and backfill."""

import secrets
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from timing import command, table

from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate

SEED = secrets.randbelow(10**6)
TRAINING_DAYS = 300
REPEATS = 3


def ingest(folder: Path) -> list[list[object]]:
    from kills import stored_at

    region = write_region(simulate(seed=SEED, days=375, cells=600), folder, roms_days=0)
    region.write_text(region.read_text().split("[wind]")[0])
    files, costs = len(list(folder.rglob("*.ruv"))), {2: [], 1: []}
    for run, workers in enumerate([2, 1] * REPEATS):  # in turns, as a machine's speed wanders
        settings = stored_at(region, f"{folder}/{run}", f"[dask]\nworkers = {workers}\n")
        costs[workers].append(command("ingest", settings))
    rows, seconds = [], {}
    for workers, runs in costs.items():
        seconds[workers] = median(cost.seconds for cost in runs)
        each = "; ".join(map(str, runs))
        rate = f"{files / seconds[workers]:.0f} files/s ({each})"
        rows.append([f"ingest {files:,} radial files, workers: {workers}", rate])
    return [*rows, ["two workers against one, medians", f"{seconds[1] / seconds[2]:.2f}×"]]


def _two_years(folder: Path, cells: int) -> tuple[Path, np.datetime64, np.datetime64]:
    sea = simulate(seed=SEED, days=TRAINING_DAYS + 365, cells=cells)
    region = write_region(sea, folder, totals=True, roms_days=366)
    command("ingest", region)
    command("fill", region)
    return region, np.datetime64(sea.start, "D") + TRAINING_DAYS, np.datetime64(sea.end, "D") - 1


def mooring(folder: Path) -> list[list[object]]:
    region, start, end = _two_years(folder, 1)
    return [
        ["backfill a year, one cell", command("backfill", region, "--from", start, "--to", end)]
    ]


def grid(folder: Path) -> list[list[object]]:
    region, start, end = _two_years(folder, 600)
    rows = [
        ["hindcast a year, 600 cells", command("hindcast", region, "--train-end", start)],
        ["backfill a year, 600 cells", command("backfill", region, "--from", start, "--to", end)],
    ]
    region.write_text(region.read_text() + '[som]\nshape = "auto"\n')
    return [*rows, ["train with the map-size search", command("train", region, "--at", start)]]


if __name__ == "__main__":
    print(f"### A year, seed {SEED}\n")
    for name in sys.argv[1:] or ("ingest", "mooring", "grid"):
        with TemporaryDirectory() as scratch:
            job = {"ingest": ingest, "mooring": mooring, "grid": grid}[name]
            table(["job", "cost"], job(Path(scratch)))
