"""Wind and ocean-model files, sampled at the region's cells and filed by run."""

from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from currentcast.config import Runs
from currentcast.formats.reading import sample_runs
from currentcast.ingest.intake import Intake, Rejected, batches, timing
from currentcast.ingest.listing import InputFile
from currentcast.store.history import read_cells
from currentcast.store.manifest import Entry, Store, Transaction
from currentcast.store.series import hour, join, publish_series, read_series, row_keys

MAX_WIND_POINTS = 1024  # wind varies over tens of km, so more would add size and nothing else
Product = Literal["wind", "roms"]
Sampled = dict[InputFile, xr.Dataset | Rejected]
_UNPAIRED = Rejected("holds one component only, and no file holds the other for the same time")


def take_runs(store: Store, product: Product, settings: Runs, intake: Intake) -> None:
    """Store the new and changed files of one source."""
    store.transact(partial(intake.withdraw, product, settings))
    snapshot = store.snapshot()
    lat, lon = read_cells(snapshot)
    step = -(-lat.size // MAX_WIND_POINTS) if product == "wind" else 1
    read = partial(
        sample_runs,
        lat=lat[::step],
        lon=lon[::step],
        kind="wind" if product == "wind" else "model",
        options=settings,
    )
    waiting = intake.pending(snapshot, intake.listed)
    seconds = sum(0.03 + file.size / 1e8 for file in waiting)
    halves: Sampled = {}  # files of one component wait until every file has been read
    for batch in batches(waiting, count=max(8, 100_000 * step // lat.size), size=2e9):
        sampled = dict(zip(batch, intake.read(read, batch, seconds=seconds), strict=True))
        halves |= {file: sampled.pop(file) for file in batch if _days_of_half(sampled[file])}
        store.transact(partial(_publish, product, settings, intake, sampled))
    if halves:
        days = {day for half in halves.values() for day in _days_of_half(half)}
        partners = [
            file
            for file in intake.listed
            if file not in halves
            and days & set((snapshot.get(intake.product, file.key) or {}).get("half", []))
        ]
        halves |= zip(partners, intake.read(read, partners, seconds=0), strict=True)
        store.transact(partial(_publish, product, settings, intake, halves))


def _days_of_half(result: xr.Dataset | Rejected) -> list[str]:
    if isinstance(result, Rejected) or not result["part"].values.any():
        return []
    return np.unique(row_keys("wind", result)).tolist()


def _publish(
    product: Product, settings: Runs, intake: Intake, sampled: Sampled, transaction: Transaction
) -> None:
    oldest_first = sorted(sampled, key=lambda file: (file.modified, file.name))
    pieces = {
        file: piece for file in oldest_first if isinstance(piece := sampled[file], xr.Dataset)
    }
    runs = _whole(list(pieces.values())) if pieces else None
    for file, result in sampled.items():
        facts = timing(settings, row_keys(product, pieces[file])) if file in pieces else {}
        if (days := _days_of_half(result)) and runs is not None:
            paired = _identities(pieces[file]).isin(_identities(runs)).any()
            intake.record(transaction, file, result if paired else _UNPAIRED, half=days, **facts)
        else:
            intake.record(transaction, file, result, **facts)
    if runs is None or not runs.sizes["record"]:
        return
    if product == "wind":
        runs = runs.rename(u="u10", v="v10")
    days = np.unique(row_keys(product, runs)).tolist()
    entries = {day: entry for day in days if (entry := transaction.get(product, day))}
    if (stored := read_series(transaction.store, product, entries)) is not None:
        runs = _newest(join(product, [stored, runs]))
    publish_series(transaction, product, runs, describe_runs)


def _identities(runs: xr.Dataset) -> pd.MultiIndex:
    times = (runs[name].values.astype("M8[s]") for name in ("reference_time", "time"))
    return pd.MultiIndex.from_arrays([values.astype(np.int64) for values in times])


def _newest(runs: xr.Dataset) -> xr.Dataset:
    """One record for each run and valid time: the last one, its gaps filled from earlier ones."""
    identity = _identities(runs).factorize(sort=True)[0]
    if (np.diff(identity) > 0).all():
        return runs
    order = np.argsort(identity, kind="stable")
    last = order[np.flatnonzero(np.diff(identity[order], append=-1))]
    merged = runs.isel(record=last)
    for row in np.setdiff1d(order, last)[::-1]:
        for name in runs.data_vars:
            target = merged.variables[name].values[identity[row]]
            np.copyto(target, runs.variables[name].values[row], where=np.isnan(target))
    return merged


def _whole(pieces: list[xr.Dataset]) -> xr.Dataset:
    """Add up the components that came in separate files; drop those that have no partner."""
    runs = xr.concat(
        pieces, "record", data_vars="all", coords="minimal", compat="override", combine_attrs="drop"
    )
    part = runs["part"].values
    runs = runs[["u", "v"]].drop_vars("part", errors="ignore").astype(np.float32, copy=False)
    if not part.any():
        return _newest(runs)
    whole, first, second = (_newest(runs.isel(record=part == which)) for which in range(3))
    first = first.isel(record=_identities(first).isin(_identities(second)))
    second = second.isel(record=_identities(second).isin(_identities(first)))
    paired = first.copy(data={name: first[name].values + second[name].values for name in "uv"})
    return _newest(xr.concat([whole, paired], "record", coords="minimal", compat="override"))


def describe_runs(runs: xr.Dataset) -> Entry:
    reference = runs["reference_time"].values
    return {
        "last": hour(runs["time"].values.max()),
        "runs": [hour(time) for time in np.unique(reference[~np.isnat(reference)])],
        "unreferenced": bool(np.isnat(reference).any()),
    }
