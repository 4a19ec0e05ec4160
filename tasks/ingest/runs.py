"""Wind and ocean-model files, sampled at the region's cells and filed by run."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from currentcast.config.region import Runs
from currentcast.core.log import log
from currentcast.feeds.listing import InputFile
from currentcast.feeds.reading import Rejected
from currentcast.formats.fields import FIRST_PART, SECOND_PART, WHOLE
from currentcast.formats.reading import sample_runs
from currentcast.store.catalogue import CELLS, ROMS, WIND, Product
from currentcast.store.history import read_cells
from currentcast.store.manifest import Transaction
from currentcast.store.series import newest, row_keys, row_times
from currentcast.tasks.gates.admission import admit
from currentcast.tasks.gates.judging import judge
from currentcast.tasks.ingest.arrivals import with_arrivals
from currentcast.tasks.ingest.references import Referenced, file_as_runs, with_references
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.intake import Intake, Results

MAX_WIND_POINTS = 1024  # wind varies over tens of km, so more would add size and nothing else
BATCH_POINTS = 100_000  # files times points
_UNPAIRED = Rejected("holds one component only, and no file holds the other for the same time")


def ingest_runs(context: StageContext, *, recent: bool = False) -> list[str]:
    """Take in the wind and the ocean model. Returns those that never gave a usable file."""
    sampled, unusable = context.inputs.snapshot().state(CELLS).sampled, []
    for product, source in ((WIND, context.region.wind), (ROMS, context.region.roms)):
        if source and not sampled:
            log.info(f"{product.name}: waits for the first currents, which tell where it is needed")
        elif source:
            settings = (source.reading, sampled)
            intake = Intake(
                context, product.name, source.files, source, settings=settings, recent=recent
            )
            _take(product, source, intake)
            judge(context, product.name)
            unusable += [] if intake.finish() else [product.name]
    return unusable


def _take(product: Product, source: Runs, intake: Intake) -> None:
    snapshot = intake.store.snapshot()
    lat, lon = read_cells(snapshot)
    step = -(-lat.size // MAX_WIND_POINTS) if product is WIND else 1
    read = partial(
        sample_runs,
        lat=lat[::step],
        lon=lon[::step],
        kind="wind" if product is WIND else "model",
        options=source,
    )
    count = max(8, BATCH_POINTS * step // lat.size)
    halves: dict[InputFile, xr.Dataset | Rejected] = {}  # they wait until every file is read
    for sampled in intake.read_new(read, bytes_a_second=1e8, count=count, size=2e9):
        halves |= {
            file: sampled.pop(file) for file in list(sampled) if _days_of_half(sampled[file])
        }
        _take_in(product, intake, sampled)
    if halves:
        dated = with_references(product, snapshot, halves).sampled
        days = {day for half in dated.values() for day in _days_of_half(half)}
        stored = {file: snapshot.get(intake.product, file.key) for file in intake.listed}
        partners = [f for f, e in stored.items() if e and f not in halves and days & set(e.half)]
        halves |= intake.read(read, partners, seconds=0)
        oldest_first = dict(
            sorted(halves.items(), key=lambda item: (item[0].modified, item[0].name))
        )
        _take_in(product, intake, oldest_first)


def _take_in(product: Product, intake: Intake, sampled: Results[xr.Dataset]) -> None:
    found = with_references(product, intake.store.snapshot(), sampled)
    if found.earlier:
        intake.store.transact(partial(file_as_runs, product, found.earlier))
    intake.store.transact(partial(_store, product, intake, found))


def _days_of_half(result: xr.Dataset | Rejected) -> list[np.datetime64]:
    if isinstance(result, Rejected) or not result["part"].values.any():
        return []
    return list(np.unique(row_keys(WIND, result)))


def _store(product: Product, intake: Intake, found: Referenced, transaction: Transaction) -> None:
    pieces = intake.accept(transaction, found.sampled, lambda piece: piece)
    if not pieces:
        return
    runs = _whole(list(pieces.values()))
    for file, piece in pieces.items():
        if half := _days_of_half(piece):
            problem = None if _identities(piece).isin(_identities(runs)).any() else _UNPAIRED
            intake.record(transaction, file, problem, times=row_times(piece), half=half)
        elif file in found.covers and file.name not in intake.notes:
            intake.record(transaction, file, times=row_times(piece), covers=found.covers[file])
    runs = with_arrivals(
        transaction, product, runs, pieces, watched=intake.watched, cycle=intake.cycle
    )
    if runs.sizes["record"]:
        runs = runs.rename(u="u10", v="v10") if product is WIND else runs
        intake.add(transaction, pieces, admit(transaction, product.name, pieces, runs))


def _identities(runs: xr.Dataset) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([runs[name].values.view(np.int64) for name in WIND.identity])


def _whole(pieces: list[xr.Dataset]) -> xr.Dataset:
    """Add up the components that came in separate files; drop those that have no partner."""
    runs = xr.concat(
        pieces, "record", data_vars="all", coords="minimal", compat="override", combine_attrs="drop"
    )
    part = runs["part"].values
    runs = runs[["u", "v"]].drop_vars("part", errors="ignore").astype(np.float32, copy=False)
    runs = runs.assign_coords(partner=runs["source"].variable)  # the file of its second component
    if not part.any():
        return runs
    whole = runs.isel(record=part == WHOLE)
    first, second = (
        newest(WIND, runs.isel(record=part == which)) for which in (FIRST_PART, SECOND_PART)
    )
    first = first.isel(record=_identities(first).isin(_identities(second)))
    second = second.isel(record=_identities(second).isin(_identities(first)))
    paired = first.copy(data={name: first[name].values + second[name].values for name in "uv"})
    paired["partner"] = second["source"].variable
    return xr.concat([whole, paired], "record", coords="minimal", compat="override")
