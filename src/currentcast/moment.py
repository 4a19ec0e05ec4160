"""A region as of one hour: what every stage is given."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from currentcast.config import Region, load_region
from currentcast.core.settings import naive_utc
from currentcast.store.manifest import Snapshot, Store


def to_hour(time: datetime | None) -> np.datetime64:
    """The UTC hour that holds a time; None is now."""
    return np.datetime64(naive_utc(time or datetime.now(UTC)), "h")


@dataclass(frozen=True)
class Moment:
    region: Region
    at: np.datetime64
    live: bool = False  # now, so that whatever is stored has arrived
    replay: bool = False  # part of a backfill, which keeps its results apart

    @classmethod
    def of(cls, region_file: str | Path, at: datetime | None, *, replay: bool = False) -> Moment:
        return cls(load_region(region_file), to_hour(at), live=at is None, replay=replay)

    def moved(self, at: np.datetime64) -> Moment:
        return replace(self, at=at.astype("M8[h]"), live=False)

    @property
    def key(self) -> str:
        return str(self.at)

    @cached_property
    def inputs(self) -> Store:
        """Holds the measurements and runs."""
        return self.region.open_store()

    @cached_property
    def outputs(self) -> Store:
        """Holds the models, forecasts, scores and alerts."""
        return self.inputs.replay if self.replay else self.inputs

    def inputs_beside(self, outputs: Snapshot) -> Snapshot:
        """The inputs to go with a view of the outputs: that very view, unless this is a replay."""
        return self.inputs.snapshot() if self.replay else outputs

    @property
    def delays(self) -> dict[str, float]:
        """For `wind` and `roms`, if set: the hours after its reference time that a run is known."""
        sources = {"wind": self.region.wind, "roms": self.region.roms}
        return {n: 0 if self.live else s.available_after_hours for n, s in sources.items() if s}


def issued_by(at: np.datetime64, delay_hours: float) -> np.datetime64:
    """The reference time of the last run that can be known at a time."""
    return at - np.timedelta64(round(3600 * delay_hours), "s")
