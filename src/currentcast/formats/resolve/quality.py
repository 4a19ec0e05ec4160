"""What a provider says about the quality of its values."""

import re
from functools import partial

import numpy as np
from numpy.typing import NDArray

from currentcast.formats import units
from currentcast.formats.description import Description, Variable
from currentcast.formats.provider_flags import OVERALL_FLAGS, from_vector_flag, translate
from currentcast.radar.flags import overall

_MEASURES = frozendict(
    gdop=("gdop", "hdop"),
    n_radials=("number_of_radials|n(um)?_radials",),
    n_sites=("number_of_sites|n(um)?_sites",),
    u_error=("ewcs", "uacc|stdu|u_std|ucur_sd|u_error|.*eastward.*_standard_error"),
    v_error=("nscs", "vacc|stdv|v_std|vcur_sd|v_error|.*northward.*_standard_error"),
)
_OWN_FLAG = "_?(qc|quality_control|qc_agg|(qc_|quality_)?flags?)"
_VECTOR_FLAGS = "seasonde_lluv_vflg|vector_flag|vflg"
_NO_ESTIMATE = 999


def find_flag(file: Description, held: list[Variable], *also: str) -> tuple[Variable | None, str]:
    """The worst of the flags on some variables, on the QARTOD scale, and the flags' names."""
    own = [f"{re.escape(variable.name)}{_OWN_FLAG}" for variable in held]
    listed = [
        one
        for one in file
        if any(variable.lists(one, "ancillary_variables") for variable in held)
        and ("flag_meanings" in one.attrs or re.search("(?i)qc|flag|quality", one.name + one.words))
    ]
    found = _fitting(file.named(*OVERALL_FLAGS), held[0])[:1] or _fitting(listed, held[0])
    found += [one for one in _fitting(file.named(*own, *also), held[0]) if one not in found]
    masks = _fitting(file.named(_VECTOR_FLAGS), held[0])
    flags = [
        one.map(partial(translate, name=one.label, attrs=one.attrs))
        for one in found
        if one not in masks
    ]
    flags += [one.map(from_vector_flag) for one in masks]
    if not flags:
        return None, "none"
    worst = flags[0].map(lambda *each: overall(np.array(np.broadcast_arrays(*each))), *flags[1:])
    return worst, ", ".join(one.label for one in flags)


def find_measures(file: Description, variable: Variable) -> dict[str, Variable]:
    """The provider's measures of geometry and error, under the names that totals have."""

    def present(*names: str) -> list[Variable]:
        found = _fitting(file.named(*names), variable)
        return [one.map(lambda values: values.astype(np.float32)) for one in found]

    found = {
        measure: one.map(partial(_in_our_terms, measure, one.units))
        for measure, names in _MEASURES.items()
        for one in present(*names)[:1]
    }
    if "gdop" not in found and len(parts := present("dopx|dopy")) == 2:
        found["gdop"] = parts[0].map(np.hypot, parts[1])
    if counts := present(r"seasonde_lluv_s\d+cn"):
        for name, total in (("n_radials", np.sum), ("n_sites", np.count_nonzero)):
            found[name] = counts[0].map(
                lambda *each, total=total: total(np.nan_to_num(each), axis=0), *counts[1:]
            )
    return found


def _fitting(found: list[Variable], variable: Variable) -> list[Variable]:
    return [one for one in found if one.numeric and one.within(variable.dims)]


def _in_our_terms(measure: str, unit: str, values: NDArray) -> NDArray:
    values = np.where((values < 0) | (values == _NO_ESTIMATE) | (values > 1e9), np.nan, values)
    if "error" in measure:
        values *= units.factor(unit, "m/s") or np.nan
        return np.where(values < units.NO_ESTIMATE_M_S, values, np.nan)
    if unit.lower().startswith("deg"):
        # IMOS gives the angle at which the beams cross. Its limit, 30 degrees, becomes ours, 2.
        return 1 / np.maximum(np.abs(np.sin(np.radians(values))), 0.01)
    return values
