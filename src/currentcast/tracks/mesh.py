"""From any position to the cells round it, as a drift model reads the exported grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from currentcast.core.arrays import Degrees, Floats, Index, Mask, Numbers
from currentcast.formats.regrid.regular_grid import LEAST_SHARE, covering_grid, extended
from currentcast.radar.geometry import wrapped


@dataclass(frozen=True)
class Mesh:
    """A regular grid with an empty rim. Places are complex degrees: longitude + i latitude."""

    origin: complex
    step: complex
    shape: tuple[int, int]
    covered: Mask  # (node,)
    # (node, source): a node without a value of its own has that of the nearest one with a value.
    cells: Index
    weights: Floats

    @classmethod
    def of(cls, lat: Degrees, lon: Degrees, known: Mask) -> Self:
        """The mesh of the cells that are `known` to have a current."""
        grid, covered = extended(covering_grid(lat, lon, known), known, rim=1)
        cells, weights = (
            table.reshape(covered.size, -1) for table in (grid.weights.indices, grid.weights.data)
        )
        origin, step = complex(grid.lon[0], grid.lat[0]), complex(grid.lon[1], grid.lat[1])
        shape = grid.lat.size, grid.lon.size
        return cls(
            origin, step - origin, shape, covered, cells.astype(np.intp), weights.astype("f4")
        )

    @cached_property
    def cell_count(self) -> int:
        return np.unique(self.cells).size

    @property
    def uniform(self) -> bool:
        """Whether one cell, a mooring, gives every node its value."""
        return self.cell_count == 1

    @property
    def middle_lon(self) -> float:
        return self.origin.real + self.step.real * self.shape[1] / 2

    def places(self, lat: Degrees, lon: Degrees) -> Numbers:
        """Positions as places whose longitudes do not jump, even across 180°."""
        return self.middle_lon + wrapped(np.asarray(lon) - self.middle_lon) + 1j * np.asarray(lat)

    def around(self, places: Numbers) -> tuple[Index, Floats]:
        """The cells that give each place its value, and their weights, on (source, place)."""
        if self.uniform:
            return np.full((1, places.size), self.cells[0, 0]), np.ones((1, places.size), "f4")
        nodes, shares = self._corners(places)
        if self.cells.shape[1] == 1:
            return self.cells[:, 0].take(nodes), shares
        cells, weights = self.cells.T.take(nodes, axis=1), self.weights.T.take(nodes, axis=1)
        return cells.reshape(-1, places.size), (weights * shares).reshape(-1, places.size)

    def covers(self, places: Numbers) -> Mask:
        """Whether places lie in the coverage, which ends half way to the first empty node."""
        nodes, shares = self._corners(places.ravel())
        share = (shares * self.covered.take(nodes)).sum(axis=0)
        return (share >= LEAST_SHARE).reshape(places.shape)

    def _corners(self, places: Numbers) -> tuple[Index, Floats]:
        """The four nodes round each place and their bilinear weights, on (corner, place)."""
        rows, columns = self.shape
        offset = places - self.origin
        x = np.minimum(np.maximum(offset.real / self.step.real, 0), columns - 1.001)
        y = np.minimum(np.maximum(offset.imag / self.step.imag, 0), rows - 1.001)
        column, row = x.astype(np.intp), y.astype(np.intp)
        east, north = (x - column).astype(np.float32), (y - row).astype(np.float32)
        both = east * north
        nodes = row * columns + column + np.array([[0], [1], [columns], [columns + 1]])
        return nodes, np.array([1 - east - north + both, east - both, north - both, both])
