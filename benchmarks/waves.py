"""Figures of docs/waves.md: python benchmarks/waves.py {ablations,java,prompt} [STEPS].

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
from timing import table

from currentcast.formats.waves.reading import read_waves
from currentcast.waves.evaluation import run_trial
from currentcast.waves.orca.inputs import PATCHES, Recipe
from currentcast.waves.records import FEATURES, Records, despike, hourly, pseudo_buoys, to_hours
from currentcast.waves.scoring import Tally
from currentcast.waves.training import split_time

GULF_TEST = np.datetime64("2022-01-01T00")
ABLATIONS = {
    "whole": {},
    "whole, another seed": {"seed": 1},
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


def show(heading: str, scores: dict[str, dict[str, float]]) -> None:
    rows = [
        [name, f"{score['mae']:.4f}", f"{score['mse']:.5f}", f"{score['rmse']:.4f}"]
        for name, score in scores.items()
    ]
    table([heading, "MAE (m)", "MSE (m²)", "RMSE (m)"], rows)


def ablations(steps: int = 40) -> None:
    """A third of the Gulf buoys withheld, and scored on every fourth day of 2022."""
    records, scores = gulf(), {}
    trial = records.withholding(3)[0]
    sampled = records.times.astype("M8[D]").astype(int) % 4 == 0
    trial = replace(trial, truth=np.where(sampled[:, None], trial.truth, np.nan))
    for name, change in ABLATIONS.items():
        run_trial(records, trial, GULF_TEST, Recipe(steps=steps, **change), tally := Tally())
        found = tally.scores()
        scores |= {"ridge": found["ridge"], "kriging": found["kriging"]}
        scores[f"Orca: {name}"] = found["orca"]
        print(f"{name}: {found['orca']['rmse']:.4f} m", file=sys.stderr)
    print("Withheld:", *records.buoys["station"].values[trial.hidden], end="\n\n")
    show("Method", scores)


def java(steps: int = 0) -> None:
    """Model output only: ten layouts of eight random cells as buoys, scored on the last fifth."""
    model = read_waves(folder("java-sea-cmems") / "wave_data.nc")[["hs"]]
    layouts = []
    for seed in range(10):
        cells = np.random.default_rng(seed).choice(model.sizes["point"], 8, replace=False)
        records, tally = Records(pseudo_buoys(model, cells), model), Tally()
        run_trial(records, records.trials()[0], split_time(records), Recipe(steps=steps), tally)
        layouts.append(pd.DataFrame(tally.scores()))
    show("Mean of the layouts", (sum(layouts) / len(layouts)).to_dict())


def prompt() -> None:
    """40 series forward and backward through GPT-2: the prompt once, and before each."""
    import torch

    from currentcast.waves.orca.network import Network

    network = Network(Recipe(), list(FEATURES), 1)
    series = 0.1 * torch.randn(40, PATCHES + 1, network.words.shape[1])
    seconds, states = [], []
    for read in (network.read, network.read, network.read_repeated):  # the first warms up
        start = time.process_time()
        states.append(read(series))
        states[-1].square().mean().backward()
        seconds.append(time.process_time() - start)
    difference = (states[1] - states[2]).abs().max().item()
    figures = (f"{x:.1f}" for x in (seconds[1], seconds[2], seconds[2] / seconds[1]))
    table(
        ["Prompt tokens", "Packed (CPU-s)", "Repeated (CPU-s)", "Ratio", "Largest difference"],
        [[len(network.prompt()), *figures, f"{difference:.0e}"]],
    )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (ablations, java, prompt)}
    if sys.argv[1:2] == [] or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*map(int, sys.argv[2:]))
