"""A seeded simulated sea, with its radars, wind forecasts and ocean model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.arrays import (
    Degrees,
    Floats,
    HourlyVectors,
    Hours,
    Index,
    Mask,
    Vectors,
    real_times_complex,
)
from currentcast.core.errors import InputError
from currentcast.radar.geometry import azimuths, cell_coordinates
from currentcast.radar.radials import Radials
from currentcast.simulation.chance import Time, hour_of, seeded_rng, times_of
from currentcast.simulation.layout import BEARING_STEP, MAX_DILUTION, Layout, dilution
from currentcast.simulation.ocean import Ocean
from currentcast.simulation.sensing import Bins, Radar
from currentcast.simulation.weather import Weather

# The newest run still covers 72 h just before the next one arrives, 4 h after its start.
WIND_EVERY_HOURS, WIND_RUN_HOURS = 12, 90
ROMS_EVERY_HOURS, ROMS_RUN_HOURS = 24, 102
TOTALS_NOISE = 0.015  # m/s, of the averaged radial that a site gives a cell
OUTSIDE_VALID_AREA = 128  # the VFLG bit
PATTERN_DATE = np.datetime64("2007-09-01", "ns")


@dataclass(frozen=True)
class Sweep:
    """Consecutive hours of one site, on the bins that it reports."""

    radar: Radar
    bins: Bins
    vector_flag: NDArray[np.int32]
    hours: Hours
    velocity: Floats  # (hour, bin), NaN where nothing was heard
    spike: Mask

    def files(self) -> Iterator[tuple[int, Index]]:
        """Yield each hour that has a file, as its index and the bins in it."""
        for index, heard in enumerate(np.isfinite(self.velocity)):
            if heard.any():
                yield index, np.flatnonzero(heard)


class Sea:
    """Everything about one simulated region. Build it with `simulate`.

    Periods run from `start` up to, but not including, `end`, and default to the whole. Nothing is
    computed before it is asked for.
    """

    def __init__(
        self,
        seed: int,
        layout: Layout,
        hours: range,
        swap_wind_from: Time | None,
        bearing_error: tuple[str | int, float, Time] | None,
        turn_currents: tuple[float, Time] | None,
    ) -> None:
        self.seed, self.layout, self._hours = seed, layout, hours
        self.start, self.end = times_of([hours.start, hours.stop])
        self.lat, self.lon, self.sites = layout.lat, layout.lon, layout.sites
        self.weather = Weather(seed)
        self.ocean = Ocean(seed, layout, self.weather)
        self._swap_from = np.inf if swap_wind_from is None else hour_of(swap_wind_from)
        self._turn = (turn_currents[0], hour_of(turn_currents[1])) if turn_currents else (0, np.inf)
        self._bearing_errors: dict[str, tuple[float, int]] = {}
        if bearing_error:
            site, degrees, since = bearing_error
            names = [each.name for each in self.sites]
            name = names[site] if isinstance(site, int) else site
            if name not in names:
                raise InputError(f"no simulated site '{name}'; there are {', '.join(names)}")
            self._bearing_errors[name] = degrees, hour_of(since)

    @cached_property
    def truth(self) -> xr.Dataset:
        """The true currents at the cells."""
        days = (self._currents(day, self._cell_patterns)[kept] for day, kept in _days(self._hours))
        return self._table(self._hours, days)

    @cached_property
    def totals(self) -> xr.Dataset:
        """The currents as the radars measure them, with noise and gaps."""
        return self._table(self._hours, self._measured(self._hours))

    def daily_totals(
        self, start: Time | None = None, end: Time | None = None
    ) -> Iterator[xr.Dataset]:
        """Yield `totals` a day at a time, in bounded memory."""
        hours = self.hours(start, end)
        for (day, kept), current in zip(_days(hours), self._measured(hours), strict=True):
            yield self._table(range(24 * day, 24 * day + 24)[kept], iter([current]))

    def wind(
        self, start: Time | None = None, end: Time | None = None, *, points: int = 60
    ) -> xr.Dataset:
        """Return the wind runs that start in a period, at up to `points` of the cells."""
        cells = np.unique(np.linspace(0, self.lat.size - 1, points).astype(int))
        lat, lon = self.lat[cells], self.lon[cells]
        references = self.references(WIND_EVERY_HOURS, start, end)
        return _runs(references, WIND_RUN_HOURS, self.wind_runs(references, lat, lon), lat, lon)

    def roms(self, start: Time | None = None, end: Time | None = None) -> xr.Dataset:
        """Return the ocean model's runs that start in a period, at the cells."""
        references = self.references(ROMS_EVERY_HOURS, start, end)
        runs = (self.ocean.model_run(hour, ROMS_RUN_HOURS) for hour in references)
        fields = (real_times_complex(run, self._cell_patterns) for run in runs)
        return _runs(references, ROMS_RUN_HOURS, fields, self.lat, self.lon)

    def radials(self, start: Time | None = None, end: Time | None = None) -> list[Radials]:
        """Return one record for each site and hour on air."""
        return [
            Radials(
                site=sweep.radar.site.name,
                time=times_of(sweep.hours)[index],
                site_lat=sweep.radar.site.lat,
                site_lon=sweep.radar.site.lon,
                lat=sweep.bins.lat[rows],
                lon=sweep.bins.lon[rows],
                velocity=sweep.velocity[index, rows],
                heading=sweep.bins.heading[rows].astype(np.float32),
                bearing=sweep.bins.bearing[rows].astype(np.float32),
                range_km=sweep.bins.range_km[rows].astype(np.float32),
                vector_flag=sweep.vector_flag[rows],
                pattern="measured",
                pattern_date=PATTERN_DATE,
                range_step_km=sweep.radar.site.range_step_km,
                bearing_step=BEARING_STEP,
            )
            for sweep in self.sweeps(start, end)
            for index, rows in sweep.files()
        ]

    def spikes(self, start: Time | None = None, end: Time | None = None) -> list[Mask]:
        """Mark the injected spikes, row for row with `radials` of the same period."""
        return [s.spike[index, rows] for s in self.sweeps(start, end) for index, rows in s.files()]

    def sweeps(self, start: Time | None = None, end: Time | None = None) -> Iterator[Sweep]:
        """Yield the radials of a period site by site, at most a day at a time."""
        for radar in self._radars:
            patterns = self.ocean.patterns(radar.bins.lat, radar.bins.lon)
            degrees, since = self._bearing_errors.get(radar.site.name, (0, np.inf))
            turned = Bins.at(radar.site, radar.bins.range_km, radar.bins.bearing + degrees)
            reports = [
                (bins, np.int32(OUTSIDE_VALID_AREA) * self.layout.on_land(bins.lat, bins.lon))
                for bins in (radar.bins, turned)
            ]
            for day, kept in _days(self.hours(start, end)):
                velocity, spike = radar.radials(day, self._currents(day, patterns))
                hours = np.arange(24 * day, 24 * day + 24)[kept]
                for (bins, flag), on in zip(reports, (hours < since, hours >= since), strict=True):
                    if on.any():
                        yield Sweep(
                            radar, bins, flag, hours[on], velocity[kept][on], spike[kept][on]
                        )

    def hours(self, start: Time | None, end: Time | None) -> range:
        """Return a period as hour counts."""
        return range(
            self._hours.start if start is None else hour_of(start),
            self._hours.stop if end is None else hour_of(end),
        )

    def references(self, every: int, start: Time | None, end: Time | None) -> range:
        """Return the hours of a period at which a model starts a run."""
        hours = self.hours(start, end)
        return range(hours.start + -hours.start % every, hours.stop, every)

    def wind_runs(self, references: range, lat: Degrees, lon: Degrees) -> Iterator[Vectors]:
        """Yield each run's wind at any points, as complex (lead, point)."""
        patterns = self.weather.patterns(self.layout.to_plane(lat, lon))
        for reference in references:
            wind = self.weather.forecast(reference, WIND_RUN_HOURS) @ patterns
            yield 1j * wind.conj() if reference >= self._swap_from else wind

    @cached_property
    def _radars(self) -> list[Radar]:
        return [Radar(self.seed, site, self.layout) for site in self.sites]

    @cached_property
    def _cell_patterns(self) -> Vectors:
        return self.ocean.patterns(self.lat, self.lon)

    def _currents(self, day: int, patterns: Vectors) -> Vectors:
        current = real_times_complex(
            self.ocean.amplitudes.between(24 * day, 24 * day + 24), patterns
        )
        degrees, since = self._turn
        current[np.arange(24 * day, 24 * day + 24) >= since] *= np.exp(-1j * np.radians(degrees))
        return current

    def _measured(self, hours: range) -> Iterator[HourlyVectors]:
        """Solve each cell from one averaged radial a site, so that errors follow the geometry."""
        looks = [self._look(radar) for radar in self._radars]
        for day, kept in _days(hours):
            current = self._currents(day, self._cell_patterns)
            sums = np.zeros((5, *current.shape), np.float32)
            for radar, (cells, bins, source) in zip(self._radars, looks, strict=True):
                seen = current[:, cells]
                if source is not None:
                    degrees, since = self._bearing_errors[radar.site.name]
                    wrong = np.arange(24 * day, 24 * day + 24) >= since
                    turn = np.exp(-1j * np.radians(degrees))
                    seen[wrong] = self._currents(day, source)[wrong] * turn
                rng = seeded_rng(self.seed, f"totals {radar.site.name}", day)
                speed, heard = radar.noisy(seen, bins, TOTALS_NOISE, rng), radar.heard(day, bins)
                x, y = heard * bins.toward.real, heard * bins.toward.imag
                for total, term in zip(
                    sums, (x * x, x * y, y * y, x * speed, y * speed), strict=True
                ):
                    total[:, cells] += term
            xx, xy, yy, xs, ys = sums[:, kept]
            determinant = np.where(dilution(xx, xy, yy) <= MAX_DILUTION, xx * yy - xy**2, np.nan)
            yield (yy * xs - xy * ys) / determinant + 1j * ((xx * ys - xy * xs) / determinant)

    def _look(self, radar: Radar) -> tuple[Index, Bins, Vectors | None]:
        """Return a site's cells, their bins, and the patterns where a turned site really looks."""
        cells = self.layout.view(radar.site, self.lat, self.lon)
        bearing, _, range_km = azimuths(
            radar.site.lat, radar.site.lon, self.lat[cells], self.lon[cells]
        )
        source = None
        if error := self._bearing_errors.get(radar.site.name):
            source = self.ocean.patterns(*radar.site.locate(range_km, bearing - error[0])[:2])
        return cells, Bins.at(radar.site, range_km, bearing), source

    def _table(self, hours: range, pieces: Iterator[HourlyVectors]) -> xr.Dataset:
        variables = _components(("time", "cell"), (len(hours), self.lat.size), pieces)
        coords = {"time": times_of(hours), **cell_coordinates(self.lat, self.lon)}
        return xr.Dataset(variables, coords)


def simulate(
    *,
    seed: int,
    days: float,
    start: Time = "2024-02-01",
    spacing_km: float = 2,
    cells: int | None = None,
    sites: int = 4,
    swap_wind_from: Time | None = None,
    bearing_error: tuple[str | int, float, Time] | None = None,
    turn_currents: tuple[float, Time] | None = None,
) -> Sea:
    """Simulate the northern Adriatic, or with more than four sites a long chain of radars.

    `cells` keeps that many of the best covered cells, on a finer lattice if need be. A given seed
    and hour give the same sea whatever `start` and `days` are.

    Each fault lasts from its time on: wind runs with their components swapped; one site (a name
    or an index) that reports bearings too far clockwise; all currents turned clockwise.
    """
    if days * 24 < 1 or seed < 0:
        raise InputError("a simulated sea needs at least an hour, and a seed of zero or more")
    hours = range(hour_of(start), hour_of(start) + round(days * 24))
    layout = Layout(sites, spacing_km, cells)
    return Sea(seed, layout, hours, swap_wind_from, bearing_error, turn_currents)


def _days(hours: range) -> Iterator[tuple[int, slice]]:
    """Yield each day that a period touches, and which of its 24 hours belong to the period."""
    for day in range(hours.start // 24, (hours.stop + 23) // 24) if hours else ():
        yield day, slice(max(hours.start - 24 * day, 0), min(hours.stop - 24 * day, 24))


def _components(
    dims: tuple[str, str], shape: tuple[int, int], pieces: Iterator[HourlyVectors]
) -> dict:
    u, v, row = np.empty(shape, np.float32), np.empty(shape, np.float32), 0
    for piece in pieces:
        rows = slice(row, row := row + len(piece))
        u[rows], v[rows] = piece.real, piece.imag
    return {"u": (dims, u, {"units": "m s-1"}), "v": (dims, v, {"units": "m s-1"})}


def _runs(
    references: range, length: int, fields: Iterator[Vectors], lat: Degrees, lon: Degrees
) -> xr.Dataset:
    reference = np.repeat(np.array(references, int), length + 1)
    lead = np.tile(np.arange(length + 1), len(references))
    return xr.Dataset(
        _components(("record", "point"), (lead.size, lat.size), fields),
        {
            "time": ("record", times_of(reference + lead)),
            "reference_time": ("record", times_of(reference)),
            "lat": ("point", lat),
            "lon": ("point", lon),
        },
    )
