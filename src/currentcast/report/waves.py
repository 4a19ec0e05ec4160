"""The waves page: the latest estimate, the buoys and the method."""

import numpy as np
import xarray as xr

from currentcast.records.models import WavesModel
from currentcast.report import charts
from currentcast.report.charts import Spec, figure, when
from currentcast.report.geography import Geography

HEIGHT = "Significant wave height (m)"


def waves_view(recent: xr.Dataset, champion: WavesModel | None, land: str | None) -> Spec:
    """`recent` holds the last days of the estimate, with the buoys' heights beside it."""
    times, hs = recent["time"].values, recent["hs"].values
    names = recent["buoy"].values.tolist()
    places = np.column_stack([recent["buoy_lat"].values, recent["buoy_lon"].values])
    stations = {name: at for name, at in zip(names, places, strict=True) if np.isfinite(at).all()}
    geography = Geography(recent["lat"].values, recent["lon"].values, stations, land)
    buoys = []
    for name, heights in zip(names, recent["buoy_hs"].values.T, strict=True):
        if (rows := np.flatnonzero(np.isfinite(heights))).size:
            last, highest = figure(heights[rows[-1]], ".2f"), figure(heights[rows].max(), ".2f")
            buoys.append([name, when(times[rows[-1]]), last, highest])
        else:
            buoys.append([name, "silent", "–", "–"])
    x = charts.milliseconds(times)
    shown = [
        charts.series(
            "highest point", x, recent["hs"].max("point"), (charts.VERMILION, "dashed", 2)
        ),
        charts.series(
            "mean of all points", x, recent["hs"].mean("point"), (charts.BLUE, "solid", 3)
        ),
    ]
    method = recent["method"]
    validation = champion.validation if champion else {}
    return {
        "time": when(times[-1]),
        "method": method.attrs["flag_meanings"].split()[int(method.values[-1])],
        "model_only": bool(recent["source"].values[-1]),
        "map": charts.layered_map(
            geography.spec(), {HEIGHT: hs[-1]}, charts.scale("sea", HEIGHT, hs[-1])
        ),
        "history": charts.lines(shown, HEIGHT),
        "buoys": buoys,
        "validation": charts.ranking(validation, ".3f"),
    }
