"""`forcing.nc` and the ensemble, from the files of a region to what is handed over."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from regions import at, cli, mooring, write_mooring
from whirl import GAP, ISSUE, ISSUE_HOUR, WIND, current, make_region

PAST = np.arange(ISSUE_HOUR - 48, ISSUE_HOUR + 1)


def export(region, product, *options):
    cli("export", region, product, "--to", target := region.with_name(f"{product}.nc"), *options)
    return xr.load_dataset(target)


def misses(forcing):
    """Of the past hours, from the true current."""
    truth = current(PAST[:, None, None], forcing.lat.values[:, None], forcing.lon.values)
    return abs((forcing.u + 1j * forcing.v).values[:49] - truth).reshape(49, -1)


def test_the_forcing_is_the_measured_past_and_then_the_forecast(region):
    forcing, forecast = (
        xr.load_dataset(region.parent / f"store/latest/{name}.nc")
        for name in ("forcing", "forecast")
    )
    hours = pd.date_range(ISSUE - pd.Timedelta("48h"), periods=121, freq="h")
    assert (forcing.time == hours).all()
    assert forcing[["u", "v", "u10", "v10"]].to_array().notnull().all()
    xr.testing.assert_equal(forcing.u[49:].variable, forecast.u.variable)
    expected = np.zeros((121, 225))
    expected[GAP[0].start - PAST[0] : GAP[0].stop - PAST[0], GAP[1]], expected[49:] = 1, 2
    np.testing.assert_array_equal(forcing.status.values.reshape(121, -1), expected)
    assert forcing.status.flag_meanings == "measured filled forecast"
    assert misses(forcing)[expected[:49] == 0].max() < 1e-4
    assert misses(forcing).max() < 0.02
    np.testing.assert_allclose(forcing.u10[:49, 3, 9], WIND.real[PAST], atol=1e-3)
    assert forcing.wind_status.values.tolist() == [0] * 49 + [2] * 72
    xr.testing.assert_identical(export(region, "forcing", "--issue", ISSUE), forcing)


def test_nothing_after_the_issue_changes_the_forcing_or_the_members(region, tmp_path):
    cut_short = make_region(tmp_path, hours=ISSUE_HOUR + 1)
    for product, *options in (["forcing"], ["ensemble", "--members", 6]):
        xr.testing.assert_allclose(*(export(r, product, *options) for r in (region, cut_short)))


def test_a_long_outage_leaves_no_gap_and_no_wind_is_invented(tmp_path):
    region = make_region(tmp_path, outage=slice(ISSUE_HOUR - 40, None), wind=False)
    forcing = export(region, "forcing")
    assert "u10" not in forcing and forcing.u.notnull().all()
    assert (forcing.status[:8] == 0).all() and (forcing.status[8:] > 0).all()
    assert (forcing.status[40:] == 2).all()
    assert misses(forcing).max() < 0.15
    track = ["track", region, "--from", "45.45,13.25", "--start", ISSUE, "--hours", 3]
    track += ["--to", tmp_path / "paths.csv"]
    assert "the radar was down" in cli(*track).output
    assert "windage needs wind" in cli(*track, "--windage", 0.02, code=1).output


@pytest.mark.parametrize("members", [7, 150])
def test_members_are_distinct_and_coherent_and_their_mean_is_the_forcing(region, members):
    ensemble = export(region, "ensemble", "--members", members)
    assert ensemble.u.dims == ("realization", "time", "lat", "lon")
    departures = (ensemble.u - export(region, "forcing").u).values
    assert abs(departures.mean(axis=0)).max() < 1e-3
    ahead = departures[:, 49:]
    assert len(np.unique(ahead.reshape(members, -1), axis=0)) == members
    for one, other in ((ahead[:, 1:], ahead[:, :-1]), (ahead[..., 1:], ahead[..., :-1])):
        assert np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.8
    assert departures[:, :49].std() < 0.5 * ahead[:, 24:].std()


def test_the_shortest_record_that_trains_gives_an_ensemble(tmp_path):
    region = write_mooring(tmp_path, *mooring(3)[:2])
    for command in ("ingest", "train", "forecast"):
        cli(command, region, "--at", at(2, 1))
    ensemble, forecast = (
        export(region, "ensemble").isel(time=slice(49, None)),
        export(region, "forecast"),
    )
    apart = np.hypot(ensemble.u - forecast.u, ensemble.v - forecast.v) / forecast.radius90
    assert 0.8 < apart.quantile(0.9) < 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ensemble", "--to", "e.nc", "--members", 10**6], "2 to 1000"),
        (["ensemble", "--to", "e.csv"], "must end in one of .nc, .zarr"),
        (["forcing", "--to", "f.nc", "--members", 5], "--members is for"),
        (["forcing", "--to", "f.nc", "--issue", at(3)], "no forecast for that time"),
        (["forcings", "--to", "f.nc"], "forcing, ensemble"),
    ],
)
def test_a_wrong_export_names_its_cause(region, arguments, cause):
    assert cause in cli("export", region, *arguments, code=1).output
