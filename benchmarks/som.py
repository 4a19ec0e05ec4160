"""SOM training against XPySom, which must be on the path: python benchmarks/som.py."""

import time

import numpy as np
from timing import table
from xpysom import XPySom

from currentcast import fit_som
from currentcast.forecast.hours import vectors
from currentcast.simulation.sea import simulate
from currentcast.som.fitting import squared_distances
from currentcast.som.lowpass import lowpass

EPOCHS = 10


def samples() -> np.ndarray:
    """7,300 hours of 2,400 values: the low-passed simulated currents at 1,200 cells."""
    truth = vectors(simulate(seed=1, days=310, cells=1200).truth, "time", "cell")
    return np.ascontiguousarray(lowpass(truth)[48:7348]).view(np.float32)


def xpysom(data: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    som = XPySom(*shape, data.shape[1], random_seed=0, xp=np)
    som.train(data, EPOCHS)
    return som.get_weights()


if __name__ == "__main__":
    data, rows = samples(), []
    for shape in ((4, 5), (16, 12)):
        seconds, errors = [], []
        for fit in (xpysom, lambda data, shape: fit_som(data, shape).get_weights()):
            costs = []
            for _ in range(3):
                begun = time.process_time()
                weights = fit(data, shape).reshape(-1, data.shape[1])
                costs.append(time.process_time() - begun)
            seconds.append(min(costs))
            errors.append(np.sqrt(squared_distances(data, weights).min(axis=1)).mean())
        ratios = f"{seconds[0] / seconds[1]:.0f}×", f"{errors[1] / errors[0]:.3f}"
        rows.append(["{}×{}".format(*shape), *(f"{s:.2f}" for s in seconds), *ratios])
    table(["Map", "XPySom, CPU s", "currentcast, CPU s", "speed", "quantization error ratio"], rows)
