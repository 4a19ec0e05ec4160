"""A forecast that was refused, or that rests on less than the region's forecasts usually do."""

from collections.abc import Collection, Sequence

import numpy as np

from currentcast.records.alerts import Finding, Reference
from currentcast.records.currents import WITH_RADAR, WITH_WIND, IssuedForecast

MOST_UNUSED = 0.8
LEAST_LOST_HOURS = 12  # a run that ends a little short of the last lead is the normal state


def check_refused(forecast: IssuedForecast) -> Finding | None:
    if not forecast.refused:
        return None
    figures = f"that of {forecast.issue}:00 UTC was not published, since {forecast.refused}"
    return Finding(kind="forecast-refused", figures=figures, since=forecast.issue)


def check_fallback(
    forecast: IssuedForecast,
    earlier: Sequence[IssuedForecast],
    explained: Collection[str],
    alert: Finding | None,
) -> Finding | None:
    """`explained` holds `radar` or `wind` where another alert already says that it is missing."""

    def hours(entry: IssuedForecast, bases: Sequence[str]) -> int:
        return sum(entry.hours_from.get(basis, 0) for basis in bases)

    # The hours of wind from before the alert stay the standard, however long it lasts.
    usual = float(np.median([hours(entry, WITH_WIND) for entry in earlier] or 0))
    usual = alert.reference.limit if alert else usual
    windy, cause = hours(forecast, WITH_WIND), ""
    if forecast.unused > MOST_UNUSED:
        figures = f"{forecast.unused:.0%} of the newest vectors lie where the model knows no cell"
        cause = "the radar's grid has changed or moved; a model must be trained on the new one"
    elif not hours(forecast, WITH_RADAR) and "radar" not in explained:
        figures = "its basis holds no radar, though currents are being measured"
    elif windy < min(usual / 2, usual - LEAST_LOST_HOURS) and "wind" not in explained:
        figures = f"its basis holds wind for {windy} h, where {usual:.0f} h is usual"
    else:
        return None
    return Finding(
        kind="forecast-fallback",
        figures=figures,
        cause=cause,
        since=forecast.issue,
        reference=Reference(limit=usual),
    )
