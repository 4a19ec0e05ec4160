"""The demo: write a simulated region's files, then treat them as any operator's."""

from datetime import datetime, timedelta
from pathlib import Path

from currentcast.cli.operate import quiet_prefect
from currentcast.cli.tables import print_scores
from currentcast.core.errors import InputError
from currentcast.core.files import write_atomically
from currentcast.core.progress import progress
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.tasks.shared.context import StageContext
lazy from currentcast.api.scores import Scores
lazy from currentcast.flows.demo import demo
lazy from currentcast.flows.server import closed_temporary_server
lazy from currentcast.store.scores import recent_scores
lazy from currentcast.tasks.publish.latest import picture

START = datetime(2024, 2, 1)
TEST_DAYS = 14


def run_demo(folder: Path, *, days: int, cells: int | None, seed: int) -> None:
    quiet_prefect()

    stamp, recipe = folder / "SIMULATED", f"days={days} cells={cells} seed={seed}\n"
    if (
        folder.exists()
        and any(folder.iterdir())
        and not (stamp.exists() and stamp.read_text() == recipe)
    ):
        raise InputError(f"{folder} holds something other than this demo; choose another folder")
    write_atomically(stamp, recipe.encode())
    region_file = folder.resolve() / "region.toml"
    if not region_file.exists():
        print(f"Simulating {days} days of the northern Adriatic in {folder}", flush=True)
        with progress("simulate"):
            sea = simulate(seed=seed, days=days, start=START.isoformat(), cells=cells)
            write_region(sea, folder, roms_days=TEST_DAYS + 1, brief=True)
    end = START + timedelta(days=days, hours=-1)
    with closed_temporary_server():
        demo(str(region_file), end, TEST_DAYS)
    context = StageContext.of(region_file, end)
    print_scores(Scores(recent_scores(context.outputs.snapshot()), simulated=True))
    write_atomically(folder / "forecast.png", picture(context))
    print(f"Settings:        {region_file}")
    print(f"Forecast map:    {folder.resolve() / 'forecast.png'}")
    print(f"Latest forecast: {context.outputs.url}/latest/forecast.nc")
    print(f"Status site:     {Path(context.outputs.url, 'site/index.html').as_uri()}")
