"""Buoys, the wave model and the wave estimate."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field
lazy import xarray as xr

from currentcast.records.base import Partitioned, Record

MODEL_ONLY = "model output only: no measurement went into this"
SOURCES = ("buoy_measurements", "model_output_only", "partly_model_output_only")


class BuoysDay(Partitioned):
    hours: dict[str, list[int]]  # by buoy, the hours of the day with a height

    @classmethod
    def of(cls, rows: xr.Dataset) -> Self:
        seen = np.isfinite(rows["hs"].values)
        names, hours = rows["station"].values[seen], rows["time"].dt.hour.values[seen]
        return cls(hours={name: np.unique(hours[names == name]).tolist() for name in set(names)})


class Stations(Record):
    positions: Annotated[dict[str, tuple[float, float]], Field(alias="stations")] = {}


class WaveModelDay(Partitioned):
    steps: int

    @classmethod
    def of(cls, rows: xr.Dataset) -> Self:
        return cls(steps=np.unique(rows["time"].values).size)


class Reach(Record):
    """How far one end of the interval lies from an estimate of about 1 m, and how that grows."""

    scale_m: float
    height_power: float
    distance_power: float


class Interval(Record):
    """The 90% interval of one method."""

    below: Reach
    above: Reach
    usual_km: float  # from a place that was left out to the nearest buoy that reported
    places: int  # how many were left out to calibrate it


class WavesDay(Partitioned):
    hours: list[int]
    method: str


def with_source(estimate: xr.Dataset, *, model_only: int) -> xr.Dataset:
    """Say of every hour of a wave estimate whether measurements went into it."""
    flags = {"flag_values": list(range(len(SOURCES))), "flag_meanings": " ".join(SOURCES)}
    codes = np.full(estimate.sizes["time"], model_only, np.int8)
    return estimate.assign(source=("time", codes, flags))
