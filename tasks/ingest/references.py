"""Give a reference time to the runs whose files state none.

Without one, overlapping runs would be merged, and every forecast would seem to know the newest.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from currentcast.core.timesteps import DAY, HOUR, hour_of
from currentcast.feeds.listing import InputFile
from currentcast.feeds.reading import Rejected
from currentcast.formats.sources import Served
from currentcast.records.files import InputEntry
from currentcast.store.catalogue import INPUTS, WIND, Product
from currentcast.store.history import LONGEST_RUN
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.sourced import read_rows, source_id, write_rows
from currentcast.tasks.shared.aside import mark_unjudged

type Period = tuple[np.datetime64, np.datetime64]
type Sampled = Mapping[InputFile, xr.Dataset | Rejected]


class Referenced(NamedTuple):
    sampled: Sampled
    covers: dict[InputFile, Period]  # of the files that may be runs and do not say so
    earlier: dict[str, InputEntry]  # by key: stored files that these show to have been runs


def with_references(product: Product, snapshot: Snapshot, sampled: Sampled) -> Referenced:
    """From `{run}` in a name, the first hour of a file that overlaps another, or when it came."""
    pieces = {file: one for file, one in sampled.items() if not isinstance(one, Rejected)}
    blank = {f: one for f, one in pieces.items() if np.isnat(one["reference_time"].values).all()}
    covers = {
        file: period
        for file, piece in blank.items()
        if not file.stamp.run and (period := _as_run(product, file, piece))
    }
    entries = snapshot.entries(INPUTS[product.name]) if covers else {}
    stored = {key: entry for key, entry in entries.items() if entry.covers}
    others = [(key, entry.covers) for key, entry in stored.items() if entry.covers]
    others += [(file.key, period) for file, period in covers.items()]
    keys = np.array([key for key, _ in others])
    periods = np.array([period for _, period in others], "M8[h]").reshape(-1, 2)
    names = np.array([key.split(" ", 1)[1] for key in keys])
    result, earlier = dict(sampled), dict[str, InputEntry]()
    for file, piece in blank.items():
        time = piece["time"].values
        rivals = _overlapping(periods, covers[file]) if file in covers else np.zeros(0, int)
        fetched = np.datetime64(int(file.arrived), "s").astype("M8[h]")
        ahead = file.rolling and time.max() > fetched + DAY
        if file.stamp.run:
            reference = np.full(time.shape, np.datetime64(file.stamp.run))
        elif ahead and not (names[rivals] != file.name).any():
            reference = np.where(time >= fetched, fetched, np.datetime64("NaT", "h"))
            covers.pop(file, None)
        elif rivals.size or (file in covers and _was_run(stored.get(file.key), covers[file])):
            reference = np.full(time.shape, covers[file][0])
            earlier |= {str(key): stored[key] for key in keys[rivals] if key in stored}
        else:
            continue
        result[file] = piece.assign_coords(reference_time=("record", reference.astype("M8[ns]")))
    # A file that is still stored by its valid times has the same period as it covers.
    return Referenced(result, covers, {k: e for k, e in earlier.items() if e.period == e.covers})


def file_as_runs(
    product: Product, earlier: dict[str, InputEntry], transaction: Transaction
) -> None:
    """Give stored files their first hour as reference time. They may be gone by now."""
    days = {day for entry in earlier.values() for day in entry.days}
    pieces = read_rows(transaction, product, days)
    for key, entry in earlier.items():
        assert entry.covers
        (first, last), source = entry.covers, source_id(key.split(" ", 1)[1])
        for index, rows in enumerate(pieces):
            time, reference = rows["time"].values, rows["reference_time"].values
            own = (rows["source"].values == source) & (time >= first) & (time <= last)
            reference = np.where(own & np.isnat(reference), first, reference)
            pieces[index] = rows.assign_coords(reference_time=("record", reference))
        transaction.put(INPUTS[product.name], key, entry.but(period=(first, first)))
    write_rows(transaction, product, days, pieces)
    mark_unjudged(transaction, product.name, min(days))


def _as_run(product: Product, file: InputFile, piece: xr.Dataset) -> Period | None:
    """The hours of what could be a run. Wind at stations is measured, unless it lies ahead."""
    if isinstance(file.copy, Served) and file.copy.partial:
        return None  # its first hour is where we began to read
    first, last = hour_of(piece["time"].values.min()), hour_of(piece["time"].values.max())
    ahead = file.modified and last > np.datetime64(int(file.modified), "s") + DAY
    modelled = product is not WIND or piece.attrs.get("gridded") or ahead
    return (first, last) if modelled and HOUR < last - first <= LONGEST_RUN else None


def _was_run(entry: InputEntry | None, covers: Period) -> bool:
    return entry is not None and entry.period == (covers[0], covers[0])


def _overlapping(periods: np.ndarray, own: Period) -> np.ndarray:
    """Files that start and end at other times, and share more than the stamp where they meet.

    One that lies within another, or starts with it, is a correction.
    """
    (first, last), (starts, ends) = own, periods.T
    before = (starts < first) & (first < ends) & (ends < last)
    return np.flatnonzero(before | ((first < starts) & (starts < last) & (last < ends)))
