"""A forecast of a known field, in the form that `issue` returns."""

import numpy as np
import xarray as xr

from currentcast.formats.export import writing
from currentcast.store.catalogue import user_product

ISSUED = np.datetime64("2024-03-01T06", "ns")


def lattice(rows=12, columns=15, lat=45.2, lon=13.0):
    lat, lon = np.meshgrid(
        lat + 0.018 * np.arange(rows), lon + 0.0256 * np.arange(columns), indexing="ij"
    )
    return lat.ravel(), (lon.ravel() + 180) % 360 - 180


def forecast_of(lat, lon, field=lambda lead, lat, lon: 0.1 + 0.2j):
    """`field` gives east + i north. The other forecaster holds nonsense that must not show."""
    lead = np.arange(1, 73)
    current = np.broadcast_to(field(lead[:, None], lat, lon), (72, len(lat)))
    both = np.stack([np.full(current.shape, 9 + 9j), current])[:, None].astype(np.complex64)
    dims = ("forecaster", "issue_time", "lead", "cell")
    meanings = {"flag_values": [0, 1], "flag_meanings": "radar_and_wind radar_only"}
    return xr.Dataset(
        {
            "u": (dims, both.real),
            "v": (dims, both.imag),
            "radius90": (dims[1:], np.full(both.shape[1:], 0.125, np.float32)),
            "basis": (dims[1:3], (lead > 60)[None].astype(np.int8), meanings),
            "unit": (dims[1:3], np.zeros((1, 72), np.int16)),
        },
        {
            "forecaster": ["persistence", "hybrid"],
            "issue_time": [ISSUED],
            "lead": lead,
            "cell": np.arange(len(lat)),
            "lat": ("cell", np.asarray(lat, float)),
            "lon": ("cell", np.asarray(lon, float)),
        },
        {
            "region": "test bay",
            "model": "2024-02-28-abc",
            "simulated": True,
            "date_created": "2024-03-01T06:20:00Z",
        },
    )


def export(data, product, path):
    writing.export(data, user_product(product)[1], path)
