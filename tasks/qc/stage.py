"""Bring `radials` and `totals` up to date: find the days that changed and hand them to Dask."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, islice

import numpy as np
import xarray as xr

from currentcast.config.region import Radar
from currentcast.core.digests import digest
from currentcast.core.log import log
from currentcast.core.parallel import run_jobs
from currentcast.core.timesteps import DAY, day_of, nearest_hour
from currentcast.feeds.listing import InputFile
from currentcast.feeds.reading import Rejected, attempt
from currentcast.formats.reading import peek_radials
from currentcast.radar.radials import Radials
from currentcast.records.alerts import Finding
from currentcast.store.catalogue import CELLS, GRID, PROVIDED, RADIALS, TOTALS
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.radials import read_files
from currentcast.tasks.gates.judging import judge
from currentcast.tasks.qc.grid import Grid, land_version, read_stored_grid, update_grid
from currentcast.tasks.qc.radials import CONTEXT, Arrivals, combine_days, read_placed
from currentcast.tasks.qc.totals import check_days
from currentcast.tasks.shared.aside import mark_stale, mark_unjudged
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.findings import lost_to_settings
from currentcast.tasks.shared.intake import Intake
from currentcast.tasks.shared.refresh import by_month

SECONDS_A_FILE, SECONDS_A_CELL_DAY = 0.002, 2e-5
# A commit covers this much work, which bounds the memory and what a kill can undo.
BATCH_DAYS, BATCH_DAYS_WITHOUT_RADIALS, BATCH_VALUES = 400, 3660, 12_000_000
JOB_DAYS = 8
COMPARED_DAYS = 30  # before and after a change of settings
SAMPLED_FILES = 4  # of a new site, to learn how far it sees


def check_radar(context: StageContext, *, recent: bool = False) -> bool:
    """Take in new radial files, and rebuild every day that input or settings made stale.

    Returns whether there has ever been a usable radial file.
    """
    region, store = context.region, context.inputs
    if (radar := region.radar) is None:
        return False
    intake = Intake(context, "radials", radar.radials, radar, settings=None, recent=recent)
    arrivals, sample = _survey(intake)
    if sample or store.snapshot().state(GRID).sites:
        store.transact(partial(update_grid, region, radar, sample))
    store.transact(partial(_note_settings, radar, land_version(radar)))
    snapshot = store.snapshot()
    _rebuild(radar, intake, arrivals)
    judge(context, "radials")
    _rebuild(radar, intake, {})  # the days in which the gate moved radials
    if arrivals and store.snapshot().state(GRID).sites:  # they may have widened a site's reach
        store.transact(partial(update_grid, region, radar, []))
    if lost := store.transact(_compare_settings):
        log.warning(lost.message)
    usable = bool(radar.radials) and intake.finish()
    if (after := store.snapshot()).state(TOTALS) != snapshot.state(TOTALS):
        _warn_of_results(after, radar)
    return usable


def _rebuild(radar: Radar, intake: Intake, arrivals: Arrivals) -> None:
    store = intake.store
    snapshot = store.snapshot()
    days = sorted({*arrivals, *snapshot.state(TOTALS).stale})
    cells = snapshot.state(CELLS).count or 1
    files = sum(map(len, arrivals.values()))
    files += sum(entry.files for entry in snapshot.among(RADIALS, days).values())
    seconds = SECONDS_A_FILE * files + SECONDS_A_CELL_DAY * cells * len(days)
    step = np.clip(
        BATCH_VALUES // (24 * cells), 2, BATCH_DAYS if files else BATCH_DAYS_WITHOUT_RADIALS
    )
    for batch in batched(days, int(step), strict=False):
        store.transact(partial(_Rebuild(radar, intake, arrivals, seconds).days, batch))


def _warn_of_results(snapshot: Snapshot, radar: Radar) -> None:
    """Log what an operator should know of totals that were stored without an error."""
    if sites := sorted(snapshot.state(GRID).sites):
        named = {*radar.qc.sites, *(rule.site.upper() for rule in radar.qc.exclude)}
        for site in sorted(named - {*sites, *(code.split("+")[0] for code in sites)}):
            log.warning(
                f"[radar.qc] names the site {site}, but the files are of {', '.join(sites)}"
            )
    newest = snapshot.latest(TOTALS)
    if newest and newest.seen and not newest.good:
        tests = ", ".join(f"{test}: {count}" for test, count in newest.failed.items())
        log.warning(f"every vector of {newest.day} failed quality control ({tests})")
    elif newest and not newest.seen and newest.sites:
        log.warning(f"no totals for {newest.day}: they need two sites that see the same cells")


def _survey(intake: Intake) -> tuple[Arrivals, list[Radials]]:
    """Sort new files into days by their headers, and read a few of each site that is new."""
    intake.fetch_all()
    snapshot = intake.store.snapshot()
    files = intake.pending(snapshot, intake.listed)
    headers = intake.read(peek_radials, files, seconds=SECONDS_A_FILE * len(files))
    arrivals: dict[np.datetime64, dict[InputFile, np.datetime64]] = defaultdict(dict)
    by_site, rejected = defaultdict(list), {}
    for file, header in headers.items():
        if isinstance(header, Rejected):
            rejected[file] = header
        elif header[1] > intake.latest_time:
            rejected[file] = Rejected(f"it is dated {header[1].astype('M8[m]')}, in the future")
        else:
            hour = nearest_hour(header[1])
            arrivals[day_of(hour)][file] = hour
            by_site[header[0]].append(file)
    intake.store.transact(partial(intake.record_radials, rejected))
    sites = snapshot.state(GRID).sites
    sample = [
        attempt(read_placed, file)
        for site, own in by_site.items()
        if site not in sites
        for file in sorted(own, key=lambda file: -file.size)[:SAMPLED_FILES]
    ]
    if not sites:  # they were lost with the root
        sample += [
            f
            for day, _ in islice(snapshot.backwards(RADIALS), JOB_DAYS)
            for f in read_files(snapshot, day)
        ]
    return dict(arrivals), [radials for radials in sample if isinstance(radials, Radials)]


def _note_settings(radar: Radar, land: str, transaction: Transaction) -> None:
    """Mark the days that changed settings affect: all, or just those of a changed exclusion."""
    state, choice = transaction.state(TOTALS), transaction.state(GRID).choice or None
    settings = digest(
        radar.qc.model_dump_json(exclude={"exclude"}), radar.search_radius_km, land, choice
    )
    exclusions = sorted(
        f"{str(rule.start or 0)[:10]} {str(rule.end or 9)[:10]} {digest(rule)}"
        for rule in radar.qc.exclude
    )
    if not transaction.exists or (settings, exclusions) == (state.settings, state.exclusions):
        return
    periods = [rule.split()[:2] for rule in set(exclusions) ^ set(state.exclusions)]
    stored = {*transaction.entries(RADIALS), *transaction.entries(PROVIDED)}
    affected = {day for day in stored if any(first <= str(day) <= last for first, last in periods)}
    if state.settings:  # else what is stored was made with these, or is marked already
        mark_stale(transaction, stored if settings != state.settings else affected)
    if state.settings and settings != state.settings and not state.good_before:
        days = islice(transaction.backwards(TOTALS), COMPARED_DAYS)
        transaction.set_state(TOTALS, good_before={day: entry.good for day, entry in days})
    transaction.set_state(TOTALS, settings=settings, exclusions=exclusions)


def _compare_settings(transaction: Transaction) -> Finding | None:
    """What passed under earlier settings is remembered only while far less passes now."""
    if not (lost := lost_to_settings(transaction)) and not transaction.state(TOTALS).stale:
        transaction.set_state(TOTALS, good_before={})
    return lost


@dataclass(frozen=True)
class _Rebuild:
    radar: Radar
    intake: Intake
    surveyed: Arrivals
    seconds: float  # what all the batches would take on one core

    def days(self, batch: Sequence[np.datetime64], transaction: Transaction) -> None:
        arrivals = {}
        for day in self.surveyed.keys() & batch:
            if waiting := self.intake.pending(transaction, list(self.surveyed[day])):
                arrivals[day] = {file: self.surveyed[day][file] for file in waiting}
        days = {*arrivals, *set(batch) & set(transaction.state(TOTALS).stale)}
        # A late file may change the next day's first flags.
        reached = {
            day + DAY for day in arrivals if max(arrivals[day].values()) + CONTEXT >= day + DAY
        }
        if not (days := days | transaction.among(RADIALS, reached).keys()):
            return
        grid = read_stored_grid(transaction, self.radar)
        if arrivals:
            mark_unjudged(transaction, "radials", min(arrivals[min(arrivals)].values()))
        combined = self._combine(grid, days, arrivals, transaction)
        checked = {*transaction.among(TOTALS, days | {day + DAY for day in days}), *combined}
        jobs = [
            partial(
                check_days,
                transaction,
                self.radar,
                grid,
                month,
                frozenset(days),
                _near(combined, month),
            )
            for month in by_month(checked | transaction.among(PROVIDED, days).keys())
        ]
        for entries in run_jobs(
            jobs, self.intake.region.dask, seconds=self.seconds, label="check totals"
        ):
            for day, entry in entries.items():
                transaction.put(TOTALS, day, entry)
        if transaction.changed or days - arrivals.keys():
            mark_stale(transaction, set(), done=frozenset(days))

    def _combine(
        self,
        grid: Grid | None,
        days: set[np.datetime64],
        arrivals: Arrivals,
        transaction: Transaction,
    ) -> dict[np.datetime64, xr.Dataset]:
        files = {file: hour for day in arrivals.values() for file, hour in day.items()}
        if grid is None:  # no file has been readable yet
            for file in files:
                if isinstance(failure := attempt(read_placed, file), Rejected):
                    self.intake.record(transaction, file, failure)
            return {}
        radial_days = sorted({*arrivals, *transaction.among(RADIALS, days)})
        # Each job reads the hours before its first day again, so there are as few as keep all busy.
        share = np.ceil(len(radial_days) / self.intake.region.dask.processes)
        jobs = [
            partial(combine_days, transaction, self.radar, grid, some, _near(arrivals, some))
            for some in batched(radial_days, int(np.clip(share, 1, JOB_DAYS)), strict=False)
        ]
        combined: dict[np.datetime64, xr.Dataset] = {}
        outcomes: dict[InputFile, Rejected | np.datetime64] = {**files}
        sites = dict(grid.sites)
        for result in run_jobs(
            jobs, self.intake.region.dask, seconds=self.seconds, label="combine radials"
        ):
            combined |= result.totals
            outcomes |= result.rejected
            sites |= {site: at for site, at in result.sites.items() if at != grid.sites.get(site)}
            for day, entry in result.entries.items():
                transaction.put(RADIALS, day, entry)
        transaction.set_state(GRID, sites=sites)
        self.intake.record_radials(outcomes, transaction)
        return combined


def _near[T](
    by_day: Mapping[np.datetime64, T], days: Sequence[np.datetime64]
) -> dict[np.datetime64, T]:
    """What a job of these days needs: theirs, and the day's before."""
    return {day: value for day, value in by_day.items() if days[0] - DAY <= day <= days[-1]}
