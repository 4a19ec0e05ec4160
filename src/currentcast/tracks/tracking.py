"""Follow an ensemble from some starts, and tell where each member ends."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
import xarray as xr

from currentcast.core.arrays import NO_VECTOR, Floats, Mask, Numbers, Vectors
from currentcast.core.errors import InputError
from currentcast.core.timesteps import HOUR
from currentcast.forecast.hours import to_times
from currentcast.radar.geometry import wrapped
from currentcast.records.variables import flag_attributes
from currentcast.tracks.areas import PROBABILITIES, Ellipses
from currentcast.tracks.ensemble import Ensemble, check_members
from currentcast.tracks.forcing import OFFSETS, PAST_HOURS, Forcing
from currentcast.tracks.integration import Paths, advect
from currentcast.tracks.mesh import Mesh

STATES = ("adrift", "stranded", "left_coverage")
ADRIFT, STRANDED, LEFT = range(3)
LEAST_MEMBERS = 50
MOST_PATHS = 200_000
MOST_WINDAGE = 0.25
_HALVINGS = 10  # of the step in which a member ends


@dataclass(frozen=True)
class Release:
    """What is followed: from where, from when, and for how long."""

    starts: Sequence[tuple[float, float]]  # latitude and longitude
    time: np.datetime64
    hours: int  # negative to trace back
    windage: float
    members: int

    def __post_init__(self) -> None:
        check_members(self.members, LEAST_MEMBERS)
        if not 0 < len(self.starts) <= (most := MOST_PATHS // self.members):
            raise InputError(f"give 1 to {most:,} starts, not {len(self.starts):,}")
        for lat, lon in self.starts:
            if not (abs(lat) <= 90 and abs(lon) <= 360):
                raise InputError(f"{lat:g},{lon:g} is not a latitude and a longitude in degrees")
        if not self.hours or self.hours % 1:
            raise InputError(f"the hours must be a whole number other than 0, not {self.hours}")
        if not 0 <= self.windage <= MOST_WINDAGE:
            raise InputError(
                f"the windage is a share of the wind from 0 to {MOST_WINDAGE}, "
                f"such as 0.03 for 3%, not {self.windage:g}"
            )

    def offset(self, issue: np.datetime64) -> float:
        """The hours from an issue to the start. Refuses a drift that its forcing does not span."""
        offset = float((self.time - issue) / HOUR)
        first, last = (f"{issue + end * HOUR}:00" for end in OFFSETS[[0, -1]])
        span = f"the stored times: the forecast of {issue}:00 UTC spans {first} to {last}"
        if not OFFSETS[0] <= offset <= OFFSETS[-1]:
            start = np.datetime_as_string(self.time, "m")
            raise InputError(f"the start {start} is outside {span}; --at picks another forecast")
        if not OFFSETS[0] <= offset + self.hours <= OFFSETS[-1]:
            most = int(OFFSETS[-1 if self.hours > 0 else 0] - offset)
            raise InputError(f"{self.hours} hours go outside {span}, which allows {most}")
        return offset


def follow(
    release: Release,
    forcing: Forcing,
    ensemble: Ensemble,
    wind_errors: Vectors | None,
    mesh: Mesh,
    land: shapely.Geometry,
) -> xr.Dataset:
    """Hourly positions and search areas. `wind_errors` (hour, field) are needed with windage."""

    def fields(offset: int) -> Vectors:
        members, row = forcing.members(ensemble, offset), offset + PAST_HOURS
        if forcing.wind is not None and wind_errors is not None:
            members += release.windage * forcing.wind[row]
            members += release.windage * (ensemble.mixing @ wind_errors[row])[:, None]
        return members

    starts = mesh.places(*np.transpose(release.starts))
    layers = np.tile(np.arange(release.members), starts.size)
    first = release.offset(to_times(forcing.issue).astype("M8[h]")[()])
    paths = advect(fields, mesh, starts.repeat(release.members), layers, first, int(release.hours))
    hours = np.sign(release.hours) * np.arange(abs(release.hours) + 1, dtype=int)
    rows = paths.rows(first + hours)
    step, last_place, fate = _endings(paths, mesh, land)
    ended = rows[:, None] >= step
    # The hour in which a member ends has its last place.
    places = np.where(ended, NO_VECTOR, paths.places[rows])
    places = np.where(np.diff(ended, axis=0, prepend=False), last_place, places)
    state = np.where(ended, fate, ADRIFT).astype(np.int8)
    shape = (hours.size, starts.size, release.members)
    return _as_dataset(places.reshape(shape), state.reshape(shape), release.time + hours * HOUR)


def _endings(paths: Paths, mesh: Mesh, land: shapely.Geometry) -> tuple[Numbers, Numbers, Numbers]:
    """For each particle: the first step that it does not finish, where it stops, and why."""
    places = paths.places
    blocked = ~np.array([mesh.covers(step) for step in places]) | ~paths.carried
    near = np.flatnonzero(_touches(land, places.T))
    for step in range(1, len(places)):
        blocked[step, near] |= _touches(land, places[step - 1 : step + 1, near].T)
    first = np.where(blocked.any(axis=0), blocked.argmax(axis=0), len(places))
    ends = np.flatnonzero(first < len(places))
    good, bad = places[first[ends] - 1, ends], places[first[ends], ends]
    for _ in range(_HALVINGS):
        middle = (good + bad) / 2
        free = mesh.covers(middle) & ~_touches(land, np.column_stack([good, middle]))
        good, bad = np.where(free, middle, good), np.where(free, bad, middle)
    last, fate = places[-1].copy(), np.full(first.size, ADRIFT)
    last[ends] = good
    fate[ends] = np.where(_touches(land, np.column_stack([good, bad])), STRANDED, LEFT)
    return first, last, fate


def _touches(land: shapely.Geometry, lines: Numbers) -> Mask:
    """Whether each row of places, joined by straight lines, meets the land."""
    if land.is_empty or not len(lines):
        return np.zeros(len(lines), bool)
    shapely.prepare(land)
    return shapely.intersects(land, shapely.linestrings(lines.real, lines.imag))


def _as_dataset(places: Numbers, state: Numbers, times: Numbers) -> xr.Dataset:
    """`places` and `state` are on (time, start, member)."""
    ellipses = Ellipses.of(places, state == ADRIFT)
    outlines = np.array([ellipses.outlines(share) for share in PROBABILITIES])
    sizes: Floats = np.array([ellipses.area_km2(share) for share in PROBABILITIES])
    paths, areas = ("time", "start", "member"), ("probability", "time", "start", "vertex")
    counts = {name: (paths[:2], (state == code).sum(axis=-1)) for code, name in enumerate(STATES)}
    variables = {
        "lat": (paths, places.imag),
        "lon": (paths, wrapped(places.real)),
        "state": (paths, state, flag_attributes("what has become of the member", STATES)),
        **counts,
        "centre_lat": (paths[:2], ellipses.centre.imag),
        "centre_lon": (paths[:2], wrapped(ellipses.centre.real)),
        "area_km2": (areas[:3], sizes),
        "area_lat": (areas, outlines.imag),
        "area_lon": (areas, wrapped(outlines.real)),
    }
    coords = {
        "time": times.astype("M8[ns]"),
        "start": np.arange(places.shape[1]),
        "member": np.arange(places.shape[2]),
        "probability": list(PROBABILITIES),
    }
    return xr.Dataset(variables, coords).transpose("start", "member", "time", ...)
