"""A replay of the past sees only what was known then, and agrees with what was issued."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from regions import at, cli, exported, listing, mooring, snapshot_of, write_mooring

import currentcast
from currentcast.flows.cycle import days_of_cycles
from currentcast.forecast.methods import METHODS
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.store.catalogue import FORECAST, MODELS
from currentcast.store.compaction import compact
from currentcast.store.sweep import GRACE_HOURS, sweep
from currentcast.tasks.forecast.stage import forecast
from currentcast.tasks.shared.context import StageContext

FIELDS = ["u", "v", "radius90"]


def forecast_at(region, time):
    for command in (["ingest"], ["fill"], ["train", "--at", time], ["forecast", "--at", time]):
        cli(command[0], region, *command[1:])
    return currentcast.open_product(region.parent / "store", "forecast")[FIELDS].load().drop_attrs()


def test_nothing_after_the_issue_time_changes_a_forecast_from_radials(tmp_path):
    issued = []
    for seed in (0, 1):
        folder = tmp_path / str(seed)
        past = simulate(seed=0, days=6, start=at(0), cells=20)
        region = write_region(past, folder, end=at(4, 7), brief=True)
        future = simulate(
            seed=seed, days=6, start=at(0), cells=20, turn_currents=(90 * seed, at(0))
        )
        write_region(future, folder, start=at(4, 7), brief=True)
        issued.append(forecast_at(region, at(4, 6)))
    first, second = (exported(tmp_path / name / "region.toml", "totals") for name in "01")
    assert not first.equals(second)
    assert np.isfinite(issued[0]["u"].sel(forecaster=["hybrid", "som"])).all()
    xr.testing.assert_identical(*issued)


def test_later_hours_do_not_change_the_checks_of_a_mooring(tmp_path):
    times, current, _ = mooring(30)
    current[24 * 25] += 0.35  # a spike if the next hours fall back, a front if they do not
    issued = []
    for step in (0, 0.35):
        changed = current + step * (np.arange(current.size) > 24 * 25)
        issued.append(forecast_at(write_mooring(tmp_path / str(step), times, changed), at(25)))
    xr.testing.assert_identical(*issued)


def test_hindcast_and_forecast_give_the_same_numbers(tmp_path):
    sea = simulate(seed=5, days=30, start=at(0), cells=20)
    region = write_region(sea, tmp_path, totals=True, roms_days=10)
    cli("hindcast", region, "--train-end", at(24), "--to", tmp_path / "hindcast.nc")
    cli("train", region, "--at", at(23, 23))
    cli("forecast", region, "--at", at(26, 6))
    issued = currentcast.open_product(tmp_path / "store", "forecast")
    hindcast = xr.load_dataset(tmp_path / "hindcast.nc", decode_timedelta=False)
    assert hindcast["u"].dims == ("forecaster", "issue_time", "lead", "cell")
    assert set(hindcast["forecaster"].values) == {
        *("hybrid", "som", "eof-ar", "tidal-persistence", "persistence", "climatology"),
        *("roms", "combined"),
    }
    same = hindcast.sel(issue_time=issued["issue_time"], forecaster=issued["forecaster"])
    for name in FIELDS:
        np.testing.assert_allclose(same[name], issued[name], atol=2**-11 + 1e-5)  # as it is kept


def test_a_backfill_retrains_and_keeps_its_results_apart(tmp_path):
    times, current, wind = mooring(50)
    current[24 * 44 : 24 * 45] = np.nan
    settings = '[alerts]\nurls = ["${NOT_SET}"]\n'
    region = write_mooring(tmp_path, times, current, wind, extra=settings)
    said = cli("backfill", region, "--from", at(38), "--to", at(47), "--every", 12).output
    assert "19 cycles" in said and "url 1" not in said
    alerts = exported(region, "alerts", "--replay").query("kind == 'radar-silent'")
    assert list(alerts["time"]) == [pd.Timestamp(at(44, 12)), pd.Timestamp(at(45))]
    assert exported(region, "alerts").empty and not exported(region, "scores", "--replay").empty
    assert "no model yet" in cli("models", region).output
    replay = StageContext.of(region, replay=True).outputs.snapshot()
    models = replay.entries(MODELS)
    assert len(models) > 1
    assert all(models[e.model].end <= key for key, e in replay.entries(FORECAST).items())


@pytest.fixture
def issued(tmp_path):
    times, current, wind = mooring(40)
    region = write_mooring(tmp_path, times, current, wind)
    forecast_at(region, at(30))
    return region, times, current, wind


def test_a_forecast_is_recomputed_after_its_inputs_were_corrected_and_swept(tmp_path, issued):
    region, times, current, wind = issued
    write_mooring(tmp_path, times, current + 0.05, -wind)
    cli("ingest", region)
    cli("fill", region)
    store = StageContext.of(region).inputs
    compact(store, np.datetime64("2025-01-01"))
    removed = [sweep(store, time.time() + n * GRACE_HOURS * 3601) for n in (0, 1)]
    assert removed[1] > 0
    said = cli("audit", region, "--issue", at(30)).output
    assert "reproduced" in said and "totals 2024-01-30" in said and "wind 2024-01-30" in said


def test_an_audit_notices_a_forecast_that_differs(issued, monkeypatch):
    changed = METHODS | {"hybrid": METHODS["persistence"]}
    monkeypatch.setattr("currentcast.forecast.issuing.METHODS", changed)
    assert "DIFFERS" in cli("audit", issued[0], code=1).output


def test_every_stage_run_again_writes_nothing(tmp_path, issued):
    def stages():
        for command in ("ingest", "fill", "train", "forecast", "verify", "monitor"):
            cli(command, issued[0], "--at", at(34))
        return listing(tmp_path / "store")

    assert stages() == stages()


def test_scores_are_those_of_the_issued_forecast_against_measured_hours(tmp_path):
    times, current, _ = mooring(40)
    current[24 * 31 : 24 * 31 + 9] = np.nan
    region = write_mooring(tmp_path, times, current)
    hybrid = forecast_at(region, at(30)).sel(forecaster="hybrid").squeeze()
    cli("verify", region, "--at", at(39))
    sums = currentcast.open_product(tmp_path / "store", "scores")["by_lead"]
    sums = sums.sel(filter="unfiltered", sample="all", forecaster="hybrid").sum("lead")
    error = hybrid["u"].values + 1j * hybrid["v"].values - current[24 * 30 + 1 :][:72]
    assert sums.sel(stat="n") == 63
    assert float(sums.sel(stat="error2")) == pytest.approx(np.nansum(abs(error) ** 2), rel=2e-3)


def test_a_past_period_leaves_alone_every_forecast_that_was_issued_live(issued):
    context = StageContext.of(issued[0], pd.Timestamp(at(31, 6)))
    forecast(replace(context, live=True))
    live = snapshot_of(issued[0]).get(FORECAST, context.at)
    for day in days_of_cycles(context.as_of(np.datetime64(at(31, 18))), np.datetime64(at(31)), 6):
        forecast(day)
    stored = snapshot_of(issued[0]).entries(FORECAST, np.datetime64(at(31)))
    assert [entry.live for entry in stored.values()] == [False, True, False, False]
    assert stored[context.at] == live
