"""How a variable's dimensions map to records, positions, and the level nearest the surface."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Picks, Variable
from currentcast.formats.fields import Degrees, Grounds, Times, Window
from currentcast.formats.options import ReadOptions
from currentcast.formats.resolve.levels import find_surface
from currentcast.formats.resolve.positions import Positions, find_positions, find_stations
from currentcast.formats.resolve.times import find_clock
lazy from currentcast.formats.resolve.rows import Rows

MAX_MOVES = 5_000  # of a grid that moves with time
_MOST_STATIONS = 100  # more points than this form a mesh, unless the file calls them stations
_STATION_DIMENSION = r"(?i)n?_?(station|buoy|site|timeseries|trajectory).*"

type Reader = Callable[[Variable, slice, Window], NDArray]  # gives (record, *positions)


@dataclass
class Layout:
    """Records and positions, and the means to read any variable on them."""

    time: Times
    reference_time: Times
    lat: Degrees
    lon: Degrees
    names: list[str]  # of the stations, if the file gives them
    stations: bool
    # Given the values and their flag, it decides on the level or row behind each record and point.
    reader: Callable[[Variable, Variable | None], Reader]
    grounds: Grounds


class Axes:
    """The times, positions and surface of one variable. `medium` is current, wind or waves."""

    def __init__(
        self, file: Description, variable: Variable, medium: str, options: ReadOptions
    ) -> None:
        self.variable, self.medium = variable, medium
        self.clock = find_clock(file, variable, options)
        self.records = {dim: n for dim, n in variable.sizes.items() if dim in self.clock.dims}
        found = find_positions(file, variable, tuple(self.records), options)
        self.positions = _at_rest(found or self._nowhere(), self.records)
        self.grid = {
            dim: size
            for dim, size in variable.sizes.items()
            if dim not in self.records
            and (dim in self.positions.sizes or (not found and re.match(_STATION_DIMENSION, dim)))
        }
        if len(self.grid) > 2 or len(self.records) > 2:
            raise InputError(
                f"{variable.label} has too many dimensions: {', '.join(variable.dims)}"
            )
        points = math.prod(self.grid.values())
        self.station = find_stations(file, variable)
        if not found and medium != "waves" and points > 1:
            raise InputError(f"{points} stations, but no latitude and longitude")
        self.stations = file.stations or (
            (len(self.grid) < 2 or points == 1)
            and (points < _MOST_STATIONS or bool(re.match(_STATION_DIMENSION, min(self.grid))))
        )
        causes = []
        try:
            known = (*self.records, *self.grid)
            self.surface = find_surface(
                file, variable, known, medium, options, pointwise=self.stations
            )
        except InputError as error:
            causes.append(str(error))
        try:
            self.time, self.reference_time = self.clock.read(self.records)
        except InputError as error:
            causes.append(str(error))
        if causes:  # all at once, so that nobody mends one to no avail
            raise InputError("; and ".join(causes))
        self.grounds = Grounds(
            variables=variable.label,
            units=variable.units,
            level=self.surface.ground,
            rotation="none",
            time=self.clock.ground,
            position=self.positions.ground,
            flags="none",
            left_out=[*file.remarks, *self.surface.left_out],
        )

    def layouts(self) -> Iterator[Layout]:
        """One layout, or one for each time where a grid moves, as a WRF nest may."""
        moving = [dim for dim in self.records if dim in self.positions.sizes]
        if moving and len(self.grid) == 2 and not self.stations:
            if len(self.records) > 1 or len(self.time) > MAX_MOVES:
                raise InputError(f"its grid moves more than {MAX_MOVES:,} times; split it by time")
            for step in range(len(self.time)):
                yield self._on_grid({moving[0]: slice(step, step + 1)})
        elif moving or self._in_rows():
            rows = Rows(self)
            yield Layout(
                rows.time,
                rows.reference_time,
                rows.lat,
                rows.lon,
                rows.names,
                True,
                rows.reader,
                self.grounds,
            )
        else:
            yield self._on_grid({})

    def _nowhere(self) -> Positions:
        if self.medium == "current":
            raise InputError(
                "no latitude and longitude; for one station, set position = [lat, lon]"
            )
        return Positions(Variable.of("lat", (), np.nan), Variable.of("lon", (), np.nan), "none")

    def _in_rows(self) -> bool:
        """Whether several values may share a time and a place, so that one has to be chosen."""
        if not self.stations or not self.variable.size:
            return False
        if self.surface.distance or (self.station and not self.station.within(tuple(self.grid))):
            return True
        return not self.grid and not (np.diff(self.time) > np.timedelta64(0, "ns")).all()

    def _on_grid(self, step: Picks) -> Layout:
        shape = tuple(self.grid.values())

        def placed(variable: Variable) -> NDArray:
            values = variable.read(tuple(self.grid), step)
            return np.atleast_1d(np.broadcast_to(values, shape))

        named = self.station and self.station.within(tuple(self.grid))
        which = next(iter(step.values()), slice(None))
        return Layout(
            self.time[which],
            self.reference_time[which],
            placed(self.positions.lat),
            placed(self.positions.lon),
            placed(self.station).ravel().tolist() if self.station and named else [],
            self.stations,
            lambda values, flag: partial(self._read, step),
            self.grounds,
        )

    def _read(self, step: Picks, variable: Variable, records: slice, window: Window) -> NDArray:
        picks = self.surface.picks | dict(zip(self.grid, window, strict=False))
        if len(self.records) == 1:
            picks |= step or dict.fromkeys(self.records, records)
        values = self._at_surface(variable, picks)
        grid = values.shape[len(self.records) :] or (1,)
        if len(self.records) > 1:
            whole = (*self.records.values(), *values.shape[2:])
            return np.broadcast_to(values, whole).reshape(-1, *grid)[records]
        return values.reshape(values.shape[0] if self.records else 1, *grid)

    def _at_surface(self, variable: Variable, picks: Picks) -> NDArray:
        """The top level's values, with gaps filled from the next level or, in ERA5, version."""
        dim, levels = self.surface.dim or "", self.surface.levels
        choices = [{dim: slice(at, at + 1)} for at in levels if dim in variable.sizes] or [{}]
        if versions := variable.sizes.get("expver"):
            choices = [choices[0] | {"expver": slice(at, at + 1)} for at in range(versions)]
        dims = (*self.records, *self.grid)
        values = variable.read(dims, {**picks, **choices[0]})
        for choice in choices[1:]:
            gaps = np.isnan(values)
            # On a grid, a gap is land; only a level that is dry everywhere gives way to the next.
            if not (gaps.any() if versions or len(self.grid) < 2 else gaps.all()):
                break
            values = np.where(gaps, variable.read(dims, {**picks, **choice}), values)
        return values


def _at_rest(positions: Positions, records: dict[str, int]) -> Positions:
    """Positions without the dimensions of time, if they do not change along them."""
    if not records.keys() & positions.sizes.keys() or 0 in positions.sizes.values():
        return positions
    still = []
    for variable in (positions.lat, positions.lon):
        dims = [dim for dim in variable.dims if dim not in records]
        first = Variable.of(variable.name, dims, variable.read(dims))
        now, then = variable.read(), first.read(variable.dims)
        if not ((now == then) | (np.isnan(now) & np.isnan(then))).all():
            return positions
        still.append(first)
    return replace(positions, lat=still[0], lon=still[1])
