"""Bring `radials` and `totals` up to date: find the days that changed and spread them over Dask."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
import xarray as xr

from currentcast.config import Radar, Region
from currentcast.core.parallel import spread
from currentcast.core.timesteps import DAY, nearest_hour
from currentcast.formats.reading import peek_radials, read_radials
from currentcast.ingest.grid import Grid, land_version, read_stored_grid, update_grid
from currentcast.ingest.intake import Intake, Rejected, attempt
from currentcast.ingest.listing import InputFile
from currentcast.ingest.provided import mark_stale
from currentcast.ingest.radials import CONTEXT, Arrivals, combine_days
from currentcast.ingest.totals import check_days
from currentcast.radar.radials import Radials
from currentcast.store.manifest import Snapshot, Store, Transaction
from currentcast.store.partitions import digest
from currentcast.store.series import day as day_of

SECONDS_A_FILE = 0.002
# A commit covers this much work, which bounds the memory and what a kill can undo.
BATCH_DAYS, BATCH_VALUES = 400, 12_000_000
JOB_DAYS = 8


def update_totals(store: Store, region: Region, radar: Radar, intake: Intake) -> None:
    """Take in new radial files, and rebuild every day that input or settings made stale."""
    arrivals, sample = _survey(store, intake)
    if sample or store.snapshot().state("grid"):
        store.transact(partial(update_grid, region, radar, sample))
    store.transact(partial(_note_settings, radar, land_version(radar)))
    snapshot = store.snapshot()
    days = sorted({*arrivals, *snapshot.state("totals").get("stale", [])})
    cells = snapshot.state("cells").get("count", 1)
    files = sum(len(arrivals.get(day, ())) for day in days)
    files += sum((snapshot.get("radials", day) or {}).get("files", 0) for day in days)
    seconds = SECONDS_A_FILE * files + 2e-5 * cells * len(days)
    step = int(np.clip(BATCH_VALUES // (24 * cells), 2, BATCH_DAYS if files else 3660))
    for first in range(0, len(days), step):
        batch = days[first : first + step]
        store.transact(partial(_rebuild, region, radar, intake, batch, arrivals, seconds))
    if arrivals and store.snapshot().state("grid"):  # the files may have widened a site's reach
        store.transact(partial(update_grid, region, radar, []))


def advice(snapshot: Snapshot, radar: Radar) -> list[str]:
    """What an operator should know of totals that were stored without an error."""
    known = snapshot.state("grid").get("sites", {})
    named = {*radar.qc.sites, *(rule.site.upper() for rule in radar.qc.exclude)}
    notes = [
        f"[radar.qc] names the site {site}, but the files are of {', '.join(sorted(known))}"
        for site in sorted(named - {code for one in known for code in (one, one.split("+")[0])})
        if known
    ]
    newest = snapshot.latest("totals")
    if newest and newest["seen"] and not newest["good"]:
        tests = ", ".join(f"{test}: {count}" for test, count in newest["failed"].items())
        notes.append(f"every vector of {newest['day']} failed quality control ({tests})")
    elif newest and not newest["seen"] and "sites" in newest:
        notes.append(f"no totals for {newest['day']}: they need two sites that see the same cells")
    return notes


def _survey(store: Store, intake: Intake) -> tuple[Arrivals, list[Radials]]:
    """Sort new files into days by their headers, and read a few of each site that is new."""
    snapshot = store.snapshot()
    files = intake.pending(snapshot, intake.listed)
    headers = intake.read(peek_radials, files, seconds=SECONDS_A_FILE * len(files))
    arrivals, by_site = defaultdict(list), defaultdict(list)
    rejected: dict[InputFile, Rejected] = {}
    for file, header in zip(files, headers, strict=True):
        if isinstance(header, Rejected):
            rejected[file] = header
        else:
            hour = nearest_hour(header[1])
            arrivals[day_of(hour)].append((file, hour))
            by_site[header[0]].append(file)

    def record(transaction: Transaction) -> None:
        for file, cause in rejected.items():
            intake.record(transaction, file, cause)

    store.transact(record)
    known = snapshot.state("grid").get("sites", {})
    sample = [
        attempt(read_radials, file)
        for site, own in by_site.items()
        if site not in known
        for file in sorted(own, key=lambda file: -file.size)[:4]
    ]
    return arrivals, [radials for radials in sample if isinstance(radials, Radials)]


def _note_settings(radar: Radar, land: str, transaction: Transaction) -> None:
    """Mark the days that changed settings affect: all, or just those of a changed exclusion."""
    state = transaction.state("totals")
    settings = digest(
        radar.qc.model_dump_json(exclude={"exclude"}),
        radar.search_radius_km,
        land,
        transaction.state("grid").get("choice"),
    )
    exclusions = sorted(
        f"{str(rule.start or 0)[:10]} {str(rule.end or 9)[:10]} {digest(rule)}"
        for rule in radar.qc.exclude
    )
    if not transaction.exists or (settings, exclusions) == (
        state.get("settings"),
        state.get("exclusions"),
    ):
        return
    periods = [rule.split()[:2] for rule in set(exclusions) ^ set(state.get("exclusions", []))]
    if settings != state.get("settings"):
        periods = [["0", "9"]]
    days = {
        day
        for first, last in periods
        for product in ("radials", "provided")
        for day in transaction.entries(product, first, last)
    }
    mark_stale(transaction, days)
    transaction.set_state("totals", settings=settings, exclusions=exclusions)


def _rebuild(
    region: Region,
    radar: Radar,
    intake: Intake,
    batch: Sequence[str],
    surveyed: Arrivals,
    seconds: float,
    transaction: Transaction,
) -> None:
    arrivals: dict[str, list[tuple[InputFile, np.datetime64]]] = {}
    for day in set(batch) & surveyed.keys():
        hours = dict(surveyed[day])
        if waiting := intake.pending(transaction, list(hours)):
            arrivals[day] = [(file, hours[file]) for file in waiting]
    days = {*arrivals, *set(batch) & set(transaction.state("totals").get("stale", []))}
    for day, files in arrivals.items():  # a late file may change the next day's first flags
        after = np.datetime64(day) + DAY
        if transaction.get("radials", str(after)) and max(h for _, h in files) + CONTEXT >= after:
            days.add(str(after))
    if not days:
        return
    grid = read_stored_grid(transaction, radar)
    combined = _combine(region, radar, grid, intake, days, arrivals, seconds, transaction)
    following = {str(np.datetime64(day) + DAY) for day in days}
    checked = {day for day in days | following if transaction.get("totals", day)} | combined.keys()
    checked |= {day for day in days if transaction.get("provided", day)}
    jobs = []
    for _, group in groupby(sorted(checked), lambda day: day[:7]):
        month = list(group)
        first = str(np.datetime64(month[0]) - DAY)
        near = {day: totals for day, totals in combined.items() if first <= day <= month[-1]}
        jobs.append(partial(check_days, transaction, radar, grid, month, frozenset(days), near))
    for entries in spread(jobs, region.dask, seconds=seconds, label="check totals"):
        for day, entry in entries.items():
            transaction.put("totals", day, entry)
    if transaction.changed or days - arrivals.keys():
        mark_stale(transaction, set(), done=frozenset(days))


def _combine(
    region: Region,
    radar: Radar,
    grid: Grid | None,
    intake: Intake,
    days: set[str],
    arrivals: Arrivals,
    seconds: float,
    transaction: Transaction,
) -> dict[str, xr.Dataset]:
    radial_days = sorted(day for day in days if day in arrivals or transaction.get("radials", day))
    if grid is None:  # no file has been readable yet
        for file, _ in (pair for files in arrivals.values() for pair in files):
            if isinstance(failure := attempt(read_radials, file), Rejected):
                intake.record(transaction, file, failure)
        return {}
    size = int(np.clip(len(radial_days) // 8, 1, JOB_DAYS))
    jobs = []
    for some in (radial_days[i : i + size] for i in range(0, len(radial_days), size)):
        first = str(np.datetime64(some[0]) - DAY)
        near = {day: files for day, files in arrivals.items() if first <= day <= some[-1]}
        jobs.append(partial(combine_days, transaction, radar, grid, some, near))
    combined: dict[str, xr.Dataset] = {}
    rejected: dict[InputFile, Rejected] = {}
    sites = dict(grid.sites)
    for result in spread(jobs, region.dask, seconds=seconds, label="combine radials"):
        combined |= result.totals
        rejected |= result.rejected
        sites |= {
            site: place for site, place in result.sites.items() if place != grid.sites.get(site)
        }
        for day, entry in result.entries.items():
            transaction.put("radials", day, entry)
    transaction.set_state("grid", sites=sites)
    for file, _ in (pair for files in arrivals.values() for pair in files):
        intake.record(transaction, file, rejected.get(file))
    return combined
