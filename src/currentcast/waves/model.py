"""A trained wave model: every method's weights, and which of them is published."""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from currentcast.core.arrays import Heights, Index
from currentcast.core.errors import InputError
from currentcast.records.models import WaveSummary
from currentcast.records.variables import CF_ATTRIBUTES
from currentcast.records.waves import with_source
from currentcast.waves.baselines import inverse_distance, nearest_buoy
from currentcast.waves.interval import ASSUMED, bounds, working_km
from currentcast.waves.layout import Layout
from currentcast.waves.linear import Linear
from currentcast.waves.records import reported
lazy from currentcast.waves.orca.correction import Orca

BY_DISTANCE = frozendict({"nearest": nearest_buoy, "inverse-distance": inverse_distance})
METHODS = ("nearest", "inverse-distance", "ridge", "kriging", "orca")
NO_TORCH = "PyTorch is not installed (pip install 'currentcast[waves]')"


def orca_installed() -> bool:
    return all(find_spec(name) for name in ("torch", "transformers", "safetensors"))


@dataclass
class WaveModel:
    """Every method's weights, and a summary that names the one to publish."""

    layout: Layout
    linear: dict[str, Linear]
    summary: WaveSummary
    orca_weights: bytes | None = None  # a safetensors file

    @property
    def methods(self) -> list[str]:
        trained = [*BY_DISTANCE, *self.linear, *(["orca"] if self.orca_weights else [])]
        return [method for method in METHODS if method in trained]

    @cached_property
    def orca(self) -> Orca:
        if not orca_installed():
            raise InputError(f"Orca cannot run: {NO_TORCH}")
        return Orca.load(self.orca_weights or b"", self.layout)

    def aligned(self, buoys: xr.Dataset) -> xr.Dataset:
        """The buoys that it was trained with, in that order; an absent one is silent."""
        stations = self.layout.buoys["station"].values.tolist()
        return buoys.assign_coords(point=buoys["station"].values.tolist()).reindex(point=stations)

    def predict(
        self, method: str, buoys: xr.Dataset, rows: Index, points: Index | slice = slice(None)
    ) -> Heights:
        """Heights (row, point) from aligned hourly buoys. No row uses a later one."""
        hs = buoys["hs"].values
        if method in BY_DISTANCE:
            return BY_DISTANCE[method](hs[rows], self.layout.distance_km[points])
        if method in self.linear:
            return self.linear[method].at(points).predict(hs, rows)
        baseline = self.predict("kriging", buoys, rows, points)
        return self.orca.correct(baseline, buoys, rows, points)

    def bounds(
        self, method: str, estimate: Heights, hs: Heights, points: Index | slice = slice(None)
    ) -> tuple[Heights, Heights]:
        """The 90% interval of an estimate (row, point) from the buoys' heights (row, buoy).

        Orca takes the interval of kriging, which it corrects.
        """
        interval = self.summary.intervals.get("kriging" if method == "orca" else method, ASSUMED)
        return bounds(interval, estimate, working_km(hs, self.layout.distance_km[points]))

    def estimate(
        self, buoys: xr.Dataset, times: ArrayLike | None = None, method: str | None = None
    ) -> xr.Dataset:
        """`hs (time, point)` and its interval, at the times (default: all) when a buoy reports."""
        method = method or self.summary.method
        if method not in self.methods:
            raise InputError(f"no method '{method}'; this model has {', '.join(self.methods)}")
        buoys = self.aligned(buoys)
        stamps, rows = buoys["time"].values, reported(buoys["hs"].values)
        rows = rows if times is None else rows[np.isin(stamps[rows], times)]
        codes = {"flag_values": list(range(len(METHODS))), "flag_meanings": " ".join(METHODS)}
        metres = {"standard_name": "sea_surface_wave_significant_height", "units": "m"}
        hs = self.predict(method, buoys, rows).astype(np.float32)
        low, high = self.bounds(method, hs, buoys["hs"].values[rows])
        variables = {
            "hs": (("time", "point"), hs, metres),
            "hs_low": (("time", "point"), low, CF_ATTRIBUTES["hs_low"]),
            "hs_high": (("time", "point"), high, CF_ATTRIBUTES["hs_high"]),
            "buoy_hs": (("time", "buoy"), buoys["hs"].values[rows], metres),
            "method": ("time", np.full(rows.size, METHODS.index(method), np.int8), codes),
        }
        estimate = xr.Dataset(
            variables, self._coords() | {"time": stamps[rows]}, {"method": method}
        )
        return with_source(estimate, model_only=self.summary.model_only)

    def _coords(self) -> dict[str, xr.Variable]:
        points, buoys = self.layout.points, self.layout.buoys
        return {
            "lat": xr.Variable("point", points["lat"].values),
            "lon": xr.Variable("point", points["lon"].values),
            "buoy": xr.Variable("buoy", buoys["station"].values.tolist()),
            "buoy_lat": xr.Variable("buoy", buoys["lat"].values),
            "buoy_lon": xr.Variable("buoy", buoys["lon"].values),
        }

    def to_dataset(self) -> xr.Dataset:
        """All but Orca's weights, which are a file of their own."""
        variables: dict[str, xr.Variable] = {}
        for name, linear in self.linear.items():
            variables |= linear.to_variables(name)
        return xr.Dataset(
            variables, self._coords(), {"summary": json.dumps(self.summary.to_json())}
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, orca_weights: bytes | None = None) -> Self:
        sources = {"station": "buoy", "lat": "buoy_lat", "lon": "buoy_lon"}
        buoys = xr.Dataset(
            coords={k: ("point", dataset[v].values.tolist()) for k, v in sources.items()}
        )
        linear = {
            name: Linear.from_dataset(dataset, name)
            for name in METHODS
            if f"{name}_weights" in dataset
        }
        return cls(
            Layout(buoys, dataset),
            linear,
            WaveSummary.model_validate_json(dataset.summary),
            orca_weights,
        )
