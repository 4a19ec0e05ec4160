"""Write a simulated sea as the files and the region.toml that an operator would have."""

from pathlib import Path

import numpy as np

from currentcast.simulation import grids, lluv
from currentcast.simulation.chance import Time, times_of
from currentcast.simulation.sea import Sea

_REGION = """\
# A simulated region. Nothing in it was measured.
name = "{name}"
store = "store"
simulated = true

[radar]
{source}
grid = "grid.csv"
search_radius_km = {radius_km:g}

[wind]
files = ["wind/*.nc"]
available_after_hours = 4
"""
_ROMS = """
[roms]
files = ["roms/*.nc"]
available_after_hours = 4
"""


def write_region(
    sea: Sea,
    folder: str | Path,
    *,
    start: Time | None = None,
    end: Time | None = None,
    roms_days: float | None = None,
    totals: bool = False,
    brief: bool = False,
) -> Path:
    """Write a period of the sea, from `start` up to `end`, and return the path of region.toml.

    Calling it again adds a later period, and leaves an existing region.toml as it is.
    `roms_days` limits the ocean model to the period's last days; 0 leaves it out. `totals` writes
    daily NetCDF totals in place of radials. `brief` writes 7 of the 18 columns of a radial file,
    which takes under half the disk: right for a demo, too kind for a benchmark.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if totals:
        _write_netcdf(folder / "totals", grids.totals_files(sea, start, end))
    else:
        writer = lluv.Writer(lluv.FEW_COLUMNS if brief else lluv.ALL_COLUMNS)
        for sweep in sea.sweeps(start, end):
            for name, content in writer.files(sweep):
                _write(folder / "radials" / name, content)
    _write_netcdf(folder / "wind", grids.wind_files(sea, start, end))
    hours = sea.hours(start, end)
    if roms_days is not None:
        start = times_of([max(hours.start, hours.stop - round(roms_days * 24))])[0]
    _write_netcdf(folder / "roms", grids.roms_files(sea, start, end))

    region = folder / "region.toml"
    if not region.exists():
        cells = np.column_stack([sea.lat, sea.lon])
        np.savetxt(folder / "grid.csv", cells, "%.5f", ",", header="lat,lon", comments="")
        settings = _REGION.format(
            name="simulated-adriatic" if sea.layout.adriatic else "simulated-network",
            source='totals = ["totals/**/*.nc"]' if totals else 'radials = ["radials/**/*.ruv"]',
            radius_km=2 * sea.sites[0].range_step_km,
        )
        region.write_text(settings + (_ROMS if roms_days != 0 else ""), encoding="utf-8")
    return region


def _write_netcdf(folder: Path, files: grids.NamedFiles) -> None:
    for name, dataset in files:
        _write(folder / name, dataset.to_netcdf(engine="scipy"))


def _write(path: Path, content: bytes | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
