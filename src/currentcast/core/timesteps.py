"""The product's steps of time: it is hourly, and looks 72 hours ahead."""

from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from currentcast.core.errors import InputError
from currentcast.core.settings import naive_utc

type Moment = str | datetime | np.datetime64  # as a user gives it

HOUR, DAY, MONTH = np.timedelta64(1, "h"), np.timedelta64(1, "D"), np.timedelta64(1, "M")
HORIZON_HOURS = 72


def utc_time(time: Moment) -> datetime:
    """A user's time, in UTC and without a zone. One that has no zone is UTC already."""
    try:
        stated = time.astype("M8[s]") if isinstance(time, np.datetime64) else time
        return naive_utc(datetime.fromisoformat(str(stated)))
    except ValueError:
        raise InputError(f"'{time}' is not a time like 2024-03-01T06:00") from None


def nearest_hour(time: Any) -> Any:
    """Round one time or an array of them. Half past goes up, so no two hours share a stamp."""
    half = np.timedelta64(30, "m")
    return (np.asarray(time, "M8[ns]") + half).astype("M8[h]").astype("M8[ns]")[()]


def day_of(time: np.datetime64) -> np.datetime64:
    return time.astype("M8[D]")


def hour_of(time: np.datetime64) -> np.datetime64:
    return time.astype("M8[h]")


def month_of(time: np.datetime64) -> np.datetime64:
    return time.astype("M8[M]")


def hours_between(first: np.datetime64, last: np.datetime64) -> int:
    return int((last - first) // HOUR)


def last_hour(day: np.datetime64, hours: list[int], at: np.datetime64) -> np.datetime64 | None:
    """The last of these hours of a day that is not after `at`."""
    latest = hours_between(day, at)
    hour = max((hour for hour in hours if hour <= latest), default=None)
    return None if hour is None else day + hour * HOUR


def issue_times(start: np.datetime64, end: np.datetime64, every: int) -> NDArray[np.datetime64]:
    """The multiples of `every` hours from 00 UTC, from `start` to `end` inclusive."""
    hours = np.arange(hour_of(start), hour_of(end) + HOUR, HOUR)
    return hours[hours.astype(np.int64) % every == 0]
