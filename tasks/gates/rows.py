"""Stored input rows as the gates see them: one vector for each time and point, and its file."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.arrays import NO_VECTOR, Index, Mask, Times, Vectors, as_pairs, from_pairs
from currentcast.core.rows import mean_rows, newest_rows, sort_rows
from currentcast.core.timesteps import day_of, nearest_hour
from currentcast.monitor.gates.faults import set_aside
from currentcast.radar.flags import FAIL
from currentcast.records.gates import Spell
from currentcast.store.catalogue import INPUTS, WIND, Product
from currentcast.store.manifest import Snapshot
from currentcast.store.series import join
from currentcast.store.sourced import Days, Reason, read_rows, source_id

MOST_POINTS = 256  # are judged, evenly spread
_NEEDED = (
    "u",
    "v",
    "u10",
    "v10",
    "provider_flag",
    "lat",
    "lon",
    "cell",
    "point",
    "time",
    "stamp",
    "reference_time",
    "source",
    "partner",
    "modified",
    "aside",
)


class Rows(NamedTuple):
    references: Times  # NaT where there is none
    times: Times  # hours
    stamps: Times  # exact
    values: Vectors  # (row, point)
    sources: NDArray[np.int64]
    modified: NDArray[np.float64]
    reasons: NDArray[np.int8]

    @classmethod
    def of(cls, product: Product, pieces: Sequence[xr.Dataset]) -> Self:
        """The rows of all the pieces, in their order, on the same points."""
        pieces = [piece.drop_vars(set(piece.variables) - {*_NEEDED}) for piece in pieces]
        places = "cell" if "cell" in pieces[-1].dims else "point"
        widest = max(piece.sizes[places] for piece in pieces)
        if len({p["lat"].values.tobytes() for p in pieces}) > 1:
            starts = np.cumsum([0, *(piece.sizes["record"] for piece in pieces)])
            numbered = [
                piece.assign_coords(number=("record", start + np.arange(piece.sizes["record"])))
                for piece, start in zip(pieces, starts, strict=False)
            ]
            pieces = [join(product, numbered).sortby("number")]

        def column(name: str, otherwise: str = "") -> np.ndarray:
            arrays = (p.variables[name if name in p else otherwise].values for p in pieces)
            step = -(-widest // MOST_POINTS)
            return np.concatenate([a[:, ::step] if a.ndim > 1 else a for a in arrays])

        u, v = ("u10", "v10") if product is WIND else ("u", "v")
        values, times = (column(u) + 1j * column(v)).astype(np.complex64), column("time")
        references = np.full(times.size, "NaT", times.dtype)
        if places == "cell":
            values[column("provider_flag") == FAIL] = NO_VECTOR
        else:
            references = column("reference_time")
        origin = (column(name) for name in ("source", "modified", "aside"))
        return cls(references, times, column("stamp", "time"), values, *origin)

    @property
    def filed(self) -> Times:
        """The time that each row is filed and judged by."""
        return np.where(np.isnat(self.references), self.times, self.references)

    def pick(self, rows: Mask | Index) -> Rows:
        return Rows._make(column[rows] for column in self)

    def newest(self) -> Rows:
        """As a reader would get them if none were set aside, in the order of time."""
        by_age = self.pick(np.argsort(self.modified, kind="stable"))
        order, starts = sort_rows(by_age.references, by_age.stamps)
        last = order[np.append(starts[1:], order.size)[: starts.size] - 1]
        if last.size == order.size:
            return by_age.pick(last)
        merged = from_pairs(newest_rows(as_pairs(by_age.values[order]), starts))
        return by_age.pick(last)._replace(values=merged)

    def hourly(self) -> tuple[Times, Vectors]:
        order, starts = sort_rows(self.times)
        return self.times[order[starts]], mean_rows(self.values[order], starts)


def stored_days(
    snapshot: Snapshot, product: Product, first: np.datetime64, last: np.datetime64 | None = None
) -> Days:
    """The days that hold rows, in use or not."""
    assert product.aside
    first = day_of(first)
    return {*snapshot.entries(product, first, last), *snapshot.entries(product.aside, first, last)}


def read_judged(snapshot: Snapshot, product: Product, days: Days) -> Rows | None:
    """The rows of these days that are in use, or that only a spell keeps from it."""
    if not (pieces := read_rows(snapshot, product, days, _NEEDED)):
        return None
    rows = Rows.of(product, pieces)
    rows = rows.pick(np.isin(rows.reasons, (Reason.IN_USE, Reason.FAULTY))).newest()
    return rows if rows.times.size else None


def in_spells(rows: xr.Dataset, spells: Sequence[Spell]) -> Mask:
    """Which stored rows, or radial files, the spells set aside."""
    times = rows["time"].values
    if "site" in rows:
        hours = nearest_hour(times)
        own = (set_aside(hours, [s]) & (rows["site"].values == s.site) for s in spells)
        return np.logical_or.reduce([np.zeros(times.size, bool), *own])
    by_hour = set_aside(times, [spell for spell in spells if spell.scope == "hours"])
    if "reference_time" not in rows:
        return by_hour
    references = rows["reference_time"].values
    by_run = set_aside(references, [spell for spell in spells if spell.scope == "runs"])
    return by_run | (by_hour & (np.isnat(references) | (references == times)))


def file_named(snapshot: Snapshot, source: str, wanted: int) -> str:
    """The name of the file that a row came from; empty if it was not noted."""
    names = (key.split(" ", 1)[1] for key, _ in snapshot.backwards(INPUTS[source]))
    return next((name for name in names if source_id(name) == wanted), "")
