"""A trained model, and its stored form: two arrays of numbers and a JSON layout."""

import json
from dataclasses import Field, dataclass, field, fields, is_dataclass, replace
from typing import Any, get_args, get_type_hints

import numpy as np
import xarray as xr

from currentcast.core.arrays import NO_VECTOR, Degrees, Floats, Index, Numbers, Vectors
from currentcast.core.errors import InputError
from currentcast.forecast.calibration.uncertainty import ErrorRadius
from currentcast.forecast.experts.anomalies import Experts
from currentcast.forecast.modes import Modes
from currentcast.forecast.ocean_model import Correction
from currentcast.forecast.patterns import Patterns
from currentcast.forecast.tides import Tides
from currentcast.forecast.wind.modes import WindModes
from currentcast.radar.geometry import cell_coordinates
from currentcast.records.base import Record
from currentcast.records.models import CurrentsSummary

MODEL_VERSION = 1
_STORES = frozendict(single="float32", double="float64")


@dataclass(frozen=True)
class Combination:
    """What `combined` adds to a model. Arrays by cell cover the remainder's trained cells."""

    correction: Correction
    remainder: Model  # of the currents less the corrected ocean model; its radius is `combined`'s
    shares: Floats  # (lead,): how far `combined` goes from `hybrid` to the sum of those two


@dataclass(frozen=True)
class Model:
    """Everything that `issue` needs. Arrays by cell cover only the `trained_cells`."""

    lat: Degrees
    lon: Degrees
    trained_cells: Index = field(metadata={"stored_as": "known"})  # those with enough data
    climatology: Vectors
    tides: Tides
    modes: Modes
    patterns: Patterns
    wind_modes: WindModes | None
    daily_wind: Vectors | None  # (hour of day, column): see `daily_cycle`
    experts: Experts
    weights: Floats  # (wind?, lead, expert)
    usual_activity: Floats  # (cell, 2): see `activity`
    error_radius: ErrorRadius = field(metadata={"stored_as": "spread"})
    novelty_limit: float  # the quantization error that counts as a novelty of 1
    summary: CurrentsSummary
    combination: Combination | None = None  # if it was trained with an ocean model

    def on_all_cells(self, values: Numbers) -> Numbers:
        """Expand (..., trained cell) values to every cell, with NaN for the others."""
        if len(self.trained_cells) == len(self.lat):
            return values
        cells = np.arange(len(self.lat))
        result = values.take(np.searchsorted(self.trained_cells, cells), axis=-1, mode="clip")
        blank = NO_VECTOR if np.iscomplexobj(values) else np.nan
        np.copyto(result, blank, where=~np.isin(cells, self.trained_cells))
        return result

    def at_cells(self, places: Index) -> Model:
        """A model of only these of the trained cells, which forecasts nearly the same there."""
        ids, joint = self.trained_cells[places], self.patterns.joint
        share = len(places) / len(self.trained_cells)
        small = replace(
            self,
            lat=self.lat[ids],
            lon=self.lon[ids],
            trained_cells=np.arange(len(ids)),
            climatology=self.climatology[places],
            tides=replace(self.tides, coefficients=self.tides.coefficients[:, places]),
            modes=Modes(self.modes.patterns[:, places], self.modes.penalty * share),
            patterns=replace(
                self.patterns,
                currents=self.patterns.currents[:, places],
                joint=joint and replace(joint, currents=joint.currents[:, places]),
            ),
            usual_activity=self.usual_activity[places],
            combination=None,
        )
        if (whole := self.combination) is None:
            return small
        _, among, own = np.intersect1d(ids, whole.remainder.trained_cells, return_indices=True)
        if not own.size:  # the ocean model reaches none of them
            return small
        remainder = whole.remainder.at_cells(own)
        remainder = replace(remainder, lat=small.lat, lon=small.lon, trained_cells=among)
        kept = replace(whole, correction=whole.correction.at(own), remainder=remainder)
        return replace(small, combination=kept)

    def atlas(self) -> xr.Dataset:
        """The map's patterns, row by row: the joint map's with wind, else those of currents."""
        joint = self.patterns.joint
        shown = joint or self.patterns
        currents = self.on_all_cells(shown.currents)
        atlas = xr.Dataset(
            {
                "u": (("unit", "cell"), currents.real),
                "v": (("unit", "cell"), currents.imag),
                "frequency": ("unit", shown.frequency),
            },
            {"unit": np.arange(len(currents)), **cell_coordinates(self.lat, self.lon)},
            {"shape": self.patterns.shape},
        )
        if joint is None or self.wind_modes is None:
            return atlas
        wind = joint.wind @ self.wind_modes.wind_patterns
        return atlas.assign(
            wind_u=(("unit", "point"), wind.real), wind_v=(("unit", "point"), wind.imag)
        ).assign_coords(
            wind_lat=("point", self.wind_modes.lat), wind_lon=("point", self.wind_modes.lon)
        )

    def to_dataset(self) -> xr.Dataset:
        """Arrays end to end in two variables, since each variable costs requests in a store."""
        stores: dict[str, list[Numbers]] = {name: [] for name in _STORES}
        layout = _pack(self, stores)
        return xr.Dataset(
            {name: (f"{name}_index", np.concatenate(arrays)) for name, arrays in stores.items()},
            attrs={"model_version": MODEL_VERSION, "layout": json.dumps(layout)},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Model:
        version = dataset.attrs.get("model_version")
        if version != MODEL_VERSION:
            raise InputError(
                f"the model has version {version} and this release reads {MODEL_VERSION}: "
                "upgrade currentcast, or train again"
            )
        stores = {name: dataset[name].values.astype(kind) for name, kind in _STORES.items()}
        return _unpack(cls, json.loads(dataset.attrs["layout"]), stores)


def _stored_name(member: Field) -> str:
    """A field's key in the layout. Stores keep it, so a renamed field declares its first name."""
    return member.metadata.get("stored_as", member.name)


def _pack(value: Any, stores: dict[str, list[Numbers]]) -> Any:
    if is_dataclass(value):
        return {_stored_name(f): _pack(getattr(value, f.name), stores) for f in fields(value)}
    if not isinstance(value, np.ndarray):
        return value.to_json() if isinstance(value, Record) else value
    store = "single" if value.real.dtype == np.float32 else "double"
    flat = np.ascontiguousarray(value).ravel()
    flat = flat.view(flat.real.dtype).astype(_STORES[store])
    start = sum(map(len, stores[store]))
    stores[store].append(flat)
    return {
        "array": store,
        "span": [start, start + len(flat)],
        "shape": value.shape,
        "dtype": value.dtype.name,
    }


def _unpack(hint: Any, layout: Any, stores: dict[str, Numbers]) -> Any:
    if not isinstance(layout, dict):
        return layout
    if "array" in layout:
        flat, dtype = stores[layout["array"]][slice(*layout["span"])], np.dtype(layout["dtype"])
        flat = flat.view(dtype) if dtype.kind == "c" else flat.astype(dtype)
        return flat.reshape(layout["shape"])
    for kind in (hint, *get_args(hint)):
        if isinstance(kind, type) and is_dataclass(kind):
            hints = get_type_hints(kind)  # a field that a stored model lacks keeps its default
            stored = {f.name: _stored_name(f) for f in fields(kind) if _stored_name(f) in layout}
            return kind(**{f: _unpack(hints[f], layout[key], stores) for f, key in stored.items()})
    return hint.model_validate(layout)
