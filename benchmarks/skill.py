"""The figures of docs/skill.md: python benchmarks/skill.py {real,roms,simulated,national}."""

import os
import resource
import sys
import time
from pathlib import Path

import dask
import numpy as np
from timing import table

from currentcast.forecast.issuing import HISTORY_HOURS, issue
from currentcast.forecast.training import train
from currentcast.simulation.sea import simulate

from series import HOUR, METERS, TRAINING_ENDS, Skill, skill_of, train_before  # isort: skip
from series import ocean_model_hindcast, real_hindcast  # isort: skip
from currentcast.core.timesteps import DAY

PARTS = ("tides", "wind", "regimes", "memory", "autoregression", "local")


def cm(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.2f}"


def show(results: dict) -> None:
    names = list(max((skill.squares for _, skill in results.values()), key=len))
    rows = [
        [
            record,
            *(cm(skill.rmse(name) if name in skill.squares else None) for name in names),
            f"{(skill.by_lead('hybrid') / skill.by_lead('persistence')).max():.2f}",
            f"{skill.coverage:.1%}",
        ]
        for record, (_, skill) in results.items()
    ]
    table(["RMSE, cm/s", *names, "worst lead / persistence", "within radius90"], rows)
    leads = (1, 6, 24, 72)
    rows = [
        [record, name, *(cm(skill.by_lead(name)[lead - 1]) for lead in leads)]
        for record, (_, skill) in results.items()
        for name in ("hybrid", "persistence", "roms")
        if name in skill.squares
    ]
    table(["RMSE, cm/s", "", *(f"{lead} h" for lead in leads)], rows)
    rows = [
        [record, *(cm(model.summary.parts.get(part)) for part in PARTS)]
        for record, (model, _) in results.items()
    ]
    table(["Held-out RMSE, cm/s", *PARTS], rows)


def real() -> None:
    data = Path(os.environ["CURRENTCAST_TEST_DATA"])
    results = {name: real_hindcast(data, name) for name in TRAINING_ENDS}
    windy = [name for name, (model, _) in results.items() if model.summary.wind]
    show(results | {f"{name}, past wind only": real_hindcast(data, name, ()) for name in windy})


def roms() -> None:
    """Real ROMS runs at three current meters, on the samples that they cover."""
    names, rows = ("combined", "hybrid", "roms"), []
    for meter in METERS:
        _, skill = ocean_model_hindcast(Path(os.environ["CURRENTCAST_TEST_DATA"]), meter)
        errors = [skill.rmse(name) for name in names]
        ratio = errors[0] / min(errors[1:])
        rows.append([meter, *map(cm, errors), f"{ratio:.3f}", f"{skill.coverage:.1%}"])
    table(["RMSE, cm/s", *names, "over the better", "within radius90"], rows)


def simulated() -> None:
    """600 cells: ten months of training, then a year of forecasts every 6 h."""
    sea = simulate(seed=2016, days=304 + 365 + 3, cells=600)
    end, totals = sea.start + 304 * DAY, sea.totals
    wind, seconds = sea.wind(end=end), {}
    with dask.config.set(scheduler="synchronous"):
        for name, shape in (('train with shape = "auto"', "auto"), ("train", (4, 5))):
            begun = time.process_time()
            model = train_before(totals, wind, end, shape=shape)
            seconds[name] = time.process_time() - begun
    skills, seconds["1,460 issues of every method"] = [], 0
    for times in np.array_split(np.arange(end, end + 365 * DAY, 6 * HOUR), 12):
        stop = times[-1] + HOUR
        wind = sea.wind(times[0] - HISTORY_HOURS * HOUR, stop)
        roms = sea.roms(times[0] - 2 * DAY, stop)
        begun = time.process_time()
        forecasts = issue(model, totals, times, wind=wind, roms=roms)
        seconds["1,460 issues of every method"] += time.process_time() - begun
        skills.append(skill_of(forecasts, totals))
    year = Skill(
        {name: sum(skill.squares[name] for skill in skills) for name in skills[0].squares},
        sum(skill.count for skill in skills),
        sum(skill.within for skill in skills),
    )
    show({"simulated": (model, year)})
    better = sum(skill.rmse("hybrid") < skill.rmse("roms") for skill in skills)
    print(f"hybrid beats the stand-in ocean model in {better} of 12 months\n")
    table(["Job", "CPU s"], [[name, f"{cost:.1f}"] for name, cost in seconds.items()])


def national() -> None:
    """20,000 cells and ten months. The peak memory includes the simulator's and the input's."""
    sea = simulate(seed=2016, days=304, cells=20_000, sites=40)
    totals, wind = sea.totals, sea.wind()
    begun = time.process_time()
    model = train(totals, wind)
    trained = time.process_time()
    issue(model, totals, totals["time"].values[-1:], wind=wind)
    costs = trained - begun, time.process_time() - trained
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    table(["train, CPU s", "one issue, CPU s", "peak, GB"], [[f"{x:.1f}" for x in (*costs, peak)]])


if __name__ == "__main__":
    for job in sys.argv[1:] or ["real"]:
        {"real": real, "roms": roms, "simulated": simulated, "national": national}[job]()
