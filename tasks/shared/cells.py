"""The radar's cells, or the wave model's points. Each keeps its id; new ones are appended."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from currentcast.core.arrays import Degrees, Floats, Index, Mask
from currentcast.core.errors import InputError
from currentcast.core.log import log
from currentcast.radar.geometry import cartesian_km, cell_coordinates, spacing_km
from currentcast.records.currents import Positions
from currentcast.store.catalogue import CELLS, Product
from currentcast.store.history import read_cells
from currentcast.store.manifest import Transaction
from currentcast.store.partitions import write_partition

MAX_CELLS = 200_000
# Wider than the rounding of any file or a mooring's swing, narrower than any radar grid.
SAME_CELL_KM = 0.1
# A grid that comes back with the same spacing, and all its points a little off, is the same grid.
LEAST_GRID_POINTS, SAME_SPACING, HALF_DIAGONAL = 4, 0.1, 0.71
RESAMPLE_GROWTH = 1.05  # wind and model files are sampled again once the region has grown so


class Cells:
    """The positions that a transaction sees, with those that it adds."""

    def __init__(
        self,
        transaction: Transaction,
        product: Product[Any, Any, Positions] = CELLS,
        same_km: float = SAME_CELL_KM,
        most: int = MAX_CELLS,
    ) -> None:
        self._transaction, self._product = transaction, product
        self._same_km, self._most = same_km, most
        self.lat, self.lon = read_cells(transaction, product)
        self._tree: KDTree | None = None
        self.moved_km = 0.0  # how far the last grid that had moved lay from its cells

    def identify(self, lat: Degrees, lon: Degrees) -> NDArray[np.intp]:
        """The id of each position, appending the unknown ones in the order given."""
        points = cartesian_km(lat, lon)
        if self._tree is None or self._tree.n != self.lat.size:
            self._tree = KDTree(cartesian_km(self.lat, self.lon))
        distance, ids = self._tree.query(points)
        known = distance <= self._same_km
        if self._product is CELLS and known.mean() < 0.5:
            known = self._after_a_move(lat, lon, distance, ids) | known
        unknown = np.flatnonzero(~known)
        if not unknown.size:
            return ids
        tree = KDTree(points[unknown])
        leader = np.arange(unknown.size)
        crowded = tree.query(points[unknown], k=2)[0][:, 1] <= self._same_km
        for index in np.flatnonzero(crowded):
            if crowded[index]:
                near = np.array(tree.query_ball_point(points[unknown[index]], self._same_km))
                near = near[crowded[near]]
                leader[near], crowded[near] = index, False
        new, place = np.unique(leader, return_inverse=True)
        if self.lat.size + new.size > self._most:
            raise InputError(f"its positions would give the region over {self._most:,} cells")
        ids[unknown] = self.lat.size + place
        self.lat = np.append(self.lat, lat[unknown[new]])
        self.lon = np.append(self.lon, lon[unknown[new]])
        return ids

    def _after_a_move(self, lat: Degrees, lon: Degrees, distance: Floats, ids: Index) -> Mask:
        """The positions of a moved grid that stand for their nearest cells, one for each."""
        same = np.zeros(lat.size, bool)
        if min(lat.size, self.lat.size) < LEAST_GRID_POINTS:
            return same
        own, spacing = spacing_km(lat, lon), spacing_km(self.lat, self.lon)
        near = distance <= HALF_DIAGONAL * spacing
        if abs(own - spacing) > SAME_SPACING * spacing or near.mean() < 0.5:
            return same
        nearest_first = np.flatnonzero(near)[np.argsort(distance[near], kind="stable")]
        same[nearest_first[np.unique(ids[nearest_first], return_index=True)[1]]] = True
        self.moved_km = float(np.median(distance[same]))
        return same

    def save(self) -> None:
        transaction, product, count = self._transaction, self._product, self.lat.size
        if self.moved_km:
            log.warning(f"the grid has moved by {1000 * self.moved_km:.0f} m, and keeps its cells")
        if count != (stored := transaction.state(product)).count:
            positions = xr.Dataset(coords=cell_coordinates(self.lat, self.lon))
            path = write_partition(transaction.store, product, "cells", positions)
            sampled = count if count > RESAMPLE_GROWTH * stored.sampled else stored.sampled
            transaction.set_state(product, path=path, count=count, sampled=sampled)
