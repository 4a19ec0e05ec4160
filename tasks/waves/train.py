"""Train wave models into the registry, load them from it, and evaluate the methods."""

from functools import partial
from pathlib import Path

import pandas as pd

from currentcast.core.digests import digest
from currentcast.core.log import log
from currentcast.core.timesteps import HOUR, day_of
from currentcast.records.models import Decision, Errors, WavesModel
from currentcast.records.waves import MODEL_ONLY
from currentcast.store.catalogue import BUOYS, WAVE_MODEL, WAVE_MODELS
from currentcast.store.manifest import Bound, Snapshot, Store, Transaction
from currentcast.store.partitions import Partition, read_partition
from currentcast.store.registry import WAVES_REGISTRY as REGISTRY
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.waves.records import load_records, source_of, wave_settings
from currentcast.waves.evaluation import evaluate
from currentcast.waves.model import NO_TORCH, WaveModel, orca_installed
from currentcast.waves.orca.inputs import Checkpoint, Recipe
from currentcast.waves.training import train

WEIGHTS = "orca.safetensors"
CHECKPOINT = "checkpoint.safetensors"


def _recipe(context: StageContext, steps: int | None = None) -> Recipe:
    settings = wave_settings(context)
    folder = Path(context.region.folder, Path(settings.language_model).expanduser())
    return Recipe(
        language_model=str(folder) if folder.is_dir() else settings.language_model,
        steps=settings.steps if steps is None else steps,
        alpha=settings.alpha,
    )


def _setup(context: StageContext, snapshot: Snapshot) -> str:
    """Changes with the buoys, the model's points and the settings."""
    settings, stations = wave_settings(context), sorted(snapshot.state(BUOYS).positions)
    points = snapshot.state(WAVE_MODEL).count or None
    return digest(stations, points, _recipe(context), bool(settings.buoys), bool(settings.model))


def training_due(context: StageContext) -> bool:
    """With no model, a changed set-up, or a model older than `retrain_days` or than its record."""
    snapshot = context.outputs.snapshot()
    champion = REGISTRY.champion(snapshot, context.at)
    if champion is None or REGISTRY.held(snapshot):
        return champion is None
    if champion.setup != _setup(context, snapshot):
        return True
    record_hours = max((champion.end - champion.start) / HOUR, 24)
    life = min(record_hours, 24 * wave_settings(context).retrain_days)
    newest, _ = next(snapshot.backwards(source_of(context), context.at), (champion.start, None))
    return bool((context.at - champion.trained) / HOUR >= life and newest > day_of(champion.end))


def train_waves(context: StageContext, end: Bound = None, steps: int | None = None) -> None:
    """Train every method on what came before `end`, and register the model."""
    store, at, setup = context.outputs, context.at, _setup(context, context.inputs.snapshot())
    backend, state = store.backend, f"{WAVE_MODELS.name}/{CHECKPOINT}"
    checkpoint = Checkpoint(
        load=lambda: backend.read(state),
        save=partial(backend.replace, state),
    )
    records = load_records(context, min(at + HOUR, end or at + HOUR))
    model = train(records, _recipe(context, steps), checkpoint=checkpoint)

    def register(transaction: Transaction) -> Decision:
        files = {WEIGHTS: model.orca_weights} if model.orca_weights else {}
        dataset, methods = model.to_dataset(), model.methods
        entry = REGISTRY.add(
            transaction, at, dataset, model.summary, files, setup=setup, methods=methods
        )
        if REGISTRY.held(transaction):
            return REGISTRY.log(transaction, at, "kept out", entry.id, "a rollback is being held")
        return REGISTRY.promote(transaction, at, entry.id, f"the newest; uses {entry.method}")

    decision = store.transact(register)
    backend.remove(state)
    _log_training(model, " (simulated)" * context.region.simulated)
    role = (
        "is the champion"
        if decision.action == "promoted"
        else "is kept out while a rollback is held"
    )
    log.info(f"wave model {decision.model} {role}; it publishes {model.summary.method}")


def _log_training(model: WaveModel, label: str) -> None:
    def ranked(errors: Errors) -> str:
        best_first = sorted(errors, key=errors.__getitem__)
        return ", ".join(f"{name} {errors[name]:.3f}" for name in best_first) + label

    summary, orca = model.summary, model.summary.orca
    size = f"{len(summary.buoys)} buoys, {summary.points} points"
    log.info(f"learned from {summary.start} to {summary.end}: {size}")
    if summary.model_only:
        log.info(f"{MODEL_ONLY}; the buoys are points of the wave model")
    if "ridge" not in model.methods:
        log.info("no wave-model output in that period: the buoys alone shape the estimate")
    if summary.validation:
        log.info(f"validation RMSE (m): {ranked(summary.validation)}")
    else:
        log.info("nothing to validate on: it takes two buoys, or model output beside one")
    if not summary.intervals:
        log.info("the 90% interval is an assumed one: too little could be left out to calibrate it")
    if orca.skipped:
        log.info(f"Orca was not trained: {orca.skipped}")
    elif orca.validation:
        log.info(f"RMSE (m) on Orca's sample: {ranked(orca.validation)}")
    else:
        log.info("Orca is not published: it takes three buoys to judge it on one it never saw")


def load_model(store: Store, entry: WavesModel) -> WaveModel:
    weights = Partition(store, entry.path).read(WEIGHTS) if "orca" in entry.methods else None
    return WaveModel.from_dataset(read_partition(store, entry.path), weights)


def evaluate_waves(
    context: StageContext, end: Bound, groups: int, steps: int | None
) -> pd.DataFrame:
    """Score every method on withheld buoys and on the time from `end`. Nothing is stored."""
    recipe = _recipe(context, steps)
    later = context.inputs.snapshot().entries(BUOYS, end) if end else {}
    records = load_records(context, context.at + HOUR, test_days=len(later))
    if recipe.steps and not orca_installed():
        log.warning(f"Orca is left out: {NO_TORCH}")
    table = evaluate(records, recipe, train_end=end, groups=groups)
    table.attrs["labels"] = [MODEL_ONLY] * records.model_only + [
        "simulated"
    ] * context.region.simulated
    return table
