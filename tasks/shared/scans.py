"""What a region needs of a feed, and what is kept of how its servers answered."""

import time
from datetime import datetime, timedelta
from functools import cache, partial

import numpy as np

from currentcast.core.errors import NotEnoughData
from currentcast.feeds.collecting import Collector, Scan
from currentcast.feeds.fetching import USUAL_HISTORY
from currentcast.feeds.protocols.hosts import Hosts
from currentcast.feeds.protocols.server import Patience
from currentcast.formats.options import Box, FeedOptions
from currentcast.records.alerts import Finding
from currentcast.store.catalogue import INPUTS
from currentcast.store.history import read_cells, span
from currentcast.store.manifest import Snapshot, Transaction
from currentcast.tasks.shared.context import StageContext
lazy from currentcast.formats.reading import read_grid

MODELLED = ("wind", "roms")  # the sources that are interpolated to the cells
MARGIN = 2


def patterns_of(context: StageContext, source: str) -> list[str]:
    region = context.region
    table, key = {
        "radials": (region.radar, "radials"),
        "totals": (region.radar, "totals"),
        "wind": (region.wind, "files"),
        "roms": (region.roms, "files"),
        "buoys": (region.waves, "buoys"),
        "wave-model": (region.waves, "model"),
    }[source]
    return getattr(table, key, [])


def collector_for(
    context: StageContext,
    snapshot: Snapshot,
    source: str,
    options: FeedOptions,
    *,
    since: str,
    full: bool,
) -> Collector:
    """List a source. In a cycle, folders dated before `since` are skipped."""
    region, state = context.region, snapshot.state(INPUTS[source])
    scan = Scan(
        options=options,
        folder=region.folder,
        ignore=region.store,
        at=context.at.item(),
        since=since,
        full=full,
        history=cache(partial(_history, context, snapshot, source, options)),
        box=cache(partial(_box, context, snapshot, source, options)),
        margin=MARGIN if source in MODELLED else 0,
    )
    for host, until in state.not_before.items():
        context.patience.setdefault(host, Patience(cause=state.last_status, not_before=until))
    return Collector(patterns_of(context, source), scan, Hosts(context.patience), state.learned)


def note_answers(
    context: StageContext, source: str, collector: Collector, transaction: Transaction
) -> None:
    """Keep what the next scan and the monitor should know."""
    product, failures = INPUTS[source], collector.failures
    name, status = min(failures.items(), default=("", ""))
    asked = collector.hosts.patience.items()
    transaction.set_state(
        product,
        failing=name,
        last_status=status,
        failing_since=(transaction.state(product).failing_since or context.at) if name else None,
        not_before={host: one.not_before for host, one in asked if one.not_before > time.time()},
        learned=collector.learned,
    )


def failing_feeds(context: StageContext, inputs: Snapshot) -> list[Finding]:
    """The sources whose last scan failed."""
    states = {source: inputs.state(product) for source, product in INPUTS.items()}
    return [
        Finding(
            kind="feed-failing",
            subject=source,
            figures=f"{state.failing}: {state.last_status}",
            since=state.failing_since,
        )
        for source, state in states.items()
        if state.failing_since and not context.replay and patterns_of(context, source)
    ]


def _history(
    context: StageContext, snapshot: Snapshot, source: str, options: FeedOptions
) -> tuple[datetime, datetime]:
    """A model is needed for as long as there are currents to learn from or to compare with."""
    at: datetime = context.at.item()
    first, last = at - USUAL_HISTORY.item(), at
    if source in MODELLED:
        try:
            first, last = (hour.item() for hour in span(snapshot))
            most = timedelta(days=context.region.training.max_days)
            first = max(first - timedelta(days=1), last - most)
        except NotEnoughData:
            first = at
    return options.since or first, last


def _box(
    context: StageContext, snapshot: Snapshot, source: str, options: FeedOptions
) -> Box | None:
    """The radar's own files add cells, so those cannot tell how much of them to fetch."""
    if options.bounds:
        return Box(*options.bounds)
    radar = context.region.radar
    if source in ("radials", "totals"):
        if not (radar and radar.grid):
            return None
        lat, lon = read_grid(radar.grid)
    else:
        lat, lon = read_cells(snapshot)
    if not lat.size:
        return None
    lon = np.unwrap(lon, period=360)
    slack = 1e-3  # degrees, for positions that were rounded
    low, high = (lon.min() - slack, lat.min() - slack), (lon.max() + slack, lat.max() + slack)
    return Box(*map(float, (*low, *high)))
