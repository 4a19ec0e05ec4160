"""The check that a stored forecast can be made again."""

import json
from dataclasses import dataclass

import numpy as np

from currentcast.core.errors import InputError
from currentcast.store.catalogue import FORECAST, MODELS, product_named
from currentcast.store.manifest import Bound, Snapshot
from currentcast.store.revisions import AsRecorded
from currentcast.store.series import read_pieces
from currentcast.tasks.shared.inputs import load_model, read_inputs

TOLERANCE = 1e-4  # m/s; another processor or batch size rounds differently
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
    delays = json.loads(stored.attrs["settings"])["available_after_hours"]
    inputs = read_inputs(AsRecorded(snapshot, revisions), entry.issue, entry.issue, delays)
    again = inputs.forecast(
        load_model(snapshot.store, snapshot.entry(MODELS, entry.model)), entry.issue
    )
    again = again.reindex(forecaster=stored["forecaster"].values)
    apart = [
        abs(again[v].fillna(ABSENT) - stored[v].fillna(ABSENT)) for v in ("u", "v", "radius90")
    ]
    revised = [
        f"{name} {day}"
        for name, days in revisions.items()
        for day, digest in days.items()
        if not (now := snapshot.get(product_named(name), day)) or now.digest != digest
    ]
    recorded = {name: stored.attrs[name] for name in ("model", "code_version", "settings")}
    return Audit(entry.issue, recorded, revised, max(float(values.max()) for values in apart))
