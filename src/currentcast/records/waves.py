"""Buoys, the wave model and the wave estimate."""

from typing import Annotated

import numpy as np
from pydantic import Field
lazy import xarray as xr

from currentcast.records.base import Partitioned, Record

SOURCES = ("buoy_measurements", "model_output_only")


class BuoysDay(Partitioned):
    hours: dict[str, list[int]]  # by buoy, the hours of the day with a height


class Stations(Record):
    positions: Annotated[dict[str, tuple[float, float]], Field(alias="stations")] = {}


class WaveModelDay(Partitioned):
    steps: int


class WavesDay(Partitioned):
    hours: list[int]
    method: str


def with_source(estimate: xr.Dataset, *, model_only: bool) -> xr.Dataset:
    """Say of every hour of a wave estimate whether measurements went into it."""
    flags = {"flag_values": list(range(len(SOURCES))), "flag_meanings": " ".join(SOURCES)}
    codes = np.full(estimate.sizes["time"], model_only, np.int8)
    return estimate.assign(source=("time", codes, flags))
