"""Products with the attributes of CF-1.8 and ACDD-1.3, for NetCDF and Zarr."""

import json
from importlib.metadata import version
from typing import Any

import dask.array
import numpy as np
import pandas as pd
import xarray as xr

from currentcast.core.errors import InputError
from currentcast.formats.regrid.regular_grid import fit_grid
from currentcast.records.variables import CF_ATTRIBUTES, About

CHUNK_VALUES = 1_000_000
_AXES = {"time": "T", "lat": "Y", "lon": "X"}
_WGS84 = {
    "grid_mapping_name": "latitude_longitude",
    "long_name": "WGS 84",
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
    "longitude_of_prime_meridian": 0.0,
}


def published_method(issued: xr.Dataset) -> str:
    """The forecaster whose values are handed over."""
    return "hybrid"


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
        if variable.ndim > 1 and variable.size:
            along = dataset["time"].dims[0]
            rows = max(1, CHUNK_VALUES * variable.sizes.get(along, 0) // variable.size)
            chunks = tuple(min(rows, n) if d == along else n for d, n in variable.sizes.items())
            packing = {"zlib": True, "complevel": 1, "chunksizes": chunks}
            options |= packing if netcdf else {"chunks": chunks}
        chosen[name] = options
    return chosen


def _gridded(forecast: xr.Dataset) -> xr.Dataset:
    known = forecast["u"].notnull().any("time").values
    grid = fit_grid(forecast["lat"].values, forecast["lon"].values)
    if grid.interpolated and known.any() and not known.all():
        return _gridded(forecast.isel(cell=known))
    shape = (grid.lat.size, grid.lon.size)
    gridded = forecast.drop_dims("cell").assign_coords(lat=grid.lat, lon=grid.lon)
    for name, field in forecast.items():
        if "cell" in field.dims:
            values = field.transpose("time", "cell").values
            hours = dask.array.from_array(values, (max(1, CHUNK_VALUES // np.prod(shape)), -1))
            placed = hours.map_blocks(
                grid.place,
                chunks=(hours.chunks[0], *shape),
                new_axis=2,
                meta=np.empty((0, 0, 0), np.float32),
            )
            attrs = {"grid_mapping": "crs", "coverage_content_type": "modelResult"}
            gridded[name] = (("time", "lat", "lon"), placed, attrs)
    notes = [name for name in ("radius90", "basis") if name in gridded]
    for name in notes:
        gridded[name].attrs["coverage_content_type"] = "qualityInformation"
    for name in "uv":
        gridded[name].attrs["ancillary_variables"] = " ".join(notes)
    how = "interpolated linearly from" if grid.interpolated else "unchanged from"
    return gridded.assign(crs=((), np.int32(0), _WGS84)).assign_attrs(
        cdm_data_type="Grid",
        comment=f"Values are {how} the forecast's cells. A missing value is outside the area "
        "that the forecast covers; it does not mean land.",
        geospatial_lat_resolution=f"{grid.lat[1] - grid.lat[0]:.6f} degree",
        geospatial_lon_resolution=f"{grid.lon[1] - grid.lon[0]:.6f} degree",
        time_coverage_resolution="PT1H",
    )


def _discovery(dataset: xr.Dataset, product: About) -> dict[str, Any]:
    """Return the global attributes of ACDD that the data can tell."""
    region, software = dataset.attrs.get("region"), f"currentcast {version('currentcast')}"
    title = product.title + (f", {region}" if region else "")
    title += " (simulated)" if dataset.attrs.get("simulated") else ""
    attrs: dict[str, Any] = {
        "Conventions": "CF-1.8, ACDD-1.3",
        "title": title,
        "summary": f"{title}. Vectors point where the water or air is going; times are UTC.",
        "keywords": product.keywords,
        "source": software,
        "history": f"exported by {software}",
        "product_version": version("currentcast"),
        "processing_level": f"Level {product.level}",
    }
    if "issue_time" in dataset.coords:
        issued = _iso(dataset["issue_time"].values)
        attrs["date_issued"] = issued
        attrs["id"] = "_".join(f"{region or 'currentcast'} forecast {issued}".split())
    if all(name in dataset and dataset[name].size for name in ("time", "lat")):
        start, end = dataset["time"].values.min(), dataset["time"].values.max()
        attrs |= {"time_coverage_start": _iso(start), "time_coverage_end": _iso(end)}
        attrs["time_coverage_duration"] = pd.Timedelta(end - start).isoformat()
        for name in ("lat", "lon"):
            attrs[f"geospatial_{name}_min"] = dataset[name].values.min()
            attrs[f"geospatial_{name}_max"] = dataset[name].values.max()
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


def _iso(time: Any) -> str:
    return f"{np.datetime_as_string(time, 's')}Z"
