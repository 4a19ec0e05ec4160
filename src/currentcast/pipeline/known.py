"""Train and forecast on what the store knew at a time, and on nothing later."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from currentcast.forecast.issuing import HISTORY_HOURS, issue
from currentcast.forecast.model import Model
from currentcast.forecast.training import train
from currentcast.moment import Moment
from currentcast.store.history import HOUR, read_runs, read_totals
from currentcast.store.manifest import Entry, Snapshot, Store
from currentcast.store.partitions import read_partition

LEADS = 72
# Whole runs are needed only where a model measures its own errors, at the end of its record.
WHOLE_RUNS = np.timedelta64(100, "D")


def load_model(store: Store, entry: Entry) -> Model:
    return Model.from_dataset(read_partition(store, entry["path"]))


def train_on(moment: Moment, inputs: Snapshot, totals: xr.Dataset) -> Model:
    """Train on these totals, with the wind that had arrived by their last hour."""
    region = moment.region
    start, end = totals["time"].values[[0, -1]]
    then, wind = moment.moved(end), None
    if region.wind:
        known = then.issued_by(region.wind)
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
        available_after_hours=then.delay_hours(region.wind),
    )


def read_known(
    moment: Moment, inputs: Snapshot, first: np.datetime64, last: np.datetime64, *, roms: bool
) -> dict[str, Any]:
    """The arguments of `issue` for issue times from `first` to `last`."""
    start = first - HISTORY_HOURS * HOUR

    def runs(product: str, since: np.datetime64) -> xr.Dataset | None:
        if (source := getattr(moment.region, product)) is None:
            return None
        known = moment.issued_by(source)
        return read_runs(inputs, product, since, last + LEADS * HOUR, issued_by=known)

    return {
        "totals": read_totals(inputs, start, last),
        "wind": runs("wind", start),
        "roms": runs("roms", first) if roms else None,
        "wind_after_hours": moment.delay_hours(moment.region.wind),
        "roms_after_hours": moment.delay_hours(moment.region.roms),
    }


def forecast_from(
    moment: Moment,
    inputs: Snapshot,
    model: Model,
    issue_times: np.ndarray,
    methods: Sequence[str] | None = None,
) -> xr.Dataset:
    """Forecasts for issue times up to the moment's, each from what was known at its own."""
    known = read_known(moment, inputs, issue_times[0], issue_times[-1], roms=methods is None)
    return issue(model, issue_times=issue_times.astype("M8[ns]"), methods=methods, **known)
