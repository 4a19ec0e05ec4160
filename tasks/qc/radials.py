"""A Dask job: days of radial files, through quality control, to stored radials and raw totals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np
import xarray as xr

from currentcast.config.region import Radar
from currentcast.core.errors import InputError
from currentcast.core.timesteps import DAY
from currentcast.feeds.listing import InputFile
from currentcast.feeds.reading import Rejected, attempt
from currentcast.formats.reading import read_radials
from currentcast.radar.combine import combine
from currentcast.radar.geometry import cartesian_km
from currentcast.radar.limits import RADIAL_CONTEXT_HOURS
from currentcast.radar.radial_qc import check_radials
from currentcast.radar.radials import Radials
from currentcast.records.currents import RadialsDay, Sites
from currentcast.store.catalogue import RADIALS
from currentcast.store.manifest import Snapshot
from currentcast.store.radials import read_files, write_files
from currentcast.store.sourced import UNKNOWN_SOURCE, source_id
from currentcast.tasks.qc.grid import Grid, land_test, sites_of

type Arrivals = Mapping[np.datetime64, Mapping[InputFile, np.datetime64]]  # by day: files' hours

CONTEXT = np.timedelta64(RADIAL_CONTEXT_HOURS, "h")  # how far back the tests of a radial look
LONGEST_RANGE_KM = 400  # of any HF radar
SAMPLED_ROWS = 16


@dataclass
class Combined:
    entries: dict[np.datetime64, RadialsDay | None] = field(default_factory=dict)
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
            files = _gather(snapshot, day - DAY, arrivals, {}, since=day - CONTEXT)[0]
        earlier = [file for file in files if file.hour >= day - CONTEXT]
        (files, replaced), last = _gather(snapshot, day, arrivals, result.rejected, since=day), day
        if not files:
            continue
        result.sites = sites_of(files, result.sites)
        checked = check_radials(files, radar.qc, on_land=on_land, earlier=earlier)
        result.entries[day] = write_files(snapshot, RADIALS, day, replaced + checked, limits=limits)
        result.totals[day] = combine(
            checked, grid.lat, grid.lon, radius_km=grid.radius_km, qc=radar.qc
        )
    return result


def read_placed(url: str) -> Radials:
    """Read a radial file, and refuse it if its site cannot be where it says."""
    file = read_radials(url)
    origin = f"its origin, {file.site_lat:g} {file.site_lon:g},"
    if not (file.site_lat or file.site_lon):
        raise InputError(f"{origin} is no position: the site had no fix")
    step = max(1, len(file) // SAMPLED_ROWS)
    apart = cartesian_km(file.lat[::step], file.lon[::step]) - cartesian_km(
        file.site_lat, file.site_lon
    )
    if len(file) and (km := np.nanmedian(np.linalg.norm(apart, axis=1))) > LONGEST_RANGE_KM:
        raise InputError(f"{origin} lies {km:,.0f} km from its radials")
    return file


def _gather(
    snapshot: Snapshot,
    day: np.datetime64,
    arrivals: Arrivals,
    rejected: dict[InputFile, Rejected],
    *,
    since: np.datetime64,
) -> tuple[list[Radials], list[Radials]]:
    """A day's files in use, and those hidden by a newer one of their site, stamp and pattern."""
    # An old version that a gate brought back must not hide the one that has replaced it.
    files = sorted(read_files(snapshot, day), key=attrgetter("modified"))
    for file, hour in arrivals.get(day, {}).items():
        if hour >= since:
            radials = attempt(read_placed, file)
            if isinstance(radials, Rejected):
                rejected[file] = radials
            else:
                radials.source, radials.modified = source_id(file.name), file.modified
                files.append(radials)
    versions: dict[tuple[np.datetime64, str, str], dict[int, Radials]] = defaultdict(dict)
    for radials in files:
        others = versions[radials.time, radials.site, radials.pattern]
        unknown = others.get(UNKNOWN_SOURCE)
        if unknown and np.array_equal(unknown.velocity, radials.velocity):
            del others[UNKNOWN_SOURCE]  # it was this file
        others[radials.source] = radials
    by_age = [
        sorted(versions[key].values(), key=attrgetter("modified", "source"))
        for key in sorted(versions)
    ]
    return [some[-1] for some in by_age], [file for some in by_age for file in some[:-1]]
