"""A trained model, and its stored form: two arrays of numbers and a JSON layout."""

import json
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, get_args, get_type_hints

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from currentcast.core.arrays import NO_VECTOR
from currentcast.core.errors import InputError
from currentcast.forecast.calibration.uncertainty import Spread
from currentcast.forecast.experts.anomalies import Experts
from currentcast.forecast.modes import Modes
from currentcast.forecast.patterns import Patterns
from currentcast.forecast.tides import Tides
from currentcast.forecast.wind.modes import WindModes
from currentcast.radar.geometry import cell_coordinates
from currentcast.records.base import Record
from currentcast.records.models import CurrentsSummary

MODEL_VERSION = 1
_STORES = {"single": np.float32, "double": np.float64}


@dataclass(frozen=True)
class Model:
    """Everything that `issue` needs. Arrays by cell cover only the cells in `known`."""

    lat: NDArray
    lon: NDArray
    known: NDArray  # indices of the cells with enough data
    climatology: NDArray
    tides: Tides
    modes: Modes
    patterns: Patterns
    wind_modes: WindModes | None
    daily_wind: NDArray | None
    experts: Experts
    weights: NDArray  # (wind?, lead, expert)
    usual_activity: NDArray
    spread: Spread
    novelty_limit: float
    summary: CurrentsSummary

    def on_all_cells(self, values: NDArray) -> NDArray:
        """Spread (..., known cell) values over every cell, with NaN for the others."""
        if len(self.known) == len(self.lat):
            return values
        blank = NO_VECTOR if np.iscomplexobj(values) else np.nan
        result = np.full((*values.shape[:-1], len(self.lat)), blank, values.dtype)
        result[..., self.known] = values
        return result

    def at_cells(self, places: NDArray) -> Model:
        """A model of only these of the `known` cells, which forecasts nearly the same there."""
        ids, joint, share = self.known[places], self.patterns.joint, len(places) / len(self.known)
        return replace(
            self,
            lat=self.lat[ids],
            lon=self.lon[ids],
            known=np.arange(len(ids)),
            climatology=self.climatology[places],
            tides=replace(self.tides, coefficients=self.tides.coefficients[:, places]),
            modes=Modes(self.modes.patterns[:, places], self.modes.penalty * share),
            patterns=replace(
                self.patterns,
                currents=self.patterns.currents[:, places],
                joint=joint and replace(joint, currents=joint.currents[:, places]),
            ),
            usual_activity=self.usual_activity[places],
        )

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
        stores: dict[str, list[NDArray]] = {name: [] for name in _STORES}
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


def _pack(value: Any, stores: dict[str, list[NDArray]]) -> Any:
    if is_dataclass(value):
        return {field.name: _pack(getattr(value, field.name), stores) for field in fields(value)}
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


def _unpack(hint: Any, layout: Any, stores: dict[str, NDArray]) -> Any:
    if not isinstance(layout, dict):
        return layout
    if "array" in layout:
        flat, dtype = stores[layout["array"]][slice(*layout["span"])], np.dtype(layout["dtype"])
        return (flat.view(dtype) if dtype.kind == "c" else flat.astype(dtype)).reshape(
            layout["shape"]
        )
    for kind in (hint, *get_args(hint)):
        if isinstance(kind, type) and is_dataclass(kind):
            hints = get_type_hints(kind)
            return kind(**{name: _unpack(hints[name], x, stores) for name, x in layout.items()})
    return hint.model_validate(layout)
