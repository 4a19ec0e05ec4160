"""Inputs that a gate has stopped or doubts, and vectors that quality control throws away."""

from collections.abc import Mapping, Sequence

import numpy as np

from currentcast.core.timesteps import hour_of
from currentcast.records.alerts import Finding
from currentcast.records.currents import TotalsDay
from currentcast.records.gates import Spell

LEAST_KEPT = 0.75  # of the vectors that passed before a change of settings
LEAST_PASSING = 0.5  # of the usual share
LEAST_VECTORS, LEAST_USUAL_DAYS = 12, 3


def spell_finding(source: str, spell: Spell, by: np.datetime64) -> Finding:
    """A spell as it stood at a time."""
    aside = spell.aside and spell.aside <= by
    file = f"in {spell.file}, " if spell.file else ""
    figures, _, hint = spell.figures.partition(": ")
    return Finding(
        kind="input-set-aside" if aside else "input-doubted",
        subject=spell.site or source,
        figures=f"{file}from {hour_of(spell.since)}:00 UTC, {figures}",
        cause=hint,
        since=hour_of(spell.since),
    )


def check_settings(
    before: Mapping[np.datetime64, int], days: Mapping[np.datetime64, TotalsDay]
) -> Finding | None:
    """Far fewer vectors pass than did on the same days before the settings changed."""
    then, now = sum(before.values()), sum(day.good for day in days.values())
    if now >= LEAST_KEPT * then:
        return None
    figures = (
        f"the new settings throw away {1 - now / then:.0%} of the vectors that passed before"
        f"{_worst_test(list(days.values()))}"
    )
    cause = "a limit in [radar.qc] is too strict, or in the wrong unit"
    return Finding(kind="qc-rejecting", figures=figures, cause=cause, since=max(before))


def check_passing(days: Sequence[TotalsDay]) -> Finding | None:
    """On the last of the days, a far smaller share passed than is usual."""
    days = [day for day in days if day.seen >= LEAST_VECTORS]
    if len(days) <= LEAST_USUAL_DAYS:
        return None
    *earlier, share = (day.good / day.seen for day in days)
    if share >= LEAST_PASSING * (usual := float(np.median(earlier))):
        return None
    figures = (
        f"{1 - share:.0%} of the vectors of {days[-1].day} failed, where {1 - usual:.0%} is usual"
        f"{_worst_test(days[-1:])}"
    )
    return Finding(kind="qc-rejecting", figures=figures, since=days[-1].day)


def _worst_test(days: Sequence[TotalsDay]) -> str:
    failed = {test: sum(d.failed.get(test, 0) for d in days) for day in days for test in day.failed}
    return f", most of them by the {max(failed, key=failed.__getitem__)} test" if failed else ""
