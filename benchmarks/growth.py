"""How fast a store grows in hourly service, and what checking it costs.

It runs every hour's ingest and forecast, and each night's other stages, on a simulated sea. The
growth of the days that housekeeping has finished with is then scaled to a year.
"""

import argparse
import shutil
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import command, table

from currentcast.core.timesteps import DAY, HOUR, month_of
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.store.backend import SPARE
from currentcast.store.catalogue import PRODUCTS
from currentcast.tasks.fill.stage import fill
from currentcast.tasks.forecast.stage import forecast
from currentcast.tasks.housekeeping.stage import tidy
from currentcast.tasks.ingest.runs import ingest_runs
from currentcast.tasks.qc.stage import check_radar
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.train.stage import train
from currentcast.tasks.verify.stage import verify

MONTH_START, TRAINING_DAYS = np.datetime64("2024-03-01"), 20
MODELS_A_YEAR = 52


def serve(folder: Path, days: int) -> StageContext:
    start = MONTH_START - TRAINING_DAYS * DAY
    sea = simulate(seed=0, days=TRAINING_DAYS + days, start=start)
    context = StageContext.of(write_region(sea, folder, end=MONTH_START, roms_days=1))
    check_radar(context)
    ingest_runs(context)
    train(context.as_of(MONTH_START - HOUR))
    for hour in np.arange(MONTH_START, MONTH_START + days * DAY, HOUR):
        write_region(sea, folder, start=hour, end=hour + HOUR)
        for stage in (check_radar, ingest_runs):
            stage(context, recent=True)
        forecast(context.as_of(hour))
    fill(context)
    verify(context.as_of(hour))
    tidy(context.as_of(MONTH_START + 40 * DAY))
    print(f"{sea.lat.size} cells, {days} days")
    return context


def growth(context: StageContext, days: int) -> None:
    """Of all that the month's entries name; what the sweep would remove is left out."""
    snapshot, store = context.inputs.snapshot(), Path(context.region.store)
    size, objects, month = Counter[str](), Counter[str](), month_of(MONTH_START)
    for name, product in PRODUCTS.items():
        entries = snapshot.entries(product, *[None if name == "models" else month] * 2).values()
        paths = {getattr(entry, "path", "") for entry in entries} - {""}
        paths = {path for path in paths if path.startswith(f"{name}/")}
        files = [
            file
            for path in paths
            for top in (store, store / SPARE)
            for file in (top / path).rglob("*")
        ]
        if shard := snapshot.shards(product).get(str(month)):
            files += [store / shard, store / SPARE / shard]
        files = [file for file in files if file.is_file()]
        scale = MODELS_A_YEAR if name == "models" else 365 / days
        size[name], objects[name] = scale * sum(f.stat().st_size for f in files), scale * len(files)
    size["all"], objects["all"] = size.total(), objects.total()
    rows = [[name, f"{size[name] / 1e9:.2f}", f"{objects[name]:,.0f}"] for name in +size]
    table(["product", "GB a year", "objects a year"], rows)


def check_a_year(context: StageContext, days: int) -> None:
    """Time `check` on a year's worth: the month's partitions, copied under earlier dates."""
    store, month = Path(context.region.store), month_of(MONTH_START)

    def multiply(transaction) -> None:
        for product in (p for p in PRODUCTS.values() if "path" in p.entry.model_fields):
            for copy in range(1, round(365 / days)):
                for key, entry in transaction.entries(product, month, month).items():
                    path = entry.path.replace("/2024", f"/{2024 - copy}")
                    for top in (store, store / SPARE):
                        if (top / entry.path).exists() and not (top / path).exists():
                            shutil.copytree(top / entry.path, top / path)
                    earlier = f"{2024 - copy}{product.text(key)[4:]}"
                    transaction.put(product, earlier, entry.but(path=path))

    context.inputs.transact(multiply)
    table(["job", "cost"], [["`check`, a year", command("check", context.region.folder)]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=12, help="of hourly service; 31 at most")
    parser.add_argument("--keep", help="a folder to work in and keep")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        served = serve(Path(options.keep or scratch), options.days)
        growth(served, options.days)
        check_a_year(served, options.days)
