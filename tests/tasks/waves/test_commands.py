import json
import shutil
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import currentcast
from currentcast.cli import app
from currentcast.core.errors import InputError, NotEnoughData
from currentcast.flows import waves as flows
from currentcast.moment import Moment
from currentcast.pipeline.wave_models import champion_of, load_model, training_due
from currentcast.pipeline.wave_records import load_records
from currentcast.simulation.waves import write_wave_region
from currentcast.tasks import waves as tasks
from currentcast.waves.orca.inputs import Recipe
from currentcast.waves.records import Records, before
from currentcast.waves.training import train

END = datetime(2024, 1, 30, 23)


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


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
def flow(monkeypatch):
    """The flow's own logic, with no Prefect server."""
    for name in ("ingest_waves", "train_waves", "estimate_waves", "monitor", "site"):
        monkeypatch.setattr(flows, name, getattr(flows, name).fn)
    return flows.waves.fn.__wrapped__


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
    assert list(table) == ["time", "lat", "lon", "hs", "method", "source"]
    assert set(table["source"]) == {"buoy_measurements"}
    end = np.datetime64("2024-01-10T06")
    buoys = sea.buoys.assign(hs=sea.buoys["hs"].round(2))
    model = train(Records(before(buoys, end), before(sea.model, end)), Recipe(steps=0))
    expected = model.estimate(buoys, method="kriging").sel(
        time=slice("2024-01-20T03", "2024-01-22T00")
    )
    np.testing.assert_allclose(table["hs"], expected["hs"].values.ravel(), atol=2e-3)
    assert champion_of(Moment.of(region, END))["end"] == "2024-01-10T05"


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
    records = load_records(Moment.of(region, None), np.datetime64("2025"))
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
    assert len(Moment.of(region, END).outputs.snapshot().entries("wave-models")) == 1


def test_the_flow_estimates_and_alerts_even_if_training_fails(region, flow, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(tasks, "train_model", fail)
    with pytest.raises(MemoryError):
        flow(str(region), datetime(2024, 3, 15))
    assert published(region).sizes["time"] > 700
    assert "waves-stale" in currentcast.open_product(region.parent / "store", "alerts")["kind"]


def test_training_is_due_with_age_or_a_new_buoy_but_not_after_a_rollback(region):
    assert not training_due(Moment.of(region, END))
    assert training_due(Moment.of(region, datetime(2024, 2, 10)))
    text = "time,lat,lon,hs\n2024-01-30T00:00,55.1,2.1,1\n"
    (region.parent / "buoys/new.txt").write_text(text)
    run("ingest", region)
    assert training_due(Moment.of(region, END))
    first = champion_of(Moment.of(region, END))
    run("waves", "train", region, "--train-end", "2024-01-04")
    run("models", region, "rollback")
    assert champion_of(Moment.of(region, None)) == first
    assert not training_due(Moment.of(region, None))


def test_orca_falls_back_to_the_best_baseline_without_pytorch(region, monkeypatch):
    moment = Moment.of(region, END)
    champion = champion_of(moment)
    model = replace(load_model(moment.outputs, champion), orca_weights=b"trained elsewhere")
    monkeypatch.setattr(tasks, "champion_of", lambda _: champion | {"method": "orca"})
    monkeypatch.setattr(tasks, "load_model", lambda *_: model)
    monkeypatch.setattr("currentcast.waves.model.orca_installed", lambda: False)
    run("waves", "estimate", region, "--from", "2024-01-30")
    assert published(region).attrs["method"] == champion["baseline"]


def test_a_model_alone_is_labelled(sea, tmp_path):
    region = write(sea, tmp_path, without=("buoys", "stations"))
    assert "model output only" in run("waves", "train", region)
    assert "model output only" in run("waves", "estimate", region)
    assert published(region).attrs["model_only"] == 1
    run("export", region, "waves", "--to", tmp_path / "waves.csv")
    assert set(pd.read_csv(tmp_path / "waves.csv")["source"]) == {"model_output_only"}
    result = json.loads(run("waves", "evaluate", region, "--json"))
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
    with pytest.raises(NotEnoughData, match="no buoy has a wave height before 2020"):
        run("waves", "train", region, "--train-end", "2020-01-01")
    with pytest.raises(NotEnoughData, match="in that period"):
        run("waves", "estimate", region, "--from", "2025-01-01")
    with pytest.raises(InputError, match="this model has nearest"):
        run("waves", "estimate", region, "--method", "orca")
    unplaced = write(sea, tmp_path / "unplaced", without=("stations",))
    with pytest.raises(NotEnoughData, match="waves train"):
        run("waves", "estimate", unplaced)
    assert (
        "'SIM01' has no position" in tasks.ingest_waves.fn(unplaced)[0].problems["buoys/SIM01.txt"]
    )


def test_the_demo_runs_to_a_labelled_map_and_spares_other_folders(tmp_path):
    said = run("waves", "demo", tmp_path / "demo", "--steps", 0)
    assert "buoys withheld in turn (simulated)" in said
    assert "SIM01" in (tmp_path / "demo/store/site/waves.html").read_text()
    with pytest.raises(InputError, match="something other than this demo"):
        run("waves", "demo", tmp_path)
