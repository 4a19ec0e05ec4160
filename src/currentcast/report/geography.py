"""What every map of a region shares: its cells, coast and stations."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.coast import land_polygons
from currentcast.formats.regrid.regular_grid import HANDFUL, even_axis, unwrapped
from currentcast.radar.geometry import KM_PER_DEGREE, cartesian_km, spacing_km, wrapped
from currentcast.report.charts import Spec, numbers

MOORING_SPAN_DEGREES, LEAST_SPAN_DEGREES = 0.7, 0.05  # a lone cell is shown with its coast
MOST_STREWN = 100


def _strewn(lat: NDArray[np.float64], lon: NDArray[np.float64]) -> bool:
    """Whether these are single places, such as buoys, and not the cells of a tilted grid."""
    if lat.size > MOST_STREWN:
        return False
    places = cartesian_km(lat, lon)
    nearest = np.sort(np.linalg.norm(places[:, None] - places, axis=-1))[:, 1]
    near, far = np.quantile(nearest, [0.25, 0.75])
    return bool(far > 1.3 * near)


class Geography:
    """`stations` maps a name to a latitude and longitude; `land` is the user's GeoJSON.

    The stations that are `silent` are drawn hollow.
    """

    def __init__(
        self,
        lat: NDArray[np.float64],
        lon: NDArray[np.float64],
        stations: Mapping[str, Sequence[float]],
        land: str | None,
        silent: Collection[str] = (),
    ) -> None:
        self.lat, self.lon, self._land = lat, unwrapped(lon), land
        self.cosine = float(np.cos(np.radians(lat.mean())))
        self.station_names, self._silent = list(stations), silent
        self.station_lat, east = np.reshape([at[:2] for at in stations.values()], (-1, 2)).T
        self.station_lon = self.lon[0] + wrapped(east - self.lon[0])
        rows, columns = even_axis(lat), even_axis(self.lon)
        self.scattered = lat.size <= HANDFUL or (not (rows and columns) and _strewn(lat, self.lon))
        spacing = 1 if self.scattered else max(spacing_km(lat, self.lon), 0.1)
        if rows and columns and not self.scattered:
            self.cell = np.array([axis[0][1] - axis[0][0] for axis in (columns, rows)])
        else:  # a little large, so that a tilted grid shows no cracks
            self.cell = 1.2 * spacing / KM_PER_DEGREE / np.array([self.cosine, 1])

    @cached_property
    def bounds(self) -> list[float]:
        """West, south, east and north, with a margin round the cells and the stations."""
        points = np.hstack([[self.lon, self.lat], [self.station_lon, self.station_lat]])
        least = MOORING_SPAN_DEGREES if self.lat.size == 1 else LEAST_SPAN_DEGREES
        half = 0.56 * np.maximum(np.ptp(points, axis=1) + self.cell, least)
        middle = (points.min(axis=1) + points.max(axis=1)) / 2
        return [*(middle - half).tolist(), *(middle + half).tolist()]

    def spec(self, cells: NDArray[np.intp] | slice = slice(None), every: int = 1) -> Spec:
        """Describe some of the cells to the page, each standing for `every` × `every`."""
        return {
            "lat": numbers(self.lat[cells], 5),
            "lon": numbers(self.lon[cells], 5),
            "cell": (every * self.cell).tolist(),
            "cosine": self.cosine,
            "scattered": self.scattered,
            "bounds": self.bounds,
            "land": self._coast,
            "stations": {
                "name": self.station_names,
                "silent": [name in self._silent for name in self.station_names],
                "lat": numbers(self.station_lat, 5),
                "lon": numbers(self.station_lon, 5),
            },
        }

    def thinned(self, usable: NDArray[np.bool_], most: int) -> tuple[NDArray[np.intp], int]:
        """Pick about `most` of the usable cells, evenly over the area. Also return the stride."""
        cells = np.flatnonzero(usable)
        every = int(np.ceil(np.sqrt(cells.size / most)))
        if every <= 1 or self.scattered:
            return cells[:most], 1
        steps = np.column_stack([self.lon - self.lon[0], self.lat - self.lat[0]])[cells] / self.cell
        block = np.floor((steps + 0.25) / every + 0.5)
        central_first = np.argsort(np.abs(steps - block * every).sum(axis=1))
        chosen = np.unique(block[central_first], axis=0, return_index=True)[1]
        return np.sort(cells[central_first[chosen]]), every

    @cached_property
    def _coast(self) -> Spec:
        """Land as nested lists of rings, wide enough to fill a map of any shape."""
        west, south, east, north = self.bounds
        span = max((east - west) * self.cosine, north - south)
        wide, high = min(1.2 * span / self.cosine, 30), min(0.6 * span, 15)
        around = (west - wide, max(south - high, -90), east + wide, min(north + high, 90))
        rings = []
        with suppress(InputError):  # ingest reports a bad coast file; a map can do without
            land = land_polygons(around, self._land).simplify(span / 1500)
            rings = [
                [shapely.get_coordinates(ring).round(4) for ring in shapely.get_rings(part)]
                for part in shapely.get_parts(land)
                if part.area > (span / 500) ** 2
            ]
        return {
            name: [[[ring[:, axis].tolist() for ring in polygon]] for polygon in rings]
            for axis, name in enumerate(("xs", "ys"))
        }
