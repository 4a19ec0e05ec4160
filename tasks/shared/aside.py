"""Take stored input out of use and bring it back, so that all that was made from it follows."""

import numpy as np

from currentcast.core.timesteps import DAY, hour_of
from currentcast.store.catalogue import (
    BUOYS,
    GATES,
    PROVIDED,
    RADIALS,
    TOTALS,
    WAVE_MODEL,
    WAVES,
    Product,
)
from currentcast.store.manifest import Transaction
from currentcast.store.radials import move_files
from currentcast.store.sourced import Days, Pick, Reason, move_rows


def move(
    transaction: Transaction, product: Product, days: Days, pick: Pick, reason: Reason
) -> Days:
    """Set aside the rows of an input product that `pick` chooses on these days, for a reason.

    `Reason.IN_USE` brings them back. Returns the days that changed. One transaction can move a
    product's day once. Totals follow at the next quality control, and all else by its digests.
    """
    if product is RADIALS:
        changed = move_files(transaction, days, pick, reason)
    else:
        changed = move_rows(transaction, product, days, pick, reason)
    note_changed(transaction, product, changed, lost_rows=True)
    return changed


def note_changed(
    transaction: Transaction, product: Product, days: Days, *, lost_rows: bool
) -> None:
    """Tell the products that cannot find out by themselves that these days of an input changed."""
    if days and product in (PROVIDED, RADIALS):
        # The tests of the first radials of a day look back at the day before.
        after = transaction.among(RADIALS, (day + DAY for day in days if product is RADIALS))
        mark_stale(transaction, days | after.keys())
    elif lost_rows and product is (BUOYS if transaction.shards(BUOYS) else WAVE_MODEL):
        for day in days:  # estimated again, an hour without a buoy would keep its old value
            transaction.put(WAVES, day, None)


def mark_unjudged(transaction: Transaction, source: str, first: np.datetime64) -> None:
    """Make a source's gate judge again from an hour or a run on."""
    if source in GATES:
        gate = transaction.changed_state(GATES[source])
        first = min(hour_of(first), gate.unjudged or hour_of(first))
        transaction.set_state(GATES[source], unjudged=first, revision=gate.revision + 1)


def mark_stale(
    transaction: Transaction, days: Days, done: frozenset[np.datetime64] = frozenset()
) -> None:
    """Change the list of days whose totals must be made again.

    The revision makes any two such transactions conflict, so totals never miss a writer's input.
    """
    state = transaction.changed_state(TOTALS)
    stale = sorted((set(state.stale) - done) | days)
    transaction.set_state(TOTALS, stale=stale, revision=state.revision + 1)
