"""Where points lie among a file's own: which of its values make up each, and with what weight."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay, KDTree, QhullError

from currentcast.radar.geometry import cartesian_km, spacing_km, wrapped

_EDGE = 1e-3  # of a cell: rounded positions may put a point on the edge just outside
_NEAREST_STATIONS, _DENSE_STATIONS = 4, 25


class Stencil(NamedTuple):
    """Flat indices (point, corner) and their weights, which are all zero for a point outside."""

    corners: NDArray[np.intp]
    weight: NDArray[np.float64]


def on_grid(grid_lat: NDArray, grid_lon: NDArray, lat: NDArray, lon: NDArray) -> Stencil:
    """Bilinear weights on a regular or curvilinear grid."""
    rows, columns = grid_lat.shape
    if _regular(grid_lat, grid_lon):
        row, column = _along(grid_lat[:, 0], lat), _along_circle(grid_lon[0], lon)
    elif _regular(grid_lat.T, grid_lon.T):
        row, column = _along_circle(grid_lon[:, 0], lon), _along(grid_lat[0], lat)
    else:
        row, column = _inverse(grid_lat, grid_lon, lat, lon)
    inside = np.isfinite(row + column)
    (top, down), (left, right) = (np.divmod(np.where(inside, at, 0), 1) for at in (row, column))
    index, weight = [], []
    for step_down, share_down in ((0, 1 - down), (1, down)):
        for step_right, share_right in ((0, 1 - right), (1, right)):
            # Past the last column comes the first, on a grid that goes round the Earth.
            corner = (top + step_down) % rows * columns + (left + step_right) % columns
            index.append(corner.astype(np.intp))
            weight.append(share_down * share_right * inside)
    return Stencil(np.column_stack(index), np.column_stack(weight))


def on_mesh(mesh_lat: NDArray, mesh_lon: NDArray, lat: NDArray, lon: NDArray) -> Stencil:
    """Linear weights within triangles, on a reduced Gaussian grid or an unstructured mesh."""
    index, weight = np.zeros((len(lat), 3), np.intp), np.zeros((len(lat), 3))
    known = np.flatnonzero(np.isfinite(mesh_lat + mesh_lon))
    tree = KDTree(cartesian_km(mesh_lat[known], mesh_lon[known]), balanced_tree=False)
    near = known[np.unique(tree.query(cartesian_km(lat, lon), k=min(12, tree.n))[1])]
    nodes = _plane(mesh_lat[near], mesh_lon[near], lat[0], lon[0])
    points = _plane(lat, lon, lat[0], lon[0])
    try:
        mesh = Delaunay(np.column_stack([nodes.real, nodes.imag]))
    except QhullError:  # too few points, or all in a line: they enclose nothing
        return Stencil(index, weight)
    xy = np.column_stack([points.real, points.imag])
    triangle = mesh.find_simplex(xy, tol=_EDGE)
    inside = triangle >= 0
    weight[inside] = barycentric(mesh, triangle[inside], xy[inside]).clip(0)
    index[inside] = near[mesh.simplices[triangle[inside]]]
    return Stencil(index, weight)


def barycentric(mesh: Delaunay, triangles: NDArray, points: NDArray) -> NDArray[np.float64]:
    """The weights (point, corner) of each point in its own triangle."""
    transform = mesh.transform[triangles]
    shares = np.einsum("pij,pj->pi", transform[:, :2], points - transform[:, 2])
    return np.column_stack([shares, 1 - shares.sum(axis=1)])


def at_stations(
    own_lat: NDArray, own_lon: NDArray, lat: NDArray, lon: NDArray, reach_km: float
) -> Stencil:
    """The nearest stations in order, each with weight 1. A dense set reaches only its spacing."""
    known = np.flatnonzero(np.isfinite(own_lat + own_lon))
    own_lat, own_lon = own_lat[known], own_lon[known]
    if len(known) > _DENSE_STATIONS:
        reach_km = min(reach_km, 1.5 * spacing_km(own_lat, own_lon))
    tree = KDTree(cartesian_km(own_lat, own_lon))
    ranks = range(1, _NEAREST_STATIONS + 1)
    distance, index = tree.query(cartesian_km(lat, lon), k=ranks, distance_upper_bound=reach_km)
    return Stencil(known[index % tree.n], np.isfinite(distance).astype(float))


def _regular(lat: NDArray, lon: NDArray) -> bool:
    some = slice(None, None, max(1, lat.shape[0] // 8))
    return bool(
        np.allclose(lat[some], lat[some, :1], rtol=0, atol=1e-5)
        and np.allclose(lon[some], lon[:1], rtol=0, atol=1e-5)
    )


def _along(axis: NDArray, values: NDArray) -> NDArray:
    """The fractional index of each value on an axis that runs either way; NaN outside."""
    order = np.argsort(axis)
    slack = _EDGE * np.diff(axis[order]).min() if len(axis) > 1 else 1e-4
    outside = (values < axis.min() - slack) | (values > axis.max() + slack)
    return np.where(outside, np.nan, np.interp(values, axis[order], order))


def _along_circle(axis: NDArray, values: NDArray) -> NDArray:
    steps = wrapped(np.diff(axis))
    if len(steps) and np.abs(steps).max() > 3 * np.median(np.abs(steps)):
        # A cut across Greenwich from a 0..360 grid lists its western part last.
        start = int(np.abs(steps).argmax()) + 1
        rolled = np.roll(axis, -start)
        if np.abs(wrapped(np.diff(rolled))).max() < np.abs(steps).max():
            return (_along_circle(rolled, values) + start) % len(axis)
    axis = np.unwrap(axis, period=360)
    if len(steps) > 1 and abs(abs(axis[-1] + steps[-1] - axis[0]) - 360) < 0.1 * abs(steps[-1]):
        axis = np.append(axis, axis[0] + np.sign(steps[-1]) * 360)
    middle = (axis[0] + axis[-1]) / 2
    return _along(axis, middle + wrapped(values - middle))


def _plane(lat: NDArray, lon: NDArray, centre_lat: NDArray, centre_lon: NDArray) -> NDArray:
    """Stereographic x + iy round a centre: smooth across the date line and the poles."""
    phi, centre, lam = np.radians(lat), np.radians(centre_lat), np.radians(lon - centre_lon)
    north = np.cos(centre) * np.sin(phi) - np.sin(centre) * np.cos(phi) * np.cos(lam)
    up = np.sin(centre) * np.sin(phi) + np.cos(centre) * np.cos(phi) * np.cos(lam)
    return (np.cos(phi) * np.sin(lam) + 1j * north) / (1.000001 + up)


def _inverse(grid_lat: NDArray, grid_lon: NDArray, lat: NDArray, lon: NDArray) -> NDArray:
    """Fractional rows and columns on a curvilinear grid, by Newton's method; NaN outside."""
    last = np.array(grid_lat.shape)[:, None] - 1
    # A coarse sample of a large grid is a good enough start.
    stride = max(1, int(np.sqrt(grid_lat.size / 40_000)))
    known = np.array(np.nonzero(np.isfinite((grid_lat + grid_lon)[::stride, ::stride]))) * stride
    if last.min() < 1 or not known.size:
        return np.full((2, len(lat)), np.nan)
    tree = KDTree(cartesian_km(grid_lat[*known], grid_lon[*known]), balanced_tree=False)
    at = known[:, tree.query(cartesian_km(lat, lon))[1]].astype(float)
    for _ in range(20):
        top, left = corner = np.clip(np.nan_to_num(at), 0, last - 1).astype(int)
        down, right = np.clip(at - corner, -0.5, 1.5)
        a, b, c, d = (
            _plane(grid_lat[top + i, left + j], grid_lon[top + i, left + j], lat, lon)
            for i, j in ((0, 0), (0, 1), (1, 0), (1, 1))
        )
        twist = a - b - c + d
        miss = a + (b - a) * right + (c - a) * down + twist * down * right
        by_row, by_column = c - a + twist * right, b - a + twist * down
        with np.errstate(invalid="ignore", divide="ignore"):
            area = (by_row.conj() * by_column).imag
            step = np.array([(by_column.conj() * miss).imag, (miss.conj() * by_row).imag]) / area
        at = corner + np.array([down, right]) + step
        if not (np.abs(step) > 1e-6).any():
            break
    found = (np.abs(step) < 0.01) & (at >= -_EDGE) & (at <= last + _EDGE)
    return np.where(found.all(axis=0), np.clip(at, 0, last), np.nan)
