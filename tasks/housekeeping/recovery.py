"""After a repair: tell the stages what to make again, and find out what did not come back."""

from itertools import groupby

import numpy as np

from currentcast.core.timesteps import DAY, MONTH, day_of
from currentcast.store import catalogue
from currentcast.store.catalogue import INPUTS, KEPT, PROVIDED, RADIALS, SOURCES, TOTALS, Product
from currentcast.store.checking import check_published
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.store.repair import Losses
from currentcast.store.sourced import Days
from currentcast.tasks.shared.aside import mark_stale

# Their states say what is up to date; without one, the stage looks at everything again.
_FORGETFUL = (catalogue.FILLED, catalogue.ANALYSIS, catalogue.RECENT_SCORES, catalogue.GRID)


def lost_days(losses: Losses, product: Product | None) -> Days:
    keys = losses.entries.get(product, ()) if product else ()
    days = {key for key in keys if isinstance(key, np.datetime64)}
    for month in (month for damaged, month in losses.months if damaged is product):
        days |= set(np.arange(day_of(month), day_of(month + MONTH), DAY))
    return days


def reopen(losses: Losses, transaction: Transaction) -> None:
    """Make the stages take up again all that was lost."""
    for source, product in SOURCES.items():
        days = lost_days(losses, product) | lost_days(losses, product.aside)
        for key, entry in (
            transaction.entries(INPUTS[source]).items() if days or losses.root else ()
        ):
            if losses.root or not entry.times or days & entry.days:
                transaction.put(INPUTS[source], key, entry.but(version=""))
    # Until its files are read again, if they ever are, a day's totals are all that is left of it.
    unbacked = lost_days(losses, RADIALS) | lost_days(losses, PROVIDED)
    for day, totals in transaction.among(
        TOTALS, unbacked - losses.entries.get(TOTALS, {}).keys()
    ).items():
        transaction.put(TOTALS, day, totals.but(inputs_lost=True))
    if days := lost_days(losses, TOTALS):
        mark_stale(
            transaction, {*transaction.among(RADIALS, days), *transaction.among(PROVIDED, days)}
        )
    damaged = {*losses.entries, *(product for product, _ in losses.months)}
    for product in damaged.intersection(_FORGETFUL):
        transaction.set_state(product, **dict(product.state()))
    if catalogue.SCORES in damaged:
        transaction.set_state(catalogue.SCORES, forecast={})
    spoiled = check_published(transaction)
    for product in catalogue.PUBLISHED:
        if files := transaction.state(product).files.keys() & spoiled.keys():
            whole = {
                name: mark
                for name, mark in transaction.state(product).files.items()
                if name not in files
            }
            transaction.set_state(product, files=whole, made_from="")


def relink(losses: Losses, transaction: Transaction) -> None:
    """Input that came back as it was serves audits, and later totals, as before."""
    for key, kept in losses.entries.get(KEPT, {}).items():
        day, name, digest = key.split()
        if (now := transaction.get(catalogue.product_named(name), day)) and now.digest == digest:
            transaction.put(KEPT, key, kept.but(path=now.path, packed=False))
    lost = [
        (p, day, e) for p in (RADIALS, PROVIDED) for day, e in losses.entries.get(p, {}).items()
    ]
    short = {
        day for p, day, e in lost if not (now := transaction.get(p, day)) or now.digest != e.digest
    }
    for day, totals in transaction.among(TOTALS, {day for _, day, _ in lost} - short).items():
        transaction.put(TOTALS, day, totals.but(inputs_lost=False))


def not_restored(losses: Losses, snapshot: Snapshot) -> list[str]:
    """A line for each thing that is still missing."""
    lines = []
    for product, entries in losses.entries.items():
        keys = [str(key) for key in entries if not _is_back(snapshot, product, key)]
        for _, month in groupby(keys, lambda key: key[:7]):
            first, *others = month
            lines.append(f"{product.name} {first}" + (f" to {others[-1]}" if others else ""))
    for source, product in SOURCES.items():
        if lost_days(losses, product) and product in losses.entries:
            gone = [
                key for key, entry in snapshot.entries(INPUTS[source]).items() if not entry.version
            ]
            lines += [f"the rows of {key.split(' ', 1)[1]}, which no longer exists" for key in gone]
    return lines


def _is_back(snapshot: Snapshot, product: Product, key: object) -> bool:
    if str(key).endswith(".zarr"):  # a partition that a state names
        return snapshot.state(product).path != key
    return snapshot.get(product, key) is not None
