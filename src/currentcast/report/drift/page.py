"""Draw paths and search areas as SVG, with a layer for each hour that a slider shows."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Self

import numpy as np
import shapely
import xarray as xr
from jinja2 import Environment, StrictUndefined
from numpy.typing import NDArray

from currentcast.core.arrays import Numbers
from currentcast.core.timesteps import HOUR
from currentcast.radar.geometry import km_per_degree, wrapped
from currentcast.tracks.areas import offset_km
from currentcast.tracks.mesh import Mesh
from currentcast.tracks.summary import clock, outcomes, position
from currentcast.tracks.tracking import ADRIFT, LEFT, STRANDED

WIDTH, HEIGHT = 900, 620
MARGIN = 1.35  # of the frame, over what it must hold
LEAST_KM = 8  # across the frame
MOST_DRAWN = 1500  # paths; more would only blot the map


@dataclass(frozen=True)
class _Frame:
    centre: complex
    pixels_per_km: float

    @classmethod
    def round(cls, places: Numbers) -> Self:
        places = places[np.isfinite(places)]
        low, high = (complex(end(places.real), end(places.imag)) for end in (np.min, np.max))
        size = MARGIN * 2 * offset_km(np.array(high), np.array((low + high) / 2))
        km_per_pixel = max(size.real / WIDTH, size.imag / HEIGHT, LEAST_KM / WIDTH)
        return cls((low + high) / 2, float(1 / km_per_pixel))

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        east, north = (2 * self.pixels_per_km * km for km in km_per_degree(self.centre.imag))
        lon, lat, across, up = self.centre.real, self.centre.imag, WIDTH / east, HEIGHT / north
        return lon - across, lat - up, lon + across, lat + up

    def pixels(self, places: Numbers) -> Numbers:
        km = offset_km(places, np.array(self.centre))
        return complex(WIDTH, HEIGHT) / 2 + self.pixels_per_km * km.conj()

    def points(self, places: Numbers) -> list[str]:
        return [
            f"{p.real:.1f} {p.imag:.1f}" for p in self.pixels(places[np.isfinite(places)]).tolist()
        ]

    def line(self, places: Numbers) -> str:
        return "M" + " ".join(self.points(places))

    def dots(self, places: Numbers) -> str:
        return "".join(f"M{point}h0" for point in self.points(places))

    def shape(self, shapes: object) -> str:
        rings = shapely.get_rings(shapely.get_parts(shapes))
        return "".join(self.line(shapely.get_coordinates(ring) @ [1, 1j]) + "Z" for ring in rings)

    def within(self, shape: shapely.Geometry) -> str:
        """A shape that may reach far beyond the frame."""
        return self.shape(
            shapely.clip_by_rect(shape, *shapely.box(*self.bounds).buffer(0.01).bounds)
        )


def drift_page(tracks: xr.Dataset, areas: NDArray, mesh: Mesh, land: shapely.Geometry) -> str:
    """The page. `areas` are the shapes on (start, time, probability)."""
    places = mesh.places(tracks["lat"].values, tracks["lon"].values)
    outlines = mesh.places(tracks["area_lat"].values, tracks["area_lon"].values)
    frame = _Frame.round(np.append(places, outlines))
    drawn = slice(max(2, MOST_DRAWN // len(places)))
    times, state = tracks["time"].values, tracks["state"].values[:, drawn]
    shown = places[:, drawn]
    last = np.take_along_axis(shown, np.isfinite(shown).sum(axis=-1, keepdims=True) - 1, -1)[..., 0]
    hours = [
        {
            "when": f"{clock(time)}, {(time - times[0]) // HOUR:+d} h",
            "outcomes": told,
            "areas": [frame.shape(areas[:, row, level]) for level in range(areas.shape[-1])],
            "adrift": frame.dots(shown[..., row][state[..., row] == ADRIFT]),
            "stranded": frame.dots(last[state[..., row] == STRANDED]),
            "left": frame.dots(last[state[..., row] == LEFT]),
        }
        for row, (time, told) in enumerate(zip(times, outcomes(tracks), strict=True))
    ]
    starts = [
        {"pixel": frame.pixels(place), "position": position(place.imag, wrapped(place.real))}
        for place in places[:, 0, 0]
    ]
    scale_km = _round_step(WIDTH / 4 / frame.pixels_per_km)
    folder = files(__package__)
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        (folder / "map.html").read_text("utf-8")
    )
    return template.render(
        about=tracks.attrs,
        started=clock(times[0]),
        backwards=times[1] < times[0],
        issued=clock(np.datetime64(tracks.attrs["issue_time"].removesuffix("Z"))),
        size=(WIDTH, HEIGHT),
        coverage=frame.within(_coverage(mesh)),
        land=frame.within(land),
        graticule=_graticule(frame),
        scale=(f"{scale_km:g} km", scale_km * frame.pixels_per_km),
        paths="".join(map(frame.line, shown.reshape(-1, times.size))),
        starts=starts,
        hours=hours,
        script=(folder / "map.js").read_text("utf-8"),
    )


def _coverage(mesh: Mesh) -> shapely.Geometry:
    """The covered nodes' squares, joined a row at a time."""
    edges = np.diff(mesh.covered.reshape(mesh.shape).astype(np.int8), axis=1)
    (row, west), (_, east) = np.nonzero(edges > 0), np.nonzero(edges < 0)
    squares = shapely.union_all(shapely.box(west + 0.5, row - 0.5, east + 0.5, row + 0.5))
    step, origin = ([value.real, value.imag] for value in (mesh.step, mesh.origin))
    return shapely.transform(squares, lambda nodes: origin + nodes * step)


def _graticule(frame: _Frame) -> dict[str, list[tuple[Numbers, str]]]:
    """The pixel and the label of each meridian and parallel."""
    west, south, east, north = frame.bounds

    def ticks(low: float, high: float) -> Numbers:
        step = _round_step((high - low) / 4)
        return step * np.arange(np.ceil(low / step), high / step)

    def label(degrees: float, sides: str) -> str:
        return f"{abs(round(degrees, 4)):g}°{sides[int(degrees < 0)]}"

    return {
        "lon": [(frame.pixels(x + 0j).real, label(wrapped(x), "EW")) for x in ticks(west, east)],
        "lat": [
            (frame.pixels(np.complex128(1j * y)).imag, label(y, "NS")) for y in ticks(south, north)
        ],
    }


def _round_step(most: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is no more than this."""
    power = 10 ** np.floor(np.log10(most))
    return float(max(k * power for k in (1, 2, 5) if k * power <= most))
