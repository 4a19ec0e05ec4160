"""Which variables give the valid time and, in a forecast, the start of the run."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from currentcast.core.errors import InputError
from currentcast.formats.description import Description, Variable
from currentcast.formats.options import ReadOptions
from currentcast.formats.times import decode_times, stated_zone
from currentcast.formats.units import factor

_VALID = (
    *("valid_?time", "ocean_time", r"time\d*", "scrum_time", "time_counter"),
    *("xtime", "mt", "t", "date_?time"),
)
_REFERENCE = (r"(forecast_)?ref(erence)?_?time\d*", "time_run", "(init|run|issue)_?time")
_LEAD = ("step", "lead(_?time)?", "forecast_period")
_START_ATTRIBUTES = ("SIMULATION_START_DATE", "forecast_reference_time", "reference_time")
_LONGEST_FORECAST = np.timedelta64(17, "D")


@dataclass(frozen=True)
class Clock:
    """Valid times and reference times, which are decoded when they are read."""

    time: Variable
    reference: Variable | None
    ground: str

    @property
    def dims(self) -> set[str]:
        return {*self.time.dims, *(self.reference.dims if self.reference else ())}

    def read(self, sizes: dict[str, int]) -> tuple[NDArray, NDArray]:
        """Both on some dimensions, flat. Reference times are NaT unless this is a forecast."""

        def flat(variable: Variable) -> NDArray:
            values = variable.read(tuple(sizes)).astype("M8[ns]", copy=False)
            return np.broadcast_to(values, tuple(sizes.values())).ravel()

        time = flat(self.time)
        none = np.full(time.shape, np.datetime64("NaT", "ns"))
        if self.reference is None:
            return time, none
        reference = flat(self.reference)
        if self.reference.dtype_kind == "M":  # its format knows it for the start of a run
            return time, reference
        lead = time - reference
        lead = lead[~np.isnat(lead)]
        # A string of analyses, or a simulation of months, is no forecast.
        if not lead.size or lead.max() > _LONGEST_FORECAST or (lead.size > 1 and not lead.any()):
            return time, none
        return time, reference


def find_clock(file: Description, variable: Variable, options: ReadOptions) -> Clock:
    """The times of a variable's values."""

    def fitting(found: list[Variable]) -> list[Variable]:
        return [one for one in found if one.within(variable.dims) and _is_time(one)]

    references = fitting(file.named(*_REFERENCE, standard="forecast_reference_time"))
    leads = fitting(file.named(*_LEAD, standard="forecast_period"))
    written = [one for one in file.named("times") if not one.numeric]  # WRF's and FVCOM's
    valid = fitting(written + file.named(*_VALID, standard="time"))
    valid = [one for one in valid if one not in references + leads] or [
        one  # CF knows a time by its units alone
        for one in fitting(list(file))
        if " since " in one.units.lower() and one not in references + leads
    ]
    # A series beats a single stamp, and an origin that the file states beats a setting.
    valid.sort(key=lambda one: (-one.size, one.numeric and "since" not in one.units.lower()))
    reference = _decoded(references[0], options) if references else _stated_start(file)
    if reference and leads and not (valid and valid[0].size >= leads[0].size):
        return _after(reference, leads[0], options)
    if valid and leads and not set(leads[0].dims) <= set(valid[0].dims):
        return _after(_decoded(valid[0], options), leads[0], options)
    if valid or references:
        time = (valid or references)[0]
    elif "time_coverage_start" in file.attrs:
        time = Variable.of("time_coverage_start", (), str(file.attrs["time_coverage_start"]))
    else:
        raise InputError("no variable or column gives the time")
    zone = time.text("time_zone") or "read to UTC"
    ground = ", ".join(filter(None, (time.label, time.units, zone)))
    return Clock(_decoded(time, options), reference, ground)


def _is_time(variable: Variable) -> bool:
    """Whether nothing says that it is something else, as the units of a temperature `t` do."""
    if not variable.numeric or "since" in variable.units.lower():
        return True
    return bool(factor(variable.units, "s")) if variable.units else len(variable.name) > 2


def _after(reference: Variable, lead: Variable, options: ReadOptions) -> Clock:
    since = _decoded(
        replace(lead, attrs={"units": f"{lead.units or 'h'} since 1970-01-01"}), options
    )
    time = reference.map(lambda start, end: start + (end - np.datetime64(0, "ns")), since)
    return Clock(time, reference, f"{reference.label} + {lead.label}, UTC")


def _decoded(variable: Variable, options: ReadOptions) -> Variable:
    def decode(values: NDArray) -> NDArray:
        if variable.numeric and not variable.units:
            raise InputError(f"the time '{variable.label}' has no units")
        if variable.numeric:
            times = decode_times(values.ravel(), variable.units, variable.text("calendar"), options)
            stamps = pd.DatetimeIndex(times)
        else:
            text = np.strings.replace(values.astype(str), "_", "T").ravel()
            stamps = pd.to_datetime(text, utc=True, format="ISO8601").tz_localize(None)
        stated = re.sub("(?i)^none$", "", variable.text("time_zone"))
        offset = re.search(r"(?i):\d\d\S*\s*(z|utc|[+-]\d[\d:]*)$", variable.units)
        if stated and not offset and (zone := stated_zone(stated, options)):
            stamps = stamps.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").tz_convert(None)
        return stamps.to_numpy("M8[ns]").reshape(values.shape)

    return variable if variable.dtype_kind == "M" else variable.map(decode)


def _stated_start(file: Description) -> Variable | None:
    """The start of the run, where WRF or HYCOM or an operator gives it in an attribute."""
    stated = [file.attrs.get(name) for name in _START_ATTRIBUTES]
    for text in stated + [tau.text("time_origin") for tau in file.named("tau")]:
        if isinstance(text, str):
            stamp = pd.to_datetime(text.replace("_", "T"), utc=True, errors="coerce")
            if not pd.isna(stamp):
                start = stamp.tz_localize(None).as_unit("ns").to_datetime64()
                return replace(Variable.of("the start of the run", (), start), dtype_kind="U")
    return None
