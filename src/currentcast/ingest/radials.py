"""A Dask job: days of radial files, through quality control, to stored radials and raw totals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from currentcast.config import Radar
from currentcast.core.timesteps import DAY
from currentcast.formats.reading import read_radials
from currentcast.ingest.grid import Grid, Sites, land_test, sites_of
from currentcast.ingest.intake import Rejected, attempt
from currentcast.ingest.listing import InputFile
from currentcast.radar.combine import combine
from currentcast.radar.limits import RADIAL_CONTEXT_HOURS
from currentcast.radar.radial_qc import check_radials
from currentcast.radar.radials import Radials, from_dataset, to_dataset
from currentcast.store.manifest import Entry, Snapshot
from currentcast.store.partitions import digest, read_partition, write_partition

CONTEXT = np.timedelta64(RADIAL_CONTEXT_HOURS, "h")
Arrivals = Mapping[str, Sequence[tuple[InputFile, np.datetime64]]]  # by day: file and its hour


@dataclass
class Combined:
    entries: dict[str, Entry] = field(default_factory=dict)
    totals: dict[str, xr.Dataset] = field(default_factory=dict)
    rejected: dict[InputFile, Rejected] = field(default_factory=dict)
    sites: Sites = field(default_factory=dict)


def combine_days(
    snapshot: Snapshot, radar: Radar, grid: Grid, days: Sequence[str], arrivals: Arrivals
) -> Combined:
    """Check and combine each day's stored and newly arrived files, and write its radials."""
    result = Combined(sites=grid.sites)
    limits = radar.qc.model_dump_json(include={"radials", "sites"})
    files: list[Radials] = []
    last, on_land = None, land_test(radar, grid.sites)
    for day in days:
        midnight = np.datetime64(day, "ns")
        if last != (before := str(np.datetime64(day) - DAY)):
            files = _gather(snapshot, before, arrivals, {}, since=midnight - CONTEXT)
        earlier = [file for file in files if file.hour >= midnight - CONTEXT]
        files, last = _gather(snapshot, day, arrivals, result.rejected, since=midnight), day
        if not files:
            continue
        result.sites = sites_of(files, result.sites)
        checked = check_radials(files, radar.qc, on_land=on_land, earlier=earlier)
        dataset = to_dataset(checked).assign_attrs(limits=limits)
        mark = digest(dataset.attrs, *(array.values for array in dataset.variables.values()))
        entry = snapshot.get("radials", day) or {}
        if entry.get("digest") != mark:
            path = write_partition(snapshot.store, "radials", day, dataset)
            result.entries[day] = {"path": path, "digest": mark, "files": len(files)}
        result.totals[day] = combine(
            checked, grid.lat, grid.lon, radius_km=grid.radius_km, qc=radar.qc
        )
    return result


def _gather(
    snapshot: Snapshot,
    day: str,
    arrivals: Arrivals,
    rejected: dict[InputFile, Rejected],
    *,
    since: np.datetime64,
) -> list[Radials]:
    """A day's files. A newer file of the same site, stamp and pattern replaces the older."""
    entry = snapshot.get("radials", day)
    files = from_dataset(read_partition(snapshot.store, entry["path"])) if entry else []
    for file, hour in sorted(arrivals.get(day, ()), key=lambda pair: pair[0].modified):
        if hour >= since:
            radials = attempt(read_radials, file)
            if isinstance(radials, Rejected):
                rejected[file] = radials
            else:
                files.append(radials)
    unique = {(file.time, file.site, file.pattern): file for file in files}
    return [unique[key] for key in sorted(unique)]
