"""Where the members' error fields come from, on a sea that is wide enough to move them."""

import numpy as np
import pytest
from issued import lattice

from currentcast.tracks.ensemble import MEMBERS, Ensemble
from currentcast.tracks.errors import FIELDS, MOVE_KM, ErrorFields, _moves


def fields_on(lat, lon, shapes):
    far, sources = _moves(lat, lon)
    issues = 20 * np.arange(FIELDS).repeat(2)
    return ErrorFields(issues, shapes.reshape(1, -1).astype(np.complex64), sources, far)


def test_each_field_is_used_in_place_and_moved_aside_in_all_directions():
    lat, lon = lattice(71, 71, 0, 0)
    km = 111.2 * (lon + 1j * lat)
    fields = fields_on(lat, lon, np.tile(km, FIELDS)).at(1)  # each value tells where it was
    steps = (fields - km)[:, lat.size // 2]
    np.testing.assert_allclose(abs(steps[::2]), 0, atol=1e-3)
    np.testing.assert_allclose(abs(steps[1::2]), MOVE_KM, atol=2)
    assert abs(steps[1::2].mean()) < 0.1 * MOVE_KM


@pytest.mark.parametrize(("side", "degrees"), [(1, 30), (71, 0)], ids=["mooring", "grid"])
def test_only_fields_that_cannot_be_moved_are_turned(side, degrees):
    lat, lon = lattice(side, side, 0, 0)
    ensemble = Ensemble.of(fields_on(lat, lon, np.ones(FIELDS * lat.size)))
    members = ensemble.ahead(1, np.full(lat.size, 0.5j, "c8"), np.full(lat.size, 0.1, "f4"))
    departures = members[:, 0] - 0.5j
    assert departures.size == MEMBERS and abs(departures.mean()) < 1e-6
    np.testing.assert_allclose(abs(departures), 0.1, rtol=1e-5)
    np.testing.assert_allclose(abs(np.angle(departures**2, deg=True)) / 2, degrees, atol=1e-3)
