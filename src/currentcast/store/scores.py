"""Reading verification sums back from the store."""

from collections import defaultdict
from itertools import groupby

import numpy as np
import xarray as xr

from currentcast.store.manifest import Entry, Snapshot
from currentcast.store.partitions import read_partition
from currentcast.store.series import read_pieces
from currentcast.verify.merging import merge

RECENT_DAYS = 90


def merged_scores(snapshot: Snapshot, entries: dict[str, Entry]) -> xr.Dataset | None:
    """The sums of these entries of `scores`, added up a month at a time."""
    total: list[xr.Dataset] = []
    for _, month in groupby(entries.items(), lambda item: item[0][:7]):
        pieces = read_pieces(snapshot.store, "scores", dict(month))
        pieces.sort(key=lambda piece: str(piece["period"].values[-1]))
        total = [merge(*total, *pieces)]
    return total[0] if total else None


def recent_scores(snapshot: Snapshot) -> xr.Dataset | None:
    """The sums of the last `RECENT_DAYS` days that have scores, as `verify` left them."""
    path = snapshot.state("recent-scores").get("path")
    return read_partition(snapshot.store, path) if path else None


def sums_by_valid_day(entries: dict[str, Entry]) -> dict[str, dict[str, np.ndarray]]:
    """Each day's unfiltered sums (`verify.sums.STATS`) for each forecaster, from the manifest."""
    days: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for entry in entries.values():
        for day, forecasters in entry["valid"].items():
            for name, sums in forecasters.items():
                days[day][name] = days[day].get(name, 0) + np.array(sums)
    return dict(sorted(days.items()))
