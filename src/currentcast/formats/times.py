"""Times as CF counts them, in some unit since an origin, and the zones that files state."""

import re
import warnings
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from zoneinfo import available_timezones

import numpy as np
from numpy.typing import NDArray
lazy import cf_units
lazy import cftime

from currentcast.core.errors import InputError
from currentcast.formats.options import ReadOptions
from currentcast.formats.units import factor

_REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian", "julian")
_ROUND_STEPS_S = np.array([1, 60, 300, 600, 900, 1800, 3600])


def decode_times(
    values: NDArray, units: str, calendar: str | None, options: ReadOptions
) -> NDArray[np.datetime64]:
    """Naive UTC times, NaT for fill values, rounded to undo what their number type lost."""
    unit, _, origin = (part.strip() for part in re.sub("(?i)since", "|", units).partition("|"))
    if worded := re.match(r"\d\d?-[A-Za-z]{3}-\d{4}", origin):  # as Ferret and MATLAB write it
        with suppress(ValueError):
            origin = f"{datetime.strptime(worded[0], '%d-%b-%Y').date()}{origin[worded.end() :]}"
    if not re.match(r"\d+[-/]\d+", origin):
        if options.time_origin is None:
            raise InputError(
                f"time is in '{units}' with no origin; set time_origin, e.g. 2000-01-01T00:00:00Z"
            )
        origin = options.time_origin.isoformat()
    unit_s = factor(unit, "s")
    if not unit_s or unit_s > 7 * 86400:
        raise InputError(f"time is in '{units}', which is no fixed unit of time")
    calendar = (calendar or "standard").lower().replace("gregorian_proleptic", _REAL_CALENDARS[2])
    known = np.abs(values.astype(float)) * unit_s < 1e12
    times = np.full(values.shape, np.datetime64("NaT", "ns"))
    if not known.any():
        return times
    seconds = values[known].astype(float) * unit_s
    # On a real calendar one date fixes the rest, which spares an object for each.
    anchors = seconds[:1] if calendar in _REAL_CALENDARS else seconds
    try:
        with warnings.catch_warnings(action="ignore"):
            day, clock = re.split(r"[T_\s]+|(?=Z$)|$", origin.replace("/", "-"), maxsplit=1)
            after = anchors + _seconds_into_day(clock)
            dates = np.atleast_1d(cftime.num2date(after, f"seconds since {day}", calendar))
        unix = np.array([date.isoformat() for date in dates], "M8[us]").astype(float) / 1e6
    except ValueError, OverflowError, TypeError:
        raise InputError(f"cannot read times in '{units}' on the {calendar} calendar") from None
    unix = unix + (seconds - anchors)
    if unix.min() < -2.3e9 or unix.max() > 7.3e9:
        raise InputError(f"times in '{units}' fall outside the years 1900 to 2200")
    lost_s = np.spacing(np.abs(values[known]).max()) * unit_s if values.dtype.kind == "f" else 0
    step = _ROUND_STEPS_S[min(np.searchsorted(_ROUND_STEPS_S, lost_s), len(_ROUND_STEPS_S) - 1)]
    times[known] = (np.round(unix / step) * step).astype(np.int64).astype("M8[s]")
    return times


def _seconds_into_day(clock: str) -> float:
    """An origin's time of day and offset, as UDUNITS reads them; cftime drops what it cannot."""
    if re.fullmatch(r"(?i)[0:.\s+]*(z|utc|gmt)?", clock):
        return 0.0
    clock = re.sub(r"(?i)\s*(utc|gmt)\s*(?=[+-]|$)", " ", clock).strip()
    midnight = "seconds since 2000-01-01"
    with cf_units.suppress_errors():
        stated = cf_units.Unit(f"{midnight} {'00:00 ' * (clock[0] in '+-')}{clock}")
        return round(float(stated.convert(0.0, midnight)), 3)


def stated_zone(stated: str, options: ReadOptions) -> str | timezone | None:
    """The zone that a file names, or else the setting's; None for UTC."""
    if offset := re.search(r"(?:UTC|GMT|^)\s*([+-])\s*([01]?\d):?([0-5]\d)?$", stated, re.I):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-shift if offset[1] == "-" else shift)
    if re.search(r"\b(UTC|GMT|UT|Z)\b(?!\s*[+-]\s*\d)", stated, re.I):
        return None
    if "/" in stated and stated in available_timezones():
        return stated
    if options.time_zone or not stated or re.search(r"yy|hh|iso", stated, re.I):
        return options.time_zone
    # "CET" or "EST" is written both for the winter time and for the clock that follows summer.
    raise InputError(f"times are in '{stated}'; set time_zone, e.g. 'Europe/Zagreb' or 'Etc/GMT-1'")
