"""Totals that an operator or a mooring provides, kept as read so that QC can be redone."""

from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.digests import digest
from currentcast.core.timesteps import nearest_hour
from currentcast.feeds.listing import InputFile
from currentcast.formats.reading import read_totals
from currentcast.radar.flags import MISSING
from currentcast.radar.geometry import cell_coordinates
from currentcast.records.currents import MEASURES
from currentcast.store.catalogue import PROVIDED
from currentcast.store.manifest import Transaction
from currentcast.store.series import merge_series
from currentcast.tasks.shared.cells import Cells
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.intake import Intake, Results, mark_stale

type Placed = dict[InputFile, tuple[xr.Dataset, NDArray[np.intp]]]  # with the ids of its cells


def ingest_totals(context: StageContext, *, recent: bool = False) -> bool:
    """Store the new and changed totals files. Returns whether there has ever been a usable one."""
    if not (radar := context.region.radar) or not radar.totals:
        return False
    intake = Intake(context, "totals", radar.totals, radar, settings=radar.reading, recent=recent)

    def withdraw(transaction: Transaction) -> None:
        if days := intake.withdraw(PROVIDED, transaction):
            mark_stale(transaction, days)

    context.inputs.transact(withdraw)
    read = partial(read_totals, options=radar)
    for results in intake.read_new(read, bytes_a_second=5e7, count=750, size=1e8):
        context.inputs.transact(partial(_store, intake, results))
    return intake.finish()


def _store(intake: Intake, results: Results[xr.Dataset], transaction: Transaction) -> None:
    cells, grids = Cells(transaction), {}

    def place(totals: xr.Dataset) -> tuple[xr.Dataset, NDArray[np.intp]]:
        lat, lon = totals["lat"].values, totals["lon"].values
        if (grid := digest(lat, lon)) not in grids:
            grids[grid] = cells.identify(lat, lon)
        return totals, grids[grid]

    by_name = dict(sorted(results.items(), key=lambda item: item[0].name))  # orders new cells
    placed = intake.accept(transaction, by_name, place, lambda t: nearest_hour(t["time"].values))
    if (new := _as_records(placed, cells)).sizes["record"]:
        cells.save()
        if changed := merge_series(transaction, PROVIDED, new, replaced=partial(_superseded, new)):
            mark_stale(transaction, changed)


def _as_records(placed: Placed, cells: Cells) -> xr.Dataset:
    """One record for each file and stamp, on the region's cells."""
    datasets = [dataset for dataset, _ in placed.values()]
    counts = [dataset.sizes["time"] for dataset in datasets]
    shape = (sum(counts), cells.lat.size)
    names = [name for name in MEASURES if any(name in dataset for dataset in datasets)]
    arrays: dict[str, NDArray] = {name: np.full(shape, np.nan, np.float32) for name in names}
    arrays["provider_flag"] = np.full(shape, MISSING, np.int8)
    for (dataset, ids), end, count in zip(placed.values(), np.cumsum(counts), counts, strict=True):
        rows, columns = np.nonzero(np.isfinite(dataset["u"].values))
        for name in arrays.keys() & dataset.data_vars.keys():
            arrays[name][end - count + rows, ids[columns]] = dataset[name].values[rows, columns]
    stamps = np.concatenate([np.empty(0, "M8[s]"), *(d["time"].values for d in datasets)])
    stamps = stamps.astype("M8[s]").astype("M8[ns]")
    sources = [int(digest(file.name), 16) >> 1 for file in placed]
    return xr.Dataset(
        {name: (("record", "cell"), array) for name, array in arrays.items()},
        coords={
            "time": ("record", nearest_hour(stamps)),
            "stamp": ("record", stamps),
            "source": ("record", np.repeat(np.array(sources, np.int64), counts)),
            "modified": ("record", np.repeat([file.modified for file in placed], counts)),
            **cell_coordinates(cells.lat, cells.lon),
        },
    )


def _superseded(new: xr.Dataset, stored: xr.Dataset) -> NDArray[np.bool_]:
    """A file's new version replaces its old one only within its own period: it may be rolling."""
    periods = new["stamp"].to_series().groupby(new["source"].values).agg(["min", "max"])
    periods = periods.reindex(stored["source"].values)
    stamps = stored["stamp"].values
    return (periods["min"].to_numpy() <= stamps) & (stamps <= periods["max"].to_numpy())
