"""Wave height: take in buoys and model output, train, estimate, evaluate."""

from datetime import datetime

import numpy as np
import pandas as pd

from currentcast.core.errors import InputError, NotEnoughData
from currentcast.core.timesteps import HOUR
from currentcast.formats.waves.stations import read_stations
from currentcast.ingest.intake import Intake, Outcome
from currentcast.ingest.waves import Product, take_waves
from currentcast.moment import Moment, to_hour
from currentcast.pipeline.wave_estimates import publish_estimate
from currentcast.pipeline.wave_models import champion_of, load_model, recipe_of, train_model
from currentcast.pipeline.wave_records import load_records, wave_settings
from currentcast.store.manifest import Entry
from currentcast.tasks.ingest import finish
from currentcast.tasks.stage import stage, tell
from currentcast.waves.evaluation import evaluate
from currentcast.waves.model import NO_TORCH, orca_installed

MODEL_ONLY = "model output only: no measurement went into this"


@stage(minutes=12 * 60)
def ingest_waves(
    region_file: str, at: datetime | None = None, recent: bool = False
) -> list[Outcome]:
    """Take in new and changed files. `recent` skips folders and files dated weeks back."""
    moment = Moment.of(region_file, at)
    settings, store = wave_settings(moment), moment.inputs
    basis = settings.reading, settings.stations and read_stations(settings.stations)
    sources: dict[Product, list[str]] = {"buoys": settings.buoys, "wave-model": settings.model}
    outcomes = []
    for product, patterns in sources.items():
        if patterns:
            before = store.snapshot()
            intake = Intake(moment.region, product, patterns, before, settings=basis, recent=recent)
            take_waves(store, product, settings, intake)
            outcomes.append(finish(intake))
    return outcomes


def _end(moment: Moment, train_end: datetime | None) -> np.datetime64:
    """The first hour that training may not see."""
    return moment.at + HOUR if train_end is None else min(moment.at + HOUR, to_hour(train_end))


@stage(minutes=6 * 60)
def train_waves(
    region_file: str,
    at: datetime | None = None,
    train_end: datetime | None = None,
    steps: int | None = None,
) -> None:
    """Train every method on what came before `train_end`, and register the model."""
    moment = Moment.of(region_file, at)
    model, promoted = train_model(moment, _end(moment, train_end), steps, tell)
    for line in _account(model):
        tell(line + " (simulated)" * (moment.region.simulated and "RMSE" in line))
    role = "is the champion" if promoted else "is kept out while a rollback is held"
    tell(f"wave model {model['id']} {role}; it publishes {model['method']}")


def _account(model: Entry) -> list[str]:
    def listed(scores: dict[str, float]) -> str:
        return ", ".join(
            f"{name} {scores[name]:.3f}" for name in sorted(scores, key=scores.__getitem__)
        )

    orca = model["orca"]
    lines = [
        f"learned from {model['start']} to {model['end']}: "
        f"{len(model['buoys'])} buoys, {model['points']} points"
    ]
    if model["model_only"]:
        lines.append(f"{MODEL_ONLY}; the buoys are points of the wave model")
    if "ridge" not in model["methods"]:
        lines.append("no wave-model output in that period: the buoys alone shape the estimate")
    if model["validation"]:
        lines.append(f"validation RMSE (m): {listed(model['validation'])}")
    else:
        lines.append("nothing to validate on: it takes two buoys, or model output beside one")
    if "skipped" in orca:
        lines.append(f"Orca was not trained: {orca['skipped']}")
    elif orca["validation"]:
        lines.append(f"RMSE (m) on Orca's sample: {listed(orca['validation'])}")
    else:
        lines.append("Orca is not published: it takes three buoys to judge it on one it never saw")
    return lines


@stage(minutes=6 * 60)
def estimate_waves(
    region_file: str,
    at: datetime | None = None,
    start: datetime | None = None,
    method: str | None = None,
    only_changed: bool = False,
    end: datetime | None = None,
) -> None:
    """Publish the champion's estimate from `start` to `end`, both included."""
    moment = Moment.of(region_file, at)
    last = moment.at if end is None else min(moment.at, to_hour(end))
    span = to_hour(start) if start else None, last
    if span[0] and span[0] > span[1]:
        raise InputError(f"--from {span[0]} is after the end, {span[1]}")
    champion = champion_of(moment)
    model = load_model(moment.outputs, champion)
    if method is None and (method := champion["method"]) == "orca":
        try:
            model.orca  # noqa: B018  (loads it)
        except InputError as error:
            method = champion["baseline"]
            tell(f"{error}; publishing {method} instead", warning=True)
    hours = publish_estimate(moment, model, str(method), span, only_changed=only_changed)
    if not hours and not only_changed:
        raise NotEnoughData("none of the model's buoys has a wave height in that period")
    label = f" ({MODEL_ONLY})" * champion["model_only"]
    tell(f"waves: {hours} hours estimated at {champion['points']} points by {method}{label}")


@stage(minutes=12 * 60)
def evaluate_waves(
    region_file: str, train_end: datetime | None = None, groups: int = 3, steps: int | None = None
) -> pd.DataFrame:
    """Score every method on withheld buoys and later time. Nothing is stored."""
    moment = Moment.of(region_file, None)
    recipe, end = recipe_of(moment, steps), to_hour(train_end) if train_end else None
    later = moment.inputs.snapshot().entries("buoys", str(end)[:10]) if end else {}
    records = load_records(moment, _end(moment, None), test_days=len(later))
    if recipe.steps and not orca_installed():
        tell(f"Orca is left out: {NO_TORCH}", warning=True)
    table = evaluate(records, recipe, train_end=end, groups=groups, say=tell)
    labels = [MODEL_ONLY] * records.model_only + ["simulated"] * moment.region.simulated
    table.attrs["labels"] = labels
    return table
