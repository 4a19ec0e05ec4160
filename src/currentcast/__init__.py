"""Unattended forecasts of coastal surface currents from HF radar and wind."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from currentcast.formats.reading import read
    from currentcast.gapfill.filling import fill_gaps
    from currentcast.som.fitting import fit_som
    from currentcast.store.products import open_product

__all__ = ["fill_gaps", "fit_som", "open_product", "read"]

# Imported on first use, so that `currentcast --help` does not wait for xarray.
_HOMES = {
    "read": "formats.reading",
    "fill_gaps": "gapfill.filling",
    "fit_som": "som.fitting",
    "open_product": "store.products",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'currentcast' has no attribute {name!r}")
    return getattr(import_module(f"currentcast.{_HOMES[name]}"), name)
