"""Where will it drift? The function behind `currentcast track`."""

import math
from pathlib import Path

import numpy as np
import shapely
import xarray as xr
from numpy.typing import ArrayLike

from currentcast.core.errors import InputError, NotEnoughData
from currentcast.core.log import log
from currentcast.core.timesteps import HOUR, Moment, hour_of, utc_time
from currentcast.formats.coast import land_polygons
from currentcast.formats.export import paths
from currentcast.formats.export.cf import iso
from currentcast.formats.export.writing import suffix_of, writing
from currentcast.radar.geometry import box_around, cartesian_km
from currentcast.records.currents import WITH_RADAR
from currentcast.store.history import published_forecast
from currentcast.tasks.publish.issued import Issued
from currentcast.tasks.shared.context import StageContext
from currentcast.tracks.ensemble import MEMBERS, Ensemble
from currentcast.tracks.errors import SPAN_HOURS
from currentcast.tracks.forcing import EXTRAPOLATED, OFFSETS, Forcing, wind_errors
from currentcast.tracks.mesh import Mesh
from currentcast.tracks.summary import ended_note, position
from currentcast.tracks.tracking import Release, follow
lazy from currentcast.report.drift.page import drift_page

SUFFIXES = (".csv", ".nc", ".geojson", ".html")
LAND_MARGIN_DEGREES = 1.0  # round the coverage, for the map


def track(
    region: str | Path,
    starts: ArrayLike,
    start: Moment,
    hours: int,
    *,
    at: Moment | None = None,
    windage: float = 0,
    members: int = MEMBERS,
    to: str | Path | None = None,
) -> xr.Dataset:
    """Follow an ensemble from `starts`, one (lat, lon) or several, for `hours` from `start`.

    Negative hours trace back to a source. The forecast is the newest, or the newest up to `at`.
    `windage` is the share of the 10 m wind that is added. Times without a zone are UTC.

    The result has `lat`, `lon` and `state` on (start, member, time), the counts `adrift`,
    `stranded` and `left_coverage`, and the search areas. `to` also writes it to a .csv, .nc,
    .geojson or .html file.
    """
    suffix = suffix_of(to, SUFFIXES) if to is not None else ""
    release = Release(_positions(starts), _utc(start), hours, windage, members)
    issued = _issued(StageContext.of(region), None if at is None else hour_of(_utc(at)))
    earliest = release.offset(issued.entry.issue) + min(hours, 0)
    forcing = issued.forcing(past_hours=math.ceil(-earliest))
    if windage and forcing.wind is None:
        raise InputError("windage needs wind, and the region had none for that forecast")

    mesh, coast = Mesh.of(forcing.lat, forcing.lon, forcing.known), issued.context.region.land
    cells = mesh.places(forcing.lat, forcing.lon)[forcing.known]
    land = land_polygons(box_around(cells.imag, cells.real, LAND_MARGIN_DEGREES), coast)
    for lat, lon in release.starts:
        _check_start(lat, lon, mesh, forcing, land)

    ensemble, misses = issued.ensemble(members), None
    if windage:
        misses = wind_errors(issued.errors.inputs, forcing.issue, ensemble.errors.issues)
    tracks = follow(release, forcing, ensemble, misses, mesh, land)
    notes = ended_note(tracks) + _notes(issued, release, forcing, ensemble)
    for note in notes:
        log.warning(note)
    facts = {"issue_time": iso(issued.entry.issue), "windage": windage, "notes": "\n".join(notes)}
    tracks.attrs = issued.labels | facts
    if to is not None:
        with writing(to, suffix) as draft:
            _write(tracks, mesh, land, draft)
    return tracks


def _positions(starts: ArrayLike) -> list[tuple[float, float]]:
    try:
        return [(lat, lon) for lat, lon in np.atleast_2d(np.asarray(starts, float)).tolist()]
    except ValueError, TypeError:
        raise InputError("a start is a latitude and a longitude, such as (45.45, 13.25)") from None


def _utc(time: Moment) -> np.datetime64:
    return np.datetime64(utc_time(time), "s")


def _issued(context: StageContext, at: np.datetime64 | None) -> Issued:
    snapshot = context.outputs.snapshot()
    if entry := published_forecast(snapshot, at or context.at + HOUR):
        return Issued(context, snapshot, entry)
    when = f"up to {at}:00 UTC" if at else "yet"
    raise NotEnoughData(f"the store holds no forecast {when}; `currentcast forecast` issues one")


def _check_start(
    lat: float, lon: float, mesh: Mesh, forcing: Forcing, land: shapely.Geometry
) -> None:
    place = mesh.places(np.array([lat]), np.array([lon]))
    if shapely.intersects_xy(land, place.real, place.imag)[0]:
        raise InputError(
            f"the start {position(lat, lon)} is on land; "
            "if it is not, give a finer coastline as `land` under [radar]"
        )
    if not mesh.covers(place)[0]:
        north, east = forcing.lat[forcing.known], forcing.lon[forcing.known]
        km = np.linalg.norm(cartesian_km(north, east) - cartesian_km(lat, lon), axis=1)
        raise InputError(
            f"the start {position(lat, lon)} is outside the coverage; the nearest cell is "
            f"{km.min():,.0f} km away, at {position(north[km.argmin()], east[km.argmin()])}"
        )


def _notes(issued: Issued, release: Release, forcing: Forcing, ensemble: Ensemble) -> list[str]:
    """What the reader should know before trusting the areas."""
    notes, status = [], forcing.wind_status
    if not issued.entry.hours_from.keys() & set(WITH_RADAR):
        notes.append("the radar was down, so the forecast rests on no recent measurement")
    if np.ptp(ensemble.errors.issues) < SPAN_HOURS / 4:
        notes.append("the region has under a week of errors to learn from, so the areas are rough")
    if release.windage and status is not None:
        offset = release.offset(issued.entry.issue)
        first, last = sorted((offset, offset + release.hours))
        used = (first - 1 < OFFSETS) & (last + 1 > OFFSETS)
        if guessed := int((status[used] == EXTRAPOLATED).sum()):
            notes.append(f"no wind was known for {guessed} of the hours, so it was extrapolated")
    for name in issued.entry.perfect:
        notes.append(f"the {name} has no reference time, so it stands in for a perfect forecast")
    return notes


def _write(tracks: xr.Dataset, mesh: Mesh, land: shapely.Geometry, path: Path) -> None:
    if path.suffix == ".csv":
        paths.write_csv(tracks, path)
    elif path.suffix == ".nc":
        paths.write_trajectories(tracks, path)
    elif path.suffix == ".geojson":
        paths.write_areas(tracks, paths.search_areas(tracks, land, mesh.middle_lon), path)
    else:
        areas = paths.search_areas(tracks, land, mesh.middle_lon)
        path.write_text(drift_page(tracks, areas, mesh, land), "utf-8")
