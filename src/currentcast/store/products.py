"""Whole products, for users."""

from pathlib import Path

import pandas as pd
import xarray as xr

from currentcast.core.errors import InputError
from currentcast.core.files import redact
from currentcast.radar.flags import FAIL
from currentcast.records.alerts import AlertChange
from currentcast.store.catalogue import ALERTS, SCORES, TOTALS, Product, user_product
from currentcast.store.manifest import Bound, Snapshot, Store
from currentcast.store.series import read_series
lazy from currentcast.store.scores import merged_scores


def open_product(store: str | Path, product: str, *, failed: bool = False) -> xr.Dataset:
    """Open a product of the store at a folder or URL, as a lazy Dataset.

    In `totals`, vectors that failed quality control are NaN unless `failed` is true.
    """
    return select_product(Store(str(store)).snapshot(), user_product(product)[0], failed=failed)


def select_product(
    snapshot: Snapshot,
    product: Product,
    first: Bound = None,
    last: Bound = None,
    *,
    failed: bool = False,
) -> xr.Dataset:
    """`open_product`, for the keys from `first` to `last`."""
    entries = snapshot.entries(product, first, last)
    if product is ALERTS:
        rows = [change.to_json() for change in entries.values()]
        table = pd.DataFrame(rows, columns=list(AlertChange.model_fields), dtype=object)
        table["time"] = pd.to_datetime(table["time"], format="%Y-%m-%dT%H")
        return xr.Dataset.from_dataframe(table.rename_axis("change"))
    if product is SCORES:
        dataset = merged_scores(snapshot, entries)
    else:
        dataset = read_series(snapshot.store, product, entries, lazy=True)
    if dataset is None:
        command = user_product(product.name)[1].made_by
        when = (
            "for that time"
            if snapshot.shards(product)
            else f"yet; `currentcast {command}` writes it"
        )
        raise InputError(f"store {redact(snapshot.store.url)} holds no {product.name} {when}")
    if product is TOTALS and not failed:
        passed = dataset["flag"].variable != FAIL
        dataset = dataset.assign({name: dataset[name].where(passed) for name in "uv"})
    return dataset.assign_attrs(region=snapshot.root["region"])
