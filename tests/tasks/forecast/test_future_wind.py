"""Measured wind and model output are no forecast, unless the region says so."""

import pandas as pd
import pytest
import xarray as xr
from regions import at, cli, exported, mooring, snapshot_of, write_mooring, write_table

from currentcast.store.catalogue import MODELS

CUT = 22  # days


def forecast_at_the_cut(folder, later_factor, perfect):
    times, current, wind = mooring(28)
    later = times > pd.Timestamp(at(CUT))
    wind[later] *= later_factor
    roms = '[roms]\nfiles = "roms.csv"\n' + "perfect_forecast = true\n" * perfect
    region = write_mooring(folder, times, current, wind, perfect=perfect, extra=roms)
    write_table(folder / "roms.csv", times, current + 0.01 * wind)
    cli("ingest", region)
    cli("train", region, "--at", at(CUT - 2))
    said = cli("forecast", region, "--at", at(CUT)).output
    return region, said, exported(region, "forecast")


def test_by_default_later_wind_changes_no_forecast_issued_before_it(tmp_path):
    hindcasts, forecasts = [], []
    for name, factor in (("as measured", 1), ("changed", 0.7j)):
        region, said, forecast = forecast_at_the_cut(tmp_path / name, factor, perfect=False)
        file = tmp_path / f"{name}.nc"
        said += cli("hindcast", region, "--train-end", at(CUT - 2), "--to", file).output
        assert "perfect" not in said
        forecasts.append(forecast)
        hindcasts.append(xr.load_dataset(file)[["u", "v", "radius90"]])
    pd.testing.assert_frame_equal(*forecasts)
    xr.testing.assert_equal(*(one.sel(issue_time=slice(at(CUT))) for one in hindcasts))
    assert not hindcasts[0].equals(hindcasts[1])
    assert "reproduced" in cli("audit", region).output


def test_a_perfect_forecast_is_labelled_and_audited_as_it_was_made(tmp_path):
    honest, _, plain = forecast_at_the_cut(tmp_path / "honest", 1, perfect=False)
    region, said, flattered = forecast_at_the_cut(tmp_path / "perfect", 1, perfect=True)
    for source in ("wind", "roms"):
        assert f"the {source} has no reference time, so it stands in for a perfect" in said
    claimed = [snapshot_of(one).latest(MODELS).validation for one in (honest, region)]
    assert claimed[1]["hybrid"] < 0.8 * claimed[0]["hybrid"]
    assert claimed[1]["persistence"] == pytest.approx(claimed[0]["persistence"])
    assert flattered["radius90"].mean() < 0.9 * plain["radius90"].mean()
    region.write_text(region.read_text().replace("= true", "= false"))
    assert "reproduced" in cli("audit", region).output
