from regions import at, cli, exported, mooring, snapshot_of, write_mooring

from currentcast.store.registry import CURRENTS_REGISTRY


def champion(region):
    return CURRENTS_REGISTRY.champion(snapshot_of(region)).id


def test_a_rollback_holds_until_it_is_lifted(tmp_path):
    times, current, wind = mooring(90)
    current[: 24 * 4] *= -1  # so that the first model is a poor one
    region = write_mooring(tmp_path, times, current, wind)
    cli("ingest", region)
    cli("train", region, "--at", at(3))
    first = champion(region)
    assert "no earlier champion" in cli("models", region, "rollback", code=1).output
    assert "promoted" in cli("train", region, "--at", at(60)).output
    second = champion(region)
    assert "held" in cli("models", region, "rollback").output
    assert "rollback is being held" in cli("train", region, "--at", at(70)).output
    assert champion(region) == first
    cli("models", region, "release")
    assert "promoted" in cli("train", region, "--at", at(80)).output
    assert champion(region) not in (first, second)
    cli("models", region, "promote", second)
    assert champion(region) == second
    assert "no model 'x'" in cli("models", region, "promote", "x", code=1).output


def test_a_failed_retraining_keeps_the_champion_and_raises_an_alert(tmp_path, monkeypatch):
    region = write_mooring(tmp_path, *mooring(30))
    cli("ingest", region)
    cli("train", region, "--at", at(15))
    before = champion(region)

    def too_large(*_, **__):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr("currentcast.tasks.shared.inputs.train", too_large)
        cli("train", region, "--at", at(25), code=1)
    cli("monitor", region, "--at", at(25))
    assert champion(region) == before
    cli("train", region, "--at", at(26))
    cli("monitor", region, "--at", at(26))
    states = exported(region, "alerts").query("kind == 'retraining-failed'")["state"]
    assert list(states) == ["firing", "resolved"]
