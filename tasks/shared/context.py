"""What every stage is given: a region, its stores, and the hour that it acts as of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from currentcast.config.loading import load_region
from currentcast.config.region import Region
from currentcast.core.errors import InputError
from currentcast.core.settings import naive_utc
from currentcast.core.timesteps import HOUR, hour_of
from currentcast.feeds.protocols.hosts import Patiences
from currentcast.store.manifest import Snapshot, Store

type Delays = dict[str, float]  # for `wind` and `roms`: hours from a run's start to its arrival


def to_hour(time: datetime | None) -> np.datetime64:
    """The UTC hour that holds a time; None is now."""
    return np.datetime64(naive_utc(time or datetime.now(UTC)), "h")


def given_hour(time: datetime | None) -> np.datetime64 | None:
    """`to_hour` of an option that may be left out."""
    return to_hour(time) if time else None


@dataclass(frozen=True)
class StageContext:
    region: Region
    at: np.datetime64
    live: bool = False  # now, so that whatever is stored has arrived
    replay: bool = False  # part of a backfill, which keeps its results apart
    earlier: tuple[np.datetime64, ...] = ()  # past cycles that are done together with this one

    @classmethod
    def of(
        cls,
        region_file: str | Path,
        at: datetime | None = None,
        *,
        replay: bool = False,
        reading: bool = False,
    ) -> Self:
        """A time that has not come is refused, unless nothing but a replay will be written."""
        if to_hour(at) > to_hour(None) + HOUR and not (reading or replay):
            raise InputError(
                f"{to_hour(at)}:00 UTC is in the future; nothing can be done as of then"
            )
        return cls(load_region(region_file), to_hour(at), live=at is None, replay=replay)

    def as_of(self, at: np.datetime64, earlier: Sequence[np.datetime64] = ()) -> Self:
        return replace(self, at=hour_of(at), live=False, earlier=tuple(earlier))

    @property
    def hours(self) -> tuple[np.datetime64, ...]:
        return (*self.earlier, self.at)

    @cached_property
    def inputs(self) -> Store:
        """Holds the measurements and runs."""
        return Store(self.region.store, self.region.name)

    @cached_property
    def outputs(self) -> Store:
        """Holds the models, forecasts, scores and alerts."""
        return self.inputs.replay if self.replay else self.inputs

    @cached_property
    def patience(self) -> Patiences:
        """What each server has cost this run, so that a dead one is waited for once."""
        return {}

    def inputs_beside(self, outputs: Snapshot) -> Snapshot:
        """The inputs to go with a view of the outputs: that very view, unless this is a replay."""
        return self.inputs.snapshot() if self.replay else outputs

    @property
    def delays(self) -> Delays:
        sources = {"wind": self.region.wind, "roms": self.region.roms}
        return {n: 0 if self.live else s.available_after_hours for n, s in sources.items() if s}

    @property
    def perfect(self) -> list[str]:
        """The sources whose records with no reference time stand in for a perfect forecast."""
        return [name for name in self.delays if getattr(self.region, name).perfect_forecast]


def issued_by(at: np.datetime64, delay_hours: float) -> np.datetime64:
    """The reference time of the last run that can have arrived by a time."""
    return at - np.timedelta64(round(3600 * delay_hours), "s")
