"""The gate on forecasts, and the alerts of trouble that used to pass in silence."""

import json

import numpy as np
import pytest
import xarray as xr
from regions import at, cli, exported, snapshot_of

from currentcast.forecast.inputs import ForecastInputs
from currentcast.forecast.issuing import BASES
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.store.catalogue import FORECAST


def open_alerts(region, time):
    told = json.loads(cli("status", region, "--json", "--at", time, code=None).printed)
    return {f"{a['kind']} {a['subject']}".strip(): a["message"] for a in told["alerts"]}


def with_a_hole(issued):
    issued["u"].loc["hybrid"][0, 40] = np.nan


def too_fast(issued):
    issued["v"].loc["hybrid"][0, 40] = 7


def claiming_radar(issued):
    issued["basis"][:] = BASES.index("radar_alone")


def claiming_wind(issued):
    issued["basis"][:] = BASES.index("wind_and_tides")


@pytest.mark.parametrize(
    ("spoil", "time", "cause"),
    [
        (with_a_hole, at(12), "lacks"),
        (too_fast, at(12), "impossible speed of 7.0 m/s"),
        (claiming_radar, at(13), "claims the radar"),
        (claiming_wind, at(16), "claims wind"),
    ],
)
def test_a_bad_forecast_is_kept_but_not_published(region, monkeypatch, spoil, time, cause):
    forecast, address = ForecastInputs.forecast, region.parent / "store/latest/forecast.nc"

    def spoiled(*arguments):
        spoil(issued := forecast(*arguments))
        return issued

    before = address.read_bytes()
    monkeypatch.setattr(ForecastInputs, "forecast", spoiled)
    assert "refused" in cli("forecast", region, "--at", time).output
    assert address.read_bytes() == before
    assert cause in open_alerts(region, time)["forecast-refused"]
    assert len(snapshot_of(region).entries(FORECAST)) == 2
    assert exported(region, "forecast")["time"].min() == np.datetime64(at(12))


def test_runs_that_have_become_short_are_a_fallback(sea, region):
    write_region(sea, region.parent, start=at(12), end=at(14), totals=True)
    for file in sorted(region.parent.glob("wind/*.nc"))[-4:]:
        xr.load_dataset(file).isel(time=slice(19)).to_netcdf(file, engine="scipy")
    cli("ingest", region)
    for command in ("forecast", "monitor"):
        cli(command, region, "--at", at(13, 23))
    assert "wind for 31 h, where 72 h" in open_alerts(region, at(13, 23))["forecast-fallback"]
    cli("acknowledge", region, "forecast")
    cli("monitor", region, "--at", at(13, 23))
    assert open_alerts(region, at(13, 23)) == {}


@pytest.mark.parametrize("ending", ["undone", "acknowledged"])
def test_settings_that_throw_away_half_the_vectors_are_told(region, ending):
    totals, settings = exported(region, "totals"), region.read_text()
    limit = np.quantile(np.hypot(totals["u"], totals["v"]), 0.44)
    region.write_text(f"{settings}[radar.qc.totals]\nspeed_fail = {limit}\n")
    assert "throw away 56% of the vectors" in cli("ingest", region).output
    assert "by the speed test" in open_alerts(region, at(11, 23))["qc-rejecting"]
    if ending == "undone":
        region.write_text(settings)
        cli("ingest", region)
    else:
        cli("acknowledge", region, "qc")
    assert "qc-rejecting" not in open_alerts(region, at(11, 23))


@pytest.mark.parametrize("ending", ["excluded", "acknowledged"])
def test_a_dead_site_is_never_resolved(tmp_path, ending):
    sea = simulate(seed=3, days=0.25, start=at(0), cells=10)
    region, site = write_region(sea, tmp_path, roms_days=0, brief=True), sea.sites[0].name
    cli("ingest", region)
    for day in (1, 70):
        cli("monitor", region, "--at", at(day))
        assert f"site-silent {site}" in open_alerts(region, at(day))
    if ending == "excluded":
        region.write_text(f'{region.read_text()}[[radar.qc.exclude]]\nsite = "{site}"\n')
    else:
        cli("acknowledge", region, site)
    for day in (71, 72):
        cli("monitor", region, "--at", at(day))
    changes = exported(region, "alerts").query(f"subject == '{site}'")
    assert list(changes["state"]) == ["firing", "dismissed"]
    assert "Still so" in changes["message"].iloc[-1]
    assert f"site-silent {site}" not in open_alerts(region, at(72))
