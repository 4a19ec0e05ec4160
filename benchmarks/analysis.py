"""The analysis figures of docs/skill.md: python benchmarks/analysis.py {withheld,speed}."""

import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.linalg import solve
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from timing import table

from currentcast import open_product
from currentcast.radar.flags import FAIL
from currentcast.radar.geometry import cartesian_km
from currentcast.store.catalogue import RADIALS
from currentcast.store.radials import read_files
from currentcast.tasks.fill.analysis import update_analysis
from currentcast.tasks.fill.filled import update_filled
from currentcast.tasks.shared.context import StageContext

from regions import cli, snapshot_of  # isort: skip

NETWORK = Path(os.environ["CURRENTCAST_TEST_DATA"]) / "networks/catalan-6site-2026"
HOUR = np.timedelta64(1, "h")
TIMES = [np.datetime64(f"2026-01-{day}T{hour:02}") for day in (16, 17) for hour in range(3, 20, 4)]
NEAR_KM = 2.5


def region_of(folder: Path, files: list[Path]) -> Path:
    """Add these files to a region, and ingest them."""
    (folder / "in").mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, folder / "in")
    grid = NETWORK / "hfradar_totals_grid_icatmar.nc"
    region = folder / "region.toml"
    region.write_text(
        f'name = "catalan"\nstore = "store"\n[radar]\nradials = "in/*"\ngrid = "{grid}"\n'
        "[dask]\nworkers = 1\n"
    )
    cli("ingest", region)
    return region


def rows_of(region: Path) -> pd.DataFrame:
    """Every radial that its maker did not flag."""
    snapshot = snapshot_of(region)
    files = [file for day in snapshot.entries(RADIALS) for file in read_files(snapshot, day)]
    names = ("site", "hour", "lat", "lon", "velocity", "heading", "flag", "vector_flag")
    rows = pd.concat([pd.DataFrame({name: getattr(f, name) for name in names}) for f in files])
    angle = np.radians(rows["heading"])
    return rows.assign(along=np.sin(angle) + 1j * np.cos(angle)).query("vector_flag == 0")


def plane_km(lat, lon) -> np.ndarray:
    return 111.195 * np.column_stack([lon * np.cos(np.radians(41.5)), lat])


def plain_interpolation(rows: pd.DataFrame, hour: np.datetime64, cells: np.ndarray) -> np.ndarray:
    """Of each site's medians in boxes of 8 km and 2 h, under one fixed covariance."""
    rows = rows.assign(lag=(rows["hour"] - hour) / HOUR).query("abs(lag) <= 3")
    rows[["x", "y"]] = plane_km(rows["lat"], rows["lon"])
    groups = rows.groupby(["site", rows["x"] // 8, rows["y"] // 8, rows["lag"] // 2])
    boxes, velocity = groups[["x", "y", "lag", "along"]].mean(), groups["velocity"]
    places, lag = boxes[["x", "y"]].to_numpy(), boxes["lag"].to_numpy()
    along = np.exp(1j * np.angle(boxes["along"]))
    covariance = np.exp(-cdist(places, places) / 40 - np.abs(lag[:, None] - lag) / 24)
    covariance *= np.cos(np.angle(along)[:, None] - np.angle(along))
    noise = 2 * (0.3 + (velocity.std(ddof=0) / 0.12) ** 2 + 3 / velocity.size())
    amplitudes = solve(covariance + np.diag(noise), velocity.median(), assume_a="pos")
    return np.exp(-cdist(cells, places) / 40 - np.abs(lag) / 24) @ (amplitudes * along)


def misfits(region: Path, rows: pd.DataFrame, site: str) -> pd.DataFrame:
    """Each map's misfit to a site's radials, wherever `filled` has a cell nearby."""
    maps = {name: open_product(region.parent / "store", name) for name in ("filled", "analysis")}
    lat, lon = maps["filled"]["lat"].values, maps["filled"]["lon"].values
    pieces = []
    for hour in TIMES:
        now = {name: product.sel(time=hour).load() for name, product in maps.items()}
        fields = {name: (one["u"] + 1j * one["v"]).values for name, one in now.items()}
        others, own = rows[rows["site"] != site], rows[rows["site"] == site]
        fields["plain"] = plain_interpolation(others, hour, plane_km(lat, lon))
        fields["zeros"] = np.zeros(len(lat))
        own, cells = own[own["hour"] == hour], np.flatnonzero(np.isfinite(fields["filled"]))
        tree = KDTree(cartesian_km(lat[cells], lon[cells]))
        apart, nearest = tree.query(cartesian_km(own["lat"], own["lon"]))
        own, cells = own[apart <= NEAR_KM], cells[nearest[apart <= NEAR_KM]]
        misses = {
            name: (field[cells] * own["along"].to_numpy().conj()).real - own["velocity"].to_numpy()
            for name, field in fields.items()
        }
        facts = {"error": now["analysis"]["error"].values[cells], "passed": own["flag"] != FAIL}
        pieces.append(pd.DataFrame(misses | {name: np.asarray(x) for name, x in facts.items()}))
    return pd.concat(pieces)


def withheld() -> None:
    files, names, lines = sorted(NETWORK.glob("RDL*")), ["zeros", "filled", "plain", "analysis"], []
    with TemporaryDirectory() as folder:
        rows = rows_of(region_of(Path(folder, "all"), files))
        for site in ("TOSS", "PBCN", "AREN"):
            region = region_of(Path(folder, site), [f for f in files if site not in f.name])
            cli("fill", region)
            every = misfits(region, rows, site)
            for label, some in (("all", every), ("passed QC", every[every["passed"]])):
                rms = 100 * np.sqrt((some[[*names, "error"]] ** 2).mean(skipna=False))
                ratio = f"{rms['analysis'] / rms['plain']:.3f}"
                lines.append([site, label, *(f"{x:.1f}" for x in rms), ratio])
    table(["Withheld", "Radials", *names, "stated error", "analysis / plain"], lines)


def speed() -> None:
    """Four days at once, and then what cycles of the last day add."""
    files, lines = sorted(NETWORK.glob("RDL*")), []
    with TemporaryDirectory() as folder:
        for stop in ("01_17_2300", "01_18_0000", "01_18_0400", "01_18_2200", "01_18_2300"):
            new = [file for file in files if file.name[15:25] <= stop]
            files = [file for file in files if file not in new]
            context = StageContext.of(region_of(Path(folder), new))
            context.inputs.transact(partial(update_filled, context))
            begun = time.process_time()
            context.inputs.transact(partial(update_analysis, context))
            lines.append([stop, len(new), f"{time.process_time() - begun:.2f}"])
    table(["Up to", "New files", "CPU s"], lines)


if __name__ == "__main__":
    for job in sys.argv[1:] or ["withheld"]:
        {"withheld": withheld, "speed": speed}[job]()
