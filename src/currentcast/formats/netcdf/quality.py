"""What a provider's NetCDF totals say about their own quality."""

import re

import numpy as np
from numpy.typing import NDArray

from currentcast.formats import units
from currentcast.formats.fields import Window
from currentcast.formats.netcdf.dataset import named
from currentcast.formats.netcdf.layouts import Layout
from currentcast.formats.provider_flags import OVERALL_FLAGS, from_vector_flag, translate
from currentcast.radar.flags import overall

_MEASURES = {
    "gdop": "gdop|hdop",
    "n_radials": "number_of_radials|n(um)?_radials",
    "n_sites": "number_of_sites|n(um)?_sites",
    "u_error": "ewcs|uacc|stdu|u_std|ucur_sd|u_error|.*eastward.*_standard_error",
    "v_error": "nscs|vacc|stdv|v_std|vcur_sd|v_error|.*northward.*_standard_error",
}


def quality(layout: Layout, components: list[str], window: Window) -> dict[str, NDArray]:
    """The provider's measures of geometry and error, and its flag on the QARTOD scale."""
    variables = layout.dataset.variables
    dims = set(variables[components[0]].dims)

    def present(pattern: str) -> list[str]:
        found = named(layout.dataset, pattern)
        return [
            n for n in found if set(variables[n].dims) <= dims and variables[n].dtype.kind in "fiu"
        ]

    def read(name: str) -> NDArray:
        return layout.read(name, slice(None), window).astype(np.float32)

    found = {
        measure: _in_our_terms(measure, read(name), str(variables[name].attrs.get("units", "")))
        for measure, pattern in _MEASURES.items()
        for name in present(pattern)[:1]
    }
    if "gdop" not in found and len(parts := present("dopx|dopy")) == 2:
        found["gdop"] = np.hypot(read(parts[0]), read(parts[1]))
    if counts := [np.nan_to_num(read(name)) for name in present(r"seasonde_lluv_s\d+cn")]:
        found |= {"n_radials": np.sum(counts, axis=0), "n_sites": np.count_nonzero(counts, axis=0)}

    own = "|".join(f"{re.escape(name)}_(qc|quality_control|qc_agg|flag)" for name in components)
    listed = " ".join(str(variables[name].attrs.get("ancillary_variables")) for name in components)
    ancillary = present("|".join(re.findall(r"\w+", listed)))
    described = [name for name in ancillary if "flag_values" in variables[name].attrs]
    names = present(OVERALL_FLAGS)[:1] or present(own) + described
    flags = [translate(read(name), name, variables[name].attrs) for name in names]
    flags += [from_vector_flag(read(name)) for name in present("seasonde_lluv_vflg|vector_flag")]
    if flags:
        found["provider_flag"] = overall(np.array(np.broadcast_arrays(*flags)))
    return found


def _in_our_terms(measure: str, values: NDArray, unit: str) -> NDArray:
    values = np.where((values < 0) | (values == 999) | (values > 1e9), np.nan, values)
    if "error" in measure:
        values *= units.factor(unit, "m/s") or np.nan
        return np.where(values < units.NO_ESTIMATE_M_S, values, np.nan)
    if unit.lower().startswith("deg"):
        # IMOS gives the angle at which the beams cross. Its limit, 30 degrees, becomes ours, 2.
        return 1 / np.maximum(np.abs(np.sin(np.radians(values))), 0.01)
    return values
