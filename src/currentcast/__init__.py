"""Unattended forecasts of coastal surface currents from HF radar and wind."""

# Lazy, so that `currentcast --help` does not wait for xarray.
lazy from currentcast.api.cells import nearest_cell, to_grid
lazy from currentcast.api.plots import plot_map, plot_series
lazy from currentcast.api.region import OpenRegion, open_region
lazy from currentcast.core.errors import CurrentcastError
lazy from currentcast.core.version import VERSION as __version__
lazy from currentcast.formats.reading import read
lazy from currentcast.gapfill.filling import fill_gaps
lazy from currentcast.som.fitting import fit_som
lazy from currentcast.store.products import open_product
lazy from currentcast.tasks.publish.tracking import track

__all__ = [
    "CurrentcastError",
    "OpenRegion",
    "__version__",
    "fill_gaps",
    "fit_som",
    "nearest_cell",
    "open_product",
    "open_region",
    "plot_map",
    "plot_series",
    "read",
    "to_grid",
    "track",
]


def __dir__() -> list[str]:
    return __all__
