"""Train wave models into the registry, and load them from it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from currentcast.core.errors import NotEnoughData
from currentcast.core.timesteps import HOUR
from currentcast.moment import Moment
from currentcast.pipeline.wave_records import (
    load_records,
    source_of,
    wave_settings,
)
from currentcast.store.manifest import Entry, Snapshot, Store, Transaction
from currentcast.store.partitions import digest, read_partition
from currentcast.store.registry import WAVES
from currentcast.store.series import day
from currentcast.waves.model import WaveModel
from currentcast.waves.orca.inputs import Checkpoint, Recipe
from currentcast.waves.training import train

WEIGHTS = "orca.safetensors"
CHECKPOINT = "checkpoint.safetensors"


def recipe_of(moment: Moment, steps: int | None = None) -> Recipe:
    settings = wave_settings(moment)
    folder = Path(moment.region.folder, Path(settings.language_model).expanduser())
    return Recipe(
        language_model=str(folder) if folder.is_dir() else settings.language_model,
        steps=settings.steps if steps is None else steps,
        alpha=settings.alpha,
    )


def _setup(moment: Moment, snapshot: Snapshot) -> str:
    """Changes with the buoys, the model's points and the settings."""
    settings, stations = wave_settings(moment), sorted(snapshot.state("buoys").get("stations", {}))
    points = snapshot.state("wave-model").get("count")
    return digest(stations, points, recipe_of(moment), bool(settings.buoys), bool(settings.model))


def training_due(moment: Moment) -> bool:
    """With no model, a changed set-up, or a model older than `retrain_days` or than its record."""
    snapshot = moment.outputs.snapshot()
    champion = WAVES.champion(snapshot, moment.key)
    if champion is None or WAVES.held(snapshot):
        return champion is None
    if champion["setup"] != _setup(moment, snapshot):
        return True
    start, end, trained = (np.datetime64(champion[key]) for key in ("start", "end", "trained"))
    life = min(max((end - start) / HOUR, 24), 24 * wave_settings(moment).retrain_days)
    newest = next(snapshot.backwards(source_of(moment), moment.key[:10]), ("",))[0]
    return bool((moment.at - trained) / HOUR >= life and newest > day(end))


def train_model(
    moment: Moment, end: np.datetime64, steps: int | None, say: Callable[[str], None]
) -> tuple[Entry, bool]:
    """Train on all before `end`. Returns the new model, and whether it is now the champion."""
    store, setup = moment.outputs, _setup(moment, moment.inputs.snapshot())
    backend, state = store.backend, f"{WAVES.product}/{CHECKPOINT}"
    checkpoint = Checkpoint(
        load=lambda: backend.read(state) if CHECKPOINT in backend.names(WAVES.product) else None,
        save=partial(backend.replace, state),
    )
    records = load_records(moment, end)
    model = train(records, recipe_of(moment, steps), checkpoint=checkpoint, say=say)
    facts: Entry = model.summary.to_json() | {"setup": setup, "methods": model.methods}
    model_id = store.transact(lambda tx: WAVES.add(tx, moment.key, model.to_dataset(), **facts))
    entry = store.snapshot().entries(WAVES.product, model_id, model_id)[model_id]
    if model.orca_weights:
        backend.write({f"{entry['path']}/{WEIGHTS}": model.orca_weights})

    def decide(transaction: Transaction) -> bool:
        if WAVES.held(transaction):
            WAVES.log(transaction, moment.key, "kept out", model_id, "a rollback is being held")
            return False
        WAVES.promote(transaction, moment.key, model_id, f"the newest; uses {entry['method']}")
        return True

    promoted = store.transact(decide)
    backend.remove(state)
    return entry, promoted


def champion_of(moment: Moment) -> Entry:
    if champion := WAVES.champion(moment.outputs.snapshot(), moment.key):
        return champion
    raise NotEnoughData("there is no wave model yet; `currentcast waves train` makes one")


def load_model(store: Store, entry: Entry) -> WaveModel:
    trained = "orca" in entry["methods"]
    weights = store.backend.read(f"{entry['path']}/{WEIGHTS}") if trained else None
    return WaveModel.from_dataset(read_partition(store, entry["path"]), weights)
