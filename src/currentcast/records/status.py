"""A region's health at one hour, as `status`, its metrics and the site show it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from currentcast.core.timesteps import hours_between
from currentcast.records.alerts import Finding
from currentcast.records.models import Errors, Registered


@dataclass(frozen=True)
class Status:
    region: str
    time: np.datetime64
    simulated: bool
    newest: dict[str, np.datetime64 | None]  # radar, wind, roms, forecast, waves; None if never
    sites: dict[str, np.datetime64]  # each one's last hour
    coverage: float | None  # the share of cells with a good vector on the last day
    basis: dict[str, int] | None  # of the newest forecast: hours by what they rest on
    model: Registered | None
    held: bool  # by a rollback
    rmse: Errors  # over the last week
    undelivered: int
    inputs: dict[str, str]  # by source, what its gate says: "sound", "doubted" or "set aside"
    alerts: list[Finding]  # open or due

    @property
    def healthy(self) -> bool:
        return not self.alerts

    def age_hours(self, time: np.datetime64 | None) -> int | None:
        return None if time is None else hours_between(time, self.time)

    def to_json(self) -> dict[str, Any]:
        def dated(time: np.datetime64 | None) -> dict[str, Any]:
            return {"time": time and f"{time}:00:00Z", "age_hours": self.age_hours(time)}

        model = self.model and {"id": self.model.id, "held": self.held} | dated(self.model.trained)
        return {
            "region": self.region,
            "time": f"{self.time}:00:00Z",
            "healthy": self.healthy,
            "simulated": self.simulated,
            "newest": {name: dated(time) for name, time in self.newest.items()},
            "sites": {site: dated(time) for site, time in self.sites.items()},
            "coverage": self.coverage,
            "basis": self.basis,
            "model": model,
            "rmse": self.rmse,
            "inputs": self.inputs,
            "undelivered": self.undelivered,
            "alerts": [
                {"kind": a.kind, "subject": a.subject, "since": str(a.since), "message": a.message}
                for a in self.alerts
            ],
        }
