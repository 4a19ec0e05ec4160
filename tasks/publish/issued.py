"""One issued forecast, with its past and its ensemble, as drift needs them."""

import json
from dataclasses import dataclass
from functools import cached_property
from uuid import uuid4

import numpy as np
import xarray as xr
lazy import dask.array

from currentcast.core.errors import InputError
from currentcast.forecast.hours import to_hours
from currentcast.forecast.inputs import ForecastInputs
from currentcast.forecast.model import Model
from currentcast.formats.export.cf import CHUNK_VALUES, one_forecast, published_method
from currentcast.records.currents import IssuedForecast
from currentcast.store.catalogue import FORECAST, MODELS
from currentcast.store.manifest import Snapshot
from currentcast.store.revisions import AsRecorded
from currentcast.store.series import read_pieces
from currentcast.tasks.shared.context import StageContext
from currentcast.tasks.shared.inputs import load_model, read_inputs
from currentcast.tasks.shared.past_errors import past_errors
from currentcast.tracks.ensemble import Ensemble
from currentcast.tracks.errors import PastErrors
from currentcast.tracks.forcing import OFFSETS, PAST_HOURS, Forcing, assemble

MOST_VECTORS = 1_000_000_000  # in an exported ensemble: members × hours × cells
_LABELS = ("region", "model", "perfect_wind", "perfect_roms")


@dataclass(frozen=True)
class Issued:
    context: StageContext
    outputs: Snapshot
    entry: IssuedForecast

    @cached_property
    def stored(self) -> xr.Dataset:
        """The forecasts of every method."""
        return read_pieces(self.outputs.store, FORECAST, {self.entry.issue: self.entry})[0]

    @cached_property
    def labels(self) -> dict[str, object]:
        """The attributes that tell where a file came from."""
        labels = {name: self.stored.attrs[name] for name in _LABELS if name in self.stored.attrs}
        simulated = int(self.context.region.simulated)
        return labels | {"forecaster": published_method(self.stored), "simulated": simulated}

    def forcing(self, past_hours: int = PAST_HOURS) -> Forcing:
        return assemble(
            one_forecast(self.stored),
            self._model,
            self._inputs,
            method=published_method(self.stored),
            fill=self.context.region.fill.method,
            past_hours=past_hours,
        )

    @cached_property
    def errors(self) -> PastErrors:
        issue, then = self.entry.issue, self.context.as_of(self.entry.issue)
        inputs, method = then.inputs_beside(self.outputs), published_method(self.stored)
        return past_errors(inputs, self._model, issue, issue, then.delays, self._perfect, method)

    def ensemble(self, members: int) -> Ensemble:
        return Ensemble.of(self.errors.at(int(to_hours(self.entry.issue))), members)

    def forcing_dataset(self) -> xr.Dataset:
        return self.forcing().to_dataset().assign_attrs(self.labels)

    def ensemble_dataset(self, members: int) -> xr.Dataset:
        """The forcing, with currents for each member. They are made as they are written."""
        cells = self.stored.sizes["cell"]
        if members > (most := MOST_VECTORS // (OFFSETS.size * cells)):
            raise InputError(f"an ensemble of {cells:,} cells may have {most} members at most")
        forcing, ensemble, step = self.forcing(), self.ensemble(members), FORECAST.precision["u"]

        def block(offsets: np.ndarray) -> np.ndarray:
            values = np.stack([forcing.members(ensemble, hour) for hour in offsets], axis=1)
            # On the forecast's own steps, the file is half the size.
            return (np.rint(values.view(np.float32) / step) * np.float32(step)).view(np.complex64)

        offsets = dask.array.from_array(OFFSETS, max(1, CHUNK_VALUES // (members * cells)))
        currents = offsets.map_blocks(
            block,
            chunks=((members,), *offsets.chunks, (cells,)),
            new_axis=(0, 2),
            meta=np.empty((0, 0, 0), np.complex64),
            name=f"members-{uuid4().hex}",  # or Dask would hash all the fields
        )
        dims = ("realization", "time", "cell")
        dataset = forcing.to_dataset().assign(u=(dims, currents.real), v=(dims, currents.imag))
        return dataset.assign_coords(realization=np.arange(members)).assign_attrs(self.labels)

    @cached_property
    def _model(self) -> Model:
        return load_model(self.outputs.store, self.outputs.entry(MODELS, self.entry.model))

    @cached_property
    def _perfect(self) -> list[str]:
        settings = json.loads(self.stored.attrs["settings"])
        return list(settings.get("perfect_forecast", settings["available_after_hours"]))

    @cached_property
    def _inputs(self) -> ForecastInputs:
        """What the forecast was made from, whatever has come or changed since."""
        attrs, issue, live = self.stored.attrs, self.entry.issue, self.entry.live
        then = self.context.inputs_beside(self.outputs)
        if not self.context.replay:  # which keeps no revisions
            then = AsRecorded(then, json.loads(attrs["input_revisions"]))
        delays = json.loads(attrs["settings"])["available_after_hours"]
        return read_inputs(then, issue, issue, delays, perfect=self._perfect, live=live)
