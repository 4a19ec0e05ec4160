"""Keep `waves` in step with the buoys."""

from functools import partial
from itertools import groupby, islice

import numpy as np
import xarray as xr

from currentcast.core.timesteps import HOUR
from currentcast.moment import Moment
from currentcast.pipeline.wave_records import read_buoys, read_model, source_of
from currentcast.store.manifest import Entry, Snapshot, Transaction
from currentcast.store.partitions import digest
from currentcast.store.series import day, join, publish_series, read_series, row_keys
from currentcast.waves.layout import matching
from currentcast.waves.model import METHODS, WaveModel
from currentcast.waves.records import HISTORY_HOURS, before, pseudo_buoys

# How far back an estimate reaches unless told: by days, by values, and for Orca by its cost.
DEFAULT_DAYS, DEFAULT_VALUES, DEFAULT_ORCA_DAYS = 400, 20_000_000, 31


def _inputs(snapshot: Snapshot, source: str, first: str, last: str) -> dict[str, Entry]:
    """The stored days that an estimate of these days depends on."""
    return snapshot.entries(source, day(np.datetime64(first) - HISTORY_HOURS * HOUR), last)


def _basis(snapshot: Snapshot, source: str, key: str, end: np.datetime64) -> str:
    stored = [entry["digest"] for entry in _inputs(snapshot, source, key, key).values()]
    return digest(stored, str(min(end, np.datetime64(f"{key}T23"))))


def publish_estimate(
    moment: Moment,
    model: WaveModel,
    method: str,
    span: tuple[np.datetime64 | None, np.datetime64],
    *,
    only_changed: bool,
) -> int:
    """Estimate the hours of the span, both ends included, a month at a time. Returns how many."""
    snapshot, source, (start, end) = moment.inputs.snapshot(), source_of(moment), span
    if start is None:
        count = DEFAULT_VALUES // (24 * model.summary.points) + 1
        count = min(count, DEFAULT_ORCA_DAYS if method == "orca" else DEFAULT_DAYS)
        days = sorted(key for key, _ in islice(snapshot.backwards(source, day(end)), count))
    else:
        days = list(snapshot.entries(source, day(start), day(end)))
    bases = {key: _basis(snapshot, source, key, end) for key in days}
    if only_changed:
        days = [
            key for key in days if (snapshot.get("waves", key) or {}).get("basis") != bases[key]
        ]
    hours = 0
    for _, some in groupby(days, key=lambda key: key[:7]):
        keys = list(some)
        buoys = _buoys(snapshot, source, model, _inputs(snapshot, source, keys[0], keys[-1]))
        times = buoys["time"].values
        wanted = np.isin(row_keys("waves", buoys), keys) & (times >= (start or times[0]))
        estimate = model.estimate(before(buoys, end + HOUR), times[wanted], method)
        if estimate.sizes["time"]:
            moment.outputs.transact(partial(_publish, estimate, bases))
            hours += estimate.sizes["time"]
    return hours


def _buoys(snapshot: Snapshot, source: str, model: WaveModel, days: dict[str, Entry]) -> xr.Dataset:
    stored = (read_buoys if source == "buoys" else read_model)(snapshot, days)
    assert stored is not None
    if source == "buoys":
        return stored
    points = matching(model.layout.buoys, stored)
    return pseudo_buoys(stored, points[points >= 0])


def _publish(estimate: xr.Dataset, bases: dict[str, str], transaction: Transaction) -> None:
    """Hours of the same days that were estimated before, and not now, are kept."""
    keys = np.unique(row_keys("waves", estimate)).tolist()
    entries = {key: entry for key in keys if (entry := transaction.get("waves", key))}
    if (stored := read_series(transaction.store, "waves", entries)) is not None:
        kept = stored.isel(time=~np.isin(stored["time"].values, estimate["time"].values))
        if kept.sizes["time"]:
            estimate = join("waves", [kept, estimate]).sortby("time")

    def describe(rows: xr.Dataset) -> Entry:
        return {
            "hours": rows["time"].dt.hour.values.tolist(),
            "method": METHODS[rows["method"].values[-1]],
            "basis": bases[day(rows["time"].values[0])],
        }

    publish_series(transaction, "waves", estimate, describe)
