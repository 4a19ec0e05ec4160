"""Move values from cells to the regular longitude-latitude grid that drift models expect."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from scipy.sparse import csr_array
from scipy.spatial import Delaunay, KDTree, QhullError

from currentcast.formats.regrid.stencils import barycentric
from currentcast.radar.geometry import KM_PER_DEGREE, spacing_km, wrapped

MAX_NODES = 1_000_000
# Cells farther apart than this are separate moorings, not a field; a handful, much sooner.
MAX_SPACING_KM, HANDFUL, HANDFUL_SPACING_KM = 30, 8, 6
MOORING_SPACING_KM = 2.2
REACH = 0.75  # in cell spacings: just over the way from a cell's centre to its corner
LEAST_SHARE = 0.5  # of the weight round a position, for it to have a value

type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Grid:
    """Axes, and the weights that give the `nodes` near a cell their values."""

    lat: Floats
    lon: Floats
    nodes: NDArray[np.intp]
    weights: csr_array
    interpolated: bool

    def place(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Turn (time, cell) into (time, lat, lon), with NaN away from the cells."""
        known = np.isfinite(values)
        share = self.weights @ known.T
        field = np.full((len(values), self.lat.size * self.lon.size), np.nan, np.float32)
        total = self.weights @ np.where(known, values, 0).T
        field[:, self.nodes] = (total / np.where(share >= LEAST_SHARE, share, np.nan)).T
        return field.reshape(-1, self.lat.size, self.lon.size)


def unwrapped(lon: Floats) -> Floats:
    """Return longitudes that do not jump, even across 180°."""
    lon = np.where(lon > 180, lon - 360, lon)
    return lon % 360 if np.ptp(lon % 360) < np.ptp(lon) - 1 else lon


def fit_grid(lat: Floats, lon: Floats) -> Grid:
    """Find the grid that the cells already form, or else interpolate to one twice as fine."""
    lon = unwrapped(lon)
    rows, columns = even_axis(lat), even_axis(lon)
    spacing = spacing_km(lat, lon)
    if not 0 < spacing <= (MAX_SPACING_KM if lat.size > HANDFUL else HANDFUL_SPACING_KM):
        spacing = MOORING_SPACING_KM
    elif rows and columns and rows[0].size * columns[0].size <= MAX_NODES:
        nodes = rows[1] * columns[0].size + columns[1]
        if np.unique(nodes).size == nodes.size:
            same = csr_array((np.ones(nodes.size), (np.arange(nodes.size),) * 2))
            return Grid(rows[0], columns[0], nodes, same, interpolated=False)
    return _interpolating(lat, lon, spacing)


def covering_grid(lat: Floats, lon: Floats, known: NDArray[np.bool_]) -> Grid:
    """`fit_grid`, but nothing is interpolated from a cell that is not `known` to have values."""
    grid = fit_grid(lat, lon)
    if not grid.interpolated or known.all() or not known.any():
        return grid
    grid = fit_grid(lat[known], lon[known])
    some = grid.weights
    columns = np.flatnonzero(known)[some.indices]
    return replace(
        grid, weights=csr_array((some.data, columns, some.indptr), (some.shape[0], lat.size))
    )


def extended(grid: Grid, known: NDArray[np.bool_], rim: int = 0) -> tuple[Grid, NDArray[np.bool_]]:
    """The grid, with `rim` more nodes each way, on which every node has a value.

    Also returns which nodes the `known` cells cover. The others take the nearest of those.
    """
    lat, lon = (
        axis[0] + (axis[1] - axis[0]) * np.arange(-rim, axis.size + rim)
        for axis in (grid.lat, grid.lon)
    )
    valued = np.flatnonzero(grid.weights @ known >= LEAST_SHARE)
    row, column = np.divmod(grid.nodes[valued], grid.lon.size)
    source = np.full((lat.size, lon.size), -1)
    source[row + rim, column + rim] = valued
    nearest = distance_transform_edt(source < 0, return_distances=False, return_indices=True)
    weights = grid.weights[source[tuple(nearest)].ravel()]
    return Grid(lat, lon, np.arange(source.size), weights, grid.interpolated), source.ravel() >= 0


def interpolation(lat: Floats, lon: Floats, to_lat: Floats, to_lon: Floats) -> csr_array:
    """Weights (to, from) that are linear between the points, and beyond them the nearest's."""
    km = _km_per_degree(to_lat)
    points, targets = (
        np.column_stack([north, wrapped(east - to_lon[0])]) * km
        for north, east in ((lat, lon), (to_lat, to_lon))
    )
    points = np.nan_to_num(points)  # a buoy with no position holds everywhere
    return _linear(points, targets, KDTree(points).query(targets)[1], longest=np.inf)


def even_axis(degrees: Floats) -> tuple[Floats, NDArray[np.intp]] | None:
    """Return an evenly spaced axis that holds every value, and each value's index on it."""
    gaps = np.diff(np.unique(degrees))
    gaps = gaps[gaps > 2e-4]  # below this, positions differ only by their rounding in a file
    if not gaps.size:
        return None
    step = np.median(gaps[gaps < 1.5 * gaps.min()])
    count = int(np.rint(gaps / step).sum()) + 1
    axis, step = np.linspace(degrees.min(), degrees.max(), count, retstep=True)
    index = np.rint((degrees - axis[0]) / step).astype(np.intp)
    # A few scattered positions, rounded alike, would fit any fine enough axis.
    dense = np.median(gaps) < 1.5 * step
    return (axis, index) if dense and np.abs(axis[index] - degrees).max() < 0.02 * step else None


def _km_per_degree(lat: Floats) -> Floats:
    return KM_PER_DEGREE * np.array([1, np.cos(np.radians(lat.mean()))])


def _interpolating(lat: Floats, lon: Floats, spacing: float) -> Grid:
    km = _km_per_degree(lat)
    cells = np.column_stack([lat, lon]) * km
    tree = KDTree(cells)
    step = max(spacing / 2, np.sqrt(np.prod(np.ptp(cells, axis=0)) / MAX_NODES))
    first = np.floor((cells.min(axis=0) - cells[0]) / step) - 1
    last = np.ceil((cells.max(axis=0) - cells[0]) / step) + 1
    north, east = (cells[0, i] + step * np.arange(first[i], last[i] + 1) for i in (0, 1))
    points = np.stack(np.meshgrid(north, east, indexing="ij"), axis=-1).reshape(-1, 2)
    distance, nearest = tree.query(points, distance_upper_bound=REACH * max(spacing, step))
    nodes = np.flatnonzero(np.isfinite(distance))
    matrix = _linear(cells, points[nodes], nearest[nodes], longest=2.5 * spacing)
    return Grid(north / km[0], east / km[1], nodes, matrix, interpolated=True)


def _linear(
    cells: Floats, points: Floats, nearest: NDArray[np.intp], *, longest: float
) -> csr_array:
    """Weight the corners of a point's triangle; at an edge or a hole, take the nearest cell."""
    corners = np.repeat(nearest[:, None], 3, axis=1)
    weights = np.tile([1.0, 0, 0], (len(points), 1))
    with suppress(QhullError):  # fewer than three cells, or all in a line
        mesh = Delaunay(cells)
        triangle = mesh.find_simplex(points)
        apart = np.linalg.norm(cells[mesh.simplices[triangle]] - points[:, None], axis=2)
        inside = (triangle >= 0) & (apart.max(axis=1) <= longest)
        corners[inside] = mesh.simplices[triangle[inside]]
        weights[inside] = barycentric(mesh, triangle[inside], points[inside])
    rows = 3 * np.arange(len(points) + 1)
    return csr_array((weights.ravel(), corners.ravel(), rows), (len(points), len(cells)))
