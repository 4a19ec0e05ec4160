"""The product's steps of time: it is hourly, and looks 72 hours ahead."""

from typing import Any

import numpy as np

HOUR, DAY, MONTH = np.timedelta64(1, "h"), np.timedelta64(1, "D"), np.timedelta64(1, "M")
HORIZON_HOURS = 72


def nearest_hour(time: Any) -> Any:
    """Round one time or an array of them. Half past goes up, so no two hours share a stamp."""
    half = np.timedelta64(30, "m")
    return (np.asarray(time, "M8[ns]") + half).astype("M8[h]").astype("M8[ns]")[()]
