"""Try a region's inputs, store, cluster and alert URLs, and change nothing."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from currentcast.config.region import Region
from currentcast.core.errors import CurrentcastError, InputError
from currentcast.core.parallel import scheduler
from currentcast.feeds.reading import Rejected, attempt
from currentcast.formats.inspection import describe
from currentcast.formats.options import FeedOptions
from currentcast.formats.reading import read_grid
from currentcast.monitor.delivery import expanded, service_at
from currentcast.store import s3
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.scans import collector_for, patterns_of


def try_settings(context: StageContext) -> Iterator[tuple[str, str | None]]:
    """Each thing that was tried, with what is wrong with it or None."""
    region, radar, waves = context.region, context.region.radar, context.region.waves
    trials: dict[str, Callable[[], object]] = {"store": partial(_try_store, context)}
    tables = {"radials": radar, "totals": radar, "wind": region.wind, "roms": region.roms}
    for source, options in (tables | {"buoys": waves, "wave-model": waves}).items():
        if options and patterns_of(context, source):
            trials[source] = partial(_try_files, context, source, options)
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


def _try_files(context: StageContext, source: str, options: FeedOptions) -> None:
    """List a source, and read its newest file."""
    snapshot = context.inputs.snapshot()
    with closing(collector_for(context, snapshot, source, options, since="", full=False)) as found:
        fetched = (file for batch in found.batches(lambda _: None, files=1) for file in batch)
        file = max(found.direct, key=lambda one: one.modified, default=None) or next(fetched, None)
        if found.failures:
            raise InputError(": ".join(min(found.failures.items())))
        if file is None:
            raise InputError("no file matches")
        if isinstance(result := attempt(partial(describe, options=options), file), Rejected):
            raise InputError(f"{file.name}: {result.cause}")


def _try_cluster(region: Region) -> None:
    with scheduler(region.dask, seconds=0) as client:
        if not client.nthreads():
            raise InputError("the scheduler has no workers")
