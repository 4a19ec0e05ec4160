"""The newest hour of `analysis`: the currents as mapped from all that was measured."""

import numpy as np
import xarray as xr

from currentcast.report.charts import CM, Spec, pack, scale
from currentcast.report.geography import Geography


def analysis_view(day: xr.Dataset, at: np.datetime64, geography: Geography) -> Spec | None:
    """The last hour up to `at` that has values, or None if there is none."""
    rows = np.flatnonzero(np.isfinite(day["u"].values).any(axis=1) & (day["time"].values <= at))
    if not rows.size:
        return None
    u, v, error = fields = [CM * day[name].values[rows[-1]] for name in ("u", "v", "error")]
    return {
        "time": day["time"].values[rows[-1]],
        "chart": {
            "kind": "analysis",
            "geo": geography.spec(slice(u.size)),
            "fields": pack(fields, 0.1),
            "speeds": scale("sea", "Speed (cm/s)", np.hypot(u, v)),
            "errors": scale("error", "Expected error (cm/s)", error),
        },
    }
