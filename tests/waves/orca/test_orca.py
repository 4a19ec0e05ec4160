# ruff: noqa: E402  (the imports need the waves extra)
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import safetensors.torch
import transformers

from currentcast.core.errors import InputError
from currentcast.waves import training
from currentcast.waves.model import WaveModel
from currentcast.waves.orca import training as orca_training
from currentcast.waves.orca.correction import Orca
from currentcast.waves.orca.inputs import Checkpoint, Recipe
from currentcast.waves.orca.network import Network
from currentcast.waves.orca.training import Run, TrainingSet
from currentcast.waves.records import Records
from currentcast.waves.training import Validation, split_time, train

PRETRAINED = "distilbert/distilgpt2"


def saved(config, folder):
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(PRETRAINED).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A GPT-2 in a folder, too small to cost anything."""
    config = transformers.GPT2Config(n_embd=16, n_layer=1, n_head=2, n_positions=160)
    return Recipe(saved(config, tmp_path_factory.mktemp("gpt2")), steps=4, learning_rate=0.02)


@pytest.fixture(scope="module")
def records(sea):
    return Records(sea.buoys, sea.model)


@pytest.fixture(scope="module")
def judge(records):
    return Validation(records, split_time(records))


@pytest.fixture(scope="module")
def model(records, tiny):
    return train(records, tiny)


@pytest.fixture(scope="module")
def pretrained(judge):
    examples = TrainingSet(judge.records, judge.kriging, judge.later)
    return Run(
        Orca(Recipe(PRETRAINED, learning_rate=2e-3), examples.scales(), judge.records.layout),
        examples,
    )


def test_the_packed_prompt_equals_the_repeated_one(pretrained):
    network, results = pretrained.orca.network, []
    series = 0.1 * torch.randn(3, 5, 768, generator=torch.Generator().manual_seed(0))
    for read in (network.read, network.read_repeated):
        states = read(series)
        results.append((states, *torch.autograd.grad(states[..., :9].sum(), network.soft)))
    for packed, repeated in zip(*results, strict=True):
        assert packed.abs().max() > 0
        assert (packed - repeated).abs().max() < 1e-3 * repeated.abs().max()


def test_the_loss_falls_on_pretrained_weights_which_stay_frozen(pretrained, monkeypatch):
    monkeypatch.setattr(pretrained.examples, "draw", lambda random, count: np.array([100]))
    network = pretrained.orca.network
    with torch.no_grad():
        states, live = pretrained.orca.states(pretrained.examples.series, np.array([100]))
        network.calibrate(states[live])
    earlier = {name: p.clone() for name, p in network.named_parameters() if p.numel() < 2e6}
    losses = [pretrained.advance() for _ in range(6)]
    assert losses[-1] < 0.9 * losses[0]
    moved = {name for name, p in earlier.items() if not p.equal(network.get_parameter(name))}
    assert {"soft", "place.weight", "patch.weight", "language_model.h.0.ln_1.weight"} <= moved
    assert not [name for name in moved if ".attn." in name or ".mlp." in name]


def test_only_the_trained_weights_are_kept_and_they_give_the_same_estimate(model, sea, judge, tiny):
    assert not [name for name in safetensors.torch.load(model.orca_weights) if "wte" in name]
    orca, _ = judge.orca(tiny, Checkpoint())
    rows = np.arange(700, 720)
    kriged = model.predict("kriging", sea.buoys, rows)
    again = WaveModel.from_dataset(model.to_dataset(), model.orca_weights)
    estimate = again.predict("orca", sea.buoys, rows)
    np.testing.assert_allclose(estimate, orca.correct(kriged, sea.buoys, rows, slice(None)), 1e-5)
    assert np.abs(estimate - kriged).max() > 0.005


def test_orca_is_causal_and_survives_silent_buoys_and_sensors(model, sea):
    buoys = sea.buoys.isel(point=[0, 3]).drop_vars("wind_east")
    whole = model.estimate(buoys, method="orca")["hs"]
    assert (whole.values >= 0).all()
    for last in (336, 341, 359):
        part = model.estimate(buoys.isel(time=slice(last - 48, last + 1)), method="orca")["hs"][-1]
        np.testing.assert_allclose(part, whole.sel(time=part["time"]), rtol=1e-4)


def test_orca_learns_nothing_from_the_buoys_it_is_judged_on(judge):
    examples = TrainingSet(judge.records, judge.kriging, judge.later)
    unseen = examples.unseen.hidden
    assert unseen.any()
    assert np.isnan(examples.series[:, unseen]).all()
    assert all(trial.hidden[unseen].all() for trial, _ in examples.on_buoys + examples.on_model)
    assert max(pool.max() for pool in examples.pools) + 24 <= judge.later[0]


def test_a_large_network_gives_up_features_but_never_the_height(judge, monkeypatch):
    def features(room):
        monkeypatch.setattr(orca_training, "MAX_SERIES", room)
        return TrainingSet(judge.records, judge.kriging, judge.later).features

    assert features(80) == ["hs", "peak_period", "wind_east", "wind_north"]
    assert features(8) == ["hs", "peak_period"]
    assert features(1) == ["hs"]


def test_a_killed_run_resumes_to_the_same_weights(judge, tiny, monkeypatch, caplog):
    monkeypatch.setattr(orca_training, "CHECK_EVERY", 2)
    caplog.set_level("INFO", "currentcast")
    states = []
    unbroken, _ = judge.orca(tiny, Checkpoint(save=states.append))
    resumed, _ = judge.orca(tiny, Checkpoint(lambda: states[0], states.append))
    assert "Orca: resuming at step 2" in caplog.messages
    torch.testing.assert_close(*(safetensors.torch.load(state) for state in states[1:]))
    torch.testing.assert_close(resumed.network.trained(), unbroken.network.trained())
    judge.orca(replace(tiny, steps=1), Checkpoint(lambda: states[0]))
    assert sum("resuming" in message for message in caplog.messages) == 1


def test_training_stops_when_the_held_out_loss_does_not_fall(judge, tiny, monkeypatch):
    monkeypatch.setattr(orca_training, "CHECK_EVERY", 1)
    _, summary = judge.orca(replace(tiny, steps=100, learning_rate=0), Checkpoint())
    assert summary.steps_run == 1 + orca_training.PATIENCE


def test_each_ablation_changes_what_is_learned(judge, tiny):
    changes = [{}, {"prompt": False}, {"positions": False}, {"alpha": 0}, {"pretrained": False}]
    runs = [judge.orca(replace(tiny, steps=2, **one), Checkpoint()) for one in changes]
    assert len({summary.validation["orca"] for _, summary in runs}) == len(changes)


@pytest.mark.parametrize(("share", "published"), [(0.9, True), (0.995, False)])
def test_orca_is_published_when_it_clearly_wins(sea, model, tiny, monkeypatch, share, published):
    scores = dict.fromkeys(model.methods, 1.0) | {"orca": share}
    summary = model.summary.orca.model_copy(update={"validation": scores})
    monkeypatch.setattr(training.Validation, "orca", lambda *_: (model.orca, summary))
    buoys = sea.buoys.isel(point=[0, 1])
    estimate = train(Records(buoys, sea.model), tiny).estimate(buoys.isel(time=slice(-30, None)))
    assert (estimate.attrs["method"] == "orca") == published


def test_an_unusable_language_model_is_named(judge, tmp_path):
    with pytest.raises(InputError, match=r"language_model .* cannot be loaded"):
        judge.orca(Recipe(str(tmp_path)), Checkpoint())
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=50257, intermediate_size=16, initializer_range=0.5, **sizes
    )
    with pytest.raises(InputError, match="not a causal model"):
        Network(Recipe(saved(config, tmp_path)), ["hs"], 1).check_packing()
