"""How far apart particles end up when carried by forecast and by measured currents."""

import numpy as np
from scipy.spatial import KDTree

from currentcast.core.arrays import Degrees, Floats, Forecasts, Vectors
from currentcast.radar.geometry import KM_PER_DEGREE, wrapped

PARTICLES = 24
START_COVERAGE = 0.8  # particles start in cells with this share of the best cell's values
KM_AN_HOUR = 3.6  # at 1 m/s


def separations(forecast: Vectors, measured: Forecasts, lat: Degrees, lon: Degrees) -> Floats:
    """Distance in km, on (forecaster, issue, particle), after the hours given.

    `forecast` is complex on (forecaster, issue, hour, cell) and `measured` on (issue, hour, cell).
    A particle that the measured field cannot carry all the way is NaN for every method. With
    one cell the current is taken as uniform, which gives the progressive vector.
    """
    fields = np.concatenate([measured[None], forecast])
    east = wrapped(lon - lon[0])
    cells = KM_PER_DEGREE * (east * np.cos(np.radians(lat)) + 1j * lat)
    seen = np.isfinite(measured).sum(axis=(0, 1))
    starts = np.flatnonzero(seen >= START_COVERAGE * seen.max())
    starts = starts[:: -(-starts.size // PARTICLES)]
    shape = (*fields.shape[:2], starts.size)
    if cells.size == 1:
        path = KM_AN_HOUR * (fields[:, :, 1:] + fields[:, :, :-1]).sum(axis=2) / 2
        return np.abs(path[1:] - path[0])
    tree = KDTree(np.column_stack([cells.real, cells.imag]))
    reach = 2 * np.median(tree.query(tree.data[starts], k=2)[0][:, 1])
    position = np.broadcast_to(cells[starts], shape).copy()
    lost = np.zeros(shape, bool)
    velocity = np.zeros(shape, complex)
    for hour in range(fields.shape[2] - 1):
        middle = position + KM_AN_HOUR * velocity / 2
        distance, near = tree.query(middle[..., None].view(float), k=[1, 2, 3, 4][: cells.size])
        flat = near.reshape(*shape[:2], -1)
        now, then = (np.take_along_axis(fields[:, :, hour + k], flat, 2) for k in (0, 1))
        values = (now + then).reshape(near.shape) / 2
        usable = np.isfinite(values)
        usable[0] &= distance[0] <= reach  # a forecast particle may leave the grid; it drifts on
        weights = usable / np.maximum(distance, 1e-3) ** 2
        total = weights.sum(axis=-1)
        carried = (weights * np.where(usable, values, 0)).sum(axis=-1) / np.maximum(total, 1e-30)
        lost[0] |= total[0] == 0
        lost[1:] |= np.isnan(fields[1:, :, hour + 1]).all(axis=-1)[..., None]
        velocity = np.where(total > 0, carried, velocity)
        position += KM_AN_HOUR * velocity
    return np.where(lost[1:] | lost[0], np.nan, np.abs(position[1:] - position[0]))
