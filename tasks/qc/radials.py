"""A Dask job: days of radial files, through quality control, to stored radials and raw totals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from currentcast.config.region import Radar
from currentcast.core.digests import digest
from currentcast.core.timesteps import DAY
from currentcast.feeds.listing import InputFile
from currentcast.feeds.reading import Rejected, attempt
from currentcast.formats.reading import read_radials
from currentcast.radar.combine import combine
from currentcast.radar.limits import RADIAL_CONTEXT_HOURS
from currentcast.radar.radial_qc import check_radials
from currentcast.radar.radials import Radials, from_dataset, to_dataset
from currentcast.records.currents import RadialsDay, Sites
from currentcast.store.catalogue import RADIALS
from currentcast.store.manifest import Snapshot
from currentcast.store.partitions import read_partition, write_partition
from currentcast.tasks.qc.grid import Grid, land_test, sites_of

type Arrivals = Mapping[np.datetime64, Mapping[InputFile, np.datetime64]]  # by day: files' hours

CONTEXT = np.timedelta64(RADIAL_CONTEXT_HOURS, "h")  # how far back the tests of a radial look


@dataclass
class Combined:
    entries: dict[np.datetime64, RadialsDay] = field(default_factory=dict)
    totals: dict[np.datetime64, xr.Dataset] = field(default_factory=dict)
    rejected: dict[InputFile, Rejected] = field(default_factory=dict)
    sites: Sites = field(default_factory=dict)


def combine_days(
    snapshot: Snapshot, radar: Radar, grid: Grid, days: Sequence[np.datetime64], arrivals: Arrivals
) -> Combined:
    """Check and combine each day's stored and newly arrived files, and write its radials."""
    result = Combined(sites=grid.sites)
    limits = radar.qc.model_dump_json(include={"radials", "sites"})
    files: list[Radials] = []
    last, on_land = None, land_test(radar, grid.sites)
    for day in days:
        if last is None or last != day - DAY:
            files = _gather(snapshot, day - DAY, arrivals, {}, since=day - CONTEXT)
        earlier = [file for file in files if file.hour >= day - CONTEXT]
        files, last = _gather(snapshot, day, arrivals, result.rejected, since=day), day
        if not files:
            continue
        result.sites = sites_of(files, result.sites)
        checked = check_radials(files, radar.qc, on_land=on_land, earlier=earlier)
        dataset = to_dataset(checked).assign_attrs(limits=limits)
        mark = digest(dataset.attrs, *(array.values for array in dataset.variables.values()))
        if not (entry := snapshot.get(RADIALS, day)) or entry.digest != mark:
            path = write_partition(snapshot.store, RADIALS, str(day), dataset)
            result.entries[day] = RadialsDay(path=path, digest=mark, files=len(files))
        result.totals[day] = combine(
            checked, grid.lat, grid.lon, radius_km=grid.radius_km, qc=radar.qc
        )
    return result


def _gather(
    snapshot: Snapshot,
    day: np.datetime64,
    arrivals: Arrivals,
    rejected: dict[InputFile, Rejected],
    *,
    since: np.datetime64,
) -> list[Radials]:
    """A day's files. A newer file of the same site, stamp and pattern replaces the older."""
    entry = snapshot.get(RADIALS, day)
    files = from_dataset(read_partition(snapshot.store, entry.path)) if entry else []
    for file, hour in sorted(arrivals.get(day, {}).items(), key=lambda pair: pair[0].modified):
        if hour >= since:
            radials = attempt(read_radials, file)
            if isinstance(radials, Rejected):
                rejected[file] = radials
            else:
                files.append(radials)
    unique = {(file.time, file.site, file.pattern): file for file in files}
    return [unique[key] for key in sorted(unique)]
