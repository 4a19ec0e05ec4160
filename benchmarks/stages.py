"""Each stage through each interface, on disk and on MinIO, on simulated seas of several sizes."""

from pathlib import Path

import numpy as np
from sizes import END, parser, sea_of, services, workspace
from timing import CALLS, Cost, command, job, table

from currentcast.core.timesteps import DAY, HOUR
from currentcast.simulation.files import write_region
from currentcast.simulation.waves import simulate_waves, write_wave_region

from kills import stored_at  # isort: skip

INTERFACES = ["command", "flow", "python"]
LAST = END - HOUR
DAYS_BACK = {"ingest": 3, "fill": 3, "train": 3, "forecast": 3, "verify": 0, "monitor": 0}


def currents(interface: str, region: Path) -> dict[str, Cost]:
    costs = {name: job(interface, name, region, LAST - n * DAY) for name, n in DAYS_BACK.items()}
    if interface == "python":
        costs |= {name: job(interface, name, region, LAST - 3 * DAY) for name in CALLS}
    if interface == "command":
        out = region.parent
        costs |= {
            "export forecast": command("export", region, "forecast", "--to", out / "forecast.nc"),
            "export totals": command("export", region, "totals", "--to", out / "totals.nc"),
            "export analysis": command("export", region, "analysis", "--to", out / "analysis.nc"),
            "export forcing": command("export", region, "forcing", "--to", out / "forcing.nc"),
            "report": command("report", region, "--to", out / "site", "--at", LAST),
            "status": command("status", region, "--at", LAST),
            "audit": command("audit", region),
            "housekeeping": command("housekeeping", region),
            "hindcast, 10 days": command("hindcast", region, "--train-end", LAST - 10 * DAY),
            "check": command("check", region),
            "check --settings": command("check", region, "--settings"),
            "retract": command("retract", region, max(out.glob("totals/**/*.nc"))),
            "inspect": command("inspect", min(out.glob("wind/*"))),
            "--help": command("--help"),
        }
    return costs


def waves(interface: str, region: Path) -> dict[str, Cost]:
    """Without Orca, whose time does not depend on the interface or the store."""
    at = np.datetime64("2024-12-31T00")
    if interface != "command":
        return {"waves train and estimate": job(interface, "waves", region, at)}
    costs = {name: job(interface, name, region, at) for name in ("waves train", "waves estimate")}
    return costs | {"waves evaluate": command("waves", "evaluate", region)}


def main() -> None:
    arguments = parser(
        __doc__, ["season", "season-cells"], ["mooring", "paper", "cells", "years", "waves"]
    )
    arguments.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    options = arguments.parse_args()
    with services(options.stores):
        for size in options.sizes:
            with workspace(size, options) as (folder, stores):
                if size == "waves":
                    region = write_wave_region(simulate_waves(seed=options.seed, days=365), folder)
                    region.write_text(region.read_text() + "steps = 0\n")
                else:
                    sea = sea_of(size, options.seed)
                    region = write_region(sea, folder, totals=True, roms_days=4)
                measure = waves if size == "waves" else currents
                columns = {
                    f"{way}, {place}": measure(way, stored_at(region, f"{prefix}/{way}"))
                    for place, prefix in stores.items()
                    for way in options.interfaces
                }
            names = dict.fromkeys(name for costs in columns.values() for name in costs)
            rows = [[name, *(costs.get(name, "") for costs in columns.values())] for name in names]
            table(["job", *columns], rows)


if __name__ == "__main__":
    main()
