"""The operator's word that what a gate found is real."""

import numpy as np
import xarray as xr

from currentcast.core.arrays import Mask
from currentcast.core.timesteps import DAY
from currentcast.monitor.gates.faults import CLIMATE_DAYS, TURNS
from currentcast.records.gates import Accepted, Spell
from currentcast.store.catalogue import GATES, SOURCES
from currentcast.store.manifest import Transaction
from currentcast.store.sourced import Reason
from currentcast.tasks.gates.rows import stored_days
from currentcast.tasks.shared.aside import mark_unjudged, move


def accept(subject: str, transaction: Transaction) -> list[str]:
    """Accept the open spells of an input or a site, or else its last. Returns their sources.

    The data come back when those are next judged.
    """
    sources = []
    for source, product in GATES.items():
        gate = transaction.state(product)
        own = [s for s in gate.spells if (s.site or source).upper() == subject.upper()]
        last = sorted(own, key=lambda spell: spell.found)[-1:]
        if not (spells := [spell for spell in own if not spell.over] or last):
            continue
        accepted = [_stretch(transaction, source, spell) for spell in spells]
        transaction.set_state(
            product,
            spells=[spell for spell in gate.spells if spell not in spells],
            accepted=gate.accepted + accepted,
        )
        mark_unjudged(transaction, source, min(spell.since for spell in spells))
        for spell in (spell for spell in spells if spell.scope == "revisions"):
            days = stored_days(transaction, SOURCES[source], spell.since)
            move(transaction, SOURCES[source], days, _contradicting, Reason.IN_USE)
        sources.append(source)
    return sources


def _contradicting(rows: xr.Dataset) -> Mask:
    return rows["aside"].values == Reason.CONTRADICTING


def _stretch(transaction: Transaction, source: str, spell: Spell) -> Accepted:
    """A turn shows only as it happens. Any other change stands out until it is the climate."""
    days = stored_days(transaction, SOURCES[source], spell.since)
    until: np.datetime64 = spell.over or spell.found
    if not spell.over and spell.fault not in TURNS:
        until = max(days, default=until) + CLIMATE_DAYS * DAY
    return Accepted(fault=spell.fault, since=spell.since, until=until, site=spell.site)
