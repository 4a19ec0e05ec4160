"""Judge the input that has changed, set aside what fails, and bring back what no longer does."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from currentcast.config.region import Region
from currentcast.core.arrays import Mask
from currentcast.core.log import log
from currentcast.core.timesteps import DAY, day_of, hour_of
from currentcast.records.gates import Spell
from currentcast.store.catalogue import CELLS, GATES, RADIALS, SOURCES
from currentcast.store.manifest import Transaction
from currentcast.store.sourced import Reason
from currentcast.tasks.gates.rows import in_spells, stored_days
from currentcast.tasks.gates.verdicts import Span, of_radials, of_rows
from currentcast.tasks.shared.aside import move
from currentcast.tasks.shared.context import StageContext

# A commit covers this much input, which bounds the memory.
BATCH_VALUES, BATCH_DAYS, BATCH_DAYS_OF_RUNS = 12_000_000, (20, 3660), 60
NAMED_SPELLS = 20


def judge(context: StageContext, source: str) -> None:
    """Pass all that is new in a source through its gate. Totals follow at the next QC."""
    store, product = context.inputs, GATES[source]
    before = gate = store.snapshot().state(product)
    while gate.unjudged:
        store.transact(partial(_next_batch, context.region, source))
        gate = store.snapshot().state(product)
    told = {(spell.site, spell.fault, spell.found, spell.aside) for spell in before.spells}
    new = [s for s in gate.spells if (s.site, s.fault, s.found, s.aside) not in told]
    for spell in new[-NAMED_SPELLS:]:
        until = f" until {hour_of(spell.over)}:00" if spell.over else ""
        outcome = "set aside" if spell.aside else "doubted, but kept,"
        since = hour_of(spell.aside or spell.since)
        log.warning(f"{spell.file or source}: {outcome} from {since}:00{until}: {spell.figures}")


def _next_batch(region: Region, source: str, transaction: Transaction) -> None:
    product, gate = SOURCES[source], transaction.state(GATES[source])
    if gate.unjudged is None:
        return
    assert product.aside
    later = sorted(stored_days(transaction, product, gate.unjudged))
    cells = transaction.state(CELLS).count or 1
    count = int(np.clip(BATCH_VALUES // (24 * cells), *BATCH_DAYS))
    count = count if source == "totals" or cells == 1 else min(count, BATCH_DAYS_OF_RUNS)
    days, rest = set(later[:count]), later[count:]
    span = Span(gate.unjudged, max(days, default=day_of(gate.unjudged)))
    found = (of_radials if product is RADIALS else of_rows)(region, transaction, source, span)
    spells = [spell for spell in gate.spells if spell.scope == "revisions"] + found
    faulty = {day for day in days if any(_reaches(spell, day) for spell in found)}
    # A transaction can move a day only once, so after setting aside, the batch is taken again.
    if move(transaction, product, faulty, _picker(found, faulty=True), Reason.FAULTY):
        transaction.set_state(GATES[source], spells=spells)
        return
    held = set(transaction.among(product.aside, days))
    move(transaction, product, held, _picker(found, faulty=False), Reason.IN_USE)
    transaction.set_state(GATES[source], spells=spells, unjudged=rest[0] if rest else None)


def _reaches(spell: Spell, day: np.datetime64) -> bool:
    return bool(spell.aside and spell.aside < day + DAY and (not spell.over or spell.over > day))


def _picker(spells: list[Spell], *, faulty: bool) -> Callable[[xr.Dataset], Mask]:
    """Picks the rows in use that are faulty, or those held as faulty that are not."""
    now = Reason.IN_USE if faulty else Reason.FAULTY
    return lambda rows: (rows["aside"].values == now) & (in_spells(rows, spells) == faulty)
