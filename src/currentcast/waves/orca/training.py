"""Train Orca: the loss on buoys plus α times the loss on the wave model."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from hashlib import blake2b

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from currentcast.core.arrays import Floats, Heights, Index
from currentcast.core.errors import NotEnoughData
from currentcast.forecast.hours import evenly_spaced
from currentcast.records.models import OrcaSummary
from currentcast.waves.kriging import Kriging
from currentcast.waves.linear import Linear
from currentcast.waves.orca.correction import Encoded, Orca, Scales, pack, unpack
from currentcast.waves.orca.inputs import (
    PATCHES,
    WINDOW_HOURS,
    Checkpoint,
    Recipe,
    feature_array,
    window_starts,
)
from currentcast.waves.records import FEATURES, Records, Trial, reported

_log = logging.getLogger("currentcast")

STEP_TOKENS = 240
CHECK_TOKENS = 1500
MAX_SERIES = 80  # buoys × features in a window; it bounds the time of a step
CHECK_EVERY = 20
PATIENCE = 4  # checks without a better loss
WARM_UP = 5
LANGUAGE_MODEL_RATE = 0.1  # of the adapters' learning rate
UNSEEN_SHARE = 4  # one buoy in this many is kept from training, to judge it on

type Example = tuple[Trial, Linear]  # what to estimate, and the baseline for it


@contextmanager
def _fast_products() -> Iterator[None]:
    """Let PyTorch round matrix products where the hardware gains by it; a gradient can bear it."""
    usual = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(usual)


def _features(buoys: xr.Dataset) -> list[str]:
    """The height, and as many of the other features that the buoys send as a step has room for."""
    sent = {name: int(buoys[name].count()) for name in FEATURES if name in buoys}
    names = [name for name, count in sent.items() if count > 1]
    series = np.cumsum([sent[name] for name in names]) / max(reported(buoys["hs"].values).size, 1)
    return names[: max(1, int((series <= MAX_SERIES).sum()))]


class TrainingSet:
    """The two losses for any windows of the record, with the `unseen` buoys left out of both."""

    def __init__(self, records: Records, kriging: Kriging, later: Index) -> None:
        self.records, self.split = records, later[0]
        groups = [] if records.model_only else records.withholding(UNSEEN_SHARE)
        self.unseen = groups[-1] if len(groups) > 2 else None
        absent = self.unseen.hidden if self.unseen else np.zeros(records.hs.shape[1], bool)
        self.features = _features(records.buoys.isel(time=slice(self.split), point=~absent))
        self.series = feature_array(records.buoys, self.features)
        self.series[:, absent] = np.nan
        self.hs = self.series[..., 0]

        def example(trial: Trial, truth: Heights) -> Example:
            hidden = trial.hidden | absent
            return Trial(hidden, trial.points, truth), kriging.solve(hidden, trial.points)

        # A buoy is a target only while its own series is hidden; else copying it would do.
        self.on_buoys = [
            example(trial, self.hs[:, trial.hidden])
            for trial in records.withholding()
            if not (trial.hidden | absent).all() and (trial.hidden & ~absent).any()
        ]
        self.on_model = [example(trial, trial.truth) for trial in records.on_model(beside=~absent)]
        # Windows that end before the validation period starts.
        self.pools = [self._starts(examples) for examples in (self.on_buoys, self.on_model)]
        if not any(pool.size for pool in self.pools):
            raise NotEnoughData("it needs a day of two buoys together, or of a buoy and the model")

    def _starts(self, examples: list[Example]) -> Index:
        rows = np.arange(max(self.split - WINDOW_HOURS + 1, 0))
        scored = [trial.scored(self.hs, rows) for trial, _ in examples]
        return np.unique(np.concatenate([rows[:0], *scored]))

    def windows(self, tokens: int) -> int:
        """How many windows make about this many tokens."""
        sample = self.series[evenly_spaced(reported(self.hs), 1000)]
        present = np.isfinite(sample).sum(axis=(1, 2)).mean()
        return max(1, round(tokens / (present * (PATCHES + 1))))

    def draw(self, random: np.random.Generator, count: int) -> Index:
        """Windows at random; one in three from the model's period, however short that is."""
        pools = [pool for pool in self.pools if pool.size]
        return np.array([random.choice(pools[-(random.random() < 1 / 3)]) for _ in range(count)])

    def cases(self, examples: list[Example], starts: Index) -> list[tuple[Trial, Floats, Floats]]:
        """Each trial's baseline and truth in the windows' hours; no truth where no buoy reports."""
        wanted = (starts[:, None] + np.arange(WINDOW_HOURS)).ravel()
        rows = np.clip(wanted, 0, len(self.hs) - 1)
        cases = []
        for trial, baseline in examples:
            usable = (rows == wanted) & np.isin(rows, trial.scored(self.hs, rows))
            truth = np.where(usable[:, None], trial.truth[rows], np.nan)
            cases.append((trial, baseline.predict(self.hs, rows, trial.hidden), truth))
        return cases

    def error(self, orca: Orca, encoded: Encoded, examples: list[Example], starts: Index) -> Tensor:
        """The mean squared error in m², or zero with nothing to compare."""
        errors = [encoded.channels.flatten()[:0]]
        for trial, baseline, truth in self.cases(examples, starts):
            estimate = orca.tensor(baseline) * orca.factors(encoded, trial.points, trial.hidden)
            target = orca.tensor(truth)
            errors.append((estimate - target.nan_to_num())[target.isfinite()])
        pooled = torch.cat(errors)
        return pooled.square().sum() / max(len(pooled), 1)

    def loss(self, orca: Orca, starts: Index) -> Tensor:
        encoded = orca.encode(self.series, starts)
        on_buoys, on_model = (
            self.error(orca, encoded, examples, starts)
            for examples in (self.on_buoys, self.on_model)
        )
        return on_buoys + orca.recipe.alpha * on_model

    def scales(self) -> Scales:
        seen = self.series[: self.split].astype(float)
        examples = self.on_buoys if self.pools[0].size else self.on_model
        cases = self.cases(examples, evenly_spaced(self.pools[not self.pools[0].size], 50))
        errors = np.concatenate([(baseline - truth).ravel() for _, baseline, truth in cases])
        mean, std = np.nanmean(seen, axis=(0, 1)), np.nanstd(seen, axis=(0, 1)) + 1e-3
        error = float(np.sqrt(np.nanmean(errors**2)) / mean[0]) + 1e-3
        return Scales(self.features, mean.tolist(), std.tolist(), error)


class Run:
    """The state of training, all of which a checkpoint holds."""

    def __init__(self, orca: Orca, examples: TrainingSet) -> None:
        self.orca, self.examples = orca, examples
        self.free = {k: v for k, v in orca.network.trained().items() if v.requires_grad}
        self.optimizer = torch.optim.AdamW([{"params": [p]} for p in self.free.values()])
        self.losses: list[float] = []  # on the validation windows, one a check
        self.step = 0
        self.best: dict[str, Tensor] = {}
        self.batch = examples.windows(STEP_TOKENS)
        mark = blake2b(repr((orca.recipe, orca.scales)).encode() + examples.series.tobytes())
        for trial, baseline in examples.on_buoys + examples.on_model:
            mark.update(trial.truth.tobytes() + baseline.mean.round(3).tobytes())
        self.fingerprint = mark.hexdigest()

    @_fast_products()
    def advance(self) -> float:
        recipe, scales = self.orca.recipe, self.orca.scales
        # Seeded by the step, so that a resumed run draws what an unbroken one would have.
        starts = self.examples.draw(np.random.default_rng([recipe.seed, self.step]), self.batch)
        rate = min((self.step + 1) / WARM_UP, 1 - self.step / recipe.steps) * recipe.learning_rate
        for name, group in zip(self.free, self.optimizer.param_groups, strict=True):
            group["lr"] = rate * (LANGUAGE_MODEL_RATE if name.startswith("language_model") else 1)
        loss = self.examples.loss(self.orca, starts)
        self.optimizer.zero_grad()
        (loss / (scales.error * scales.mean[0]) ** 2).backward()
        torch.nn.utils.clip_grad_norm_(self.free.values(), 1)
        self.optimizer.step()
        self.step += 1
        return loss.item()

    @torch.no_grad()
    def check(self, starts: Index) -> None:
        self.losses.append(self.examples.loss(self.orca, starts).item())
        if self.losses[-1] == min(self.losses):
            self.best = {k: v.detach().clone() for k, v in self.orca.network.trained().items()}

    @property
    def finished(self) -> bool:
        stale = self.losses and len(self.losses) - 1 - np.argmin(self.losses) >= PATIENCE
        return bool(stale) or self.step >= self.orca.recipe.steps

    def save(self) -> bytes:
        parts = {"now": self.orca.network.trained(), "best": self.best}
        parts |= {
            str(index): state for index, state in self.optimizer.state_dict()["state"].items()
        }
        tensors = {f"{part}/{k}": v for part, values in parts.items() for k, v in values.items()}
        return pack(tensors, {"of": self.fingerprint, "step": self.step, "losses": self.losses})

    def resume(self, data: bytes | None) -> bool:
        """Go on from a checkpoint, if it is of these very data and settings."""
        tensors, facts = unpack(data) if data else ({}, {})
        if facts.get("of") != self.fingerprint:
            return False
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = tensor
        self.orca.network.load_state_dict(parts.pop("now"), strict=False)
        self.best, self.step, self.losses = parts.pop("best"), facts["step"], facts["losses"]
        state = {int(index): values for index, values in parts.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        return True


def train_orca(
    records: Records, kriging: Kriging, later: Index, recipe: Recipe, checkpoint: Checkpoint
) -> tuple[Orca, Trial | None, OrcaSummary]:
    """Learn from the rows before `later`, and stop when the loss on those no longer falls.

    Also returns the trial of the buoys that it never saw.
    """
    examples = TrainingSet(records, kriging, later)
    _log.info(f"Orca: loading {recipe.language_model} (a name is downloaded once)")
    orca = Orca(recipe, examples.scales(), records.layout)
    orca.network.check_packing()
    run = Run(orca, examples)
    rows = later[np.isfinite(examples.hs[later]).any(axis=1)]
    days = np.unique(np.maximum(window_starts(records.times, rows), later[0]))
    days = evenly_spaced(days, examples.windows(CHECK_TOKENS))
    if not days.size:
        raise NotEnoughData("its buoys are silent in the validation period")
    if run.resume(checkpoint.load()):
        _log.info(f"Orca: resuming at step {run.step}")
    else:
        with torch.no_grad():
            starts = examples.draw(np.random.default_rng(recipe.seed), 2 * run.batch + 1)
            states, live = orca.states(examples.series, starts)
            orca.network.calibrate(states[live])
        _log.info(f"Orca: training on {orca.device}, {recipe.steps} steps at most")
    while not run.finished:
        steps = min(CHECK_EVERY, recipe.steps - run.step)
        loss = np.mean([run.advance() for _ in range(steps)])
        run.check(days)
        checkpoint.save(run.save())
        losses = f"loss {loss:.4f}, held out {run.losses[-1]:.4f}"
        _log.info(f"Orca: step {run.step}/{recipe.steps}, {losses}")
    orca.network.load_state_dict(run.best, strict=False)
    summary = asdict(recipe) | {
        "steps_run": run.step,
        "losses": run.losses,
        "features": examples.features,
        "model_loss": bool(recipe.alpha and examples.pools[1].size),
    }
    return orca, examples.unseen, OrcaSummary.model_validate(summary)
