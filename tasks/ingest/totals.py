"""Totals that an operator or a mooring provides, kept as read so that QC can be redone."""

from functools import partial

import numpy as np
import xarray as xr

from currentcast.core.arrays import Index, Numbers, Times
from currentcast.core.digests import digest
from currentcast.core.timesteps import nearest_hour
from currentcast.feeds.reading import Rejected
from currentcast.formats.reading import read_totals
from currentcast.radar.flags import MISSING
from currentcast.radar.geometry import cell_coordinates
from currentcast.records.currents import MEASURES
from currentcast.store.manifest import Transaction
from currentcast.store.sourced import source_id
from currentcast.tasks.gates.admission import admit
from currentcast.tasks.gates.judging import judge
from currentcast.tasks.ingest.moorings import Moorings, of_moorings
from currentcast.tasks.shared.cells import Cells
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.intake import Intake, Results


def ingest_totals(context: StageContext, *, recent: bool = False) -> bool:
    """Store the new and changed totals files. Returns whether there has ever been a usable one."""
    if not (radar := context.region.radar) or not radar.totals:
        return False
    intake = Intake(context, "totals", radar.totals, radar, settings=radar.reading, recent=recent)
    read = partial(read_totals, options=radar)
    for results in intake.read_new(read, bytes_a_second=5e7, count=750, size=1e8):
        context.inputs.transact(partial(_store, intake, results))
    judge(context, "totals")
    return intake.finish()


def _store(intake: Intake, results: Results[xr.Dataset], transaction: Transaction) -> None:
    cells = Cells(transaction)
    moorings = Moorings(transaction, cells)
    grids: dict[str, Index] = {}

    def identify(totals: xr.Dataset, stamps: Times) -> Index:
        lat, lon, u = (totals.variables[name].values for name in ("lat", "lon", "u"))
        if of_moorings(u):
            return moorings.identify(totals.attrs["source_id"], lat, lon, stamps, u)
        if (grid := digest(lat, lon)) not in grids:
            grids[grid] = cells.identify(lat, lon)
        return grids[grid]

    def place(totals: xr.Dataset) -> xr.Dataset:
        """As one record for each stamp, with the region's ids of its cells."""
        given = totals.variables  # which, unlike its items, cost nothing to look up
        values = {name: (("record", "cell"), given[name].values) for name in totals.data_vars}
        stamps = given["time"].values.astype("M8[s]").astype("M8[ns]")
        coords = {"time": ("record", nearest_hour(stamps)), "stamp": ("record", stamps)}
        return xr.Dataset(values | {"id": ("cell", identify(totals, stamps))}, coords)

    by_name = {
        file: t if isinstance(t, Rejected) else t.assign_attrs(source_id=source_id(file.name))
        for file, t in sorted(results.items(), key=lambda item: item[0].name)  # orders new cells
    }
    if placed := intake.accept(transaction, by_name, place):
        cells.save()
        rows = _on_cells(list(placed.values()), cells)
        intake.add(transaction, placed, admit(transaction, "totals", placed, rows))


def _on_cells(files: list[xr.Dataset], cells: Cells) -> xr.Dataset:
    """The records of all the files, on all the region's cells."""
    counts = [file.sizes["record"] for file in files]
    shape = (sum(counts), cells.lat.size)
    names = [name for name in MEASURES if any(name in file for file in files)]
    arrays: dict[str, Numbers] = {name: np.full(shape, np.nan, np.float32) for name in names}
    arrays["provider_flag"] = np.full(shape, MISSING, np.int8)
    for file, end, count in zip(files, np.cumsum(counts), counts, strict=True):
        values = {name: variable.values for name, variable in file.variables.items()}
        rows, columns = np.nonzero(np.isfinite(values["u"]))
        for name in arrays.keys() & values.keys():
            arrays[name][end - count + rows, values["id"][columns]] = values[name][rows, columns]
    coords = {
        name: ("record", np.concatenate([file.variables[name].values for file in files]))
        for name in files[0].coords
    }
    return xr.Dataset(
        {name: (("record", "cell"), array) for name, array in arrays.items()},
        coords | cell_coordinates(cells.lat, cells.lon),
    )
