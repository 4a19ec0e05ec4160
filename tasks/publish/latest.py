"""The latest forecast and its forcing, at their stable addresses in the store."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

from currentcast.core.errors import NotEnoughData
from currentcast.core.files import redact
from currentcast.core.log import log
from currentcast.core.timesteps import HOUR
from currentcast.radar.geometry import box_around
from currentcast.records.currents import IssuedForecast
from currentcast.records.variables import ABOUT_FORCING, About
from currentcast.store.catalogue import FORECAST, LATEST, user_product
from currentcast.store.checksums import checksum
from currentcast.store.history import published_forecast
from currentcast.store.manifest import Snapshot, Store
from currentcast.store.series import read_pieces
from currentcast.tasks.shared.context import StageContext, to_hour
lazy from currentcast.formats.coast import land_polygons
lazy from currentcast.formats.export.writing import export
lazy from currentcast.report.picture import forecast_map
lazy from currentcast.tasks.publish.issued import Issued

ADDRESS, FORCING = "latest/forecast.nc", "latest/forcing.nc"
MAP_MARGIN_DEGREES = 0.5
_DRAWING = ThreadPoolExecutor(1)  # Matplotlib keeps its fonts open for each thread that has drawn


def publish_latest(context: StageContext) -> bool:
    """Replace `latest/` if a newer forecast passed its gate. Returns whether one did."""
    store, snapshot = context.outputs, context.outputs.snapshot()
    state, files = snapshot.state(LATEST), dict[str, str]()
    published = state.made_from if FORCING in state.files else ""
    # Looking again after the write mends the case where a slower, older run wrote last.
    while (entry := _latest_entry(snapshot)) and entry.digest != published:
        issued = Issued(context, snapshot, entry)
        # The forecast goes first, so that it is there whatever becomes of the forcing.
        files[ADDRESS] = _replace(store, ADDRESS, issued.stored, user_product("forecast")[1])
        files[FORCING] = _replace(store, FORCING, issued.forcing_dataset(), ABOUT_FORCING)
        published, snapshot = entry.digest, store.snapshot()
    if files:
        store.transact(lambda tx: tx.set_state(LATEST, made_from=published, files=files))
        log.info(f"latest forecast: {redact(store.url)}/{ADDRESS}")
    return bool(files)


def _replace(store: Store, address: str, dataset: xr.Dataset, about: About) -> str:
    """Returns the new file's checksum."""
    with TemporaryDirectory() as folder:
        export(dataset, about, file := Path(folder, "latest.nc"))
        store.backend.replace(address, data := file.read_bytes())
    return checksum(data)


def picture(context: StageContext) -> bytes:
    """The latest forecast as a PNG map."""
    forecast = _latest_forecast(context.outputs.snapshot())
    bounds = box_around(forecast["lat"].values, forecast["lon"].values, MAP_MARGIN_DEGREES)
    land = land_polygons(bounds, context.region.land)
    return _DRAWING.submit(forecast_map, forecast, land).result()


def _latest_entry(snapshot: Snapshot) -> IssuedForecast | None:
    """Format version 1 let a forecast be issued for a time that has not come."""
    return published_forecast(snapshot, to_hour(None) + HOUR)


def _latest_forecast(snapshot: Snapshot) -> xr.Dataset:
    if (entry := _latest_entry(snapshot)) is None:
        raise NotEnoughData("the store holds no forecast yet; `currentcast forecast` issues one")
    return read_pieces(snapshot.store, FORECAST, {entry.issue: entry})[0]
