"""What the gates on inputs catch on the real records, and what they raise on clean ones.

With `tune`, it uses only the periods before the test periods, on which the limits were chosen.
"""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from timing import table

import currentcast
from currentcast.core.arrays import NO_VECTOR, Floats, Mask, Times, Vectors
from currentcast.core.rows import mean_rows
from currentcast.core.timesteps import DAY, HOUR, nearest_hour
from currentcast.formats.reading import read_radials
from currentcast.monitor.gates.climate import size
from currentcast.monitor.gates.faults import set_aside
from currentcast.monitor.gates.runs import CURRENT_SPEEDS, WIND_SPEEDS, Run, judge_runs, split_runs
from currentcast.monitor.gates.series import CURRENT_LIMITS, WIND_LIMITS, judge_series
from currentcast.monitor.gates.sites import in_boxes, judge_sites
from currentcast.records.gates import Spell

DATA = Path(os.environ["CURRENTCAST_TEST_DATA"])
TUNING = "tune" in sys.argv
DATES, WITHIN, STORMIEST = 20, 3 * HOUR, 0.99
TEST_FROM = {
    "vitoria": "2017-01-01",
    "dongji": "2023-10-01",
    "malta": "2022-07-01",
    "malta-grid": "2023-05-15",
    "ndbc-41117": "2022-09-01",
    "chesapeake": "2021-12-19",
    "catalan-6site-2026": "2026-01-16",
}
METERS = ("cb0102", "cb0701", "cb1301")
SERIES = [
    *(f"{name}/wind.csv" for name in ("vitoria", "dongji")),
    "malta-grid/wind.nc",
    "malta-grid/currents.nc",
    "malta/currents.csv.gz",
    *(f"{name}/currents.csv" for name in ("vitoria", "dongji")),
    "ndbc-41117/adcp.nc",
    *(f"chesapeake/{meter}-currents.csv" for meter in METERS),
]

type Fault = Callable[[Vectors], Vectors]


def _half(values: Vectors) -> Vectors:
    return np.where(np.arange(values.shape[1]) < values.shape[1] / 2, values, NO_VECTOR)


FORCING: dict[str, Fault] = {
    "km/h": lambda z: 3.6 * z,
    "×10": lambda z: 10 * z,
    "reversed": lambda z: -z,
    "swapped": lambda z: 1j * z.conj(),
    "zero": lambda z: 0 * z,
    "partial": _half,
}
# Each is also given the last sound map, as its first row.
TOTALS: dict[str, Fault] = {
    "knots": lambda z: 3600 / 1852 * z,
    "zero": lambda z: 0 * z,
    "frozen": lambda z: np.broadcast_to(z[0], z.shape),
}


def period(times: Times, name: str) -> Mask:
    split = np.datetime64(TEST_FROM[name.split("/")[0]])
    return (times < split) & (times > times[0] + 10 * DAY) if TUNING else times >= split


def dates(usable: Mask) -> Iterator[int]:
    yield from np.random.default_rng(0).choice(np.flatnonzero(usable[:-4]), DATES, replace=False)


def clean(times: Times, speed: Floats, scored: Mask, spells: list[Spell]) -> list[object]:
    """Days, false alerts, the share of hours or runs set aside, and how many of the stormiest."""
    times, speed = times[scored], speed[scored]
    aside = set_aside(times, spells)
    return [
        round(times.size * (np.median(np.diff(times)) / DAY)),
        sum(times[0] <= spell.found <= times[-1] for spell in spells),
        f"{aside.mean():.2%}",
        f"{aside[speed >= np.quantile(speed, STORMIEST)].sum()}",
    ]


def hourly(name: str) -> tuple[Times, Vectors]:
    read = currentcast.read(DATA / "series" / name)
    hours, firsts = np.unique(nearest_hour(read["time"].values), return_index=True)
    u, v = (mean_rows(read[name].values, firsts) for name in "uv")
    filled = np.isfinite(u).any(axis=1)
    return hours.astype("M8[h]")[filled], (u + 1j * v).astype(np.complex64)[filled]


def series(name: str) -> list[object]:
    """One hour is added at a time. Wind must be caught in its first, totals within three."""
    (times, values), is_wind = hourly(name), "wind" in name
    limits, scored = WIND_LIMITS if is_wind else CURRENT_LIMITS, period(times, name)
    spells, caught = judge_series(times, values, limits), {}
    for fault, spoil in (FORCING if is_wind else TOTALS).items():
        if fault == "partial" and values.shape[1] == 1:
            continue
        caught[fault] = 0
        for row in dates(scored):
            end = row + 1 if is_wind else np.searchsorted(times, times[row] + WITHIN, "right")
            first = max(row - 900, 0)
            given = np.vstack([values[first:row], spoil(values[row - 1 : end])[1:]])
            found = judge_series(times[first:end], given, limits, start=times[row], known=spells)
            caught[fault] += any(spell.found >= times[row] for spell in found)
    return [name, *clean(times, size(values), scored, spells), listed(caught)]


def listed(caught: dict[str, int]) -> str:
    return ", ".join(f"{fault} {count}" for fault, count in caught.items())


def issued_runs(meter: str) -> list[Run]:
    rows = pd.read_csv(DATA / f"series/chesapeake/{meter}-cbofs.csv.gz")
    reference, time = (
        pd.to_datetime(rows[name]).dt.tz_localize(None).to_numpy()
        for name in ("reference_time", "time")
    )
    return split_runs(reference, time, (rows["u"] + 1j * rows["v"]).to_numpy()[:, None])


def made_runs(name: str) -> list[Run]:
    """72 h of the measured wind every 6 h, on 4 points. Its error grows from 2 to 4 m/s RMS."""
    (times, values), rng, runs = hourly(name), np.random.default_rng(1), []
    for row in np.flatnonzero(times.astype(int) % 6 == 0)[:-13]:
        rows = slice(row, np.searchsorted(times, times[row] + 72 * HOUR, "right"))
        leads, keep = (times[rows] - times[row]) / HOUR, np.exp(-1 / 12)
        noise = rng.normal(size=(leads.size + 48, 2)) @ [1, 1j] / np.sqrt(2)
        error = lfilter([np.sqrt(1 - keep**2)], [1, -keep], noise)[48:] * (2 + leads / 36)
        runs.append(Run(times[row], times[rows], (values[rows] + error[:, None]) * np.ones(4)))
    return runs


def model(label: str, name: str, runs: list[Run]) -> list[object]:
    """Each fault must be caught in the first run that has it."""
    speeds = WIND_SPEEDS if "wind" in name else CURRENT_SPEEDS
    times = np.array([run.reference for run in runs])
    scored, spells, caught = period(times, name), judge_runs(runs, speeds), {}
    for fault, spoil in FORCING.items():
        if fault == "partial" and runs[0].values.shape[1] == 1:
            continue
        caught[fault] = 0
        for row in dates(scored):
            given = [*runs[row - 12 : row], replace(runs[row], values=spoil(runs[row].values))]
            found = judge_runs(given, speeds, start=times[row], known=spells)
            caught[fault] += any(spell.found == times[row] for spell in found)
    speed = np.array([size(run.values).max() for run in runs])
    return [label, *clean(times, speed, scored, spells), listed(caught)]


def sites(name: str = "catalan-6site-2026") -> list[object]:
    """A spell of any other site than the flipped one makes it a miss."""
    hours = in_boxes([read_radials(file) for file in (DATA / "networks" / name).glob("RDL*")])
    times, rng, caught = np.array(sorted(hours)), np.random.default_rng(0), 0
    split = np.datetime64(TEST_FROM[name])
    scored = (times < split) & (times > times[3]) if TUNING else times >= split
    for row in dates(scored):
        site = rng.choice(sorted(hours[times[row]]))
        given = {
            hour: {s: b.flipped() if s == site and hour >= times[row] else b for s, b in at.items()}
            for hour, at in hours.items()
            if hour <= times[row] + WITHIN
        }
        caught += {spell.site for spell in judge_sites(given, start=times[row])} == {site}
    spells = judge_sites(hours)
    speed = [np.mean([np.abs(b.velocity).mean() for b in hours[t].values()]) for t in times]
    return [f"{name} radials", *clean(times, np.array(speed), scored, spells), f"flipped {caught}"]


if __name__ == "__main__":
    rows = [
        *(
            model(f"{name}, as simulated runs", name, made_runs(name))
            for name in ("vitoria/wind.csv", "dongji/wind.csv")
        ),
        *(model(f"CBOFS runs at {m}", "chesapeake", issued_runs(m)) for m in METERS),
        *map(series, SERIES),
        sites(),
    ]
    header = ["record", "days", "false alerts", "set aside", "of the stormiest 1%", "caught of 20"]
    table(header, rows)
