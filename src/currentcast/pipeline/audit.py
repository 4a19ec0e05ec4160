"""What a forecast records of its making, and the check that it can be made again."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from currentcast.core.errors import InputError
from currentcast.forecast.issuing import issue
from currentcast.moment import Moment
from currentcast.pipeline.known import load_model, read_known
from currentcast.store.manifest import Entry, Snapshot
from currentcast.store.registry import CURRENTS
from currentcast.store.revisions import AsRecorded, Revisions
from currentcast.store.series import read_series

TOLERANCE = 1e-4  # m/s; another processor or batch size rounds differently


def provenance(moment: Moment, champion: Entry, revisions: Revisions) -> dict[str, Any]:
    """The attributes of a stored forecast."""
    return {
        "region": moment.region.name,
        "simulated": int(moment.region.simulated),
        "model": champion["id"],
        "code_version": version("currentcast"),
        "settings": json.dumps(champion["settings"] | {"available_after_hours": moment.delays}),
        "input_revisions": json.dumps(revisions, separators=(",", ":")),
    }


@dataclass(frozen=True)
class Audit:
    issue: str
    recorded: dict[str, Any]
    revised: list[str]  # inputs that the store has since replaced
    difference: float  # the greatest, in m/s


def audit(snapshot: Snapshot, issue_time: str | None) -> Audit:
    """Recompute a stored forecast, by default the latest, from its model and its inputs."""
    entry = snapshot.get("forecast", issue_time) if issue_time else snapshot.latest("forecast")
    if entry is None:
        when = f"of {issue_time}:00" if issue_time else "yet"
        raise InputError(f"the store holds no forecast {when}")
    stored = read_series(snapshot.store, "forecast", {entry["issue"]: entry})
    assert stored is not None
    revisions = json.loads(stored.attrs["input_revisions"])
    delays = json.loads(stored.attrs["settings"])["available_after_hours"]
    at, name = np.datetime64(entry["issue"], "h"), entry["model"]
    model = load_model(snapshot.store, snapshot.entries(CURRENTS.product, name, name)[name])
    known = read_known(AsRecorded(snapshot, revisions), at, at, delays)
    again = issue(model, issue_times=stored["issue_time"].values, **known)
    again = again.reindex(forecaster=stored["forecaster"].values)
    # A value that is missing on one side only counts as a difference.
    differences = [abs(again[v].fillna(99) - stored[v].fillna(99)) for v in ("u", "v", "radius90")]
    revised = [
        f"{product} {day}"
        for product, days in revisions.items()
        for day, digest in days.items()
        if (snapshot.get(product, day) or {}).get("digest") != digest
    ]
    return Audit(entry["issue"], stored.attrs, revised, max(float(d.max()) for d in differences))
