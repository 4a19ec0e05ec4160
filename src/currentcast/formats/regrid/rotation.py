"""From components along a grid's axes to east and north."""

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.fields import Window


def grid_turn(lat: NDArray, lon: NDArray, window: Window, *, axis: int = 1) -> NDArray:
    """The unit complex number that turns x + iy into east + i north, in a window of a grid.

    It is the direction in which index `axis` grows. Taken from the positions, on the sphere, it
    holds for every conformal grid: Lambert, stereographic, Mercator, rotated pole, curvilinear.
    """
    if lat.ndim != 2 or lat.shape[axis] < 2:
        raise InputError("components follow the grid, but too few positions show its direction")
    wider = tuple(slice(max(part.start - 2, 0), part.stop + 2) for part in window)
    phi, lam = np.radians(lat[wider]), np.radians(lon[wider])
    order = 2 if phi.shape[axis] > 2 else 1
    dx, dy, dz = (
        np.gradient(along, axis=axis, edge_order=order)  # type: ignore[call-overload]
        for along in (np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi))
    )
    east = dy * np.cos(lam) - dx * np.sin(lam)
    north = dz * np.cos(phi) - (dx * np.cos(lam) + dy * np.sin(lam)) * np.sin(phi)
    inner = tuple(
        slice(part.start - wide.start, part.stop - wide.start)
        for part, wide in zip(window, wider, strict=True)
    )
    return np.exp(1j * np.arctan2(north, east))[inner].astype(np.complex64)
