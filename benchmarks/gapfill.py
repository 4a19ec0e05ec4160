"""The error and speed of gap filling: python benchmarks/gapfill.py {error,speed,peer}.

`peer` needs pyDINEOF on the path.
"""

import io
import os
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import xarray as xr
from timing import table

from currentcast import fill_gaps
from currentcast.forecast.hours import vectors
from currentcast.gapfill.filling import RECORD_HOURS
from currentcast.simulation.sea import simulate

from series import filling_trial, hidden_discs, real_grid, rms_in_common  # isort: skip

SEEDS = range(100, 120)


def grid(name: str) -> xr.Dataset:
    return real_grid(Path(os.environ["CURRENTCAST_TEST_DATA"]), name)


def error() -> None:
    rows = []
    for name in ("monterey", "malta"):
        totals = grid(name)
        trials = [filling_trial(totals, seed) for seed in SEEDS]
        ours, gaussian, stated = 100 * rms_in_common(trials)
        ratios = [np.divide(*rms_in_common([trial])[:2]) for trial in trials]
        rows.append(
            [
                name,
                *(f"{x:.1f}" for x in (gaussian, ours, stated)),
                f"{ours / gaussian:.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
                f"{np.isnan(np.hstack(trials)[0]).mean():.2%}",
            ]
        )
    table(["RMSE, cm/s", "best Gaussian", "covariance", "stated", "ratio", "left missing"], rows)


def speed() -> None:
    rows = []
    for cells, sites, days, last in ((600, 4, 304, None), (600, 4, 15, 48), (20_000, 40, 15, 48)):
        totals = simulate(seed=1, days=days, cells=cells, sites=sites).totals
        hours = slice(totals["time"].values[-last], None) if last else None
        begun = time.process_time()
        fill_gaps(totals, hours=hours)
        job = f"the last {last} of {RECORD_HOURS} hours" if last else f"{days} days"
        rows.append([f"{cells:,}", job, f"{time.process_time() - begun:.2f}"])
    table(["Cells", "Filled", "CPU s"], rows)


def peer() -> None:
    """pyDINEOF with 15 modes, on u and on v. It takes logarithms, so it is given exponentials."""
    from pydineof import run_2D

    totals = grid("monterey")
    hidden = hidden_discs(totals, SEEDS[0])
    gappy = totals.where(~hidden)

    def dineof() -> np.ndarray:
        parts = []
        for name in "uv":
            field = np.exp(gappy[name].reset_coords(drop=True)).rename(cell="x").expand_dims(y=[0])
            with redirect_stdout(io.StringIO()):
                parts.append(np.log(run_2D(field, nev=15, ncv=25, seed=0).values[:, 0]))
        return parts[0] + 1j * parts[1]

    rows = []
    jobs = {"pyDINEOF": dineof, "currentcast": lambda: vectors(fill_gaps(gappy), "time", "cell")}
    for name, job in jobs.items():
        begun = time.process_time()
        miss = np.abs(job() - vectors(totals, "time", "cell"))[hidden]
        rows.append([name, time.process_time() - begun, 100 * np.sqrt(np.nanmean(miss**2))])
    rows = [[name, f"{s:.2f}", f"{rows[0][1] / s:.0f}×", f"{rmse:.1f}"] for name, s, rmse in rows]
    table(["Monterey", "CPU s", "speed", "RMSE, cm/s"], rows)


if __name__ == "__main__":
    for job in sys.argv[1:] or ["error"]:
        {"error": error, "speed": speed, "peer": peer}[job]()
