"""The latest forecast, at its stable address in the store."""

import xarray as xr

from currentcast.core.errors import NotEnoughData
from currentcast.core.files import redact
from currentcast.core.log import log
from currentcast.radar.geometry import box_around
from currentcast.store.catalogue import FORECAST, LATEST, user_product
from currentcast.store.manifest import Snapshot
from currentcast.store.series import read_pieces
from currentcast.tasks.shared.context import StageContext
lazy from currentcast.formats.coast import land_polygons
lazy from currentcast.formats.export.writing import export
lazy from currentcast.report.picture import forecast_map

ADDRESS = "latest/forecast.nc"
MAP_MARGIN_DEGREES = 0.5


def publish_latest(context: StageContext) -> bool:
    """Replace `latest/forecast.nc` if a newer forecast is stored, and return whether one was."""
    store, written = context.outputs, None
    address, snapshot = f"{store.url}/{ADDRESS}", store.snapshot()
    published = snapshot.state(LATEST).forecast
    # Looking again after the write mends the case where a slower, older run wrote last.
    while (entry := snapshot.latest(FORECAST)) and entry.path != (written or published):
        export(_latest_forecast(snapshot), user_product("forecast")[1], address)
        written, snapshot = entry.path, store.snapshot()
    if written:
        store.transact(lambda transaction: transaction.set_state(LATEST, forecast=written))
        log.info(f"latest forecast: {redact(address)}")
    return bool(written)


def picture(context: StageContext) -> bytes:
    """The latest forecast as a PNG map."""
    forecast = _latest_forecast(context.outputs.snapshot())
    bounds = box_around(forecast["lat"].values, forecast["lon"].values, MAP_MARGIN_DEGREES)
    return forecast_map(forecast, land_polygons(bounds, context.region.land))


def _latest_forecast(snapshot: Snapshot) -> xr.Dataset:
    if (entry := snapshot.latest(FORECAST)) is None:
        raise NotEnoughData("the store holds no forecast yet; `currentcast forecast` issues one")
    return read_pieces(snapshot.store, FORECAST, {entry.issue: entry})[0]
