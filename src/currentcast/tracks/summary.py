"""The result of tracking, in words."""

import numpy as np
import xarray as xr

from currentcast.tracks.areas import PROBABILITIES

LOST_SHARE = 1 - PROBABILITIES[-1]  # with more members ended, the widest area misleads


def position(lat: float, lon: float) -> str:
    return f"{abs(lat):.3f}°{'NS'[int(lat < 0)]} {abs(lon):.3f}°{'EW'[int(lon < 0)]}"


def clock(time: np.datetime64) -> str:
    return f"{np.datetime_as_string(time, 'm').replace('T', ' ')} UTC"


def outcomes(tracks: xr.Dataset) -> list[list[str]]:
    """By time, then by start: where to search, and how many members have ended."""
    names = ("adrift", "stranded", "left_coverage", "centre_lat", "centre_lon")
    columns = [tracks[name].transpose("time", "start").values for name in names]
    sizes = tracks["area_km2"].transpose("time", "start", "probability").values

    def outcome(time: int, start: int) -> str:
        adrift, stranded, left, lat, lon = (column[time, start] for column in columns)
        fates = f"{adrift} members adrift, {stranded} stranded, {left} left the coverage"
        if np.isnan(lat):
            return f"no area; {fates}"
        areas = (
            f"{share:.0%} in {km2:,.{int(km2 < 10)}f} km²"
            for share, km2 in zip(PROBABILITIES, sizes[time, start], strict=True)
        )
        return f"{', '.join(areas)} round {position(lat, lon)}; {fates}"

    times, starts = sizes.shape[:2]
    return [[outcome(time, start) for start in range(starts)] for time in range(times)]


def ended_note(tracks: xr.Dataset) -> list[str]:
    """A warning, if so many members have ended that the areas leave out much."""
    ended = 1 - tracks["adrift"].values[:, -1] / tracks.sizes["member"]
    if ended.max() <= LOST_SHARE:
        return []
    return [
        f"{ended.max():.0%} of the members from start {ended.argmax()} stranded or left the "
        "coverage; the areas leave them out, so look also where they ended"
    ]
