"""The figures of docs/waves.md: python benchmarks/waves.py {baselines,orca,java,prompt} [STEPS].

The real files are looked for under $CURRENTCAST_TEST_DATA/waves.
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from currentcast.formats.waves import read_waves
from currentcast.waves.baselines import RidgeMoments
from currentcast.waves.evaluation import evaluate, run_trial
from currentcast.waves.orca_inputs import PATCHES, Recipe
from currentcast.waves.records import Records, before, despike, hourly, pseudo_buoys, to_hours
from currentcast.waves.scoring import Tally
from currentcast.waves.training import split_time

GULF_TEST = np.datetime64("2022-01-01T00")
ABLATIONS = {
    "no prompt": {"prompt": False},
    "no position encoding": {"positions": False},
    "no model loss": {"alpha": 0.0},
    "random weights": {"pretrained": False},
}


def folder(name: str) -> Path:
    return Path(os.environ["CURRENTCAST_TEST_DATA"], "waves", name)


def gulf() -> Records:
    files = sorted(folder("gulf-2019-2022").glob("buoys/*.nc"))
    buoys = xr.concat([to_hours(read_waves(file)) for file in files], "point", join="outer")
    model = read_waves(folder("gulf-2019-2022") / "ww3.csv")
    return Records(despike(hourly(buoys.where(buoys["hs"] > 0))), model)


def show(title: str, tally: Tally) -> None:
    table = pd.DataFrame(tally.scores()).T.round(4).to_string()
    print(f"{title} [{time.process_time():.0f} CPU-s]\n{table}\n", flush=True)


def baselines() -> None:
    """Each Gulf buoy withheld in turn, scored on 2022."""
    print(evaluate(gulf(), Recipe(steps=0), train_end=GULF_TEST).round(4).to_string())


def orca(steps: int = 100) -> None:
    """The Gulf buoys withheld in three groups, then the ablations on the first group."""
    records, recipe, pooled = gulf(), Recipe(steps=steps), Tally()
    trials = records.withholding(3)
    for number, trial in enumerate(trials, 1):
        run_trial(records, trial, GULF_TEST, recipe, pooled, print)
        show(f"groups 1 to {number}", pooled)
    for name, change in ABLATIONS.items():
        run_trial(records, trials[0], GULF_TEST, replace(recipe, **change), tally := Tally(), print)
        show(f"group 1, {name}", tally)


def java(steps: int = 100) -> None:
    """Model output only: ten layouts of eight random cells as buoys, and Orca on the first."""
    model = read_waves(folder("java-sea-cmems") / "wave_data.nc")[["hs"]]
    errors = []
    for seed in range(10):
        cells = np.random.default_rng(seed).choice(model.sizes["point"], 8, replace=False)
        records, tally = Records(pseudo_buoys(model, cells), model), Tally()
        trial, split = records.trials()[0], split_time(records)
        run_trial(records, trial, split, Recipe(steps=0 if seed else steps), tally)
        rows = trial.scored(records.hs, np.flatnonzero(records.times >= split))
        moments = RidgeMoments(before(model, split)["hs"].values, records.layout)
        plain = moments.ridge(0.05, trial.points).predict(records.hs, rows)
        tally.add("ridge, penalty 0.05", plain, trial.truth[rows])
        errors.append(tally.scores())
        if not seed:
            show("first layout", tally)
    print("mean of the layouts")
    print((sum(pd.DataFrame(one).T for one in errors) / len(errors)).dropna().round(4).to_string())


def prompt() -> None:
    """Forward and backward through GPT-2 with the prompt once, and before every series."""
    import torch

    from currentcast.waves.network import Network

    network = Network(Recipe(), ["hs"], 1)
    series = 0.1 * torch.randn(40, PATCHES + 1, network.words.shape[1])
    seconds, states = [], []
    for read in (network.read, network.read, network.read_repeated):  # the first warms up
        start = time.process_time()
        states.append(read(series))
        states[-1].square().mean().backward()
        seconds.append(time.process_time() - start)
    print(
        f"40 series of {series.shape[1]} tokens, a prompt of {len(network.prompt())}: "
        f"{seconds[1]:.1f} CPU-s packed, {seconds[2]:.1f} repeated "
        f"({seconds[2] / seconds[1]:.1f}×); largest difference {(states[1] - states[2]).abs().max():.1e}"
    )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (baselines, orca, java, prompt)}
    if sys.argv[1:2] == [] or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*map(int, sys.argv[2:]))
