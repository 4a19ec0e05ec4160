"""The region's cells. A cell keeps its id for good; new ones are appended."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.radar.geometry import cartesian_km
from currentcast.store.history import read_cells
from currentcast.store.manifest import Transaction
from currentcast.store.partitions import write_partition

MAX_CELLS = 200_000
# Wider than the rounding of any file or a mooring's swing, narrower than any radar grid.
SAME_CELL_KM = 0.1
Degrees = NDArray[np.float64]


class Cells:
    """The cells of a transaction, with those that it adds."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self.lat, self.lon = read_cells(transaction)
        self._stored = self.lat.size

    def identify(self, lat: Degrees, lon: Degrees) -> NDArray[np.intp]:
        """The id of each position, appending the unknown ones in the order given."""
        from scipy.spatial import KDTree

        points = cartesian_km(lat, lon)
        distance, ids = KDTree(cartesian_km(self.lat, self.lon)).query(points)
        unknown = np.flatnonzero(~(distance <= SAME_CELL_KM))
        tree = KDTree(points[unknown])
        leader = np.arange(unknown.size)
        crowded = tree.query(points[unknown], k=2)[0][:, 1] <= SAME_CELL_KM
        for index in np.flatnonzero(crowded):
            if crowded[index]:
                near = np.array(tree.query_ball_point(points[unknown[index]], SAME_CELL_KM))
                near = near[crowded[near]]
                leader[near], crowded[near] = index, False
        new, place = np.unique(leader, return_inverse=True)
        if self.lat.size + new.size > MAX_CELLS:
            raise InputError(f"its positions would give the region over {MAX_CELLS:,} cells")
        ids[unknown] = self.lat.size + place
        self.lat = np.append(self.lat, lat[unknown[new]])
        self.lon = np.append(self.lon, lon[unknown[new]])
        return ids

    def coords(self) -> dict[str, xr.Variable]:
        return {
            "cell": xr.Variable("cell", np.arange(self.lat.size)),
            "lat": xr.Variable("cell", self.lat),
            "lon": xr.Variable("cell", self.lon),
        }

    def save(self) -> None:
        if self.lat.size == self._stored:
            return
        transaction, count = self._transaction, self.lat.size
        path = write_partition(
            transaction.store, "cells", "cells", xr.Dataset(coords=self.coords())
        )
        # Wind and model files are sampled again once the region has grown by a twentieth.
        sampled = transaction.state("cells").get("sampled", 0)
        sampled = count if count > 1.05 * sampled else sampled
        transaction.set_state("cells", path=path, count=count, sampled=sampled)
