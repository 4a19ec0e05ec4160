"""Read what a gate needs of the store, and ask it for the spells."""

from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from currentcast.config.region import Region
from currentcast.core.parallel import run_jobs
from currentcast.core.timesteps import nearest_hour
from currentcast.monitor.gates import runs, series, sites
from currentcast.radar.limits import QC
from currentcast.radar.radials import Radials
from currentcast.records.gates import Spell
from currentcast.store.catalogue import GATES, RADIALS, SOURCES
from currentcast.store.manifest import Snapshot
from currentcast.store.radials import read_files
from currentcast.store.sourced import Reason
from currentcast.tasks.gates.rows import Rows, file_named, read_judged, stored_days

SECONDS_A_DAY_OF_RADIALS, JOB_DAYS = 0.15, 8


class Span(NamedTuple):
    start: np.datetime64  # the first hour or run to judge
    last_day: np.datetime64


def of_rows(_: Region, snapshot: Snapshot, source: str, span: Span) -> list[Spell]:
    """The spells of totals, wind or the ocean model, up to the end of the span."""
    product, gate, start = SOURCES[source], snapshot.state(GATES[source]), span.start

    def read(first: np.datetime64) -> Rows | None:
        return read_judged(snapshot, product, stored_days(snapshot, product, first, span.last_day))

    def known(scope: str) -> list[Spell]:
        return [spell for spell in gate.spells if spell.scope == scope]

    by_hour = source == "totals"
    recent = None if by_hour else read(start - runs.HISTORY)
    given = runs.split_runs(*_of_runs(recent)) if recent else []
    # Runs of one hour each are analyses, which follow each other as measurements do.
    analyses = len(given) > 2 and all(np.array_equal(r.times, [r.reference]) for r in given)
    by_run = runs.judge_runs(
        [] if analyses else given,
        runs.WIND_SPEEDS if source == "wind" else runs.CURRENT_SPEEDS,
        start=start,
        known=known("runs"),
        accepted=gate.accepted,
    )
    by_hour = by_hour or analyses or bool(recent and np.isnat(recent.references).any())
    rows = read(series.history_from(start)) if by_hour else None
    hourly = rows and rows.pick(np.isnat(rows.references) | analyses & (rows.filed == rows.times))
    spells = [spell.as_before(start) for spell in known("hours") if spell.found < start]
    if hourly and hourly.times.size:
        spells = series.judge_series(
            *hourly.hourly(),
            series.LIMITS[source],
            start=start.astype("M8[h]"),
            known=known("hours"),
            accepted=gate.accepted,
        )
    spells += [spell.but(scope="runs") for spell in by_run]
    judged = rows or recent

    def named(spell: Spell) -> Spell:
        if spell.file or not judged or not (own := judged.filed == spell.found).any():
            return spell
        return spell.but(file=file_named(snapshot, source, judged.sources[own][-1]))

    return list(map(named, spells))


def _of_runs(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = rows.pick(~np.isnat(rows.references))
    return rows.references, rows.times, rows.values


def of_radials(region: Region, snapshot: Snapshot, source: str, span: Span) -> list[Spell]:
    """The spells of every site, up to the end of the span."""
    assert region.radar
    gate, first = snapshot.state(GATES[source]), span.start - sites.HISTORY
    days = sorted(stored_days(snapshot, RADIALS, first, span.last_day))
    jobs = [
        partial(_boxes, snapshot, region.radar.qc, some, first)
        for some in batched(days, JOB_DAYS, strict=False)
    ]
    seconds = SECONDS_A_DAY_OF_RADIALS * len(days)
    hours: dict[np.datetime64, sites.Hour] = {}
    for some in run_jobs(jobs, region.dask, seconds=seconds, label="judge radials"):
        hours |= some
    spells = sites.judge_sites(hours, start=span.start, known=gate.spells, accepted=gate.accepted)

    def named(spell: Spell) -> Spell:
        if spell.file or spell.found < span.start:
            return spell
        files = _files(snapshot, spell.found.astype("M8[D]"), spell.found)
        own = next(f for f in files if f.site == spell.site and f.hour == spell.found)
        return spell.but(file=file_named(snapshot, source, own.source))

    return list(map(named, spells))


def _files(snapshot: Snapshot, day: np.datetime64, first: np.datetime64) -> list[Radials]:
    """The newest version of each file from an hour on, in use or kept from it by a spell."""
    assert RADIALS.aside
    files = read_files(snapshot, day) + read_files(snapshot, day, RADIALS.aside)
    late = nearest_hour(np.array([file.time for file in files], "M8[ns]")) >= first
    files = [f for f, own in zip(files, late, strict=True) if own and f.aside in _JUDGED]
    by_age = sorted(files, key=lambda file: file.modified)
    return list({(file.time, file.site, file.pattern): file for file in by_age}.values())


_JUDGED = (Reason.IN_USE, Reason.FAULTY)


def _boxes(
    snapshot: Snapshot, qc: QC, days: tuple[np.datetime64, ...], first: np.datetime64
) -> dict[np.datetime64, sites.Hour]:
    files = (file for day in days for file in _files(snapshot, day, first))
    used = [f for f in files if not qc.excludes(f.site, f.hour.astype("M8[s]").item())]
    return sites.in_boxes(used)
