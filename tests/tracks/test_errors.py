"""Where the members' error fields come from."""

import numpy as np
import pytest
from issued import lattice

from currentcast.forecast.hours import to_hours, vectors
from currentcast.forecast.inputs import ForecastInputs
from currentcast.forecast.training import train
from currentcast.simulation.sea import simulate
from currentcast.tracks import errors
from currentcast.tracks.ensemble import MEMBERS, Ensemble
from currentcast.tracks.errors import FIELDS, MOVE_KM, ErrorFields, PastErrors, _moves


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


def test_the_errors_are_those_of_combined_where_the_ocean_model_covers_some_cells(monkeypatch):
    monkeypatch.setattr(errors, "MOST_CELLS", 20)
    sea = simulate(seed=0, days=14, cells=30)
    roms = sea.roms()
    roms["u"][:, ::3] = roms["v"][:, ::3] = np.nan
    inputs, model = ForecastInputs(sea.totals, roms=roms), train(sea.totals, None, roms=roms)
    last, leads = int(to_hours(sea.totals["time"].values[-1])), np.arange(1, 25)
    fields = PastErrors(model, inputs, "combined").at(last)
    ours = np.array([fields.at(lead)[FIELDS] for lead in leads])

    def likeness(method):
        issued = inputs.forecast(model, [hour := np.datetime64(int(fields.issues[FIELDS]), "h")])
        measured = vectors(sea.totals.sel(time=hour + leads), "time", "cell")
        forecast = vectors(issued.sel(forecaster=method), "issue_time", "lead", "cell")[0, :24]
        miss = (measured - forecast) / issued[f"radius90_{method}"].values[0, :24]
        sampled = model.trained_cells[errors._thinned(model)[0]]
        seen = np.isfinite(miss[:, sampled])
        return abs(np.corrcoef(miss[:, sampled][seen], ours[:, sampled][seen])[0, 1])

    assert likeness("combined") > max(0.95, likeness("hybrid"))
