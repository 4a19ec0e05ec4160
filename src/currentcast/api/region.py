"""A region's whole job, one method for each command."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import xarray as xr

from currentcast.config.loading import load_region, locate
from currentcast.core.errors import CurrentcastError, InputError
from currentcast.core.files import redact
from currentcast.core.timesteps import Moment, day_of, utc_time
from currentcast.records.status import Status
from currentcast.tasks.shared.context import StageContext, to_hour
lazy from currentcast.api.ingesting import ingest_currents, ingest_everything
lazy from currentcast.api.scores import Scores
lazy from currentcast.flows.cycle import backfill
lazy from currentcast.formats.export.cf import one_forecast
lazy from currentcast.records.models import Decision
lazy from currentcast.store.catalogue import FORECAST, HINDCAST, SCORES
lazy from currentcast.store.scores import merged_scores, recent_scores
lazy from currentcast.tasks.fill.stage import fill
lazy from currentcast.tasks.forecast.stage import forecast
lazy from currentcast.tasks.monitor.drift import prepare_drift
lazy from currentcast.tasks.publish.exporting import Wanted, export_product, read_product
lazy from currentcast.tasks.publish.latest import publish_latest
lazy from currentcast.tasks.publish.pages import hindcast_pages
lazy from currentcast.tasks.publish.site import write_pages
lazy from currentcast.tasks.publish.tracking import track
lazy from currentcast.tasks.replay.hindcast import hindcast
lazy from currentcast.tasks.shared.status import status
lazy from currentcast.tasks.train.stage import train
lazy from currentcast.tasks.verify.stage import verify


def open_region(region: str | Path) -> OpenRegion:
    """Open a `region.toml` or its folder, by a path or a URL."""
    return OpenRegion(region)


class OpenRegion:
    """Times are ISO 8601 text or datetimes, in UTC unless they have a zone; `at` is by default now.

    The settings are read anew for each call, so a change to `region.toml` needs no new object.
    """

    def __init__(self, region: str | Path) -> None:
        self.file = locate(str(region))
        self.name = load_region(self.file).name

    def __repr__(self) -> str:
        return f"<region {self.name!r} of {redact(self.file)}>"

    def ingest(self, at: Moment | None = None) -> None:
        """Take in every new or changed file, with quality control."""
        if unusable := ingest_everything(self._context(at)):
            sources = " or ".join(unusable)
            raise InputError(f"no usable file for {sources}; the warnings above say why")

    def fill(self, at: Moment | None = None) -> None:
        """Bring `filled` and `analysis` up to date."""
        fill(self._context(at))

    def train(self, at: Moment | None = None) -> Decision | None:
        """Train a model and decide on its promotion. Gives None if no input has changed."""
        decision = train(context := self._context(at))
        prepare_drift(context)
        return decision

    def issue(self, at: Moment | None = None) -> np.datetime64:
        """Issue a forecast, and publish it if it passes its gate. Gives its hour."""
        forecast(context := self._context(at))
        publish_latest(context)
        return context.at

    def forecast(self, at: Moment | None = None) -> xr.Dataset:
        """`issue` a forecast and give the published one, on (time, cell); an error if refused."""
        hour = self.issue(at)
        if cause := self._context(None).outputs.snapshot().entry(FORECAST, hour).refused:
            raise CurrentcastError(f"the forecast of {hour}:00 UTC is refused: {cause}")
        return one_forecast(self.read("forecast", issue=hour))

    def read(
        self,
        product: str,
        *,
        since: Moment | None = None,
        until: Moment | None = None,
        issue: Moment | None = None,
        failed: bool = False,
        members: int | None = None,
        replay: bool = False,
    ) -> xr.Dataset:
        """Any product that `export` offers, lazily, from the day `since` to the day `until`.

        Of `forecast`, `forcing` and `ensemble` it is one `issue`, by default the latest. `failed`
        keeps the totals that failed quality control, and `replay` gives the last backfill's.
        """
        wanted = _wanted(product, since, until, issue, failed, members)
        return read_product(self._context(None, replay=replay), wanted)

    def export(self, product: str, to: str | Path, *, replay: bool = False, **which: Any) -> None:
        """Write what `read` gives as .csv, .nc, .zarr or .geojson."""
        export_product(self._context(None, replay=replay), _wanted(product, **which), str(to))

    def track(self, starts: ArrayLike, start: Moment, hours: int, **options: Any) -> xr.Dataset:
        """Where something drifts from these positions; see `currentcast.track`."""
        return track(self.file, starts, start, hours, **options)

    def score(self, at: Moment | None = None) -> Scores:
        """Score the issued forecasts against the measurements, and give the last 90 days."""
        verify(context := self._context(at))
        return Scores(recent_scores(context.outputs.snapshot()), context.region.simulated)

    def hindcast(self, train_end: Moment, every: int = 6, to: str | Path | None = None) -> Scores:
        """Train before `train_end`, then forecast every so many hours and score what followed.

        `to` keeps the forecasts in a NetCDF file. No model or forecast of the store changes.
        """
        context = self._prepared(self._context(train_end, reading=True), every)
        result = hindcast(context, every, None if to is None else str(to))
        pages = hindcast_pages(context.region, result.model, result.sums, result.perfect)
        where = write_pages(context.inputs, HINDCAST, pages)
        return Scores(result.sums, context.region.simulated, where)

    def backfill(self, start: Moment, end: Moment, every: int = 6) -> Scores:
        """Replay past cycles, with retraining and monitoring, apart from the live results."""
        context = self._prepared(self._context(end, replay=True), every)
        backfill(context, to_hour(utc_time(start)), every)
        replay = context.outputs.snapshot()
        return Scores(merged_scores(replay, replay.entries(SCORES)), context.region.simulated)

    def status(self, at: Moment | None = None) -> Status:
        """Freshness and open alerts, from the store alone."""
        return status(self._context(at, reading=True))

    def _context(self, at: Moment | None, **how: bool) -> StageContext:
        return StageContext.of(self.file, None if at is None else utc_time(at), **how)

    def _prepared(self, context: StageContext, every: int) -> StageContext:
        if every < 1:
            raise InputError(f"every must be 1 hour or more, not {every}")
        ingest_currents(context)
        fill(context)
        return context


def _wanted(
    product: str,
    since: Moment | None = None,
    until: Moment | None = None,
    issue: Moment | None = None,
    failed: bool = False,
    members: int | None = None,
) -> Wanted:
    first, last, hour = (None if t is None else to_hour(utc_time(t)) for t in (since, until, issue))
    first, last = (None if time is None else day_of(time) for time in (first, last))
    return Wanted(product, hour, first, last, failed, members)
