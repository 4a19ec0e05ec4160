"""The forecast as one still picture."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
import shapely
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from shapely.plotting import patch_from_polygon

from currentcast.formats.export.cf import one_forecast
from currentcast.report.charts import CM, scale, when
from currentcast.report.geography import Geography

LEADS = (6, 24, 48, 72)
ARROWS = 220
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


def forecast_map(forecast: xr.Dataset, land: shapely.Geometry) -> bytes:
    """Draw the `hybrid` forecast of one issue at four leads, and return the PNG."""
    shown = one_forecast(forecast).swap_dims(time="lead").sel(lead=list(LEADS))
    places = Geography(shown["lat"].values, shown["lon"].values, {}, None)
    u, v = CM * shown["u"].values, CM * shown["v"].values
    high = scale("", "", np.hypot(u, v))["high"]
    west, south, east, north = places.bounds
    shape = np.clip((north - south) / ((east - west) * places.cosine), 0.3, 1.1)

    figure = Figure((9, 1 + 7.4 * shape), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
    for index, axes in enumerate(panels):
        cells = draw_map(axes, places, land, [u[index], v[index]], high)
        axes.set_title(f"+{LEADS[index]} h: {when(shown['time'].values[index])} UTC", size=10)
        axes.tick_params(labelsize=8)
    figure.colorbar(cells, ax=panels, shrink=0.6, label="Speed (cm/s)", extend="max")
    figure.supxlabel("Longitude (°E)", size=9)
    figure.supylabel("Latitude (°N)", size=9)
    title = f"{forecast.attrs.get('region', 'Surface currents')}: forecast of "
    title += f"{when(shown['issue_time'].values)} UTC"
    figure.suptitle(
        title + " (simulated)" * bool(forecast.attrs.get("simulated")), parse_math=False
    )
    png = BytesIO()
    figure.savefig(png, format="png", dpi=100)
    return png.getvalue()


def draw_map(
    axes: Axes,
    places: Geography,
    land: shapely.Geometry,
    parts: Sequence[np.ndarray],
    high: float | None = None,
) -> PolyCollection:
    """Colour the cells by a value, or by the size of east and north `parts`, with their arrows."""
    size = np.linalg.norm(parts, axis=0)
    high = high or scale("", "", size)["high"]
    for polygon in shapely.get_parts(land):
        if polygon.area:
            axes.add_patch(patch_from_polygon(polygon, fc="#e9e5dc", ec="#a9a498", lw=0.6))
    squares = np.column_stack([places.lon, places.lat])[:, None] + _CORNERS * places.cell
    colours = LinearSegmentedColormap.from_list("sea", colormaps["YlGnBu"](np.linspace(0, 0.7, 8)))
    cells = PolyCollection(
        list(squares), array=size, cmap=colours, norm=Normalize(0, high), ec="face"
    )
    axes.add_collection(cells)
    some, _ = places.thinned(np.isfinite(size), ARROWS)
    if len(parts) == 2 and some.size:
        vectors = (places.lon[some], places.lat[some], parts[0][some], parts[1][some])
        axes.quiver(*vectors, scale=high * np.sqrt(some.size + 20), pivot="middle", color="#15283a")
    west, south, east, north = places.bounds
    axes.set(xlim=(west, east), ylim=(south, north), aspect=1 / places.cosine)
    return cells
