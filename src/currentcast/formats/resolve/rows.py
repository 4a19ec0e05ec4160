"""Values that each have a time, a position and a depth of their own, as a table's rows do."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.description import Variable
from currentcast.formats.fields import Window, check_size
from currentcast.formats.resolve.positions import MOORED_DEGREES, station_name
from currentcast.radar.flags import FAIL
from currentcast.radar.geometry import cartesian_km, position_keys, wrapped
lazy from currentcast.formats.resolve.layouts import Axes, Reader

MAX_ROWS = 50_000_000
# How far a moored buoy's own fixes may stray from its anchor and still count as one position.
SWING_KM = frozendict(current=1.5, wind=5.0, waves=5.0)
# Past this many times by positions, a file that fills under a hundredth of them is a track.
MAX_TRACK_CELLS, _TRACK_SHARE = 1_000_000, 0.01
_DEEP_SWING_KM, _LEAST_DEEP_FIXES = 5.0, 24  # for a long record that keeps to one wide circle
_MOST_ANCHORS = 3  # of one buoy, which may have been moored anew
_MOST_MOORINGS = 20  # more positions at one time are a grid's
_MOST_WAVE_FIXES = 100
_STRAY_SHARE = 0.1  # of fixes, which may lie off their mooring
_REVISED_SHARE = 0.05  # of values, which a later row may replace
_FAILED_PENALTY_M = 1000.0  # puts a failed value behind every other level

type Codes = NDArray[np.intp]  # (row,), numbering the distinct values from 0


class Rows:
    """The records and points that a variable's values fall on."""

    def __init__(self, axes: Axes) -> None:
        self._axes, surface = axes, axes.surface
        self._picks, self._sizes = dict(surface.picks), axes.records | axes.grid
        self._levels = 1
        time, reference = (
            np.repeat(times, np.prod(list(axes.grid.values()), dtype=int))
            for times in (axes.time, axes.reference_time)
        )
        lat, lon = self._flat(axes.positions.lat), self._flat(axes.positions.lon)
        station, names = self._stations()
        if surface.dim:
            self._picks[surface.dim] = slice(min(surface.levels), max(surface.levels) + 1)
            self._levels = self._sizes[surface.dim] = max(surface.levels) + 1 - min(surface.levels)
        if len(time) * self._levels > MAX_ROWS:
            raise InputError(f"more than {MAX_ROWS:,} values at stations; split it by time")

        record = pd.factorize(time.view(np.int64), sort=True)[0]
        if not np.isnat(reference).all():
            runs = pd.factorize(reference.view(np.int64), sort=True)[0]
            record = pd.factorize(record + runs * len(record), sort=True)[0]
        located = not np.isnan(lat).all()
        if located:
            lat, lon = _anchored(lat, lon, record, station, SWING_KM[axes.medium])
        if (
            station.any()
            and axes.medium != "waves"
            and (axes.positions.from_setting or not located)
        ):
            raise InputError(f"{station.max() + 1} stations, but no latitude and longitude")
        kept = ~np.isnat(time) & (np.isfinite(lat + lon) | (not located))
        if not kept.all():
            axes.grounds["left_out"].append(f"{(~kept).sum()} rows without a time or a position")
        if not kept.any():
            raise InputError("holds no records")
        time, reference, lat, lon, station = (
            one[kept] for one in (time, reference, lat, lon, station)
        )
        record = record if kept.all() else pd.factorize(record[kept], sort=True)[0]

        by_station = axes.medium == "waves" and (bool(names) or not located)
        point = pd.factorize(station if by_station else _keys(lat, lon))[0]
        example, first = _examples(record), _examples(point)
        self.time, self.reference_time = time[example], reference[example]
        self.lat: NDArray
        self.lon: NDArray
        self.lat, self.lon = _medians(lat, lon, point) if by_station else (lat[first], lon[first])
        self.names = [names[code] for code in station[first]] if names else []
        _check_fixed(record, len(example), len(first), axes.medium)
        self._cell = np.full(len(kept), -1)
        self._cell[kept] = record * len(first) + point

    def reader(self, values: Variable, flag: Variable | None) -> Reader:
        """Read at the shallowest value of each time and place, of those that did not fail."""
        own, cell = self._flat(values), np.repeat(self._cell, self._levels)
        distance = np.zeros(len(own))
        if self._axes.surface.distance:
            distance += self._flat(self._axes.surface.distance)
        if flag:
            distance += _FAILED_PENALTY_M * (self._flat(flag) == FAIL)
        rows = np.flatnonzero(np.isfinite(own) & np.isfinite(distance) & (cell >= 0))
        if distance[rows].any():
            rows = rows[np.argsort(-distance[rows], kind="stable")]
        chosen = np.full((len(self.time), len(self.lat)), -1, np.int32)
        chosen.ravel()[cell[rows]] = rows  # of equals, the last
        winner = chosen.ravel()[cell[rows]]
        lost = rows[(own[winner] != own[rows]) & (distance[winner] == distance[rows])]
        if len(lost) > _REVISED_SHARE * len(rows):
            record = cell[lost[0]] // len(self.lat)
            raise InputError(
                f"several different values for one place at {self.time[record].astype('M8[s]')}, "
                f"and in {len(lost)} rows in all; add what tells them apart: depth, bin, "
                "station with lat and lon, or reference_time"
            )
        if len(lost):
            self._axes.grounds["left_out"].append(f"{len(lost)} values that a later row replaces")

        def read(variable: Variable, records: slice, window: Window) -> NDArray:
            at = chosen[records, *window]
            column = own if variable is values else self._flat(variable)
            return np.where(at >= 0, column[at], np.float32(np.nan))

        return read

    def _flat(self, variable: Variable) -> NDArray:
        values = variable.read(tuple(self._sizes), self._picks)
        return np.broadcast_to(values, tuple(self._sizes.values())).ravel()

    def _stations(self) -> tuple[Codes, list[str]]:
        """Each row's station: by its name, or else by its place along the stations' dimension."""
        if self._axes.station:
            codes, spellings = pd.factorize(self._flat(self._axes.station), use_na_sentinel=False)
            merged, names = pd.factorize(np.array([station_name(one) for one in spellings]))
            if "" not in names:
                return merged[codes], names.tolist()
        grid = self._axes.grid
        places = np.arange(np.prod(list(grid.values()), dtype=int)).reshape(tuple(grid.values()))
        return self._flat(Variable.of("station", tuple(grid), places)), []


def _keys(lat: NDArray, lon: NDArray) -> NDArray[np.int64]:
    return position_keys(np.nan_to_num(lat), np.nan_to_num(lon), 5)


def _examples(codes: Codes) -> NDArray[np.intp]:
    """The first row with each code."""
    first = np.empty(codes.max() + 1, np.intp)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first


def _anchored(
    lat: NDArray, lon: NDArray, record: Codes, station: Codes, swing_km: float
) -> tuple[NDArray, NDArray]:
    """Positions with each mooring's fixes moved to its anchor."""
    lat, lon = lat.copy(), lon.copy()
    groups = (
        pd.Series(station).groupby(station).indices.values() if station.any() else [slice(None)]
    )
    for rows in groups:
        fixes = lat[rows], lon[rows], record[rows]
        widest = _DEEP_SWING_KM if len(fixes[0]) >= _LEAST_DEEP_FIXES else swing_km
        for km, anchors in dict.fromkeys([(swing_km, 1), (widest, 1), (swing_km, _MOST_ANCHORS)]):
            if moored := _moorings(*fixes, km, anchors):
                lat[rows], lon[rows] = moored
                break
    return lat, lon


def _moorings(
    lat: NDArray, lon: NDArray, record: Codes, swing_km: float, anchors_each: int
) -> tuple[NDArray, NDArray] | None:
    """The anchor of each fix; None if the fixes form a track, or are those of close neighbours."""
    placed = np.isfinite(lat + lon)
    if not placed.any():
        return lat, lon
    place = pd.factorize(_keys(lat, lon))[0]
    places = place.max() + 1
    visits = pd.unique((record * places + place)[placed])  # each time and place once
    at_once = np.bincount(visits // places).max()
    if at_once > _MOST_MOORINGS or places == at_once:
        return lat, lon
    xyz, mooring = cartesian_km(lat, lon), np.where(placed, -1, -2)
    anchors: list[tuple[float, float]] = []
    while (left := np.flatnonzero(mooring == -1)).size and len(anchors) < anchors_each * at_once:
        away = np.linalg.norm(xyz[left] - np.median(xyz[left], axis=0), axis=1)
        near = left[np.linalg.norm(xyz[left] - xyz[left[away.argmin()]], axis=1) <= 2 * swing_km]
        anchors.append((np.median(lat[near]), _median_lon(lon[near])))
        away = np.linalg.norm(xyz[left] - cartesian_km(*anchors[-1]), axis=1)
        mooring[left[away <= swing_km]] = len(anchors) - 1
    moored = mooring >= 0
    shared = len(pd.unique((record * len(anchors) + mooring)[moored]))
    distinct = len(pd.unique((record * places + place)[moored]))
    if left.size > _STRAY_SHARE * placed.sum() or shared < distinct:
        return None
    if at_once == 1 and (counts := np.bincount(mooring[moored])).max() > 0.9 * counts.sum():
        mooring[~placed] = counts.argmax()  # a lost fix of the one mooring
    anchor = np.array(anchors)[mooring.clip(0)]
    return np.where(mooring >= 0, anchor[:, 0], lat), np.where(mooring >= 0, anchor[:, 1], lon)


def _median_lon(lon: NDArray) -> float:
    return float(wrapped(np.median(lon % 360 if np.ptp(lon) > 180 else lon)))


def _medians(lat: NDArray, lon: NDArray, point: Codes) -> tuple[NDArray, NDArray]:
    """One position for each named station."""
    fixes = pd.DataFrame({"lat": lat, "lon": lon}).groupby(point)
    if ((fixes.quantile(0.9) - fixes.quantile(0.1)) > MOORED_DEGREES).any(axis=None):
        raise InputError("its position changes with time; only moored buoys can be used")
    middle = fixes.median()
    return middle["lat"].to_numpy(), middle["lon"].to_numpy()


def _check_fixed(record: Codes, times: int, points: int, medium: str) -> None:
    """Refuse a drifter's or a ship's track before times by positions outgrow the memory."""
    track = times * points > MAX_TRACK_CELLS and len(record) < _TRACK_SHARE * times * points
    if medium == "waves":
        track = points > max(_MOST_WAVE_FIXES, 3 * int(np.bincount(record).max()))
    if track:
        raise InputError(
            f"its position changes with time ({points:,} positions at {times:,} times); "
            "only moored buoys and fixed points can be used"
        )
    check_size(times, points)
