"""Write a hindcast to NetCDF a piece at a time, since a year of it can outgrow memory."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import netCDF4
import numpy as np
import xarray as xr

from currentcast.records.variables import CF_ATTRIBUTES

_DIMENSIONS = ("forecaster", "issue_time", "lead", "cell")


@contextmanager
def hindcast_writer(
    path: Path, attributes: Mapping[str, object]
) -> Iterator[Callable[[xr.Dataset], None]]:
    """Yield a function that appends forecasts."""
    with netCDF4.Dataset(path, "w") as file:
        names: list[str] = []

        def append(forecasts: xr.Dataset) -> None:
            if not names:
                _define(file, forecasts)
            times = forecasts["issue_time"].values.astype("M8[h]").astype(np.int64)
            rows = slice(start := file.dimensions["issue_time"].size, start + times.size)
            file["issue_time"][rows] = times
            for radius in forecasts.data_vars.keys() - {"u", "v"}:
                file[str(radius)][rows] = forecasts[radius].values
            for index, name in enumerate(forecasts["forecaster"].values.tolist()):
                if name not in names:  # ROMS may cover only a later part
                    file["forecaster"][len(names)] = name
                    names.append(name)
                for part in "uv":
                    file[part][names.index(name), rows] = forecasts[part].values[index]

        yield append
        file.setncatts({"Conventions": "CF-1.8", **attributes})


def _define(file: netCDF4.Dataset, forecasts: xr.Dataset) -> None:
    leads, cells = forecasts.sizes["lead"], forecasts.sizes["cell"]
    for name, size in zip(_DIMENSIONS, (None, None, leads, cells), strict=True):
        file.createDimension(name, size)
    file.createVariable("forecaster", str, "forecaster")
    file.createVariable("issue_time", "i8", "issue_time").setncatts(
        {"standard_name": "forecast_reference_time", "units": "hours since 1970-01-01"}
    )
    # No `units` on the lead, or xarray would turn these whole hours into time spans.
    for name, dimension, kind, attributes in (
        ("lead", "lead", "i4", {"long_name": "hours after the issue time"}),
        ("cell", "cell", "i4", {"long_name": "cell id"}),
        ("lat", "cell", "f8", {"standard_name": "latitude", "units": "degrees_north"}),
        ("lon", "cell", "f8", {"standard_name": "longitude", "units": "degrees_east"}),
    ):
        variable = file.createVariable(name, kind, dimension)
        variable.setncatts(attributes)
        variable[:] = forecasts[name].values
    issues = int(np.clip(100_000 // (leads * cells), 1, 128))
    for name in map(str, forecasts.data_vars):
        dimensions = _DIMENSIONS[-forecasts[name].ndim :]
        chunks = (1, issues, leads, cells)[-len(dimensions) :]
        variable = file.createVariable(name, "f4", dimensions, chunksizes=chunks, fill_value=np.nan)
        variable.setncatts(CF_ATTRIBUTES[name] | {"coordinates": "lat lon"})
