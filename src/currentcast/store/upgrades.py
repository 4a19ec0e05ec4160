"""Partitions of format version 1, as later versions hold the same data. They change as read."""

from typing import Any

import numpy as np
lazy import xarray as xr

from currentcast.records.waves import SOURCES, with_source
lazy from currentcast.verify.drift_sums import blank_drift


def with_unknown_file(stored: xr.Dataset) -> xr.Dataset:
    """Rows did not say which file they came from."""
    along = stored["time"].dims[0]
    columns = {"source": np.int64, "modified": np.float64}
    columns |= {"partner": np.int64} if "reference_time" in stored else {}
    blank: dict[str, Any] = {
        name: (along, np.zeros(stored.sizes[along], kind)) for name, kind in columns.items()
    }
    return stored if "source" in stored else stored.assign_coords(blank)


def with_unknown_arrival(stored: xr.Dataset) -> xr.Dataset:
    """Nor did runs say when they arrived."""
    if "arrived" not in stored:
        unknown = np.full(stored.sizes["record"], np.datetime64("NaT", "ns"))
        stored = stored.assign_coords(arrived=("record", unknown))
    return with_unknown_file(stored)


def as_buoy_records(stored: xr.Dataset) -> xr.Dataset:
    """Buoys were a table of times by stations."""
    if "station" in stored.dims:
        stored = stored.stack(record=("station", "time")).reset_index("record")
        stored = stored.dropna("record", how="all")
    names = stored["station"].values.astype(object)
    return with_unknown_file(stored.assign_coords(station=("record", names)))


def with_hourly_source(stored: xr.Dataset) -> xr.Dataset:
    """A whole partition of `waves` had one label, or none if it mixed both kinds."""
    if "source" in stored:
        return stored
    code = stored.attrs.get("model_only", SOURCES.index("partly_model_output_only"))
    labelled = with_source(stored, model_only=code)
    labelled.attrs = {k: v for k, v in stored.attrs.items() if k not in ("model_only", "source")}
    return labelled


def with_unknown_interval(stored: xr.Dataset) -> xr.Dataset:
    """Nor had a wave estimate an interval."""
    stored = with_hourly_source(stored)
    unknown = xr.full_like(stored["hs"], np.nan).drop_attrs(deep=False)
    return stored.assign({name: unknown for name in ("hs_low", "hs_high") if name not in stored})


def with_newer_sums(stored: xr.Dataset) -> xr.Dataset:
    """`scores` had nothing of `combined`, and little of paths."""
    if "inside_radius" in stored and "inside_radius_combined" not in stored:
        stored = stored.assign(inside_radius_combined=xr.zeros_like(stored["inside_radius"]))
    return _with_paths(stored)


def _with_paths(stored: xr.Dataset) -> xr.Dataset:
    """Of paths, `scores` held only the separation after 24 hours."""
    if "separation" not in stored:
        return stored
    paths = blank_drift(stored.sizes["forecaster"])
    if "period" in stored.dims:
        paths = paths.expand_dims(period=stored.sizes["period"]).copy(deep=True)
    paths["path_km"].loc[{"drift_hours": 24}] = stored["separation"].values
    return stored.drop_vars("separation").assign(paths)
