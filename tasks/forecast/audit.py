"""The check that a stored forecast can be made again."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from currentcast.core.errors import InputError, StoreError
from currentcast.records.currents import IssuedForecast
from currentcast.store.catalogue import FORECAST, MODELS, product_named
from currentcast.store.manifest import Bound, Snapshot, Transaction
from currentcast.store.packing import rounded
from currentcast.store.partitions import METADATA, Partition
from currentcast.store.revisions import AsRecorded
from currentcast.store.series import BY_KEY, publish_series, read_pieces
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.inputs import load_model, read_inputs

# m/s: half the step that values are kept to, and what another processor rounds differently.
TOLERANCE = FORECAST.precision["u"] / 2 + 1e-4
ABSENT = 99  # m/s; so that a value that is missing on one side only counts as a difference


@dataclass(frozen=True)
class Audit:
    issue: np.datetime64
    recorded: dict[str, str]  # the model, the code's version and the settings
    revised: list[str]  # inputs that the store has since replaced
    difference: float  # the greatest, in m/s

    @property
    def reproduced(self) -> bool:
        return self.difference <= TOLERANCE


def audit(snapshot: Snapshot, issue_time: Bound) -> Audit:
    """Recompute a stored forecast, by default the latest, from its model and its inputs."""
    entry = snapshot.get(FORECAST, issue_time) if issue_time else snapshot.latest(FORECAST)
    if entry is None:
        when = f"of {issue_time}:00" if issue_time else "yet"
        raise InputError(f"the store holds no forecast {when}")
    [stored] = read_pieces(snapshot.store, FORECAST, {entry.issue: entry})
    revisions = json.loads(stored.attrs["input_revisions"])
    again = _recompute(snapshot, entry, stored.attrs).reindex(
        forecaster=stored["forecaster"].values
    )
    names = [name for name in FORECAST.precision if name in again and name in stored]
    apart = [abs(again[name].fillna(ABSENT) - stored[name].fillna(ABSENT)) for name in names]
    revised = [
        f"{name} {day}"
        for name, days in revisions.items()
        for day, digest in days.items()
        if not (now := snapshot.get(product_named(name), day)) or now.digest != digest
    ]
    recorded = {name: stored.attrs[name] for name in ("model", "code_version", "settings")}
    recorded |= {name: stored.attrs[name] for name in stored.attrs.keys() & {"restored"}}
    recorded |= {"created": f"{entry.created} UTC"} if entry.created else {}
    return Audit(entry.issue, recorded, revised, max(float(values.max()) for values in apart))


def _recompute(
    snapshot: Snapshot, entry: IssuedForecast, recorded: Mapping[str, Any]
) -> xr.Dataset:
    then = AsRecorded(snapshot, json.loads(recorded["input_revisions"]))
    settings = json.loads(recorded["settings"])
    delays = settings["available_after_hours"]
    perfect = settings.get("perfect_forecast", delays)  # before the setting, every source was
    model = load_model(snapshot.store, snapshot.entry(MODELS, entry.model))
    inputs = read_inputs(then, entry.issue, entry.issue, delays, perfect=perfect, live=entry.live)
    return inputs.forecast(model, entry.issue)


def restore_forecasts(context: StageContext, lost: Mapping[np.datetime64, IssuedForecast]) -> None:
    """Make damaged forecasts again, where their record of model and inputs can still be read."""

    def restore(entry: IssuedForecast, transaction: Transaction) -> None:
        recorded = json.loads(Partition(transaction.store, entry.path).held[METADATA])["attributes"]
        recorded |= recorded.pop(BY_KEY, {}).get(str(entry.issue), {})
        recorded.pop("checksums", None)
        again = rounded(_recompute(transaction, entry, recorded), FORECAST.precision)
        again.attrs = recorded | {"restored": f"{context.at}:00 UTC"}
        publish_series(transaction, FORECAST, again, lambda _: entry)

    for entry in lost.values():
        with suppress(StoreError):  # it is then listed as lost
            context.outputs.transact(partial(restore, entry))
