"""The latest forecast, for the first page's map and its chart of one cell."""

import numpy as np
import xarray as xr

from currentcast.formats.export.cf import one_forecast, published_method
from currentcast.report.charts import CM, Spec, milliseconds, pack, scale
from currentcast.report.geography import Geography
from currentcast.report.words import basis_text

PAST_HOURS = 48
FINE_CELLS = 3000  # above this, whole cm/s keep the page light


def forecast_view(issued: xr.Dataset, totals: xr.Dataset, geography: Geography) -> Spec:
    """`totals` holds the measured hours up to the issue time, and perhaps more cells."""
    forecast = one_forecast(issued)
    count = forecast.sizes["cell"]
    past = totals.isel(cell=slice(count))
    step = 0.1 if count <= FINE_CELLS else 1
    speed = CM * np.hypot(forecast["u"].values, forecast["v"].values)
    meanings = forecast["basis"].attrs["flag_meanings"].split()
    with_model = _modelled(issued)
    notes = [
        f"From {basis_text(meanings[basis], modelled=modelled)}"
        + ", with the ocean model" * modelled
        + (f"; wind {wind:.0f} m/s" if wind >= 0 else "")
        for basis, modelled, wind in zip(
            forecast["basis"].values, with_model, issued["wind_speed"].values[0], strict=True
        )
    ]
    # The chart starts on a well-measured cell near the middle.
    lat, lon = geography.lat[:count], geography.lon[:count]
    off_centre = np.hypot(lat - lat.mean(), (lon - lon.mean()) * geography.cosine)
    merit = np.isfinite(speed[0]) * (1 + past["u"].count("time").values)
    return {
        "time": forecast["issue_time"].values,
        "cells": count,
        "modelled": any(with_model),
        "leads": forecast.sizes["time"],
        "chart": {
            "geo": geography.spec(slice(count)),
            "scale": scale("sea", "Speed (cm/s)", speed[:, :: 1 + count // FINE_CELLS]),
            "issued": milliseconds(forecast["issue_time"].values),
            "leads": forecast["lead"].values.tolist(),
            "notes": notes,
            "cell": int(np.lexsort([off_centre, -merit])[0]),
            "u": pack(CM * forecast["u"].values, step),
            "v": pack(CM * forecast["v"].values, step),
            "radius": pack(CM * forecast["radius90"].values, step),
            "measured_start": milliseconds(past["time"].values[0]),
            "measured_u": pack(CM * past["u"].values, step),
            "measured_v": pack(CM * past["v"].values, step),
        },
    }


def _modelled(issued: xr.Dataset) -> list[bool]:
    """By lead, whether the ocean model went into the published forecast."""
    u = issued["u"].isel(issue_time=0)
    own, without = (u.sel(forecaster=name).values for name in (published_method(issued), "hybrid"))
    return (np.abs(own - without) > 0).any(axis=1).tolist()
