"""Try a region's inputs, store, cluster and alert URLs, and change nothing."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from currentcast.config.region import Region
from currentcast.core.errors import CurrentcastError, InputError
from currentcast.core.parallel import scheduler
from currentcast.feeds.listing import list_files
from currentcast.formats.inspection import describe
from currentcast.formats.options import ReadOptions
from currentcast.formats.reading import read_grid
from currentcast.monitor.delivery import expanded, service_at
from currentcast.store import s3
from currentcast.tasks.shared.context import StageContext


def try_settings(context: StageContext) -> Iterator[tuple[str, str | None]]:
    """Each thing that was tried, with what is wrong with it or None."""
    region, radar, waves = context.region, context.region.radar, context.region.waves
    trials: dict[str, Callable[[], object]] = {"store": partial(_try_store, context)}
    sources: list[tuple[str, ReadOptions | None, str]]
    sources = [
        ("radar", radar, "radials"),
        ("radar", radar, "totals"),
        ("wind", region.wind, "files"),
    ]
    sources += [
        ("roms", region.roms, "files"),
        ("waves", waves, "buoys"),
        ("waves", waves, "model"),
    ]
    for table, options, key in sources:
        if options and getattr(options, key):
            trials[f"[{table}] {key}"] = partial(_try_files, region, getattr(options, key), options)
    if radar and radar.grid:
        trials["[radar] grid"] = partial(read_grid, radar.grid)
    if region.dask.address:
        trials["[dask] address"] = partial(_try_cluster, region)
    for number, url in enumerate(region.alerts.urls, 1):
        trials[f"[alerts] url {number}"] = partial(service_at, url)
    if region.alerts.heartbeat:
        trials["[alerts] heartbeat"] = partial(expanded, region.alerts.heartbeat)
    for name, trial in trials.items():
        try:
            trial()
        except (CurrentcastError, OSError) as error:
            yield name, str(error)
        else:
            yield name, None


def _try_store(context: StageContext) -> None:
    backend = context.inputs.snapshot().store.backend
    if backend.remote:
        with backend.explained("write"):
            s3.wants_quoted_tags(backend.fs, backend.prefix)
        return
    folder = next(
        path for path in (Path(backend.prefix), *Path(backend.prefix).parents) if path.exists()
    )
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{folder} is no folder that this user can write to")


def _try_files(region: Region, patterns: list[str], options: ReadOptions) -> None:
    if not (files := list_files(patterns, region.folder, ignore=region.store)):
        raise InputError("no file matches")
    describe(max(files, key=lambda file: file.modified).url, options)


def _try_cluster(region: Region) -> None:
    with scheduler(region.dask, seconds=0) as client:
        if not client.nthreads():
            raise InputError("the scheduler has no workers")
