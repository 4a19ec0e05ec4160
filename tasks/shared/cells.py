"""The radar's cells, or the wave model's points. Each keeps its id; new ones are appended."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from currentcast.core.arrays import Degrees
from currentcast.core.errors import InputError
from currentcast.radar.geometry import cartesian_km, cell_coordinates
from currentcast.records.currents import Positions
from currentcast.store.catalogue import CELLS, Product
from currentcast.store.history import read_cells
from currentcast.store.manifest import Transaction
from currentcast.store.partitions import write_partition

MAX_CELLS = 200_000
# Wider than the rounding of any file or a mooring's swing, narrower than any radar grid.
SAME_CELL_KM = 0.1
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

    def identify(self, lat: Degrees, lon: Degrees) -> NDArray[np.intp]:
        """The id of each position, appending the unknown ones in the order given."""
        points = cartesian_km(lat, lon)
        distance, ids = KDTree(cartesian_km(self.lat, self.lon)).query(points)
        unknown = np.flatnonzero(~(distance <= self._same_km))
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

    def save(self) -> None:
        transaction, product, count = self._transaction, self._product, self.lat.size
        if count != (stored := transaction.state(product)).count:
            positions = xr.Dataset(coords=cell_coordinates(self.lat, self.lon))
            path = write_partition(transaction.store, product, "cells", positions)
            sampled = count if count > RESAMPLE_GROWTH * stored.sampled else stored.sampled
            transaction.set_state(product, path=path, count=count, sampled=sampled)
