"""The figures of docs/site.md: python benchmarks/site.py FOLDER [paper] [large].

Each simulated region is built in FOLDER once, which takes minutes, and reused after that.
"""

import os
import shutil
import subprocess
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright
from timing import table

from currentcast.flows.cycle import days_of_cycles
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.store.catalogue import LATEST, SITE
from currentcast.tasks.forecast.stage import forecast
from currentcast.tasks.ingest.runs import ingest_runs
from currentcast.tasks.qc.stage import check_radar
from currentcast.tasks.shared.context import StageContext, to_hour
from currentcast.tasks.train.stage import train
from currentcast.tasks.verify.stage import verify

START = datetime(2024, 2, 1)
# Sites, cells, days of history, and the days of them that are forecast and scored.
REGIONS = {"paper": (4, 600, 365, 335), "large": (40, 20_000, 16, 4)}
PUBLISH = """
import sys, time
from datetime import datetime
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.publish.latest import publish_latest
from currentcast.tasks.publish.site import publish_site
context, opened = StageContext.of(sys.argv[1], datetime.fromisoformat(sys.argv[2])), []
sys.addaudithook(lambda event, details: event == "open" and opened.append(str(details[0])))
start = time.process_time()
assert publish_latest(context)
between = time.process_time()
assert publish_site(context)
files = sum(name.startswith(context.outputs.url) for name in opened)
print(start, between - start, time.process_time() - between, files)
"""
DRAWN = """async () => {
    while (document.body.dataset.drawn !== "yes") await new Promise((next) => setTimeout(next, 20));
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return performance.now() / 1000;
}"""
MOVE_SLIDER = """async (lead) => {
    const slider = document.querySelector("#lead");
    slider.value = lead;
    slider.dispatchEvent(new Event("input"));
    await Promise.all(Bokeh.index.roots.map((view) => view.ready));
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
}"""


def build(folder: Path, end: datetime, sites: int, cells: int, days: int, scored: int) -> None:
    start = time.process_time()
    sea = simulate(seed=0, days=days, start=START, sites=sites, cells=cells)
    region = str(write_region(sea, folder, roms_days=min(scored, 90) + 1))
    seconds, files = time.process_time() - start, len(list(folder.rglob("*.ruv")))
    print(f"simulated {files:,} radial files in {seconds:.0f} CPU-s", file=sys.stderr)
    context, launch = StageContext.of(region, end), to_hour(end - timedelta(days=scored))
    check_radar(context)
    ingest_runs(context)
    shutil.rmtree(folder / "radials")
    train(context.as_of(launch))
    for day in (*days_of_cycles(context, launch, 24), context):
        forecast(day)
    verify(context)
    (folder / "built").touch()


def publish(region: Path, end: datetime) -> list[float]:
    """Publish in a new process, as an hourly cycle does."""
    store = StageContext.of(region).inputs
    store.transact(lambda transaction: transaction.set_state(SITE, made_from=""))
    store.transact(lambda transaction: transaction.set_state(LATEST, made_from=""))
    command = [sys.executable, "-c", PUBLISH, region, end.isoformat()]
    return [*map(float, subprocess.check_output(command).split())]


def visit(browser: Browser, file: Path) -> tuple[float, float, float]:
    """With empty caches: the seconds and CPU-seconds to draw a page, and the CPU-s of a step."""
    page = browser.new_page(viewport={"width": 1280, "height": 1000})
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(one["value"] for one in metrics if one["name"] == "TaskDuration")

    page.goto(file.as_uri())
    seconds, drawn = page.evaluate(DRAWN), busy()
    leads = range(2, 12) if file.stem == "index" else ()
    for lead in leads:
        page.evaluate(MOVE_SLIDER, lead)
    step = (busy() - drawn) / max(len(leads), 1)
    page.close()
    return seconds, drawn, step


def browse(browser: Browser, site: Path) -> dict[str, str]:
    """CPU times are of the page's own thread, which is what a reader with a free core waits for."""
    wall, cpu, steps = zip(*(visit(browser, site / "index.html") for _ in range(3)), strict=True)
    others = [visit(browser, site / f"{name}.html")[1] for name in ("skill", "patterns", "radar")]
    return {
        "First page drawn (s)": f"{median(wall):.1f}",
        "First page drawn (CPU-s)": f"{median(cpu):.2f}",
        "Slowest other page drawn (CPU-s)": f"{max(others):.1f}",
        "One step of the slider (CPU-ms)": f"{1000 * median(steps):.0f}",
    }


def measure(folder: Path, browser: Browser) -> dict[str, str]:
    end = START + timedelta(days=REGIONS[folder.name][2], hours=-1)
    runs = [publish(folder / "region.toml", end) for _ in range(3)]
    imports, latest, pages, files = map(median, zip(*runs, strict=True))
    site = folder / "store" / "site"
    megabytes = sum(map(os.path.getsize, [site / "index.html", *site.glob("assets/*")])) / 1e6
    return {
        "Start and shared imports (CPU-s)": f"{imports:.1f}",
        "`latest/forecast.nc` (CPU-s)": f"{latest:.1f}",
        "The site (CPU-s)": f"{pages:.1f}",
        "Files opened in the store, by both": f"{files:.0f}",
        "First page with its scripts (MB)": f"{megabytes:.1f}",
    } | browse(browser, site)


def main(root: Path, names: list[str]) -> None:
    for name in names:
        if not (root / name / "built").exists():
            end = START + timedelta(days=REGIONS[name][2], hours=-1)
            build(root / name, end, *REGIONS[name])
    with sync_playwright() as playwright:
        options = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)
        columns = [measure(root / name, browser) for name in names]
    headings = ["{} sites, {:,} cells, {} days".format(*REGIONS[name]) for name in names]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    table(["Simulated", *headings], rows)


if __name__ == "__main__":
    if len(sys.argv) < 2 or set(sys.argv[2:]) - set(REGIONS):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or list(REGIONS))
