"""Whole products, for users."""

from pathlib import Path

import xarray as xr

from currentcast.core.errors import InputError
from currentcast.core.files import redact
from currentcast.radar.flags import FAIL
from currentcast.store.alerts import alert_table
from currentcast.store.manifest import Snapshot, Store
from currentcast.store.series import read_series

PRODUCTS = ("totals", "filled", "wind", "roms", "forecast", "scores", "alerts", "waves")
_MADE_BY = {"filled": "fill", "forecast": "forecast", "scores": "verify", "waves": "waves estimate"}


def open_product(store: str | Path, product: str, *, failed: bool = False) -> xr.Dataset:
    """Open a product of the store at a folder or URL, as a lazy Dataset.

    In `totals`, vectors that failed quality control are NaN unless `failed` is true.
    """
    return select_product(Store(str(store)).snapshot(), product, failed=failed)


def select_product(
    snapshot: Snapshot, product: str, first: str = "", last: str = "9", *, failed: bool = False
) -> xr.Dataset:
    """`open_product`, for the keys from `first` to `last`."""
    where = f"store {redact(snapshot.store.url)}"
    if product not in PRODUCTS:
        raise InputError(f"no product '{product}'; choose from {', '.join(PRODUCTS)}")
    if product == "alerts":
        return xr.Dataset.from_dataframe(alert_table(snapshot, first, last).rename_axis("change"))
    entries = snapshot.entries(product, first, last)
    if product == "scores":
        from currentcast.store.scores import merged_scores

        dataset = merged_scores(snapshot, entries)
    else:
        dataset = read_series(snapshot.store, product, entries, lazy=True)
    if dataset is None and snapshot.shards(product):
        raise InputError(f"{where} holds no {product} for that time")
    if dataset is None:
        command = _MADE_BY.get(product, "ingest")
        raise InputError(f"{where} holds no {product} yet; `currentcast {command}` writes it")
    if product == "totals" and not failed:
        passed = dataset["flag"].variable != FAIL
        dataset = dataset.assign({name: dataset[name].where(passed) for name in "uv"})
    return dataset.assign_attrs(region=snapshot.root["region"])
