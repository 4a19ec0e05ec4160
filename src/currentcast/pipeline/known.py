"""Train and forecast on what the store knew at a time, and on nothing later."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from currentcast.core.timesteps import HORIZON_HOURS, HOUR
from currentcast.forecast.issuing import HISTORY_HOURS, issue
from currentcast.forecast.model import Model
from currentcast.forecast.training import longest_record_hours, train
from currentcast.moment import Moment, issued_by
from currentcast.store.history import read_runs, read_totals, span
from currentcast.store.manifest import Entry, Snapshot, Store
from currentcast.store.partitions import read_partition

# Whole runs are needed only where a model measures its own errors, at the end of its record.
WHOLE_RUNS = np.timedelta64(100, "D")


def load_model(store: Store, entry: Entry) -> Model:
    return Model.from_dataset(read_partition(store, entry["path"]))


def training_span(moment: Moment, inputs: Snapshot) -> tuple[np.datetime64, np.datetime64]:
    """The first and last hour that a model trained at this moment learns from."""
    first, last = span(inputs, moment.key)
    hours = min(
        24 * moment.region.training.max_days, longest_record_hours(inputs.state("cells")["count"])
    )
    return max(first, last - hours * HOUR), last


def train_on(moment: Moment, inputs: Snapshot, totals: xr.Dataset) -> Model:
    """Train on these totals, with the wind that had arrived by their last hour."""
    region = moment.region
    start, end = totals["time"].values[[0, -1]]
    delay, wind = moment.moved(end).delays.get("wind", 0), None
    if region.wind:
        known = issued_by(end, delay)
        wind = read_runs(inputs, "wind", start, end, issued_by=known, thin_before=end - WHOLE_RUNS)
    if wind is not None:
        wind = wind.isel(
            record=~np.isnat(wind["reference_time"].values) | (wind["time"].values <= end)
        )
    return train(
        totals,
        wind,
        shape=region.som.shape,
        seed=region.som.seed,
        available_after_hours=delay,
    )


def read_known(
    inputs: Snapshot,
    first: np.datetime64,
    last: np.datetime64,
    delays: Mapping[str, float],
    *,
    roms: bool = True,
) -> dict[str, Any]:
    """The arguments of `issue` for issue times from `first` to `last`. See `Moment.delays`."""
    start = first - HISTORY_HOURS * HOUR

    def runs(product: str, since: np.datetime64) -> xr.Dataset | None:
        if product not in delays:
            return None
        known = issued_by(last, delays[product])
        return read_runs(inputs, product, since, last + HORIZON_HOURS * HOUR, issued_by=known)

    return {
        "totals": read_totals(inputs, start, last),
        "wind": runs("wind", start),
        "roms": runs("roms", first) if roms else None,
        "wind_after_hours": delays.get("wind", 0),
        "roms_after_hours": delays.get("roms", 0),
    }


def forecast_from(
    moment: Moment,
    inputs: Snapshot,
    model: Model,
    issue_times: np.ndarray,
    methods: Sequence[str] | None = None,
) -> xr.Dataset:
    """Forecasts for issue times up to the moment's, each from what was known at its own."""
    known = read_known(inputs, issue_times[0], issue_times[-1], moment.delays, roms=methods is None)
    return issue(model, issue_times=issue_times.astype("M8[ns]"), methods=methods, **known)
