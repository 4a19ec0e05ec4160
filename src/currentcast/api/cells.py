"""From a product's list of cells to a grid, or to one place."""

import numpy as np
import xarray as xr

from currentcast.core.errors import InputError
from currentcast.formats.regrid.regular_grid import HANDFUL, HANDFUL_SPACING_KM, covering_grid
from currentcast.radar.geometry import cartesian_km, spacing_km
from currentcast.records.variables import CF_ATTRIBUTES


def to_grid(data: xr.Dataset) -> xr.Dataset:
    """Put values on `lat` and `lon` axes, in memory, with NaN away from the cells.

    Cells that form a regular grid keep their values. Others are interpolated to a grid twice as
    fine, which leaves out flags and counts, since those cannot be interpolated.
    """
    along, lat, lon = _cells(data)
    grid = covering_grid(lat, lon, _ever_known(data, along))
    axes = {"lat": grid.lat, "lon": grid.lon}
    gridded = data.drop_dims(along).assign_coords(
        {name: (name, axis, CF_ATTRIBUTES[name]) for name, axis in axes.items()}
    )
    for name, field in data.items():
        if along in field.dims and field.dtype.kind in ("f" if grid.interpolated else "fiub"):
            field = field.transpose(..., along)
            maps = grid.place(field.values.reshape(-1, lat.size).astype(np.float32))
            shape = (*field.shape[:-1], *maps.shape[1:])
            gridded[name] = (*field.dims[:-1], *axes), maps.reshape(shape), field.attrs
    return gridded


def nearest_cell(
    data: xr.Dataset, lat: float, lon: float, *, within_km: float | None = None
) -> xr.Dataset:
    """The values at the cell nearest a position, with its `distance_km`.

    A position farther than `within_km` from every cell is refused. That is by default the cells'
    spacing, or 6 km from a mooring.
    """
    along, cell_lat, cell_lon = _cells(data)
    if not (abs(lat) <= 90 and abs(lon) <= 360):
        raise InputError(f"{lat}, {lon} is no latitude and longitude")
    if within_km is None:
        moorings = cell_lat.size <= HANDFUL
        within_km = HANDFUL_SPACING_KM if moorings else spacing_km(cell_lat, cell_lon)
    km = np.linalg.norm(cartesian_km(cell_lat, cell_lon) - cartesian_km(lat, lon), axis=1)
    if km[nearest := np.nanargmin(km)] > within_km:
        raise InputError(
            f"the nearest cell is {km[nearest]:.1f} km from {lat}, {lon}; within_km takes it anyway"
        )
    return data.isel({along: nearest}).assign_coords(distance_km=km[nearest])


def _cells(data: xr.Dataset) -> tuple[str, np.ndarray, np.ndarray]:
    """The dimension of the cells, and their positions."""
    lat, lon = data.get("lat"), data.get("lon")
    if lat is None or lon is None or lat.ndim != 1 or lat.dims != lon.dims or not lat.size:
        raise InputError("the data have no list of cells, with a `lat` and a `lon` for each")
    return str(lat.dims[0]), lat.values, lon.values


def _ever_known(data: xr.Dataset, along: str) -> np.ndarray:
    known = np.zeros(data.sizes[along], bool)
    for field in data.values():
        if along in field.dims and field.dtype.kind == "f":
            known |= field.notnull().any([dim for dim in field.dims if dim != along]).values
    return known
