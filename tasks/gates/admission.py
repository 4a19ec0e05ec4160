"""New rows, held against the stored ones that they would replace, before they are stored."""

from collections.abc import Collection

import numpy as np
import xarray as xr

from currentcast.core.arrays import NO_VECTOR, Index, Mask, Times, Vectors
from currentcast.core.log import log
from currentcast.core.timesteps import hour_of
from currentcast.feeds.listing import InputFile
from currentcast.monitor.gates.faults import DISTORTIONS, TURNS, compared, excused
from currentcast.monitor.gates.revisions import distortion_of
from currentcast.records.gates import Gate, Spell
from currentcast.store.catalogue import GATES, SOURCES
from currentcast.store.history import LONGEST_RUN
from currentcast.store.manifest import Transaction
from currentcast.store.sourced import Reason, read_rows, source_id, with_reason
from currentcast.tasks.gates.rows import Rows, in_spells
from currentcast.tasks.shared.aside import mark_unjudged

KNOWN_DAYS = 5  # a region with fewer is being set up, and its files are still being put right


def admit(
    transaction: Transaction, source: str, files: Collection[InputFile], rows: xr.Dataset
) -> xr.Dataset:
    """The rows, with those marked that must not come into use. The rest await judgement."""
    product, gate = SOURCES[source], transaction.state(GATES[source])
    arriving = Rows.of(product, [rows])
    pieces = read_rows(transaction, product, set(np.unique(arriving.filed.astype("M8[D]"))))
    both = Rows.of(product, [*pieces, rows])
    is_new = np.arange(both.times.size) >= both.times.size - arriving.times.size
    stored, new = both.pick(~is_new), both.pick(is_new)
    usable = new.reasons == Reason.IN_USE
    reasons = np.where(usable & in_spells(rows, gate.spells), Reason.FAULTY, new.reasons)
    days = (day for day, _ in transaction.backwards(product))
    if len([*zip(range(KNOWN_DAYS), days, strict=False)]) == KNOWN_DAYS:
        names = {source_id(file.name): file.name for file in files}
        spells, contradicting = _revisions(source, gate, names, stored, new)
        reasons[usable & contradicting] = Reason.CONTRADICTING
        transaction.set_state(GATES[source], spells=spells)
    changed = usable & _changed(stored, new._replace(reasons=reasons))
    if changed.any():
        mark_unjudged(transaction, source, new.filed[changed].min())
    return with_reason(product, rows, reasons)


def _identity(rows: Rows) -> list[tuple[int, int, int]]:
    columns = (rows.references.view(np.int64), rows.stamps.view(np.int64), rows.sources)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _differ(one: Vectors, other: Vectors) -> Mask:
    return ~((one == other) | (np.isnan(one) & np.isnan(other))).all(axis=1)


def _changed(stored: Rows, new: Rows) -> Mask:
    """Most of a growing table is as it was, and need not be judged again."""
    if not stored.times.size:
        return np.ones(new.times.size, bool)
    places = {key: row for row, key in enumerate(_identity(stored))}
    before: Index = np.array([places.get(key, -1) for key in _identity(new)], int)
    differ = _differ(new.values, stored.values[before]) | (new.reasons != stored.reasons[before])
    return (before < 0) | differ


def _revisions(
    source: str, gate: Gate, names: dict[int, str], stored: Rows, new: Rows
) -> tuple[list[Spell], Mask]:
    """Hold each file without reference times, oldest first, against what it would replace."""
    spells, contradicting = list(gate.spells), np.zeros(new.times.size, bool)
    spell = next((s for s in spells if s.scope == "revisions" and not s.over), None)
    # By stamp: the date of its file, and its values. What is in use comes before what is undone.
    known: dict[np.datetime64, tuple[float, Vectors]] = {}

    def learn(rows: Rows, fault: str = "") -> None:
        values = DISTORTIONS[fault].undo(rows.values) if fault else rows.values
        for stamp, modified, row in zip(rows.stamps, rows.modified, values, strict=True):
            if not fault or stamp not in known:
                known[stamp] = (modified, row)

    stored = stored.pick(np.isnat(stored.references))
    learn(stored.pick(stored.reasons == Reason.IN_USE).newest())
    if spell and spell.aside:
        learn(stored.pick(stored.reasons == Reason.CONTRADICTING).newest(), spell.fault)
    hourly = np.isnat(new.references) & (new.reasons == Reason.IN_USE)
    for _, file in sorted({*zip(new.modified[hourly], new.sources[hourly], strict=True)}):
        own = hourly & (new.sources == file)
        rows, blank = new.pick(own), np.full(new.values.shape[1], NO_VECTOR, np.complex64)
        # The same version of a file gives other values only because its settings were put right.
        earlier = (known.get(stamp, (np.inf, blank)) for stamp in rows.stamps)
        old = np.array([row if date < rows.modified[0] else blank for date, row in earlier])
        revised = np.isfinite(old + rows.values).any(axis=1) & _differ(old, rows.values)
        times, held = rows.times[revised], spell.fault if spell and spell.aside else ""
        fault = distortion_of(
            times, rows.values[revised], old[revised], held, is_totals=source == "totals"
        )
        if fault and (_mends(times, gate) or excused(times, fault, gate.accepted)[-1]):
            fault = ""
        if spell and fault != held and rows.times.max() >= spell.found:
            turned_back = fault == spell.fault
            spells[spells.index(spell)], spell = spell.but(over=spell.found), None
            fault = "" if turned_back else fault
        if fault and not spell:
            # A whole record that is turned round is as likely to have been put right as wrong.
            doubted = fault in TURNS and bool(np.ptp(times) > LONGEST_RUN)
            spells.append(spell := _opened(fault, times, names.get(file, ""), doubted=doubted))
            log.warning(f"{spell.file}: {'doubted' if doubted else 'set aside'}: {spell.figures}")
        if fault and spell and spell.aside:
            contradicting |= own & (new.times >= times.min())
        learn(new.pick(own & ~contradicting))
        learn(new.pick(own & contradicting), fault)
    return spells, contradicting


def _mends(times: Times, gate: Gate) -> bool:
    """Whether these hours were under suspicion, so that a new version is likely a correction."""
    doubted = (spell for spell in gate.spells if spell.scope == "hours")
    return any(s.since <= times.max() and (not s.over or s.over > times.min()) for s in doubted)


def _opened(fault: str, times: Times, file: str, *, doubted: bool) -> Spell:
    first, last = hour_of(times.min()), hour_of(times.max())
    found = first if last - first <= LONGEST_RUN else last  # when such a file would have come
    figures = compared(fault, "the values that it would replace")
    return Spell(
        fault=fault,
        figures=figures,
        since=first,
        found=found,
        aside=None if doubted else first,
        scope="revisions",
        file=file,
    )
