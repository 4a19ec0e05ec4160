"""Unattended forecasts of coastal surface currents from HF radar and wind."""

# Lazy, so that `currentcast --help` does not wait for xarray.
lazy from currentcast.formats.reading import read
lazy from currentcast.gapfill.filling import fill_gaps
lazy from currentcast.som.fitting import fit_som
lazy from currentcast.store.products import open_product
lazy from currentcast.tasks.publish.tracking import track

__all__ = ["fill_gaps", "fit_som", "open_product", "read", "track"]
