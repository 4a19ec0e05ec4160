"""Alerts from end to end, through the commands and a real webhook."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from regions import START, at, cli, exported, mooring, snapshot_of, write_mooring
from webhook import TOKEN, Webhook

from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.store.catalogue import MODELS
from currentcast.store.registry import CURRENTS_REGISTRY
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.inputs import load_model
from currentcast.tasks.train.stage import retraining_due


@pytest.fixture
def hook():
    with Webhook() as server:
        yield server


def decisions(region):
    snapshot = snapshot_of(region)
    return list(snapshot.entries(CURRENTS_REGISTRY.decisions).values())


def errors(region, current, day):
    cli("forecast", region, "--at", at(day))
    issued = exported(region, "forecast")
    truth = current[24 * day + 1 : 24 * day + 73]
    return np.sqrt(np.mean(np.abs(issued["u"] + 1j * issued["v"] - truth) ** 2))


def test_a_lasting_change_is_alerted_once_mended_by_retraining_and_resolved_once(tmp_path, hook):
    times, current, wind = mooring(100)
    current[24 * 64 :] *= -1j
    region = write_mooring(tmp_path, times, current, wind, extra=hook.settings)
    cli("ingest", region)
    cli("train", region, "--at", at(60))
    fired = None
    for day in range(60, 95):
        cli("monitor", region, "--at", at(day))
        if hook.about("skill-drift") and not fired:
            fired, broken = day, errors(region, current, day)
        if len(hook.about("skill-drift")) == 2:
            break
        if retraining_due(StageContext.of(region, pd.Timestamp(at(day)))):
            cli("train", region, "--at", at(day))

    assert 64 < fired <= 71
    firing, resolved = hook.about("skill-drift")
    assert "firing" in firing["title"] and "resolved" in resolved["title"]
    assert "since 2024-03-05" in firing["message"] and "Likely cause" in firing["message"]
    assert any(
        d.action == "promoted" and d.time > np.datetime64(at(fired)) for d in decisions(region)
    )
    assert errors(region, current, day) < 0.7 * broken
    for later in range(day, 99):
        cli("monitor", region, "--at", at(later))
    assert len(hook.about("skill-drift")) == 2
    log = exported(region, "alerts").query("kind == 'skill-drift'")
    assert list(log.columns[:3]) == ["time", "kind", "state"]
    assert list(log["state"]) == ["firing", "resolved"]
    assert log["time"].iloc[0] == START + pd.Timedelta(days=fired)


@pytest.mark.parametrize("scale", [0.2, 3])
def test_a_calm_or_a_storm_is_not_drift(tmp_path, scale):
    times, current, wind = mooring(72, seed=1, spell=(62, 68, scale))
    region = write_mooring(tmp_path, times, current, wind)
    cli("ingest", region)
    cli("train", region, "--at", at(58))
    for day in range(60, 72):
        cli("monitor", region, "--at", at(day))
    assert "skill-drift" not in set(exported(region, "alerts")["kind"])


@pytest.mark.parametrize(
    "fault", [lambda w: 1j * w.conj(), lambda w: -w], ids=["swapped", "reversed"]
)
def test_a_wrong_wind_is_named_as_the_cause(tmp_path, fault):
    times, current, wind = mooring(70, seed=2)
    wind[24 * 62 :] = fault(wind[24 * 62 :])
    region = write_mooring(tmp_path, times, current, wind)
    cli("ingest", region)
    cli("train", region, "--at", at(58))
    for day in range(60, 70):
        cli("monitor", region, "--at", at(day))
    (message,) = exported(region, "alerts").query("kind == 'skill-drift'")["message"]
    assert "the wind is wrong" in message


def test_a_challenger_trained_on_corrupted_data_is_refused(tmp_path):
    times, current, wind = mooring(70)
    spoiled = slice(24 * 30, 24 * 64)
    current[spoiled] = -current[spoiled]
    region = write_mooring(tmp_path, times, current, wind)
    cli("ingest", region)
    cli("train", region, "--at", at(29))
    assert "refused" in cli("train", region, "--at", at(69, 23)).output
    first, second = decisions(region)
    assert (first.action, second.action) == ("promoted", "refused")
    assert "against the champion's" in second.reason
    assert first.model in cli("forecast", region, "--at", at(69, 23)).output


def test_a_failed_delivery_is_retried_in_order_and_none_is_repeated(tmp_path, hook):
    times, current, _ = mooring(12)
    current[24 * 8 : 24 * 10] = np.nan
    region = write_mooring(tmp_path, times, current, extra=hook.settings)
    cli("ingest", region)
    hook.status = 503
    said = (
        cli("monitor", region, "--at", at(9)).output + cli("monitor", region, "--at", at(11)).output
    )
    assert not hook.messages and "tries again" in said
    hook.status = 200
    for _ in range(2):
        said += cli("monitor", region, "--at", at(11)).output
    assert [m["title"].split()[0] for m in hook.about("radar-silent")] == ["[firing]", "[resolved]"]
    stored = b"".join(p.read_bytes() for p in Path(tmp_path, "store").rglob("*") if p.is_file())
    assert TOKEN not in said and TOKEN.encode() not in stored


def test_a_bearing_error_names_its_site_and_bars_its_hours_until_acknowledged(tmp_path, hook):
    sea = simulate(seed=3, days=12, start=at(0), cells=30, bearing_error=(1, 20, at(8)))
    site, region = sea.sites[1].name, write_region(sea, tmp_path, roms_days=0, brief=True)
    region.write_text(region.read_text() + hook.settings)
    cli("ingest", region)
    cli("monitor", region, "--at", at(8))
    assert not hook.about("site-bearing")
    cli("monitor", region, "--at", at(11))
    (message,) = hook.about("site-bearing")
    assert site in message["title"] and "left out of training" in message["message"]

    def learned_until():
        cli("train", region, "--at", at(11, 23))
        store = StageContext.of(region).outputs
        models = store.snapshot().entries(MODELS).values()
        return max(load_model(store, model).summary.end for model in models)

    assert learned_until() < np.datetime64(at(8))
    cli("acknowledge", region, site.lower())
    cli("monitor", region, "--at", at(11, 23))
    assert "resolved" in hook.about("site-bearing")[-1]["title"]
    assert learned_until() > np.datetime64(at(11))
