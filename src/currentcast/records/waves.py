"""Buoys, the wave model and the wave estimate."""

from typing import Annotated

import numpy as np
from pydantic import Field
lazy import xarray as xr

from currentcast.records.base import Partitioned, Record

MODEL_ONLY = "model output only: no measurement went into this"
SOURCES = ("buoy_measurements", "model_output_only", "partly_model_output_only")


class BuoysDay(Partitioned):
    hours: dict[str, list[int]]  # by buoy, the hours of the day with a height


class Stations(Record):
    positions: Annotated[dict[str, tuple[float, float]], Field(alias="stations")] = {}


class WaveModelDay(Partitioned):
    steps: int


class WavesDay(Partitioned):
    hours: list[int]
    method: str


def with_source(estimate: xr.Dataset, *, model_only: int) -> xr.Dataset:
    """Say of every hour of a wave estimate whether measurements went into it."""
    flags = {"flag_values": list(range(len(SOURCES))), "flag_meanings": " ".join(SOURCES)}
    codes = np.full(estimate.sizes["time"], model_only, np.int8)
    return estimate.assign(source=("time", codes, flags))


def with_hourly_source(stored: xr.Dataset) -> xr.Dataset:
    """Version 1 labelled a whole partition, and left the label off one that mixed both kinds."""
    if "source" in stored:
        return stored
    labelled = with_source(stored, model_only=stored.attrs.get("model_only", 2))
    labelled.attrs = {
        name: stored.attrs[name] for name in stored.attrs.keys() - {"model_only", "source"}
    }
    return labelled
