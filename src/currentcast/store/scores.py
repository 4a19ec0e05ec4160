"""Reading verification sums back from the store."""

from collections.abc import Mapping
from itertools import groupby

import xarray as xr

from currentcast.core.timesteps import DAY, month_of
from currentcast.records.currents import ScoresDay
from currentcast.store.catalogue import RECENT_SCORES, SCORES
from currentcast.store.manifest import Snapshot
from currentcast.store.partitions import read_partition
from currentcast.store.series import read_pieces
from currentcast.store.upgrades import with_newer_sums
from currentcast.verify.merging import merge

RECENT = 90 * DAY


def merged_scores(snapshot: Snapshot, entries: Mapping[str, ScoresDay]) -> xr.Dataset | None:
    """The sums of these entries of `scores`, added up a month at a time."""
    total: list[xr.Dataset] = []
    for _, month in groupby(entries.items(), lambda item: month_of(item[1].day)):
        pieces = read_pieces(snapshot.store, SCORES, dict(month))
        pieces.sort(key=lambda piece: str(piece["period"].values[-1]))
        total = [merge(*total, *pieces)]
    return total[0] if total else None


def recent_scores(snapshot: Snapshot) -> xr.Dataset | None:
    """The sums of the last 90 days that have scores, as `verify` left them."""
    path = snapshot.state(RECENT_SCORES).path
    return with_newer_sums(read_partition(snapshot.store, path)) if path else None
