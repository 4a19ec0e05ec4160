"""Fit every method, and choose the one to publish on data that they were not fitted to."""

from collections import defaultdict

import numpy as np
import xarray as xr

from currentcast.core.errors import InputError, NotEnoughData
from currentcast.forecast.hours import evenly_spaced
from currentcast.records.models import Errors, OrcaSummary, WaveSummary
from currentcast.waves.baselines import PENALTIES, RidgeMoments
from currentcast.waves.interval import Misses, calibrate, working_km
from currentcast.waves.kriging import Kriging
from currentcast.waves.layout import matching
from currentcast.waves.model import BY_DISTANCE, NO_TORCH, WaveModel, orca_installed
from currentcast.waves.orca.inputs import Checkpoint, Recipe, window_starts
from currentcast.waves.records import Records, Trial, before, reported
from currentcast.waves.scoring import Tally
lazy from currentcast.waves.orca.correction import Orca
lazy from currentcast.waves.orca.training import train_orca

VALIDATION_SHARE = 0.2
VALIDATION_ROWS = 3000
# Orca is scored on a sample, and costs far more to run: a smaller lead than this is a tie.
ORCA_MARGIN = 0.02
ORCA_DAYS = 64


def split_time(records: Records) -> np.datetime64:
    """The start of the last fifth of the hours with data."""
    rows = reported(records.hs)
    return records.times[rows[int(rows.size * (1 - VALIDATION_SHARE))]]


def fit_kriging(records: Records) -> Kriging:
    kriging = Kriging(records.buoys, records.model, records.layout)
    if records.model_only:
        kriging.tune(records.trials(), penalty=0.001)
    else:  # a few buoys are a small sample of all the places that the estimate is for
        trials = records.withholding()
        kriging.tune(trials, penalty=2 / max(len(trials), 1) ** 2)
    return kriging


def _earlier(records: Records, split: np.datetime64) -> Records:
    """What validation may learn from. A model record that lies mostly later is kept whole."""
    model = records.model
    if model is not None and (model["time"].values < split).mean() >= 0.5:
        model = before(model, split)
    return Records(before(records.buoys, split), model, records.layout.points)


def _same_places(records: Records, earlier: Records) -> Records:
    """The whole period, with only the buoys and points that the earlier part has."""
    buoys = records.buoys.isel(point=np.isin(records.buoys["station"], earlier.buoys["station"]))
    model = records.model
    if model is not None and model.sizes["point"] != earlier.layout.points.sizes["point"]:
        model = model.isel(point=matching(earlier.layout.points, model))
    return Records(buoys, model, earlier.layout.points)


class Validation:
    """Methods fitted before `split`, and scored after it.

    A withheld buoy is also new to the baselines in the earlier hours that the model does not cover.
    Those count too, or one stormy season would decide between them.
    """

    def __init__(self, records: Records, split: np.datetime64) -> None:
        earlier = _earlier(records, split)
        self.records = _same_places(records, earlier)
        self.later = np.flatnonzero(self.records.times >= split)
        self.unmodelled = np.arange(self.records.times.size)
        if earlier.model is not None:
            times, modelled = self.records.times, earlier.model["time"].values
            outside = (times < modelled[0]) | (times > modelled[-1])
            self.unmodelled = np.flatnonzero(outside | (times >= split))
        self.kriging, self.moments = fit_kriging(earlier), _moments(earlier)

    def misses(
        self, trials: list[Trial], orca: Orca | None = None
    ) -> tuple[dict[str, list[Misses]], float]:
        """Each method's estimates, and the best ridge penalty. With Orca, on a sample of days."""
        hs = self.records.hs
        found: dict[str, list[Misses]] = defaultdict(list)
        for trial in trials:
            rows = trial.scored(hs, self.later if orca else self.unmodelled)
            if orca:
                day = window_starts(self.records.times, rows)
                sampled = evenly_spaced(np.unique(day), ORCA_DAYS // len(orca.scales.features))
                rows = rows[np.isin(day, sampled)]
            rows, hidden, points = evenly_spaced(rows, VALIDATION_ROWS), trial.hidden, trial.points
            truth, visible = trial.truth[rows], np.where(hidden, np.nan, hs[rows])
            km = self.records.layout.distance_km[points]
            estimates = {name: method(visible, km) for name, method in BY_DISTANCE.items()}
            estimates["kriging"] = self.kriging.solve(hidden, points).predict(hs, rows, hidden)
            if orca:
                buoys = self.records.buoys.where(xr.Variable("point", ~hidden))
                estimates["orca"] = orca.correct(estimates["kriging"], buoys, rows, points)
            if self.moments:
                for penalty in PENALTIES:
                    ridge = self.moments.ridge(penalty, points)
                    estimates[str(penalty)] = ridge.predict(hs, rows, hidden)
            nearest_km = working_km(visible, km)
            for name, estimate in estimates.items():
                found[name].append(Misses(estimate, truth, nearest_km))
        ridges = {name: found.pop(name) for name in map(str, PENALTIES) if name in found}
        if not (errors := _rmse(ridges)):
            return found, PENALTIES[0]
        best = min(errors, key=errors.__getitem__)
        return found | {"ridge": ridges[best]}, float(best)

    def orca(self, recipe: Recipe, checkpoint: Checkpoint) -> tuple[Orca | None, OrcaSummary]:
        """The trained network and its summary, or why there is none."""
        if not recipe.steps:
            return None, OrcaSummary(skipped="steps = 0")
        if not orca_installed():
            return None, OrcaSummary(skipped=NO_TORCH)
        try:
            orca, unseen, summary = train_orca(
                self.records, self.kriging, self.later, recipe, checkpoint
            )
        except (NotEnoughData, InputError) as error:
            # A hub that is out of reach must not stop the baselines; a wrong name should.
            if isinstance(error, InputError) and recipe.language_model != Recipe.language_model:
                raise
            return None, OrcaSummary(skipped=str(error))
        trials = self.records.trials() if self.records.model_only else [unseen] if unseen else []
        return orca, summary.but(validation=_rmse(self.misses(trials, orca)[0]))


def _rmse(misses: dict[str, list[Misses]]) -> Errors:
    tally = Tally()
    for method, trials in misses.items():
        for one in trials:
            tally.add(method, one.estimate, one.truth)
    return tally.rmse()


def _moments(records: Records) -> RidgeMoments | None:
    model = records.model
    return None if model is None else RidgeMoments(model["hs"].values, records.layout)


def train(records: Records, recipe: Recipe, *, checkpoint: Checkpoint | None = None) -> WaveModel:
    """Train on all of `records`: the caller has cut off whatever lies after the training period."""
    split = split_time(records)
    misses: dict[str, list[Misses]] = {}
    penalty, network = PENALTIES[0], None
    try:
        validator = Validation(records, split)
    except NotEnoughData:
        orca = OrcaSummary(skipped="the record is too short to validate on")
    else:
        misses, penalty = validator.misses(validator.records.trials())
        network, orca = validator.orca(recipe, checkpoint or Checkpoint())
    validation = _rmse(misses)
    baseline = min(validation, key=lambda name: validation[name], default="kriging")
    scores = orca.validation  # of every method, on the sample that Orca was scored on
    orca_wins = scores and scores["orca"] < (1 - ORCA_MARGIN) * scores.get(baseline, 0)

    kriging = fit_kriging(records)
    linear = {"kriging": kriging.solve()}
    if moments := _moments(records):
        linear["ridge"] = moments.ridge(penalty)
    stamps = records.times[reported(records.hs)]
    last = stamps[-1]
    if records.model is not None:
        last = max(last, records.model["time"].values[-1])
    summary = WaveSummary(
        method="orca" if orca_wins else baseline,
        baseline=baseline,
        validation=validation,
        orca=orca,
        start=stamps[0].astype("M8[h]"),
        split=split.astype("M8[h]"),
        end=last.astype("M8[h]"),
        model_only=records.model_only,
        buoys=records.buoys["station"].values.tolist(),
        points=len(records.layout.distance_km),
        kriging=kriging.shape._asdict(),
        ridge_penalty=penalty,
        intervals={name: found for name in misses if (found := calibrate(misses[name]))},
    )
    weights = network.save(records.layout) if network else None
    return WaveModel(records.layout, linear, summary, weights)
