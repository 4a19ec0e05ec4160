"""From the store to a user's file."""

from datetime import datetime

import numpy as np
import xarray as xr

from currentcast.config import Region
from currentcast.core.errors import InputError
from currentcast.formats.export.writing import check_target, export
from currentcast.moment import to_hour
from currentcast.store.alerts import alert_table
from currentcast.store.products import select_product

REPLAYED = ("forecast", "scores", "alerts")


def export_product(
    region: Region,
    product: str,
    to: str,
    *,
    issue: datetime | None = None,
    start: datetime | None = None,
    end: datetime | None = None,
    failed: bool = False,
    replay: bool = False,
) -> None:
    """Write the days from `start` to `end`; of `forecast`, one issue: by default the last."""
    check_target(product, to)
    if issue and product != "forecast":
        raise InputError("--issue chooses a forecast; for other products use --since and --until")
    snapshot = region.open_store(replay=replay and product in REPLAYED).snapshot()
    first = str(to_hour(start))[:10] if start else ""
    last = str(to_hour(end))[:10] if end else "9"
    if product == "alerts":
        export(alert_table(snapshot, first, last), product, to)
        return
    if product == "forecast":
        newest = (snapshot.latest(product, last) or {}).get("issue", "0")
        first = last = str(to_hour(issue)) if issue else newest
    dataset = select_product(snapshot, product, first, last, failed=failed)
    if product == "waves" and "source" not in dataset:
        dataset = _with_source(dataset)
    if product == "scores":
        from currentcast.verify.measures import score_table

        export(score_table(dataset).assign(simulated=region.simulated), product, to)
    else:
        export(dataset.assign_attrs(simulated=int(region.simulated)), product, to)


def _with_source(waves: xr.Dataset) -> xr.Dataset:
    """Say in every row whether measurements went into it, since a table has no attributes."""
    meanings = ["buoy_measurements", "model_output_only", "partly_model_output_only"]
    code = waves.attrs.get("model_only", 2)  # joined days keep only what they agree on
    flags = {"flag_values": list(range(len(meanings))), "flag_meanings": " ".join(meanings)}
    return waves.assign(source=("time", np.full(waves.sizes["time"], code, np.int8), flags))
