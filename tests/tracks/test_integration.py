"""The integrator and the areas, against answers known beforehand."""

import numpy as np
import pytest
from issued import lattice
from whirl import GEOD, exact_end, metres_apart

from currentcast.tracks.areas import Ellipses
from currentcast.tracks.integration import advect
from currentcast.tracks.mesh import Mesh


def tilted(lat, lon):
    km = (np.arange(-20, 21) + 1j * np.arange(-20, 21)[:, None]).ravel() * 2 * np.exp(0.52j)
    return lat + km.imag / 111.2, lon + km.real / 111.2 / np.cos(np.radians(lat))


LAYOUTS = {
    "lattice": (lattice(41, 41, 45.04, 12.79), (45.4, 13.3)),
    "tilted": (tilted(-62.0, -40.0), (-62.0, -40.0)),
    "date line": (lattice(41, 41, -0.36, 179.5), (0.0, 180.01)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(3))
def test_paths_are_the_exact_ones_in_any_linear_field_forwards_and_back(layout, seed):
    (lat, lon), (north, east) = LAYOUTS[layout]
    rng = np.random.default_rng(seed)
    spin, strain, mean, trend = rng.normal(size=(4, 2)) @ [1, 1j] * [1, 0.1, 0.03, 0.002]
    first, hours = rng.uniform(0, 5), int(rng.choice([-1, 1]) * rng.integers(10, 30))

    def velocity(hour, lat, lon):
        place = ((lon - east + 180) % 360 - 180) * np.cos(np.radians(north)) + 1j * (lat - north)
        return 1j * spin.real * place + strain * np.conj(place) + mean + trend * hour

    mesh, start = Mesh.of(lat, lon, np.ones(lat.size, bool)), (north + 0.03, east - 0.05)
    paths = advect(
        lambda hour: velocity(hour, lat, lon)[None].astype(np.complex64),
        *(mesh, mesh.places(*np.array([start]).T), np.zeros(1, int), first, hours),
    )
    end, length = exact_end(velocity, start, first, hours)
    assert mesh.covers(paths.places).all() and paths.hours[-1] == pytest.approx(first + hours)
    assert metres_apart((paths.places[-1, 0].imag, paths.places[-1, 0].real), end) < 1e-4 * length


def test_a_fast_whirl_on_a_fine_grid_keeps_its_radius():
    """At 2 m/s, a turn of 2 km radius takes under two hours, so hourly steps would fail."""
    lat, lon = (axis.ravel() for axis in np.meshgrid(*[np.arange(-15, 16) * 0.002] * 2))
    field = (1e-3j * (111_319 * lon + 110_574j * lat))[None].astype(np.complex64)
    mesh = Mesh.of(lat, lon, np.ones(lat.size, bool))
    end = advect(lambda _: field, mesh, np.array([0.018 + 0j]), np.zeros(1, int), 0, 24).places[-1]
    exact = 0.018 * 111_319 * np.exp(1e-3j * 86_400)
    assert abs(111_319 * end.real + 110_574j * end.imag - exact) < 5  # m, after 173 km


def test_the_coverage_ends_half_way_to_an_empty_cell():
    lat, lon = lattice(5, 5, 45, 13)
    mesh = Mesh.of(lat, lon, np.arange(25) != 12)
    columns = np.array([-0.6, -0.4, 1.4, 1.6, 2.4, 2.6, 4.4, 4.6, 900])
    covered = mesh.covers(mesh.places(np.full(9, lat[12]), 13 + 0.0256 * columns))
    assert covered.tolist() == [False, True, True, False, False, True, True, False, False]


@pytest.mark.parametrize("probability", [0.5, 0.9])
def test_an_area_holds_its_share_of_a_normal_cloud_and_has_the_size_of_its_outline(probability):
    cloud = np.random.default_rng(0).normal(size=(20_000, 2)) @ [0.1, 0.01j] * np.exp(0.7j)
    places, adrift = np.append(13 + 60j + cloud, 20 + 50j), np.arange(20_001) < 20_000
    ellipse = Ellipses.of(places[None], adrift[None])
    assert ellipse.hold(places, probability).mean() == pytest.approx(probability, abs=0.01)
    [outline] = ellipse.outlines(probability)
    km2 = GEOD.polygon_area_perimeter(outline.real, outline.imag)[0] / 1e6
    assert ellipse.area_km2(probability) == pytest.approx([km2], rel=0.005)
