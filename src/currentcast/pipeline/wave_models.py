"""Train wave models into the registry, and publish their estimates."""

from collections.abc import Callable
from functools import partial
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import xarray as xr

from currentcast.errors import NotEnoughData
from currentcast.moment import Moment
from currentcast.pipeline.wave_records import load_records, read_buoys, read_model, wave_settings
from currentcast.store.manifest import Entry, Snapshot, Store, Transaction
from currentcast.store.partitions import digest, read_partition
from currentcast.store.registry import WAVES
from currentcast.store.series import day, join, publish_series, read_series, row_keys
from currentcast.timesteps import HOUR
from currentcast.waves.layout import matching
from currentcast.waves.model import METHODS, WaveModel
from currentcast.waves.orca_inputs import Checkpoint, Recipe
from currentcast.waves.records import HISTORY_HOURS, before, pseudo_buoys
from currentcast.waves.training import train

WEIGHTS = "orca.safetensors"
CHECKPOINT = "checkpoint.safetensors"
# How far back an estimate reaches unless told: by days, by values, and for Orca by its cost.
DEFAULT_DAYS, DEFAULT_VALUES, DEFAULT_ORCA_DAYS = 400, 20_000_000, 31


def recipe_of(moment: Moment, steps: int | None = None) -> Recipe:
    settings = wave_settings(moment)
    folder = Path(moment.region.folder, Path(settings.language_model).expanduser())
    return Recipe(
        language_model=str(folder) if folder.is_dir() else settings.language_model,
        steps=settings.steps if steps is None else steps,
        alpha=settings.alpha,
    )


def _source(moment: Moment) -> str:
    """The product that the estimate goes by."""
    return "buoys" if wave_settings(moment).buoys else "wave-model"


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
    newest = next(snapshot.backwards(_source(moment), moment.key[:10]), ("",))[0]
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
    facts: Entry = model.summary | {"setup": setup, "methods": model.methods}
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


def _inputs(snapshot: Snapshot, source: str, first: str, last: str) -> dict[str, Entry]:
    """The stored days that an estimate of these days depends on."""
    return snapshot.entries(source, day(np.datetime64(first) - HISTORY_HOURS * HOUR), last)


def _basis(snapshot: Snapshot, source: str, key: str, end: np.datetime64) -> str:
    stored = [entry["digest"] for entry in _inputs(snapshot, source, key, key).values()]
    return digest(stored, str(min(end, np.datetime64(f"{key}T23"))))


def publish_estimate(
    moment: Moment,
    model: WaveModel,
    method: str,
    span: tuple[np.datetime64 | None, np.datetime64],
    *,
    only_changed: bool,
) -> int:
    """Estimate the hours of the span, both ends included, a month at a time. Returns how many."""
    snapshot, source, (start, end) = moment.inputs.snapshot(), _source(moment), span
    if start is None:
        count = DEFAULT_VALUES // (24 * model.summary["points"]) + 1
        count = min(count, DEFAULT_ORCA_DAYS if method == "orca" else DEFAULT_DAYS)
        days = sorted(key for key, _ in islice(snapshot.backwards(source, day(end)), count))
    else:
        days = list(snapshot.entries(source, day(start), day(end)))
    bases = {key: _basis(snapshot, source, key, end) for key in days}
    if only_changed:
        days = [
            key for key in days if (snapshot.get("waves", key) or {}).get("basis") != bases[key]
        ]
    hours = 0
    for _, some in groupby(days, key=lambda key: key[:7]):
        keys = list(some)
        buoys = _buoys(snapshot, source, model, _inputs(snapshot, source, keys[0], keys[-1]))
        times = buoys["time"].values
        wanted = np.isin(row_keys("waves", buoys), keys) & (times >= (start or times[0]))
        estimate = model.estimate(before(buoys, end + HOUR), times[wanted], method)
        if estimate.sizes["time"]:
            moment.outputs.transact(partial(_publish, estimate, bases))
            hours += estimate.sizes["time"]
    return hours


def _buoys(snapshot: Snapshot, source: str, model: WaveModel, days: dict[str, Entry]) -> xr.Dataset:
    stored = (read_buoys if source == "buoys" else read_model)(snapshot, days)
    assert stored is not None
    if source == "buoys":
        return stored
    points = matching(model.layout.buoys, stored)
    return pseudo_buoys(stored, points[points >= 0])


def _publish(estimate: xr.Dataset, bases: dict[str, str], transaction: Transaction) -> None:
    """Hours of the same days that were estimated before, and not now, are kept."""
    keys = np.unique(row_keys("waves", estimate)).tolist()
    entries = {key: entry for key in keys if (entry := transaction.get("waves", key))}
    if (stored := read_series(transaction.store, "waves", entries)) is not None:
        kept = stored.isel(time=~np.isin(stored["time"].values, estimate["time"].values))
        if kept.sizes["time"]:
            estimate = join("waves", [kept, estimate]).sortby("time")

    def describe(rows: xr.Dataset) -> Entry:
        return {
            "hours": rows["time"].dt.hour.values.tolist(),
            "method": METHODS[rows["method"].values[-1]],
            "basis": bases[day(rows["time"].values[0])],
        }

    publish_series(transaction, "waves", estimate, describe)
