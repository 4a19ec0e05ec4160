"""When each record of a run really arrived, where that is known."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from currentcast.core.timesteps import DAY
from currentcast.feeds.listing import InputFile
from currentcast.store.catalogue import Product
from currentcast.store.manifest import Snapshot
from currentcast.store.series import identities, row_keys
from currentcast.store.sourced import read_rows, source_id

LATEST = 7 * DAY  # a run that comes later than this is part of an archive
TOGETHER = np.timedelta64(20, "m")  # runs whose files are dated this close were copied at once
_UNKNOWN = np.datetime64("NaT", "s")


def with_arrivals(
    snapshot: Snapshot,
    product: Product,
    runs: xr.Dataset,
    files: Mapping[InputFile, object],
    *,
    watched: bool,
    cycle: np.datetime64 | None,
) -> xr.Dataset:
    """Add `arrived(record)`. A record that is stored keeps its first arrival.

    Of a source that was being `watched`, it is when the file came here. Else only the file's own
    date can tell. What a `cycle` takes in was in time for the forecast of that hour.
    """
    reference = runs["reference_time"].values.astype("M8[s]")
    by_id = {source_id(file.name): file for file in files}

    def stamps(field: str) -> np.ndarray:
        both = [
            [getattr(by_id[one], field) for one in runs[c].values] for c in ("source", "partner")
        ]
        stamp = np.max(both, axis=0).astype(np.int64).astype("M8[s]")
        return np.where((stamp >= reference) & (stamp <= reference + LATEST), stamp, _UNKNOWN)

    arrived = stamps("modified")
    arrived[_copied(arrived, reference)] = _UNKNOWN
    if watched:
        came = stamps("arrived")
        came = came if cycle is None else np.minimum(came, np.maximum(cycle, reference))
        arrived = np.where(np.isnat(came), arrived, came)
    if not np.isnat(arrived).all() or not np.isnat(reference).all():
        new = pd.MultiIndex.from_arrays(identities(product, runs))
        for rows in read_rows(snapshot, product, set(np.unique(row_keys(product, runs)))):
            old = pd.MultiIndex.from_arrays(identities(product, rows))
            once = ~old.duplicated()
            place = old[once].get_indexer(new)
            arrived[place >= 0] = rows["arrived"].values[once][place[place >= 0]]
    return runs.assign_coords(arrived=("record", arrived.astype("M8[ns]")))


def _copied(stamp: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Which records have a date that they share with another run."""
    dated = ~np.isnat(stamp)
    pairs = np.unique(np.column_stack([stamp[dated], reference[dated]]).view(np.int64), axis=0)
    times, runs = pairs.view("M8[s]").T
    near = (np.diff(times) < TOGETHER) & (runs[1:] != runs[:-1])
    return np.isin(reference, np.concatenate([runs[1:][near], runs[:-1][near]]))
