"""Products with the attributes of CF-1.8 and ACDD-1.3, for NetCDF and Zarr."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from currentcast.core.errors import InputError
from currentcast.core.version import VERSION
from currentcast.formats.regrid.regular_grid import Grid, covering_grid, extended
from currentcast.records.variables import CF_ATTRIBUTES, About

CHUNK_VALUES = 1_000_000
_AXES = {"time": "T", "lat": "Y", "lon": "X"}
_WIND = ("u10", "v10")
_NOTES = ("radius90", "basis", "status")  # on the currents
_NO_FLAG = -1
_WGS84 = {
    "grid_mapping_name": "latitude_longitude",
    "long_name": "WGS 84",
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
    "longitude_of_prime_meridian": 0.0,
}


def published_method(issued: xr.Dataset) -> str:
    """The forecaster whose values are handed over."""
    return str(issued.attrs.get("published", "hybrid"))


def one_forecast(issued: xr.Dataset) -> xr.Dataset:
    """Take the published forecast of one issue, as (time, cell) at its valid times."""
    if issued.sizes["issue_time"] != 1:
        raise InputError(f"a forecast file holds one issue, not {issued.sizes['issue_time']}")
    names = [name for name in ("u", "v", "radius90", "basis") if name in issued]
    method = published_method(issued)
    forecast = issued[names].isel(issue_time=0).sel(forecaster=method, drop=True).compute()
    valid = forecast["issue_time"].values + forecast["lead"].values.astype("timedelta64[h]")
    return forecast.assign_coords(time=("lead", valid)).swap_dims(lead="time")


def described(data: xr.Dataset | pd.DataFrame, product: About) -> xr.Dataset:
    """Return a copy with all the attributes that other tools look for."""
    if isinstance(data, pd.DataFrame):
        data = _from_table(data)
    dataset = _gridded(data) if "issue_time" in data.coords else data.copy()
    dataset = dataset.drop_encoding()
    for name, variable in dataset.variables.items():
        attrs = {"long_name": str(name).replace("_", " "), **variable.attrs}
        attrs |= CF_ATTRIBUTES.get(str(name), {})
        if name in _AXES and name in dataset.dims:
            attrs["axis"] = _AXES[str(name)]
        if "flag_values" in attrs:  # a store hands back a list, and CF wants the variable's type
            attrs["flag_values"] = np.asarray(attrs["flag_values"], variable.dtype)
        variable.attrs = _plain(attrs)
    for name, variable in list(dataset.coords.variables.items()):
        if variable.dtype.kind in "UTO":
            dataset = dataset.drop_vars([name])  # CF keeps text out of coordinate variables
            label = f"{name}_name" if name in variable.dims else name
            dataset.coords[label] = variable.to_base_variable().astype(object)
    dataset.attrs = _plain(dataset.attrs | _discovery(dataset, product))
    return dataset


def encoding(dataset: xr.Dataset, *, netcdf: bool) -> dict[Any, dict[str, Any]]:
    """Choose types that CF-1.8 allows, and chunks along time."""
    chosen = {}
    for name, variable in dataset.variables.items():
        options: dict[str, Any] = {}
        if variable.dtype.kind == "M":
            options = {"units": "seconds since 1970-01-01", "calendar": "standard", "dtype": "f8"}
            if name not in ("time", "issue_time"):  # xarray fails on a block of gaps in the other
                options["calendar"] = "proleptic_gregorian"
        elif variable.dtype == np.int64 and netcdf:
            options = {"dtype": "i4"}
        if name in dataset.coords and name not in ("reference_time", "arrived"):
            options["_FillValue"] = None
        if "flag_values" in variable.attrs and "grid_mapping" in variable.attrs:
            options["_FillValue"] = variable.dtype.type(_NO_FLAG)
        if variable.ndim > 1 and variable.size:
            along = dataset["time"].dims[0]
            rows = _hours_at_once(variable.size // variable.sizes.get(along, 1))
            chunks = tuple(min(rows, n) if d == along else n for d, n in variable.sizes.items())
            packing = {"zlib": True, "complevel": 1, "chunksizes": chunks}
            options |= packing if netcdf else {"chunks": chunks}
        chosen[name] = options
    return chosen


def _gridded(forecast: xr.Dataset) -> xr.Dataset:
    """Move what is on cells to a regular grid. The wind fills all of it."""
    last = forecast["u"].isel(time=-1)  # a cell has all hours or none
    known = last.notnull().any(set(last.dims) - {"cell"}).values
    grid = covering_grid(forecast["lat"].values, forecast["lon"].values, known)
    gridded = forecast.drop_dims("cell").assign_coords(lat=grid.lat, lon=grid.lon)
    for name, field in forecast.items():
        if "cell" in field.dims:
            onto = extended(grid, np.ones_like(known))[0] if name in _WIND else grid
            gridded[name] = _placed(field.variable.transpose(..., "time", "cell"), onto)
    for name in (*_NOTES, "wind_status"):
        if name in gridded:
            gridded[name].attrs["coverage_content_type"] = "qualityInformation"
    for name in "uv":
        gridded[name].attrs["ancillary_variables"] = " ".join(n for n in _NOTES if n in gridded)
    if "wind_status" in gridded:
        for name in _WIND:
            gridded[name].attrs["ancillary_variables"] = "wind_status"
    how = "interpolated linearly from" if grid.interpolated else "unchanged from"
    return gridded.assign(crs=((), np.int32(0), _WGS84)).assign_attrs(
        cdm_data_type="Grid",
        comment=f"Values are {how} the forecast's cells. A missing value is outside the area "
        "that the forecast covers; it does not mean land.",
        geospatial_lat_resolution=f"{grid.lat[1] - grid.lat[0]:.6f} degree",
        geospatial_lon_resolution=f"{grid.lon[1] - grid.lon[0]:.6f} degree",
        time_coverage_resolution="PT1H",
    )


def _placed(field: xr.Variable, grid: Grid) -> xr.Variable:
    """A field (..., time, cell) on the grid, made some hours at a time as it is written."""
    shape, flags = (grid.lat.size, grid.lon.size), "flag_values" in field.attrs

    def place(values: np.ndarray) -> np.ndarray:
        rows = values.reshape(-1, values.shape[-1])
        placed = grid.place(np.where(rows < 0, np.nan, rows) if flags else rows)
        placed = np.nan_to_num(placed.round(), nan=_NO_FLAG) if flags else placed
        return placed.astype(field.dtype).reshape(*values.shape[:-1], *shape)

    hours = _hours_at_once(math.prod((*field.shape[:-2], *shape)))
    blocks = field.chunk({"time": hours}).data
    placed = blocks.map_blocks(
        place,
        chunks=(*blocks.chunks[:-1], *shape),
        new_axis=field.ndim,
        meta=np.empty((0,) * (field.ndim + 1), field.dtype),
    )
    attrs = {"grid_mapping": "crs", "coverage_content_type": "modelResult"}
    return xr.Variable(
        (*field.dims[:-1], "lat", "lon"), placed, attrs | (field.attrs if flags else {})
    )


def _hours_at_once(values_an_hour: int) -> int:
    return max(1, CHUNK_VALUES // values_an_hour)


def _discovery(dataset: xr.Dataset, product: About) -> dict[str, Any]:
    """Return the global attributes of ACDD that the data can tell."""
    region, software = dataset.attrs.get("region"), f"currentcast {VERSION}"
    title = product.title + (f", {region}" if region else "")
    title += " (simulated)" if dataset.attrs.get("simulated") else ""
    attrs: dict[str, Any] = {
        "Conventions": "CF-1.8, ACDD-1.3",
        "title": title,
        "summary": f"{title}. Vectors point where the water or air is going; times are UTC.",
        "keywords": product.keywords,
        "source": software,
        "history": f"exported by {software}",
        "product_version": VERSION,
        "processing_level": f"Level {product.level}",
    }
    if "issue_time" in dataset.coords:
        issued = iso(dataset["issue_time"].values)
        attrs["date_issued"] = issued
        attrs["id"] = "_".join(f"{region or 'currentcast'} {product.name} {issued}".split())
    if all(name in dataset and dataset[name].size for name in ("time", "lat")):
        start, end = dataset["time"].values.min(), dataset["time"].values.max()
        attrs |= {"time_coverage_start": iso(start), "time_coverage_end": iso(end)}
        attrs["time_coverage_duration"] = pd.Timedelta(end - start).isoformat()
        for name in ("lat", "lon"):
            attrs[f"geospatial_{name}_min"] = np.nanmin(dataset[name].values)
            attrs[f"geospatial_{name}_max"] = np.nanmax(dataset[name].values)
            attrs[f"geospatial_{name}_units"] = CF_ATTRIBUTES[name]["units"]
    return attrs


def _from_table(table: pd.DataFrame) -> xr.Dataset:
    columns = {}
    for name, column in table.items():
        if column.dtype.kind == "M":
            values = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
        elif column.dtype.kind in "fiub":
            values = column.to_numpy()
        else:
            values = column.astype(object).fillna("").map(str).to_numpy(object)
        columns[name] = ("row", values)
    return xr.Dataset(columns)


def _plain(attrs: dict[str, Any]) -> dict[str, Any]:
    """NetCDF attributes cannot be booleans, None or nested."""

    def plain(value: Any) -> Any:
        if isinstance(value, bool | np.bool_):
            return np.int8(value)
        nested = isinstance(value, dict) or np.asarray(value, object).ndim > 1
        return json.dumps(value, default=str) if nested else value

    return {name: plain(value) for name, value in attrs.items() if value is not None}


def iso(time: Any) -> str:
    return f"{np.datetime_as_string(time, 's')}Z"
