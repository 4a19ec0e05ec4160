"""The choice of a map's size by its forecast error on held-out time."""

import numpy as np
lazy import dask

from currentcast.core.arrays import Floats
from currentcast.som.fitting import fit_som, squared_distances

SHAPES = [(rows, columns) for rows in range(2, 17) for columns in range(2, 13)]
HELD_OUT = 0.25


def lookup_error(currents: Floats, wind: Floats, shape: tuple[int, int], seed: int) -> float:
    """RMS error, on the last samples, of the currents of the unit with the nearest wind.

    With a `wind` of no columns, the unit is looked up by the currents of the sample before.
    """
    split = int(len(currents) * (1 - HELD_OUT))
    patterns = fit_som(np.hstack([currents, wind])[:split], shape, seed).patterns
    flows, winds = np.split(patterns, [currents.shape[1]], axis=1)
    inputs, keys = (wind[split:], winds) if wind.size else (currents[split - 1 : -1], flows)
    units = squared_distances(inputs, keys).argmin(axis=1)
    return float(np.sqrt(np.nanmean((currents[split:] - flows[units]) ** 2)))


def search_shape(currents: Floats, wind: Floats, seed: int = 0) -> tuple[int, int]:
    """The shape from 2×2 to 16×12 with the least `lookup_error`, on the ambient Dask scheduler."""
    # A map and its transpose are one map, and a unit needs a few samples of its own.
    most_units = max(len(currents) // 8, 4)
    shapes = [
        (rows, columns)
        for rows, columns in SHAPES
        if (rows <= columns or rows > 12) and rows * columns <= most_units
    ]
    shared = dask.delayed(currents), dask.delayed(wind)
    errors = dask.compute(*(dask.delayed(lookup_error)(*shared, shape, seed) for shape in shapes))
    return shapes[int(np.argmin(errors))]
