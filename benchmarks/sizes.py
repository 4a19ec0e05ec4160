"""The simulated regions that are timed, and the services that they run against."""

import argparse
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import timing  # noqa: F401  (puts the tests' services on the path)
from prefect.settings import temporary_settings

from currentcast.core.timesteps import DAY
from currentcast.flows.server import credentials, own_server
from currentcast.simulation.sea import Sea, simulate

from stack import Services  # isort: skip

END = np.datetime64("2024-11-27T00")  # the same for all, since a cycle's cost follows the calendar
SIZES = {
    "mooring": {"cells": 1, "days": 300},
    "paper": {"cells": 600, "days": 300},
    "cells": {"cells": 6000, "days": 300},
    "years": {"cells": 600, "days": 3000},
    "season": {"cells": 600, "days": 60},
    "season-cells": {"cells": 6000, "days": 60},
    "one-year": {"cells": 600, "days": 365},
    "ten-years": {"cells": 600, "days": 3650},
    "national": {"cells": 20000, "days": 300, "sites": 40},
}


def parser(description: str | None, sizes: list[str], others: list[str]) -> argparse.ArgumentParser:
    """The options that all the timed benchmarks share; `sizes` are run unless some are named."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--sizes", nargs="+", choices=sizes + others, default=sizes)
    options.add_argument(
        "--stores", nargs="+", choices=["disk", "minio"], default=["disk", "minio"]
    )
    options.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options.add_argument("--keep", type=Path, help="a new folder to leave the regions in")
    return options


def sea_of(size: str, seed: int) -> Sea:
    return simulate(seed=seed, start=END - SIZES[size]["days"] * DAY, **SIZES[size])


@contextmanager
def services(stores: list[str]) -> Iterator[None]:
    """One Prefect server for all the flows, and MinIO if it is among the stores."""
    with ExitStack() as stack:
        os.environ["PREFECT_HOME"] = scratch = stack.enter_context(TemporaryDirectory())
        os.environ["PREFECT_API_AUTH_STRING"] = password = credentials()[0]
        os.environ["PREFECT_API_URL"] = api = stack.enter_context(own_server(0, password))
        stack.enter_context(temporary_settings({"api.url": api, "api.auth_string": password}))
        if "minio" in stores:
            minio = stack.enter_context(Services(Path(scratch, "minio"), "minio"))
            minio.enter(pytest.MonkeyPatch(), "AWS_")
        yield


@contextmanager
def workspace(size: str, options: argparse.Namespace) -> Iterator[tuple[Path, dict[str, str]]]:
    """A folder for a region's files, and by kind of store the prefix for its stores."""
    print(f"### {size} {SIZES.get(size, '')}, seed {options.seed}\n", flush=True)
    with TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve() / size
        places = {"disk": str(folder), "minio": f"s3://currentcast/{size}"}
        yield folder, {place: places[place] for place in options.stores}
