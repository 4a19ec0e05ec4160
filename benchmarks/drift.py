"""False alarms and detection delays of the drift and bearing alerts."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr
from timing import table

from currentcast.core.timesteps import DAY, HOUR
from currentcast.forecast.inputs import ForecastInputs
from currentcast.forecast.training import train
from currentcast.monitor.drift.detection import LEAST_USUAL_DAYS, Days, drift_found
from currentcast.monitor.drift.indicators import daily_indicators
from currentcast.records.models import CurrentsModel
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.store.catalogue import DRIFT
from currentcast.store.history import span
from currentcast.store.registry import CURRENTS_REGISTRY
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.inputs import load_model, read_inputs

TEST_PERIODS = {"vitoria": "2017-04-14", "dongji": "2023-10-01", "malta": "2022-07-01"}
SEEDS, WAIT_DAYS = range(100, 120), 7
HEADER = ["record", "fault", "days", "false alarms", "found in 7 days", "delay: median, most"]


def delay(before: Days, after: Days, champion: CurrentsModel) -> float:
    """Days from the fault to the first check that fires; infinite if none does within a week."""
    items = list(after.items())
    checks = (
        drift_found({**before, **dict(items[:n])}, champion, 1) for n in range(1, WAIT_DAYS + 1)
    )
    return next((n for n, found in enumerate(checks, 1) if found), np.inf)


def summary(delays: list[float]) -> list[str]:
    found = [days for days in delays if days <= WAIT_DAYS] or [np.nan]
    return [
        f"{np.isfinite(delays).sum()} of {len(delays)}",
        f"{np.median(found):g}, {max(found):g}",
    ]


def real(name: str, folder: Path) -> list[object]:
    """A backfill of the test period; then a week of turned currents from each of 20 dates."""
    from regions import cli, exported

    source, region = (
        Path(os.environ["CURRENTCAST_TEST_DATA"], "series", name).resolve(),
        folder / "region.toml",
    )
    wind = (
        f'[wind]\nfiles = ["{source}/wind.csv"]\nperfect_forecast = true\n'
        * (source / "wind.csv").exists()
    )
    region.write_text(
        f'name = "{name}"\nstore = "s"\n[radar]\ntotals = ["{source}/currents.*"]\n{wind}'
    )
    cli("ingest", region)
    context = StageContext.of(region, replay=True)
    inputs = context.inputs.snapshot()
    first, last = np.datetime64(TEST_PERIODS[name]), span(inputs)[1].astype("M8[D]")
    cli("backfill", region, "--from", first, "--to", last, "--every", 24)
    alarms = exported(region, "alerts", "--replay").query(
        "kind == 'skill-drift' and state == 'firing'"
    )
    replay = context.outputs.snapshot()
    indicators = {day: entry.indicators for day, entry in replay.entries(DRIFT).items()}
    whole = [
        d
        for d in np.arange(first, last - WAIT_DAYS)
        if all(d + n * DAY in indicators for n in range(WAIT_DAYS))
    ]
    delays = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        start = rng.choice(whole)
        days, champion = (
            start + np.arange(WAIT_DAYS),
            CURRENTS_REGISTRY.champion(replay, start - HOUR),
        )
        given = read_inputs(
            inputs, start - 72 * HOUR, days[-1] + 23 * HOUR, context.delays, perfect=context.perfect
        )
        totals = given.totals
        turned = (totals["u"] + 1j * totals["v"]) * xr.where(
            totals["time"] >= start, rng.choice([1j, -1j]), 1
        )
        given = replace(given, totals=totals.assign(u=turned.real, v=turned.imag))
        before = {day: values for day, values in indicators.items() if day < start}
        delays.append(
            delay(
                before, daily_indicators(days, load_model(replay.store, champion), given), champion
            )
        )
    return [name, "currents turned 90°", (last - first).astype(int), len(alarms), *summary(delays)]


def swapped_wind() -> list[object]:
    """60 days of training, 45 quiet days under that model, then the fault."""
    delays, alarms = [], 0
    for seed in SEEDS:
        days = np.datetime64("2024-01-01") + 7 * seed + np.arange(105 + WAIT_DAYS)
        sea = simulate(seed=seed, days=days.size, start=days[0], cells=30, swap_wind_from=days[105])
        totals = sea.totals
        model = train(
            totals.sel(time=slice(None, days[60] - HOUR)), sea.wind(end=days[60], points=8)
        )
        champion = CurrentsModel.model_construct(**dict(model.summary), id="")
        indicators = list(
            daily_indicators(
                days[LEAST_USUAL_DAYS:], model, ForecastInputs(totals, sea.wind(points=8))
            ).items()
        )
        quiet = indicators[:-WAIT_DAYS]
        firing = [
            bool(drift_found(dict(quiet[:n]), champion, 1))
            for n in range(len(quiet) - 44, len(quiet) + 1)
        ]
        alarms += int((np.diff(firing, prepend=0) == 1).sum())
        delays.append(delay(dict(quiet), dict(indicators[-WAIT_DAYS:]), champion))
    return ["simulated", "wind components swapped", 45 * len(SEEDS), alarms, *summary(delays)]


def bearing() -> list[object]:
    """12 days of radials, the last 4 with the fault. An alert on another site is false."""
    from regions import at, cli, exported

    delays, alarms = [], 0
    for seed in SEEDS:
        fault = (seed % 4, 20 if seed % 8 < 4 else -20, at(8))
        sea = simulate(seed=seed, days=12, start=at(0), cells=10, bearing_error=fault)
        with TemporaryDirectory() as scratch:
            region = write_region(sea, scratch, roms_days=0, brief=True)
            cli("ingest", region)
            for day in range(5, 13):
                cli("monitor", region, "--at", at(day))
            fired = exported(region, "alerts").query("kind == 'site-bearing' and state == 'firing'")
        late = (fired["time"] - np.datetime64(at(8))).dt.days
        right = (fired["subject"] == sea.sites[fault[0]].name) & (late > 0)
        alarms += int((~right).sum())
        delays.append(min(late[right], default=np.inf))
    return ["simulated", "one site's bearings 20° off", 8 * len(SEEDS), alarms, *summary(delays)]


if __name__ == "__main__":
    simulated: dict[str, Callable[[], list[object]]] = {"wind": swapped_wind, "bearing": bearing}
    rows = []
    for name in sys.argv[1:] or [*TEST_PERIODS, *simulated]:
        with TemporaryDirectory() as scratch:
            rows.append(simulated[name]() if name in simulated else real(name, Path(scratch)))
    table(HEADER, rows)
