"""Keep `waves` in step with the buoys."""

from functools import partial
from itertools import islice

import numpy as np
import xarray as xr

from currentcast.core.digests import digest
from currentcast.core.errors import InputError, NotEnoughData
from currentcast.core.log import log
from currentcast.core.timesteps import HOUR, day_of
from currentcast.records.base import Partitioned
from currentcast.records.waves import MODEL_ONLY, WavesDay
from currentcast.store.catalogue import BUOYS, WAVES, Product
from currentcast.store.manifest import Bound, Snapshot, Transaction
from currentcast.store.registry import WAVES_REGISTRY
from currentcast.store.series import join, publish_series, read_series, row_keys
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.refresh import by_month, outdated
from currentcast.tasks.waves.records import read_buoys, read_model, source_of
from currentcast.tasks.waves.train import load_model
from currentcast.waves.layout import matching
from currentcast.waves.model import METHODS, WaveModel
from currentcast.waves.records import HISTORY_HOURS, before, pseudo_buoys

# How far back an estimate reaches unless told: by days, by values, and for Orca by its cost.
DEFAULT_DAYS, DEFAULT_VALUES, DEFAULT_ORCA_DAYS = 400, 20_000_000, 31


def estimate_waves(
    context: StageContext,
    start: Bound = None,
    end: Bound = None,
    method: str | None = None,
    *,
    only_changed: bool = False,
) -> None:
    """Publish the champion's estimate from `start` to `end`, both included, a month at a time."""
    end = min(context.at, end or context.at)
    if start and start > end:
        raise InputError(f"--from {start} is after the end, {end}")
    snapshot, source = context.inputs.snapshot(), source_of(context)
    if (champion := WAVES_REGISTRY.champion(snapshot, context.at)) is None:
        raise NotEnoughData("there is no wave model yet; `currentcast waves train` makes one")
    model = load_model(context.outputs, champion)
    if method is None and (method := champion.method) == "orca":
        try:
            model.orca  # noqa: B018  (loads it)
        except InputError as error:
            method = champion.baseline
            log.warning(f"{error}; publishing {method} instead")
    if start:
        days = list(snapshot.entries(source, start, end))
    else:
        count = DEFAULT_VALUES // (24 * champion.points) + 1
        count = min(count, DEFAULT_ORCA_DAYS if method == "orca" else DEFAULT_DAYS)
        days = [day for day, _ in islice(snapshot.backwards(source, end), count)]
    made_from = {}
    for day in days:
        stored = [entry.digest for entry in _inputs(snapshot, source, [day]).values()]
        made_from[day] = digest(stored, str(min(end, day + 23 * HOUR)))
    hours = 0
    for month in by_month(outdated(snapshot, WAVES, made_from) if only_changed else days):
        buoys = _buoys(snapshot, source, model, month)
        times = buoys["time"].values
        wanted = np.isin(row_keys(WAVES, buoys), np.array(month)) & (times >= (start or times[0]))
        estimate = model.estimate(before(buoys, end + HOUR), times[wanted], method)
        if estimate.sizes["time"]:
            context.outputs.transact(partial(_publish, estimate, made_from))
            hours += estimate.sizes["time"]
    if not hours and not only_changed:
        raise NotEnoughData("none of the model's buoys has a wave height in that period")
    label = f" ({MODEL_ONLY})" * champion.model_only
    log.info(f"waves: {hours} hours estimated at {champion.points} points by {method}{label}")


def _inputs(
    snapshot: Snapshot, source: Product, days: list[np.datetime64]
) -> dict[np.datetime64, Partitioned]:
    """The stored days that an estimate of these days depends on."""
    return snapshot.entries(source, days[0] - HISTORY_HOURS * HOUR, days[-1])


def _buoys(
    snapshot: Snapshot, source: Product, model: WaveModel, days: list[np.datetime64]
) -> xr.Dataset:
    stored = (read_buoys if source is BUOYS else read_model)(
        snapshot, _inputs(snapshot, source, days)
    )
    assert stored is not None
    if source is BUOYS:
        return stored
    points = matching(model.layout.buoys, stored)
    return pseudo_buoys(stored, points[points >= 0])


def _publish(
    estimate: xr.Dataset, made_from: dict[np.datetime64, str], transaction: Transaction
) -> None:
    def describe(rows: xr.Dataset) -> WavesDay:
        return WavesDay(
            hours=rows["time"].dt.hour.values.tolist(),
            method=METHODS[rows["method"].values[-1]],
            made_from=made_from[day_of(rows["time"].values[0])],
        )

    days = transaction.among(WAVES, np.unique(row_keys(WAVES, estimate)))
    if (stored := read_series(transaction.store, WAVES, days)) is not None:
        others = stored.isel(time=~np.isin(stored["time"].values, estimate["time"].values))
        estimate = (
            join(WAVES, [others, estimate]).sortby("time") if others.sizes["time"] else estimate
        )
    publish_series(transaction, WAVES, estimate, describe)
