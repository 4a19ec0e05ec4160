"""The speed and catch of radar checks: python benchmarks/radar.py {peer,spikes} [DAYS].

The real files are looked for under $CURRENTCAST_TEST_DATA; `peer` also needs hfradarpy.
"""

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from timing import table

from currentcast.formats.reading import read, read_grid, read_radials
from currentcast.radar.combine import combine
from currentcast.radar.flags import FAIL, MISSING
from currentcast.radar.limits import QC
from currentcast.radar.radial_qc import check_radials
from currentcast.radar.totals_qc import check_totals
from currentcast.simulation.sea import simulate

DATA = "CURRENTCAST_TEST_DATA"


def cpu_seconds(work: Callable[[], Any], repeats: int) -> float:
    """The least CPU time of some runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peer() -> None:
    """Read and check radials, and combine them, beside hfradarpy."""
    import geopandas
    import hfradarpy
    from hfradarpy.radials import Radial

    sys.path.append(os.path.dirname(hfradarpy.__file__))  # its totals import their siblings so
    from hfradarpy.totals import Total, combineRadials

    warnings.simplefilter("ignore")
    Total.mask_over_land = lambda *_, **__: None  # our timing has no coastline either
    data = Path(os.environ[DATA])
    paths = [str(path) for path in sorted(data.glob("radials/seab-48h/*.ruv"))[:25]]
    qc = QC.model_validate({"radials": {"bearing_reference": 127}})

    def their_checks() -> None:
        for before, path in pairwise(paths[:7]):
            radial = Radial(path)
            radial.initialize_qc()
            radial.qc_qartod_syntax()
            radial.qc_qartod_maximum_velocity()
            radial.qc_qartod_valid_location()
            radial.qc_qartod_radial_count()
            radial.qc_qartod_spatial_median()
            radial.qc_qartod_temporal_gradient(before)
            radial.qc_qartod_avg_radial_bearing(127)
            radial.qc_qartod_primary_flag()

    def our_checks(count: int) -> float:
        def work() -> None:
            before, *files = map(read_radials, paths[: count + 1])
            [file.flag for file in check_radials(files, qc, earlier=[before])]

        return cpu_seconds(work, 7) / count

    theirs = cpu_seconds(their_checks, 2) / 6
    jobs = {
        "Read and check a file, of a day's 24": (theirs, our_checks(24)),
        "Read and check a file, alone": (theirs, our_checks(1)),
    }
    for name, pattern, grid, count in (
        ("5 sites, one hour alone", "catalan*/*.ruv", "catalan*/*.tuv", 1),
        ("2 sites, an hour of a day's 24", "roses*/*/*.ruv", "roses*/*/*03_04_1200.tuv", 24),
    ):
        sources = sorted(data.glob(f"networks/{pattern}"))
        lat, lon = read_grid(next(data.glob(f"networks/{grid}")))
        files = [read_radials(path) for path in sources]
        first = {
            file.site: Radial(str(path))
            for file, path in zip(files, sources, strict=True)
            if file.time == files[0].time
        }
        cells = geopandas.GeoSeries(geopandas.points_from_xy(lon, lat), crs="EPSG:4326")
        frame = pd.DataFrame({"Radial": pd.Series(first)})
        jobs[f"Totals on {lat.size:,} cells, {name}"] = (
            cpu_seconds(partial(combineRadials, frame, cells, 6000, 3000, files[0].time), 1),
            cpu_seconds(partial(combine, files, lat, lon, radius_km=6, qc=qc), 7) / count,
        )
    rows = [
        [job, f"{1e3 * a:,.0f}", f"{1e3 * b:.1f}", f"{a / b:,.0f}×"] for job, (a, b) in jobs.items()
    ]
    table(["Job", "hfradarpy, CPU ms", "currentcast, CPU ms", "Ratio"], rows)


def _spiked(totals: xr.Dataset, groups: Iterable[list[int]]) -> tuple[NDArray, NDArray]:
    """Add spikes of 0.6 to 1.8 m/s, check each group of cells, and mark failures and spikes."""
    rng, totals = np.random.default_rng(10), totals.copy(deep=True)
    spike = rng.random(totals["u"].shape) < 0.005
    jumps = rng.uniform(0.6, 1.8, spike.sum()) * np.exp(2j * np.pi * rng.random(spike.sum()))
    totals["u"].values[spike] += jumps.real
    totals["v"].values[spike] += jumps.imag
    checked = [(check_totals(totals.isel(cell=one), QC())["flag"], spike[:, one]) for one in groups]
    flag, spike = map(np.hstack, zip(*checked, strict=True))
    return (flag == FAIL)[flag != MISSING], spike[flag != MISSING]


def spikes(days: int = 30) -> None:
    """How many injected spikes the default limits catch, and how many other values they fail."""
    sea = simulate(seed=11, days=days, cells=600)
    failed = np.concatenate([file.flag == FAIL for file in check_radials(sea.radials(), QC())])
    found = {
        "Simulated radials": (failed, np.concatenate(sea.spikes())),
        "Simulated totals": _spiked(sea.totals, [list(range(600))]),
        "Simulated, each cell as a mooring": _spiked(sea.totals, ([n] for n in range(0, 600, 3))),
    }
    for name in ("malta", "vitoria", "dongji"):
        series = read(next(Path(os.environ[DATA], "series", name).glob("currents.csv*")))
        series = series.reindex(time=pd.date_range(*series["time"].values[[0, -1]], freq="h"))
        found[f"Real: {name}"] = _spiked(series, [list(range(series.sizes["cell"]))])
    rows = [
        [name, f"{spike.sum():,}", f"{fail[spike].mean():.1%}", f"{fail[~spike].mean():.3%}"]
        for name, (fail, spike) in found.items()
    ]
    table(["Record", "Spikes injected", "Caught", "Other values failed"], rows)


if __name__ == "__main__":
    parts: dict[str, Callable[..., None]] = {"peer": peer, "spikes": spikes}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*map(int, sys.argv[2:]))
