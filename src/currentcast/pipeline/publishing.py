"""What is replaced at a stable address: the latest forecast and the site."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from currentcast.config import Region
from currentcast.core.errors import NotEnoughData
from currentcast.core.files import redact
from currentcast.moment import Moment
from currentcast.store.manifest import Snapshot, Store
from currentcast.store.partitions import digest
from currentcast.store.series import read_series

LATEST = "latest/forecast.nc"
INDEX = "index.html"


def latest_forecast(snapshot: Snapshot) -> xr.Dataset:
    entry = snapshot.latest("forecast")
    issued = entry and read_series(snapshot.store, "forecast", {entry["issue"]: entry})
    if not issued:
        raise NotEnoughData("the store holds no forecast yet; `currentcast forecast` issues one")
    return issued


def land_around(region: Region, field: xr.Dataset) -> Any:
    from currentcast.formats.coast import land_polygons

    lat, lon = field["lat"].values, field["lon"].values
    bounds = (lon.min() - 0.5, lat.min() - 0.5, lon.max() + 0.5, lat.max() + 0.5)
    return land_polygons(bounds, region.radar.land if region.radar else None)


def publish_latest(store: Store) -> str | None:
    """Returns the address if the file was replaced."""
    from currentcast.formats.export.writing import export

    address, written = f"{store.url}/{LATEST}", None
    snapshot = store.snapshot()
    published = snapshot.state("latest").get("forecast")
    # Looking again after the write mends the case where a slower, older run wrote last.
    while (entry := snapshot.latest("forecast")) and entry["path"] != (written or published):
        export(latest_forecast(snapshot), "forecast", address)
        written, snapshot = entry["path"], store.snapshot()
    if written is None:
        return None
    store.transact(lambda transaction: transaction.set_state("latest", forecast=written))
    return redact(address)


def publish_site(moment: Moment) -> str | None:
    """Returns the address if the site was rebuilt."""
    from currentcast.report.site import build_site

    store, snapshot = moment.outputs, moment.outputs.snapshot()
    state = snapshot.state("site")
    products = {name: part for name, part in snapshot.root["products"].items() if name != "site"}
    basis = digest(moment.key, products)
    if basis == state.get("basis") or moment.key < state.get("at", ""):
        return None
    files = build_site(moment.region, store, moment.at)
    pages = {name: data for name, data in files.items() if not name.startswith("assets/")}
    scripts = sorted(files.keys() - pages.keys())
    assets = digest(scripts, *(np.frombuffer(files[name], np.uint8) for name in scripts))
    present = {f"assets/{name}" for name in store.backend.names("site/assets")}
    unchanged = assets == state.get("assets") and present.issuperset(scripts)
    write_site(store, "site", pages if unchanged else files)
    store.transact(lambda tx: tx.set_state("site", basis=basis, at=moment.key, assets=assets))
    return redact(f"{store.url}/site/{INDEX}")


def write_site(store: Store, folder: str, files: Mapping[str, bytes]) -> None:
    """The first page goes last, so that it never points to what is not there yet."""
    for name in sorted(files, key=lambda name: (name.endswith(".html"), name == INDEX)):
        store.backend.replace(f"{folder}/{name}", files[name])
