"""Small regions for tests, and the command line run in this process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import fsspec
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from currentcast.cli import main
from currentcast.tasks.shared.context import StageContext

START = pd.Timestamp("2024-01-01")


@dataclass
class Result:
    code: int
    output: str
    printed: str  # the standard output alone


class _Tee(io.StringIO):
    def __init__(self, copy):
        super().__init__()
        self.copy = copy

    def write(self, text):
        self.copy.write(text)
        return super().write(text)


def cli(*arguments, code=0):
    output = io.StringIO()
    printed = _Tee(output)
    argv = ["currentcast", *map(str, arguments)]
    with patch.object(sys, "argv", argv), redirect_stdout(printed), redirect_stderr(output):
        try:
            main()
        except SystemExit as end:
            status = end.code
    if isinstance(status, str):
        status, _ = 1, output.write(status)
    assert code is None or status == code, output.getvalue()
    return Result(status, output.getvalue(), printed.getvalue())


def at(day, hour=0):
    """The time `day` days into a test region's record, as the commands take it."""
    return (START + pd.Timedelta(days=day, hours=hour)).isoformat()


def mooring(days, seed=0, spell=(0, 0, 1)):
    """Hourly times, currents and wind (complex): a mean flow, a tide, wind drift and eddies.

    `spell` is the first day, the last and the scale of a storm or a calm.
    """
    rng = np.random.default_rng(seed)
    hours = np.arange(days * 24)

    def red(memory):
        keep = np.exp(-1 / memory)
        noise = rng.normal(size=(hours.size, 2)) @ [1, 1j]
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], noise)

    weather = np.where((hours // 24 >= spell[0]) & (hours // 24 < spell[1]), spell[2], 1)
    wind = 5 * red(30) * weather
    drift = lfilter([0.25], [1, -0.75], 0.02 * np.exp(-0.5j) * wind)
    tide = 0.15 * np.cos(2 * np.pi * hours / 12.4206)
    current = 0.1 + tide + drift + 0.04 * red(40) * weather + 0.01 * red(0.1)
    return START + pd.to_timedelta(hours, "h"), current, wind


def write_table(path, times, vectors, names=("u", "v"), lat=45.2, lon=13.1):
    columns = {
        "time": times,
        "lat": lat,
        "lon": lon,
        names[0]: vectors.real,
        names[1]: vectors.imag,
    }
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).dropna().to_csv(path, index=False, float_format="%.4f")


def write_mooring(folder, times, current, wind=None, *, store="store", extra="", perfect=True):
    """Write the tables and region.toml of a region of one cell, and return the latter's path.

    The wind is measured, and if `perfect` it stands in for its own forecast.
    """
    write_table(folder / "in/currents.csv", times, current)
    settings = f'name = "mooring"\nstore = "{store}"\n[radar]\ntotals = ["in/**/*.csv"]\n'
    if wind is not None:
        write_table(folder / "wind.csv", times, wind, ("u10", "v10"))
        settings += '[wind]\nfiles = ["wind.csv"]\n' + "perfect_forecast = true\n" * perfect
    (folder / "region.toml").write_text(settings + extra)
    return folder / "region.toml"


def exported(region, product, *options):
    target = Path(region).parent / f"{product}.out.csv"
    cli("export", region, product, "--to", target, *options)
    table = pd.read_csv(target)
    if "time" in table:
        table["time"] = pd.to_datetime(table["time"], utc=True).dt.tz_localize(None)
    return table


def listing(url):
    """Every file under a folder or prefix, with what would change if it were written again."""
    fs, path = fsspec.url_to_fs(str(url), use_listings_cache=False)
    return {
        name: (info["size"], info.get("mtime") or info.get("LastModified"))
        for name, info in fs.find(path, detail=True).items()
        if not name.endswith(".lock")
    }


def snapshot_of(region):
    return StageContext.of(region).inputs.snapshot()
