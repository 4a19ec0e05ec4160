"""Ways to make members, compared on the Malta Channel: python benchmarks/search_areas.py [END].

A model is trained before END. Every 12 h after it, paths of 24 h leave nine starts in the middle
of the grid. The truth is the path through the measured currents, where they carry it all the way.
"""

import os
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import command, table

from currentcast.core.timesteps import DAY, HOUR, issue_times
from currentcast.forecast.hours import evenly_spaced, hourly, to_hours, vectors
from currentcast.forecast.model import Model
from currentcast.formats.export.cf import published_method
from currentcast.store.history import read_totals, span
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.inputs import read_inputs, train_on, training_span
from currentcast.tasks.shared.past_errors import past_errors
from currentcast.tracks.areas import Ellipses, offset_km
from currentcast.tracks.ensemble import Ensemble
from currentcast.tracks.integration import advect
from currentcast.tracks.mesh import Mesh

TRAINING_END, EVERY, HOURS, FIELDS = "2023-05-15", 12, 24, 30
STARTS = np.array([complex(x, y) for x in (14.3, 14.5, 14.7) for y in (36.2, 36.35, 36.5)])


def malta(folder: Path) -> Path:
    """The region, with its files taken in."""
    data = Path(os.environ["CURRENTCAST_TEST_DATA"], "series/malta-grid")
    (region := folder / "region.toml").write_text(
        f'name = "Malta Channel"\nstore = "store"\n[radar]\ntotals = "{data}/currents.nc"\n'
        f'[wind]\nfiles = "{data}/wind.nc"\nperfect_forecast = true\n'
    )
    command("ingest", region)
    return region


def ends(fields, mesh: Mesh, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each start ends in each layer of `fields`, and whether it stayed in the coverage."""
    count = len(fields(0))
    layers = np.tile(np.arange(count), starts.size)
    paths = advect(fields, mesh, starts.repeat(count), layers, 0, HOURS)
    adrift = paths.carried[-1] & mesh.covers(paths.places).all(axis=0)
    return paths.places[-1].reshape(-1, count), adrift.reshape(-1, count)


def rivals(errors: np.ndarray, same_unit: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Departures (field, lead, cell) from earlier forecasts' errors, the oldest first."""
    recent = errors[-2 * FIELDS :]
    mean = recent.sum(axis=1) / np.maximum((recent != 0).sum(axis=1), 1)
    size = np.sqrt(np.mean(abs(mean[mean != 0]) ** 2) / 2)
    offsets = np.random.default_rng(seed).normal(0, size, (FIELDS, 1, 1, 2)) @ [1, 1j]
    offsets = offsets.astype(np.complex64)
    return {
        "One constant offset a member": np.broadcast_to(offsets, (FIELDS, *recent.shape[1:])),
        "Last month's error fields, as they are": evenly_spaced(recent, FIELDS),
        "The same, from the forecast's SOM unit first": errors[
            np.argsort(same_unit, kind="stable")[-FIELDS:]
        ],
    }


def compare(context: StageContext, model: Model, last: np.datetime64) -> None:
    snapshot, timing = context.inputs.snapshot(), (context.delays, context.perfect)
    times = issue_times(context.at - 45 * DAY, last - 2 * DAY, EVERY)
    inputs = read_inputs(snapshot, times[0], last, timing[0], perfect=timing[1])
    method = published_method(inputs.forecast(model, times[:1]))
    parts = defaultdict(list)
    for some in np.array_split(times, times.size // 20):
        issued = inputs.forecast(model, some, [method, "persistence"]).isel(lead=slice(HOURS + 1))
        parts["forecasts"] += [vectors(issued, "issue_time", "lead", "forecaster", "cell")]
        parts["radius"] += [issued["radius90"].values]
        parts["unit"] += [issued["unit"].values[:, HOURS // 2]]
        order = [issued.indexes["forecaster"].get_loc(name) for name in (method, "persistence")]
    forecasts, radius, units = map(np.concatenate, parts.values())
    forecasts, hours = forecasts[:, :, order], to_hours(times)
    measured = hourly(inputs.totals, hours[0], hours[-1] + HOURS + 1, len(model.lat))
    truths = measured[hours[:, None] - hours[0] + 1 + np.arange(HOURS + 1)]
    errors, seen = np.nan_to_num(truths - forecasts[:, :, 0]), np.isfinite(truths).sum(axis=(1, 2))
    mesh = Mesh.of(model.lat, model.lon, np.isfinite(forecasts[0, 0, 0]))
    past = past_errors(snapshot, model, context.at, times[-1], *timing, method)

    misses, results = [], defaultdict(list)
    for i in np.flatnonzero(times >= context.at):
        truth, carried = (x[:, 0] for x in ends(truths[i, :, None].__getitem__, mesh, STARTS))
        if not carried.any():
            continue
        truth, starts, forecast = truth[carried], STARTS[carried], forecasts[i, :, 0]
        misses += [abs(offset_km(ends(forecasts[i].__getitem__, mesh, starts)[0], truth[:, None]))]
        over = np.flatnonzero((hours + HOURS < hours[i]) & (seen > 0.5 * seen[:i].max()))
        ensemble = Ensemble.of(past.at(int(hours[i])))
        ways = {
            name: lambda h, d=d, f=forecast: np.vstack([f[h] + d[:, h], f[h] - d[:, h]])
            for name, d in rivals(errors[over], units[over] == units[i], i).items()
        }
        ways["Published"] = lambda h, e=ensemble, f=forecast, r=radius[i]: e.ahead(
            h + 1, f[h], r[h]
        )
        for name, members in ways.items():
            ellipses = Ellipses.of(*ends(members, mesh, starts))
            results[name] += [[ellipses.area_km2(0.9), ellipses.needed(truth, 0.9)]]
    apart = np.concatenate(misses)
    circle = np.pi * np.quantile(apart[:, 1], 0.9) ** 2
    print(f"{len(apart)} paths; {method} and persistence end {apart.mean(axis=0).round(1)} km off")
    print(f"persistence's circle: {circle:,.0f} km²\n")
    rows = []
    for name, each in results.items():
        area, needed = np.concatenate(each, axis=1)
        area, needed = np.nanmean(area), np.nan_to_num(needed, nan=1e9)
        exact = area * np.quantile(needed, 0.9)
        rows += [[name, f"{area:.0f}", f"{np.mean(needed <= 1):.1%}", f"{area / circle:.3f}"]]
        rows[-1] += [f"{exact / circle:.3f}"]
    table(["Members", "90% area, km²", "Held", "Of persistence's", "Resized to hold 90%"], rows)


if __name__ == "__main__":
    end = np.datetime64([*sys.argv[1:], TRAINING_END][0], "h")
    with TemporaryDirectory() as folder:
        context = StageContext.of(malta(Path(folder))).as_of(end)
        snapshot = context.inputs.snapshot()
        totals = read_totals(snapshot, *training_span(context.as_of(end - HOUR), snapshot))
        compare(context, train_on(context, snapshot, totals), span(snapshot)[1])
