"""The latest forecast, at its stable address in the store."""

from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

from currentcast.core.errors import NotEnoughData
from currentcast.core.files import redact
from currentcast.core.log import log
from currentcast.core.timesteps import HOUR
from currentcast.radar.geometry import box_around
from currentcast.records.currents import IssuedForecast
from currentcast.store.catalogue import FORECAST, LATEST, user_product
from currentcast.store.checksums import checksum
from currentcast.store.history import published_forecast
from currentcast.store.manifest import Snapshot
from currentcast.store.series import read_pieces
from currentcast.tasks.shared.context import StageContext, to_hour
lazy from currentcast.formats.coast import land_polygons
lazy from currentcast.formats.export.writing import export
lazy from currentcast.report.picture import forecast_map

ADDRESS = "latest/forecast.nc"
MAP_MARGIN_DEGREES = 0.5


def publish_latest(context: StageContext) -> bool:
    """Replace `latest/forecast.nc` if a newer forecast passed its gate. Returns whether one did."""
    store, snapshot = context.outputs, context.outputs.snapshot()
    published, data = snapshot.state(LATEST).made_from, None
    # Looking again after the write mends the case where a slower, older run wrote last.
    while (entry := _latest_entry(snapshot)) and entry.digest != published:
        with TemporaryDirectory() as folder:
            export(
                _latest_forecast(snapshot),
                user_product("forecast")[1],
                file := Path(folder, "f.nc"),
            )
            store.backend.replace(ADDRESS, data := file.read_bytes())
        published, snapshot = entry.digest, store.snapshot()
    if data:
        files = {ADDRESS: checksum(data)}
        store.transact(lambda tx: tx.set_state(LATEST, made_from=published, files=files))
        log.info(f"latest forecast: {redact(store.url)}/{ADDRESS}")
    return bool(data)


def picture(context: StageContext) -> bytes:
    """The latest forecast as a PNG map."""
    forecast = _latest_forecast(context.outputs.snapshot())
    bounds = box_around(forecast["lat"].values, forecast["lon"].values, MAP_MARGIN_DEGREES)
    return forecast_map(forecast, land_polygons(bounds, context.region.land))


def _latest_entry(snapshot: Snapshot) -> IssuedForecast | None:
    """Format version 1 let a forecast be issued for a time that has not come."""
    return published_forecast(snapshot, to_hour(None) + HOUR)


def _latest_forecast(snapshot: Snapshot) -> xr.Dataset:
    if (entry := _latest_entry(snapshot)) is None:
        raise NotEnoughData("the store holds no forecast yet; `currentcast forecast` issues one")
    return read_pieces(snapshot.store, FORECAST, {entry.issue: entry})[0]
