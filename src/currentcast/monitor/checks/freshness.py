"""Inputs and forecasts that should have come and have not."""

from typing import NamedTuple

import numpy as np

from currentcast.core.timesteps import hours_between
from currentcast.records.alert_kinds import AWAITED
from currentcast.records.alerts import Finding


class Awaited(NamedTuple):
    thing: str  # a key of AWAITED
    newest: np.datetime64 | None  # its last hour, or a run's reference time; None if never
    limit_hours: int
    name: str = ""  # of a site or buoy


def overdue(things: list[Awaited], at: np.datetime64) -> list[Finding]:
    findings = []
    for thing, newest, limit, name in things:
        kind, noun = AWAITED[thing]
        if newest is None:
            figures = f"there is no {noun} yet"
        elif (age := hours_between(newest, at)) > limit:
            figures = f"the last {noun} is of {newest}:00 UTC, {age} h ago (limit {limit} h)"
        else:
            continue
        findings.append(Finding(kind=kind, figures=figures, since=newest or at, subject=name))
    return findings
