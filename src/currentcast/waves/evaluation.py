"""Score every method on buoys and hours that it has never seen."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from currentcast.core.errors import NotEnoughData
from currentcast.waves.layout import matching
from currentcast.waves.model import METHODS, orca_installed
from currentcast.waves.orca.inputs import Recipe
from currentcast.waves.records import Records, Trial, before
from currentcast.waves.scoring import Tally
from currentcast.waves.training import split_time, train

_log = logging.getLogger("currentcast")


def run_trial(
    records: Records, trial: Trial, train_end: np.datetime64, recipe: Recipe, tally: Tally
) -> None:
    """Train as if the hidden buoys' files were absent, and tally the errors from `train_end` on."""
    rows = trial.scored(records.hs, np.flatnonzero(records.times >= train_end))
    if not rows.size:
        return
    names = ", ".join(records.buoys["station"].values[trial.hidden])
    _log.info(f"withholding {names}" if names else "scoring on the wave model's other points")
    buoys = records.buoys.isel(point=~trial.hidden)
    model = None if records.model is None else before(records.model, train_end)
    trained = train(Records(before(buoys, train_end), model, records.layout.points), recipe)
    buoys = trained.aligned(buoys)
    rows = rows[np.isfinite(buoys["hs"].values[rows]).any(axis=1)]
    points = matching(records.layout.points.isel(point=trial.points), trained.layout.points)
    truth = np.where(points >= 0, trial.truth[rows], np.nan)
    for method in trained.methods:
        estimate = trained.predict(method, buoys, rows, points)
        bounds = trained.bounds(method, estimate, buoys["hs"].values[rows], points)
        for name in (method, "published") if method == trained.summary.method else (method,):
            tally.add(name, estimate, truth)
            tally.add_interval(name, estimate, bounds, truth)


def evaluate(
    records: Records, recipe: Recipe, *, train_end: np.datetime64 | None = None, groups: int = 3
) -> pd.DataFrame:
    """Errors and intervals by test and method, from `train_end` on (default: the last fifth).

    The baselines lose each buoy in turn. Orca takes long to train, so it loses them in `groups`,
    and the baselines are scored beside it once more.
    """
    train_end = split_time(records) if train_end is None else train_end
    each = records.trials()
    if each and not each[0].hidden.any():
        tests = {"wave model's other points": (each, recipe)}
    else:
        tests = {"buoys withheld in turn": (each, replace(recipe, steps=0))}
        if recipe.steps and orca_installed():
            grouped = records.trials(groups)
            tests[f"buoys withheld in {len(grouped)} groups"] = grouped, recipe
    table = []
    for test, (trials, used) in tests.items():
        tally = Tally()
        for trial in trials:
            run_trial(records, trial, train_end, used, tally)
        scores = tally.scores()
        table += [
            {"test": test, "method": method} | scores[method] | tally.intervals(method)
            for method in (*METHODS, "published")
            if method in scores
        ]
    if not table:
        raise NotEnoughData(
            f"nothing to score from {train_end.astype('M8[h]')} on: it takes two buoys that report "
            "at the same time, one of them within the model's area, or the model's own output"
        )
    scored = pd.DataFrame(table).astype({"n": int})
    scored.attrs["train_end"] = str(train_end.astype("M8[h]"))
    return scored
