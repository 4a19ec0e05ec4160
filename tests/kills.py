"""Kill the stages at random moments, and compare the store with an undisturbed one."""

import io
import multiprocessing
import os
import random
import time
from contextlib import redirect_stdout

import fsspec
import numpy as np
import xarray as xr
from regions import at, cli

from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate
from currentcast.store.catalogue import MODELS, product_named
from currentcast.store.manifest import Store
from currentcast.store.partitions import open_partition
from currentcast.store.products import open_product
from currentcast.store.sweep import named

STAGES = ("ingest", "fill", "train", "forecast")
PRODUCTS = ("totals", "filled", "wind", "roms", "forecast")
# Imported once, so that a kill lands in the work and not in an import.
PRELOADED = [
    *(f"currentcast.tasks.{name}.stage" for name in ("qc", "fill", "train", "forecast", "monitor")),
    *(f"currentcast.tasks.{name}" for name in ("ingest.runs", "ingest.totals", "publish.latest")),
    *("currentcast.cli", "currentcast.formats.export.writing", "currentcast.simulation.files"),
    *("currentcast.formats.coast", "cf_xarray", "netCDF4", "s3fs", "utide"),
]


def small_region(folder):
    sea = simulate(seed=7, days=4, start=at(29), cells=20)
    return write_region(sea, folder, roms_days=1, brief=True)


def stored_at(region, store, extra=""):
    """A copy of the region's settings with another store."""
    copy = region.with_name(f"{store.rsplit('/', 1)[-1]}.toml")
    copy.write_text(region.read_text().replace('store = "store"', f'store = "{store}"') + extra)
    return copy


def run_stage(region, stage, code=0):
    return cli(stage, region, "--at", at(32, 12), code=code)


def contents(store):
    return {name: open_product(store, name).load().drop_attrs() for name in PRODUCTS}


def assert_same(store, expected):
    for name, dataset in contents(store).items():
        xr.testing.assert_identical(dataset, expected[name])
    assert len(Store(store).snapshot().entries(MODELS)) == 1
    published = expected["forecast"]["u"].sel(forecaster=latest(store).attrs["published"])
    np.testing.assert_allclose(np.nanmax(latest(store)["u"]), published.max(), atol=0.02)


def latest(store):
    with fsspec.open(f"{store}/latest/forecast.nc") as file:
        return xr.load_dataset(file.read(), engine="netcdf4")


def assert_whole(store, expected):
    """All that a reader can reach opens, and what it finds of a product is final."""
    snapshot = Store(store).snapshot()
    for path in named(snapshot):
        if path and path.endswith(".zarr"):
            open_partition(snapshot.store, path).load()
    for name in ("totals", "filled", "forecast"):
        if snapshot.shards(product_named(name)):
            found, key = open_product(store, name), "issue_time" if name == "forecast" else "time"
            np.testing.assert_array_equal(found["u"], expected[name]["u"].sel({key: found[key]}))
    if "forecast.nc" in snapshot.store.backend.names("latest"):
        assert latest(store).sizes["time"] >= 72


def _child(region, stage, environment, started):
    os.environ.update(environment)
    started.set()
    with redirect_stdout(io.StringIO()):
        run_stage(region, stage)


def start(region, stage):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    started = context.Event()
    process = context.Process(target=_child, args=(region, stage, dict(os.environ), started))
    process.start()
    assert started.wait(120)
    return process


def survive_kills(region, prefix, kills, seed=0, each=1):
    """Returns how many kills landed in each stage. A store's stages get up to `each` apiece."""
    seconds, rng, landed = {}, random.Random(seed), dict.fromkeys(STAGES, 0)
    calm = stored_at(region, f"{prefix}/calm")
    for stage in STAGES:
        process = start(calm, stage)
        begun = time.perf_counter()
        process.join()
        seconds[stage] = time.perf_counter() - begun
        assert process.exitcode == 0
    expected, rounds = contents(f"{prefix}/calm"), 0
    while sum(landed.values()) < kills:
        store = f"{prefix}/killed-{(rounds := rounds + 1)}"
        settings = stored_at(region, store)
        for stage in STAGES:
            for _ in range(each):
                process, wait = start(settings, stage), rng.uniform(0.1, 1) * seconds[stage]
                process.join(wait)
                process.kill()
                process.join()
                assert process.exitcode in (0, -9)
                assert_whole(store, expected)
                if process.exitcode == 0:
                    seconds[stage] = wait  # it is quicker than it was when timed
                    break
                landed[stage] += 1
            run_stage(settings, stage)
        assert_same(store, expected)
    return landed
