import json
import re
import shutil
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from regions import cli, exported, snapshot_of

import currentcast
from currentcast.flows.stages import housekeeping
from currentcast.flows.waves import waves
from currentcast.simulation.waves import write_wave_region
from currentcast.store.catalogue import BUOYS, WAVE_MODELS, WAVES
from currentcast.store.registry import WAVES_REGISTRY
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.waves.ingest import ingest_waves
from currentcast.tasks.waves.records import load_records
from currentcast.tasks.waves.train import load_model, training_due
from currentcast.waves.orca.inputs import Recipe
from currentcast.waves.records import Records, before
from currentcast.waves.training import train

END = datetime(2024, 1, 30, 23)


def run(*words):
    return cli(*words).output


def write(sea, folder, *, without=()):
    region = write_wave_region(sea, folder)
    lines = [line for line in region.read_text().splitlines() if not line.startswith(without)]
    region.write_text("\n".join([*lines, "steps = 0\n"]))
    return region


def published(region):
    return currentcast.open_product(region.parent / "store", "waves").load()


@pytest.fixture(scope="module")
def trained(sea, tmp_path_factory):
    region = write(sea, tmp_path_factory.mktemp("waves"))
    run("waves", "train", region, "--train-end", "2024-01-10T06:00", "--at", END)
    return region


@pytest.fixture
def region(trained, tmp_path):
    return shutil.copytree(trained.parent, tmp_path / "copy") / "region.toml"


@pytest.fixture
def flow(serverless):
    return serverless(waves)


def champion_of(context):
    return WAVES_REGISTRY.champion(context.outputs.snapshot(), context.at)


def test_files_to_export_equals_the_library_on_the_training_period_alone(region, sea, tmp_path):
    run(
        "waves",
        "estimate",
        region,
        "--from",
        "2024-01-20T03",
        "--to",
        "2024-01-22",
        "--method",
        "kriging",
    )
    run("export", region, "waves", "--to", tmp_path / "waves.csv")
    table = pd.read_csv(tmp_path / "waves.csv")
    assert list(table) == ["time", "lat", "lon", "hs", "method", "source", "hs_low", "hs_high"]
    assert set(table["source"]) == {"buoy_measurements"}
    end = np.datetime64("2024-01-10T06")
    buoys = sea.buoys.assign(hs=sea.buoys["hs"].round(2))
    model = train(Records(before(buoys, end), before(sea.model, end)), Recipe(steps=0))
    expected = model.estimate(buoys, method="kriging").sel(
        time=slice("2024-01-20T03", "2024-01-22T00")
    )
    for name in ("hs", "hs_low", "hs_high"):
        np.testing.assert_allclose(table[name], expected[name].values.ravel(), atol=8e-3)
    assert str(champion_of(StageContext.of(region, END)).end) == "2024-01-10T05"


def test_part_of_a_day_keeps_the_rest_and_a_repeat_writes_nothing(region):
    run("waves", "estimate", region, "--from", "2024-01-30", "--method", "ridge")
    again = "waves", "estimate", region, "--from", "2024-01-30T20", "--method", "nearest"
    run(*again)
    method = published(region)["method"]
    names = np.array(method.attrs["flag_meanings"].split())[method]
    assert names.tolist() == ["ridge"] * 20 + ["nearest"] * 4
    files = sorted((region.parent / "store").rglob("*"))
    run(*again)
    assert sorted((region.parent / "store").rglob("*")) == files


def test_rotated_files_lose_nothing_and_a_correction_wins(region, sea):
    (region.parent / "model.nc").unlink()
    shutil.rmtree(region.parent / "buoys")
    (region.parent / "buoys").mkdir()
    text = "#YY MM DD hh mm WVHT\n2024 01 30 22 50 1.77\n2024 01 30 23 50 1.88\n"
    (region.parent / "buoys/sim02.txt").write_text(text)
    run("ingest", region)
    records = load_records(StageContext.of(region), np.datetime64("2025"))
    assert records.model.sizes == sea.model.sizes
    assert records.hs[-2:, 1] == pytest.approx([1.77, 1.88])
    assert np.isfinite(records.hs).sum() == sea.buoys["hs"].count() + 1


def test_the_flow_alerts_on_a_silent_buoy_and_a_stale_estimate(sea, tmp_path, flow):
    alive = (sea.buoys["station"] != "SIM03") | (sea.buoys["time"] < np.datetime64("2024-01-30"))
    region = write(replace(sea, buoys=sea.buoys.where(alive)), tmp_path)
    flow(str(region), END)
    assert published(region)["time"][-1] == np.datetime64(END)
    assert "SIM03" in (tmp_path / "store/site/waves.html").read_text()
    flow(str(region), datetime(2024, 1, 31, 12))
    alerts = currentcast.open_product(tmp_path / "store", "alerts").to_dataframe()
    assert alerts[["kind", "subject"]].values.tolist()[:2] == [
        ["buoy-silent", "SIM03"],
        ["waves-stale", ""],
    ]
    assert len(StageContext.of(region, END).outputs.snapshot().entries(WAVE_MODELS)) == 1


def test_the_flow_estimates_and_alerts_even_if_training_fails(region, flow, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    monkeypatch.setattr("currentcast.tasks.waves.train.train", fail)
    with pytest.raises(MemoryError):
        flow(str(region), datetime(2024, 3, 15))
    assert published(region).sizes["time"] > 700
    assert "waves-stale" in currentcast.open_product(region.parent / "store", "alerts")["kind"]


def test_training_is_due_with_age_or_a_new_buoy_but_not_after_a_rollback(region):
    assert not training_due(StageContext.of(region, END))
    assert training_due(StageContext.of(region, datetime(2024, 2, 10)))
    text = "time,lat,lon,hs\n2024-01-30T00:00,55.1,2.1,1\n"
    (region.parent / "buoys/new.txt").write_text(text)
    run("ingest", region)
    assert training_due(StageContext.of(region, END))
    first = champion_of(StageContext.of(region, END))
    run("waves", "train", region, "--train-end", "2024-01-04")
    run("models", region, "rollback")
    assert champion_of(StageContext.of(region)) == first
    assert not training_due(StageContext.of(region))


def test_orca_falls_back_to_the_best_baseline_without_pytorch(region, monkeypatch):
    context = StageContext.of(region, END)
    champion = champion_of(context)
    model = replace(load_model(context.outputs, champion), orca_weights=b"trained elsewhere")
    context.outputs.transact(
        lambda tx: tx.put(WAVE_MODELS, champion.id, champion.but(method="orca"))
    )
    monkeypatch.setattr("currentcast.tasks.waves.estimate.load_model", lambda *_: model)
    monkeypatch.setattr("currentcast.waves.model.orca_installed", lambda: False)
    run("waves", "estimate", region, "--from", "2024-01-30")
    assert published(region).attrs["method"] == champion.baseline


def test_a_model_alone_is_labelled(sea, tmp_path):
    region = write(sea, tmp_path, without=("buoys", "stations"))
    assert "model output only" in run("waves", "train", region)
    assert "model output only" in run("waves", "estimate", region)
    run("export", region, "waves", "--to", tmp_path / "waves.csv")
    assert set(pd.read_csv(tmp_path / "waves.csv")["source"]) == {"model_output_only"}
    result = json.loads(cli("waves", "evaluate", region, "--json").printed)
    assert "model output only" in result["labels"][0]
    assert {"mae", "mse", "rmse"} <= set(result["scores"][0])


def test_buoys_alone_give_a_map_around_them(sea, tmp_path):
    region = write(sea, tmp_path, without=("model",))
    assert "the buoys alone" in run("waves", "train", region)
    run("waves", "estimate", region, "--from", "2024-01-30T23")
    now = published(region).isel(time=0)
    assert now.sizes["point"] > 200
    at_buoy = (now["lat"] == now["buoy_lat"][0]) & (now["lon"] == now["buoy_lon"][0])
    assert now["hs"][at_buoy].item() == pytest.approx(now["buoy_hs"][0].item(), rel=0.2)


def test_mistakes_are_explained(region, sea, tmp_path):
    assert re.search(
        "no buoy has a wave height before 2020",
        cli("waves", "train", region, "--train-end", "2020-01-01", code=1).output,
    )
    assert re.search(
        "in that period", cli("waves", "estimate", region, "--from", "2025-01-01", code=1).output
    )
    assert re.search(
        "this model has nearest",
        cli("waves", "estimate", region, "--method", "orca", code=1).output,
    )
    unplaced = write(sea, tmp_path / "unplaced", without=("stations",))
    assert re.search("waves train", cli("waves", "estimate", unplaced, code=1).output)
    assert "'SIM01' has no position" in cli("ingest", unplaced, code=1).output


def test_the_demo_runs_to_a_labelled_map_and_spares_other_folders(tmp_path):
    said = run("waves", "demo", tmp_path / "demo", "--steps", 0)
    assert "buoys withheld in turn (simulated)" in said
    assert "SIM01" in (tmp_path / "demo/store/site/waves.html").read_text()
    assert re.search(
        "something other than this demo", cli("waves", "demo", tmp_path, code=1).output
    )


def test_a_changed_setting_of_time_withdraws_what_was_read_under_the_old_one(tmp_path):
    rows = "".join(f"01/03/2024 {hour:02d}:00,55,3,{1 + hour / 20}\n" for hour in range(24))
    (tmp_path / "buoy.csv").write_text(f"time,lat,lon,hs\n{rows}")
    region = tmp_path / "region.toml"
    for day_first in ("false", "true"):
        settings = f'[waves]\nbuoys = ["buoy.csv"]\nsteps = 0\nday_first = {day_first}\n'
        region.write_text(f'name = "w"\nstore = "store"\n{settings}')
        run("waves", "train", region)
        run("waves", "estimate", region)
    for product in (BUOYS, WAVES):
        assert list(map(str, snapshot_of(region).entries(product))) == ["2024-03-01"]


def test_housekeeping_finds_a_wave_archive_that_arrives_late(tmp_path, serverless):
    def deliver(day):
        (folder := tmp_path / "in" / day.replace("-", "/")).mkdir(parents=True)
        (folder / "buoy.csv").write_text(f"time,lat,lon,hs\n{day}T00:00,55,3,1\n")

    region = tmp_path / "region.toml"
    region.write_text('name = "w"\nstore = "store"\n[waves]\nbuoys = ["in/**/*.csv"]\n')
    deliver("2024-03-01")
    run("ingest", region)
    deliver("2023-06-01")
    ingest_waves(StageContext.of(region), recent=True)
    assert len(snapshot_of(region).entries(BUOYS)) == 1
    serverless(housekeeping)(str(region))
    assert len(snapshot_of(region).entries(BUOYS)) == 2


def test_each_hour_keeps_its_own_label_when_buoys_replace_the_model(sea, tmp_path):
    region = write(sea, tmp_path, without=("buoys", "stations"))
    run("waves", "train", region)
    run("waves", "estimate", region, "--from", "2024-01-09", "--to", "2024-01-10T11")
    run("waves", "train", write(sea, tmp_path))
    run("waves", "estimate", region, "--from", "2024-01-10T12", "--to", "2024-01-11T23")
    table = exported(region, "waves")
    later = table["time"] >= "2024-01-10T12"
    assert set(table["source"][later]) == {"buoy_measurements"}
    assert set(table["source"][~later]) == {"model_output_only"}
