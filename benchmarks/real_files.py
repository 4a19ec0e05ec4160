"""Real radials and hourly totals into a store, beside the barest reading of the same files.

Each is timed in turns, in fresh processes, and given as the median of the runs' ratios.
"""

import argparse
import lzma
import os
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import netCDF4
import numpy as np
import pandas as pd
from timing import job, table

DATA = Path(os.environ["CURRENTCAST_TEST_DATA"]).resolve()
NETWORK, GRID = DATA / "networks/catalan-6site-2026", DATA / "series/malta-grid"
LATER = "2026-12-01"


def packed_radials(folder: Path) -> str:
    for file in NETWORK.glob("RDL*"):
        shutil.copy(file, folder)
    return f'radials = ["in/*"]\ngrid = "{next(NETWORK.glob("*grid*.nc"))}"'


def plain_radials(folder: Path) -> str:
    settings = packed_radials(folder)
    for file in list(folder.iterdir()):
        file.with_suffix("").write_bytes(lzma.decompress(file.read_bytes()))
        file.unlink()
    return settings


def hourly_totals(hours: int, folder: Path) -> str:
    """Copies of one of the operator's own files, each with another hour of the real record."""
    with netCDF4.Dataset(GRID / "currents.nc") as record:
        times = netCDF4.num2date(record["time"][:hours], record["time"].units)
        values = {name: record[name][:hours] for name in ("u", "v", "stdu", "stdv")}
    for hour, stamp in enumerate(times):
        copy = shutil.copyfile(min(GRID.glob("hourly/*")), folder / f"{stamp:%Y_%m_%d_%H%M}.nc")
        with netCDF4.Dataset(copy, "a") as file:
            file["time"].units, file["time"][0] = f"hours since {stamp}", 0
            for name, maps in values.items():
                file[name][0] = np.ma.filled(maps[hour], np.nan)
    return 'totals = ["in/*"]'


def read_table(file: Path) -> None:
    pd.read_csv(file, sep=r"\s+", comment="%", header=None, encoding="latin-1")


def read_variables(file: Path) -> None:
    with netCDF4.Dataset(file) as dataset:
        for variable in dataset.variables.values():
            variable[:]


def compare(write: Callable[[Path], str], bare: Callable[[Path], None], runs: int) -> list[str]:
    with TemporaryDirectory() as scratch:
        (inputs := Path(scratch, "in")).mkdir()
        region = Path(scratch, "region.toml")
        region.write_text(f'name = "real"\nstore = "store"\n[radar]\n{write(inputs)}\n')
        files, seconds = sorted(inputs.iterdir()), []
        for _ in range(runs):
            begun = time.perf_counter()
            for file in files:
                bare(file)
            seconds.append([time.perf_counter() - begun])
            for interface in ("python", "command"):
                shutil.rmtree(Path(scratch, "store"), ignore_errors=True)
                seconds[-1].append(job(interface, "ingest", region, LATER).seconds)
    bares = np.array(seconds)[:, :1]
    times, ratios = (np.median(each, axis=0) for each in (seconds, np.divide(seconds, bares)))
    ours = [f"{times[n]:.1f} s, {ratios[n]:.2f}×" for n in (1, 2)]
    return [f"{len(files):,}", f"{times[0]:.1f} s", *ours]


CASES = {
    "radials": (plain_radials, read_table),
    "radials-xz": (packed_radials, read_table),
    "totals": (partial(hourly_totals, 450), read_variables),
    "totals-tenfold": (partial(hourly_totals, 4500), read_variables),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    rows = [[name, *compare(*CASES[name], options.runs)] for name in options.cases or CASES]
    table(["case", "files", "bare reading", "from Python", "as a command"], rows)
