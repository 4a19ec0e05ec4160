"""Keep `analysis` in step with the radials, or with `filled` where there are none."""

from functools import cached_property, partial

import numpy as np
import xarray as xr

from currentcast.analysis.boxes import REACH_HOURS, Boxes, gather
from currentcast.analysis.totals import Denoiser
from currentcast.config.region import Radar
from currentcast.core.arrays import NO_VECTOR, Floats, HourlyVectors
from currentcast.core.digests import digest
from currentcast.core.timesteps import DAY, HOUR, MONTH, day_of, hour_of, hours_between, month_of
from currentcast.forecast.hours import to_hours, vectors
from currentcast.gapfill.gaussian import positions_km
from currentcast.radar.combine import Usable, usable_radials
from currentcast.radar.geometry import cell_coordinates
from currentcast.records.currents import AnalysisDay, RadialCovariance
from currentcast.records.variables import CF_ATTRIBUTES
from currentcast.store.catalogue import ANALYSIS, CELLS, FILLED, PROVIDED, RADIALS, TOTALS
from currentcast.store.history import read_cells, span
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.radials import read_files
from currentcast.store.series import read_pieces, write_series
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.refresh import outdated, remake
lazy from currentcast.analysis.learning import learn
lazy from currentcast.analysis.mapping import map_radials

TAUGHT_BY_DAYS = 3
SECONDS_A_RADIAL_FILE, SECONDS_A_CELL_DAY = 5e-3, 1e-5
_ATTRIBUTES = {name: CF_ATTRIBUTES[name] for name in "uv"} | {
    "error": {"long_name": "expected RMS vector error", "units": "m s-1"}
}

type Day = np.datetime64


def update_analysis(context: StageContext, transaction: Transaction) -> int:
    """Make the days whose inputs changed, and return their number."""
    radar, state = context.region.radar, transaction.state(ANALYSIS)
    totals, first = transaction.state(TOTALS), day_of(span(transaction)[0])
    assert radar
    settings = digest(totals.settings, totals.exclusions, str(first))
    same = state.settings == settings
    made_from = {}
    for month in {
        *transaction.changed_months(FILLED, state.filled if same else {}),
        *transaction.changed_months(RADIALS, state.radials if same else {}),
    }:
        for day in transaction.entries(ANALYSIS, month, month):
            if not transaction.get(TOTALS, day):
                transaction.put(ANALYSIS, day, None)
        # A month's last days teach the next.
        for day, entry in transaction.entries(TOTALS, day_of(month) - DAY, month + MONTH).items():
            if not (entry.inputs_lost and transaction.get(ANALYSIS, day)):
                made_from[day] = _made_from(transaction, day, first)
    stale = outdated(transaction, ANALYSIS, made_from)
    files = sum(entry.files for entry in transaction.among(RADIALS, stale).values())
    seconds = SECONDS_A_CELL_DAY * len(stale) * transaction.state(CELLS).count
    seconds += SECONDS_A_RADIAL_FILE * files
    job = partial(_analyse, transaction, radar, first)
    remake(transaction, ANALYSIS, stale, job, context.region.dask, seconds=seconds)
    shards = {"filled": transaction.shards(FILLED), "radials": transaction.shards(RADIALS)}
    transaction.set_state(ANALYSIS, settings=settings, **shards)
    return len(stale)


def _needs_totals(snapshot: Snapshot, day: Day) -> bool:
    return bool(snapshot.get(PROVIDED, day) or not snapshot.get(RADIALS, day))


def _teachers(snapshot: Snapshot, day: Day, first: Day) -> dict[Day, str]:
    """The days that a day's covariance is learned from, with their digests.

    It is learned anew each month, and in the first week each time that the record doubles. A day
    with no radials before it teaches itself.
    """
    ages = [age for age in (0, 1, 2, 4, 8) if first + age * DAY <= day]
    since = max(day_of(month_of(day)), first + max(ages, default=0) * DAY)
    before = snapshot.entries(TOTALS, since - TAUGHT_BY_DAYS * DAY, since - DAY)
    teachers = {key: entry.digest for key, entry in before.items() if entry.sites}
    return teachers or {day: snapshot.entry(TOTALS, day).digest}


def _made_from(snapshot: Snapshot, day: Day, first: Day) -> str:
    parts: list[object] = []
    if snapshot.get(RADIALS, day):
        totals = snapshot.state(TOTALS)
        periods = [(rule, *rule.split()[:2]) for rule in totals.exclusions]
        parts += [rule for rule, a, b in periods if a <= str(day + DAY) and str(day - DAY) <= b]
        parts += [totals.settings, *_teachers(snapshot, day, first).values()]
        parts += [e.digest for e in snapshot.entries(RADIALS, day - DAY, day + DAY).values()]
    if _needs_totals(snapshot, day):
        parts += [e.digest for e in snapshot.entries(FILLED, day - DAY, day + DAY).values()]
    return digest(*parts)


def _analyse(
    snapshot: Snapshot, radar: Radar, first: Day, days: list[Day]
) -> dict[Day, AnalysisDay]:
    """A Dask job: make and write some days of one month."""
    sources = _Sources(snapshot, radar, days)
    entries, facts, made = {}, {}, []
    for day in days:
        values = np.full((24, len(sources.lat)), NO_VECTOR, np.complex64)
        errors: Floats = np.full(values.shape, np.nan, np.float32)
        if _needs_totals(snapshot, day):
            values, errors = sources.from_totals(day)
        if snapshot.get(RADIALS, day) and (boxes := sources.boxes(day, day, REACH_HOURS)):
            teachers = _teachers(snapshot, day, first)
            learned_from = digest(snapshot.state(TOTALS).settings, *teachers.values())
            mark = digest(learned_from, len(sources.lat), boxes.velocity, boxes.weight)
            stored = snapshot.get(ANALYSIS, day)
            # Each new hour changes today's radials, but only its first hours reach yesterday.
            if stored and stored.boxes == mark and not _needs_totals(snapshot, day):
                entries[day] = stored
                continue
            covariance = sources.covariance(list(teachers), learned_from, boxes)
            _lay_radials(sources, boxes, covariance, values, errors)
            facts[day] = {"covariance": covariance, "learned_from": learned_from, "boxes": mark}
        made.append((day, values, errors))
    if made:
        written = write_series(snapshot, ANALYSIS, _as_dataset(sources, made))
        entries |= {day: entry.but(**facts.get(day, {})) for day, entry in written.items()}
    return entries


def _lay_radials(
    sources: _Sources,
    boxes: Boxes,
    covariance: RadialCovariance,
    values: HourlyVectors,
    errors: Floats,
) -> None:
    """Put the radials' map into a day, but not in place of totals at hours without radials."""
    heard = boxes.count.any(axis=0)
    hours = np.arange(24) + REACH_HOURS
    first, last = np.flatnonzero(heard)[[0, -1]]  # hours that have not come yet are no gap
    wanted = heard[hours] | (np.isnan(errors).all(axis=1) & (hours > first) & (hours < last))
    values[wanted], errors[wanted] = map_radials(
        boxes, sources.lat, sources.lon, hours[wanted], covariance
    )


def _as_dataset(sources: _Sources, made: list[tuple[Day, HourlyVectors, Floats]]) -> xr.Dataset:
    """The days' hours, each up to its last with a value."""
    pieces = []
    for day, values, errors in made:
        count = 1 + np.flatnonzero(np.isfinite(errors).any(axis=1)).max(initial=0)
        pieces.append((hour_of(day) + np.arange(count) * HOUR, values[:count], errors[:count]))
    times, values, errors = map(np.concatenate, zip(*pieces, strict=True))
    fields = {"u": values.real, "v": values.imag, "error": errors}
    return xr.Dataset(
        {name: (("time", "cell"), x, _ATTRIBUTES[name]) for name, x in fields.items()},
        {"time": times.astype("M8[ns]"), **cell_coordinates(sources.lat, sources.lon)},
    )


class _Sources:
    """What the days of one job are made from, each part read once."""

    def __init__(self, snapshot: Snapshot, radar: Radar, days: list[Day]) -> None:
        self.snapshot, self.radar, self.days = snapshot, radar, days
        self.lat, self.lon = read_cells(snapshot)
        self._radials: dict[Day, list[Usable]] = {}
        month = snapshot.entries(ANALYSIS, month_of(days[0]), month_of(days[0])).values()
        self._learned = {e.learned_from: e.covariance for e in month if e.covariance}

    def boxes(self, first: Day, last: Day, margin_hours: int) -> Boxes | None:
        """The radials of these days, and of so many hours either side."""
        hours = to_hours(first) + np.arange(
            -margin_hours, hours_between(first, last + DAY) + margin_hours
        )
        self._radials = {
            day: self._radials.get(day)
            or usable_radials(read_files(self.snapshot, day), self.radar.qc)
            for day in np.unique(hours.astype("M8[h]").astype("M8[D]"))
        }
        files = [pair for pairs in self._radials.values() for pair in pairs]
        return gather([p for p in files if hours[0] <= to_hours(p[0].hour) <= hours[-1]], hours)

    def covariance(self, teachers: list[Day], mark: str, otherwise: Boxes) -> RadialCovariance:
        """What these days teach; `otherwise` teaches if their radials have gone."""
        if mark not in self._learned:
            boxes = self.boxes(teachers[0], teachers[-1], 0) or otherwise
            self._learned[mark] = learn(boxes)
        return self._learned[mark]

    def from_totals(self, day: Day) -> tuple[HourlyVectors, Floats]:
        start, (denoiser, values, errors) = (day - self.days[0]) // HOUR, self._filled
        values, errors = denoiser(values[start : start + 26], errors[start : start + 26])
        return values[1:-1], errors[1:-1]

    @cached_property
    def _filled(self) -> tuple[Denoiser, HourlyVectors, Floats]:
        """`filled` and its error, from the hour before the first day to the hour after the last."""
        start, stop = to_hours(self.days[0]) - 1, to_hours(self.days[-1] + DAY) + 1
        values = np.full((stop - start, len(self.lat)), NO_VECTOR, np.complex64)
        errors = np.full(values.shape, np.nan, np.float32)
        entries = self.snapshot.entries(FILLED, self.days[0] - DAY, self.days[-1] + DAY)
        for piece in read_pieces(self.snapshot.store, FILLED, entries):
            rows = to_hours(piece["time"].values) - start
            inside = (rows >= 0) & (rows < len(values))
            place = rows[inside], slice(piece.sizes["cell"])
            values[place] = vectors(piece, "time", "cell")[inside]
            errors[place] = piece["error"].values[inside]
        return Denoiser(positions_km(self.lat, self.lon)), values, errors
