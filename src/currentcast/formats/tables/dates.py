"""The times of a table, as people and spreadsheets write them."""

import re
import warnings

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.formats.options import ReadOptions
from currentcast.formats.times import decode_times, stated_zone
from currentcast.formats.units import factor

_NUMERIC_DATE = r"^(\d{1,2})([./-])\s?(\d{1,2})[./-]\s?(\d{4}|\d{2})\b\.?,?(.*)$"
_OFFSET = r"\d:\d\d.*(?:Z|UTC|GMT|[+-]\d\d:?(?:\d\d)?)$|T\d+(?:Z|[+-]\d+)$"


def parse_times(
    cells: pd.Series, unit: str, options: ReadOptions, places: pd.DataFrame
) -> tuple[NDArray[np.datetime64], str]:
    """Naive UTC for each cell, NaT where it holds no time; and the zone that they were read in.

    `unit` is what the heading adds: a zone or 'hours since ...'. `places` tells rows of one time
    apart, so that the second pass through the hour in which clocks go back is recognised.
    """
    codes, texts = pd.factorize(cells, use_na_sentinel=False)
    text = pd.Series(texts, dtype=object).fillna("").astype(str).str.strip(" \t\xa0'=\"")
    if not all(re.match(r"\d{4}-\d\d-", one) for one in text):
        numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
        compact = text.str.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d\d){0,3}")
        if numbers.notna().mean() > 0.5 and ("since" in unit or not compact[numbers.notna()].all()):
            return _from_numbers(numbers.to_numpy(float), unit, options)[codes], "UTC"
        text = text.mask(compact, text.str[:8] + "T" + text.str[8:].str.ljust(6, "0"))
    stamps = _stamps(text, "ISO8601")
    if stamps.isna().any():
        text = _tidied(text, options.day_first)
        stamps = _stamps(text, "ISO8601")
        # Without a day and a year of its own, dateutil would take them from today's date.
        worded = stamps.isna() & text.str.contains(r"\d+\D+\d+\D+\d|\d\W*[A-Za-z]{3,}\W*\d{4}")
        stamps[worded] = _stamps(text[worded], "mixed")
    stamps[(text.str.len() < 8) | ~stamps.dt.year.between(1900, 2200)] = pd.NaT
    times = pd.DatetimeIndex(stamps).as_unit("ns").round("s")[codes]
    naive = ~text.str.contains(_OFFSET, case=False).to_numpy(bool)[codes]
    if not (naive & times.notna()).any():
        return times.to_numpy(), "each with its own offset"
    if (zone := stated_zone(unit, options)) is None:
        return times.to_numpy(), "UTC" if unit else "UTC, assumed"
    first_pass = ~places.assign(time=times).duplicated().to_numpy()
    if times[0] > times[-1]:
        first_pass = ~first_pass
    local = times.tz_localize(zone, ambiguous=first_pass, nonexistent="NaT").tz_convert(None)
    return np.where(naive, local.to_numpy(), times.to_numpy()), str(zone)


def _stamps(text: pd.Series, layout: str) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        stamps = pd.to_datetime(text, format=layout, utc=True, errors="coerce")
    return stamps.dt.tz_localize(None).dt.as_unit("us")


def _tidied(text: pd.Series, day_first: bool | None) -> pd.Series:
    """Rewrite towards ISO 8601 whatever a general parser would guess at or get wrong."""
    text = text.str.replace(r"\s+", " ", regex=True)
    # dateutil reads "UTC+2" as POSIX does: two hours behind.
    text = text.str.replace(
        r" ?(?:UTC|GMT) ?([+-])(\d\d?):?(\d\d)?$",
        lambda found: f"{found[1]}{found[2]:0>2}:{found[3] or '00'}",
        regex=True,
    )
    text = text.str.replace(r" ?(?:UTC|GMT)$", "Z", regex=True, case=False)
    text = text.str.replace(r"([ T]\d\d?)[.h](\d\d)(?=$|\.)\.?", r"\1:\2:", regex=True)
    text = text.str.rstrip(":")
    parts = text.str.extract(_NUMERIC_DATE).dropna()
    if len(parts):
        first, second = parts[0].astype(int), parts[2].astype(int)
        if day_first is None:
            day_first = _day_comes_first(first, second, parts[1], text[parts.index[0]])
        day, month = (parts[0], parts[2]) if day_first else (parts[2], parts[0])
        century = np.where(parts[3].str.len() > 2, "", np.where(parts[3] < "70", "20", "19"))
        year = century.astype(object) + parts[3]
        date = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)
        text[parts.index] = (date + parts[4]).where(month.astype(int) <= 12, "")
    late = text.str.extract(r"^(\d{4}-\d\d-\d\d)[ T]24(:00.*)$").dropna()
    if len(late):
        tomorrow = _stamps(late[0], "ISO8601") + pd.Timedelta(days=1)
        text[late.index] = tomorrow.dt.strftime("%Y-%m-%d 00").fillna("") + late[1]
    return text


def _day_comes_first(first: pd.Series, second: pd.Series, marks: pd.Series, example: str) -> bool:
    if (first > 12).any() != (second > 12).any():
        return bool((first > 12).any())
    if (marks == ".").all() or (first == second).all():  # nobody writes month.day.year
        return True
    raise InputError(
        f"cannot tell the day from the month in '{example}'; set day_first = true or false"
    )


def _from_numbers(numbers: NDArray, unit: str, options: ReadOptions) -> NDArray[np.datetime64]:
    middle = np.nanmedian(numbers)
    if "since" not in unit and (options.time_origin is None or not factor(unit, "s")):
        if 6e8 < middle < 4e9:
            unit = "seconds since 1970-01-01"
        elif 6e11 < middle < 4e12:
            unit = "milliseconds since 1970-01-01"
    if not unit:
        raise InputError(
            f"times are plain numbers ({middle:g}); write dates, or name the unit in the heading, "
            "as in 'time (days)', and set time_origin (1899-12-30 for a spreadsheet)"
        )
    return decode_times(numbers, unit, None, options)
