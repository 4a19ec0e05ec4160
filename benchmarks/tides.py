"""The batched tidal fit against UTide, cell by cell: python benchmarks/tides.py."""

import time

import numpy as np
import utide
from timing import table

from currentcast.forecast.hours import to_hours, vectors
from currentcast.forecast.tides import fit_tides, resolvable
from currentcast.simulation.sea import simulate

PEER_CELLS = 20  # UTide's cost is the same for every cell, so a sample of them is timed

if __name__ == "__main__":
    totals = simulate(seed=1, days=304, cells=600).totals
    values, times = vectors(totals, "time", "cell"), totals["time"].values
    hours, lat = to_hours(times), float(totals["lat"].mean())
    begun = time.process_time()
    lines = resolvable(hours[0], hours[-1], lat)
    (tides,) = fit_tides(values, hours[0], lines)
    ours, peer, differences = time.process_time() - begun, 0.0, []
    fitted = tides.predict(hours)
    for cell in range(0, 600, 600 // PEER_CELLS):
        u, v = (totals[name].values[:, cell].astype(float) for name in "uv")
        begun = time.process_time()
        fit = utide.solve(times, u, v, lat=lat, trend=False, conf_int="none", verbose=False)
        peer += (time.process_time() - begun) * 600 / PEER_CELLS
        theirs = utide.reconstruct(times, fit, min_SNR=0, verbose=False)
        differences.append(np.abs(theirs.u + 1j * theirs.v - fitted[:, cell]).max())
    row = [len(lines.names), f"{peer:.1f}", f"{ours:.2f}", f"{peer / ours:.0f}×"]
    table(
        ["Constituents", "UTide, CPU s", "currentcast, CPU s", "speed", "largest difference, cm/s"],
        [[*row, f"{100 * max(differences):.4f}"]],
    )
