"""Train and forecast on what had arrived by a time, and on nothing later."""

from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr

from currentcast.core.timesteps import DAY, HORIZON_HOURS, HOUR
from currentcast.forecast.inputs import ForecastInputs
from currentcast.forecast.issuing import HISTORY_HOURS
from currentcast.forecast.model import Model
from currentcast.forecast.training import longest_record_hours, train
from currentcast.records.models import CurrentsModel
from currentcast.som.lowpass import HALF_WIDTH_HOURS
from currentcast.store.catalogue import CELLS, ROMS, WIND, Product
from currentcast.store.history import read_runs, read_totals, span
from currentcast.store.manifest import Snapshot, Store
from currentcast.store.partitions import read_partition
from currentcast.tasks.shared.context import Delays, StageContext, issued_by
from currentcast.tasks.shared.filled import filled_months

# Whole runs are needed only where a model measures its own errors, at the end of its record.
WHOLE_RUNS = 100 * DAY
# `combined` learns from whole runs: those of so many days, the fewer the larger the region.
ROMS_DAYS, ROMS_CELL_DAYS = (30, 365), 200_000
# From a day's start, the measurements that scoring its forecasts and their low-pass reaches.
SCORED_BEFORE = HALF_WIDTH_HOURS * HOUR
SCORED_AFTER = DAY + (HORIZON_HOURS + HALF_WIDTH_HOURS) * HOUR


def load_model(store: Store, entry: CurrentsModel) -> Model:
    return Model.from_dataset(read_partition(store, entry.path))


def training_span(context: StageContext, inputs: Snapshot) -> tuple[np.datetime64, np.datetime64]:
    """The first and last hour that a model trained at the context's hour learns from."""
    first, last = span(inputs, context.at)
    most = longest_record_hours(inputs.state(CELLS).count)
    return max(first, last - min(24 * context.region.training.max_days, most) * HOUR), last


def train_on(context: StageContext, inputs: Snapshot, totals: xr.Dataset) -> Model:
    """Train on these totals, with the runs that had arrived by their last hour."""
    region = context.region
    start, end = totals["time"].values[[0, -1]]
    delays = context.as_of(end).delays

    def runs(product: Product, since: np.datetime64, **options: Any) -> xr.Dataset | None:
        if product.name not in delays:
            return None
        newest = issued_by(end, delays[product.name])
        found = read_runs(inputs, product, since, end, issued_by=newest, arrived_by=end, **options)
        if found is None:
            return None
        past = found["time"].values <= end
        return found.isel(record=past | ~np.isnat(found["reference_time"].values))

    roms_days = np.clip(ROMS_CELL_DAYS // totals.sizes["cell"], *ROMS_DAYS) * DAY
    return train(
        totals,
        runs(WIND, start, thin_before=end - WHOLE_RUNS),
        shape=region.som.shape,
        seed=region.som.seed,
        available_after_hours=delays.get("wind", 0),
        roms=runs(ROMS, max(start, end - roms_days)),
        roms_after_hours=delays.get("roms", 0),
        perfect=context.perfect,
        filled=filled_months(inputs, region.fill, totals),
    )


def read_inputs(
    inputs: Snapshot,
    first: np.datetime64,
    last: np.datetime64,
    delays: Delays,
    *,
    perfect: Collection[str] = (),
    roms: bool = True,
    live: bool = False,
) -> ForecastInputs:
    """All that forecasts issued from `first` to `last` can use; if `live`, all that is stored."""
    start = first - HISTORY_HOURS * HOUR

    def runs(product: Product, since: np.datetime64) -> xr.Dataset | None:
        if product.name not in delays:
            return None
        newest = issued_by(last, delays[product.name])
        end, arrived_by = last + HORIZON_HOURS * HOUR, None if live else last
        return read_runs(inputs, product, since, end, issued_by=newest, arrived_by=arrived_by)

    return ForecastInputs(
        totals=read_totals(inputs, start, last),
        wind=runs(WIND, start),
        roms=runs(ROMS, start) if roms else None,
        wind_after_hours=delays.get("wind", 0),
        roms_after_hours=delays.get("roms", 0),
        perfect=perfect,
    )
