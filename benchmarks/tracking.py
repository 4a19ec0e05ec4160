"""What drift costs in CPU-seconds, on simulated seas, and OpenDrift on the same paths.

python benchmarks/tracking.py [CELLS...]
"""

import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr
from timing import command, table

from currentcast import track
from currentcast.core.timesteps import DAY, HOUR
from currentcast.forecast.hours import vectors
from currentcast.formats.export.writing import export
from currentcast.records.variables import ABOUT_FORCING
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.store.history import published_forecast
from currentcast.tasks.publish.issued import Issued
from currentcast.tasks.shared.context import StageContext
from currentcast.tracks.integration import advect
from currentcast.tracks.mesh import Mesh

from whirl import GEOD, metres_apart, ocean_drift  # isort: skip

DAYS, HOURS = 40, 24


def timed[T](job: Callable[..., T], *arguments: object) -> tuple[T, float]:
    """The result, and the CPU-seconds of this process and its children."""

    def used() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    begun = used()
    return job(*arguments), used() - begun


def costs(region: Path, issue: np.datetime64, starts: np.ndarray) -> dict[str, str]:
    def cost(*arguments: object) -> str:
        whole, seconds = timed(command, *arguments)
        return f"{seconds:.1f} s, {whole.gigabytes:.2f} GB"

    def follow(count: int, name: str) -> str:
        places = [f"--from={lat},{lon}" for lat, lon in starts[:count]]
        times = ["--start", issue - 6 * HOUR, "--hours", HOURS, "--windage", 0.01]
        return cost("track", region, *places, *times, "--to", region.with_name(name))

    def ensemble(members: int) -> str:
        target = region.with_name("ensemble.nc")
        told = cost("export", region, "ensemble", "--members", members, "--to", target)
        return f"{told}; a file of {target.stat().st_size / 1e6:.0f} MB"

    def forcing() -> None:
        snapshot = (context := StageContext.of(region)).outputs.snapshot()
        issued = Issued(context, snapshot, published_forecast(snapshot, issue))
        export(issued.forcing_dataset(), ABOUT_FORCING, region.with_name("forcing.nc"))

    forcing()  # for its imports, which a cycle has anyway
    return {
        "The forcing, in a cycle": f"{timed(forcing)[1]:.2f} s",
        "`track`, one start, to `.html`": follow(1, "map.html"),
        "`track`, ten starts, to `.csv`": follow(10, "paths.csv"),
        "`track` from Python": f"{timed(track, region, starts[0], issue, HOURS)[1]:.1f} s",
        "`export ensemble`, 32 members": ensemble(32),
        "`export ensemble`, 320 members": ensemble(320),
    }


def against_opendrift(path: Path, starts: np.ndarray, row: int = 42) -> list[str]:
    """Both read the file, and carry the starts through it. Only covered paths are compared."""

    def ours() -> tuple[np.ndarray, np.ndarray]:
        grid = xr.load_dataset(path)
        lon, lat = (axis.ravel() for axis in np.meshgrid(grid["lon"], grid["lat"]))
        fields = vectors(grid, "time", "lat", "lon").reshape(-1, 1, lat.size)
        mesh = Mesh.of(lat, lon, np.isfinite(fields[0, 0]))
        layers = np.zeros(len(starts), int)
        places = advect(fields.__getitem__, mesh, mesh.places(*starts.T), layers, row, HOURS).places
        return places, mesh.covers(places).all(axis=0)

    begun = xr.load_dataset(path)["time"].to_index()[row].to_pydatetime()
    ocean_drift(path, starts[:1], begun, 1)  # for its imports
    (places, covered), own = timed(ours)
    theirs, other = timed(ocean_drift, path, starts, begun, HOURS)
    lengths = np.array([GEOD.line_length(one.real, one.imag) for one in places.T])
    shares = (metres_apart((places[-1].imag, places[-1].real), theirs) / lengths)[covered]
    quantiles = (f"{share:.3%}" for share in np.quantile(shares, [0.5, 0.9, 0.99, 1]))
    return [f"{covered.sum():,} of {len(starts):,}", *quantiles, f"{own:.3f}", f"{other:.2f}"]


def measure(cells: int, folder: Path) -> None:
    sea = simulate(seed=0, days=DAYS, cells=cells)
    region, issue = (
        write_region(sea, folder, totals=True, roms_days=1),
        sea.start + (DAYS - 3) * DAY,
    )
    issue = issue.astype("M8[h]")
    command("ingest", region)
    for stage in ("train", "forecast"):
        command(stage, region, "--at", issue)
    places = np.column_stack([sea.lat, sea.lon])
    middle = places[np.argsort(np.linalg.norm(places - places.mean(axis=0), axis=1))]
    table([f"{cells:,} cells", "Cost"], [*map(list, costs(region, issue, middle).items())])
    rng, file = np.random.default_rng(0), region.with_name("forcing.nc")
    rows = [
        against_opendrift(file, rng.choice(middle[: cells // 3], n) + rng.normal(0, 0.003, (n, 2)))
        for n in (1000, 10_000)
    ]
    table(["Paths", "Median apart", "90%", "99%", "Most", "Ours, s", "OpenDrift, s"], rows)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (600, 6000)):
        with TemporaryDirectory() as temporary:
            measure(size, Path(temporary))
