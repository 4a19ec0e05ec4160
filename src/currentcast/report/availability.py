"""When each radar site or buoy reported: a strip for each, and a list of the outages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from currentcast.core.arrays import Floats
from currentcast.core.timesteps import HOUR, hours_between
from currentcast.report import charts
from currentcast.report.charts import Spec, when

MOST_OUTAGES = 300


class Outage(NamedTuple):
    name: str
    first: np.datetime64
    last: np.datetime64  # the last hour without data
    ongoing: bool
    began_earlier: bool = False  # than `first`, by how much is not known

    @property
    def hours(self) -> int:
        return hours_between(self.first, self.last) + 1


def outages(
    name: str, values: Floats, start: np.datetime64, heard_before: np.datetime64 | None = None
) -> list[Outage]:
    """The runs of zeros in hourly values. One under way at `start` began after `heard_before`."""
    edges = np.flatnonzero(np.diff(values == 0, prepend=False, append=False))
    found = [
        Outage(name, start + first * HOUR, start + (end - 1) * HOUR, end == values.size)
        for first, end in edges.reshape(-1, 2).tolist()
    ]
    if found and found[0].first == start:
        first = heard_before + HOUR if heard_before else start
        found[0] = found[0]._replace(first=first, began_earlier=not heard_before)
    return found


def outage_view(found: Sequence[Outage]) -> Spec:
    """Those that go on come first, and then the newest."""
    ordered = sorted(found, key=lambda one: (one.last, one.hours), reverse=True)
    rows = [
        [
            one.name,
            "at least " * one.began_earlier + f"{one.hours:,}" + " so far" * one.ongoing,
            when(one.first),
            when(one.last) + ", still out" * one.ongoing,
        ]
        for one in ordered[:MOST_OUTAGES]
    ]
    return {"rows": rows, "count": len(ordered)}


def strips(
    names: Sequence[str], values: Floats, start: np.datetime64, label: str, decimals: int = 0
) -> Spec:
    """`values` are on (name, hour): zero where nothing came, NaN where that is no outage."""
    return {
        "kind": "strips",
        "names": names,
        "values": charts.pack(values, float(np.nanmax(values, initial=1)) / 30_000),
        "start": charts.milliseconds(start),
        "scale": charts.scale("share", label, values),
        "decimals": decimals,
    }
