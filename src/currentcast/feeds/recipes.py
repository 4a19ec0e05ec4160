"""Where the usual providers publish, as the settings that `init` writes."""

import json
import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from currentcast.core.errors import InputError

HISTORY_DAYS = 90  # of a model, at most: enough to learn the sea's response, in a few GB


@dataclass(frozen=True)
class Recipe:
    """`NAME` in the URL is what the user gives after a colon."""

    title: str
    url: str
    settings: dict[str, Any] = field(default_factory=dict)
    kept_days: int = HISTORY_DAYS  # as far back as it is asked for
    example: str = ""  # of a NAME


def _runs(every: int, steps: range, after: float, **more: int) -> dict[str, Any]:
    timing = {"every_hours": every, **more, "steps": list(steps)}
    return timing | {"history_every_hours": 24, "available_after_hours": after}


def _noaa_roms(name: str, sea: str, every: int = 6, last: int = 48, first_hour: int = 0) -> Recipe:
    folder = f"https://opendap.co-ops.nos.noaa.gov/thredds/dodsC/NOAA/{name.upper()}/MODELS"
    # These two write their three-dimensional fields every three hours, and the surface hourly.
    kind = "2ds" if name in ("gomofs", "wcofs") else "fields"
    file = f"{name}.t{{run:%H}}z.{{run:%Y%m%d}}.{kind}.f{{step:03d}}.nc"
    more = {"first_hour": first_hour} if first_hour else {}
    settings = _runs(every, range(1, last + 1), 2 if every == 6 else 6, **more)
    return Recipe(f"NOAA's ROMS for {sea}", f"{folder}/{{run:%Y/%m/%d}}/{file}", settings, 14)


# A run must still reach 72 hours ahead just before the next one arrives.
WIND = frozendict(
    {
        "gfs": Recipe(
            "NOAA's GFS, 0.25°",
            "https://noaa-gfs-bdp-pds.s3.amazonaws.com/gfs.{run:%Y%m%d}/{run:%H}/atmos/"
            "gfs.t{run:%H}z.pgrb2.0p25.f{step:03d}",
            _runs(6, range(0, 85, 3), 5),
        ),
        "hrrr": Recipe(
            "NOAA's HRRR, 3 km over the contiguous United States, to 48 hours",
            "https://noaa-hrrr-bdp-pds.s3.amazonaws.com/hrrr.{run:%Y%m%d}/conus/"
            "hrrr.t{run:%H}z.wrfsfcf{step:02d}.grib2",
            _runs(6, range(0, 49, 2), 2),
        ),
        "ecmwf": Recipe(
            "ECMWF's open data, 0.25°, under CC BY 4.0",
            "https://ecmwf-forecasts.s3.eu-central-1.amazonaws.com/{run:%Y%m%d}/{run:%H}z/ifs/0p25/"
            "oper/{run:%Y%m%d%H}0000-{step}h-oper-fc.grib2",
            _runs(12, range(0, 94, 3), 8),
        ),
        "open-meteo": Recipe(
            "ECMWF's runs at the region's centre, from Open-Meteo; free for non-commercial use",
            "https://single-runs-api.open-meteo.com/v1/forecast?latitude={lat}&longitude={lon}"
            "&run={run:%Y-%m-%dT%H:%M}&models=ecmwf_ifs&hourly=wind_speed_10m,wind_direction_10m"
            "&wind_speed_unit=ms&forecast_days=5&cell_selection=sea&format=csv",
            {"every_hours": 6, "connections": 1, "available_after_hours": 7},
            kept_days=365,
        ),
    }
)
ROMS = frozendict(
    cbofs=_noaa_roms("cbofs", "Chesapeake Bay"),
    dbofs=_noaa_roms("dbofs", "Delaware Bay"),
    tbofs=_noaa_roms("tbofs", "Tampa Bay"),
    ciofs=_noaa_roms("ciofs", "Cook Inlet"),
    gomofs=_noaa_roms("gomofs", "the Gulf of Maine", last=72),
    wcofs=_noaa_roms("wcofs", "the West Coast", every=24, last=72, first_hour=3),
    copernicus=Recipe(
        "Copernicus Marine's global surface currents, 1/12°, with tides and waves",
        "https://s3.waw3-1.cloudferro.com/mdl-arco-geo-015/arco/GLOBAL_ANALYSISFORECAST_PHY_001_024/"
        "cmems_mod_glo_phy_anfc_merged-uv_PT1H-i_202211/geoChunked.zarr",
        kept_days=0,  # its past is an analysis, which would be scored with hindsight
    ),
)
TOTALS = frozendict(
    {
        "hfrnet": Recipe(
            "HFRNet's totals, from NDBC",
            "https://dods.ndbc.noaa.gov/thredds/dodsC/hfradar_NAME",
            example="uswc_6km",
        ),
        "eu-node": Recipe(
            "The European HF radar node's totals",
            "https://erddap.hfrnode.eu/erddap/griddap/EUHFR_NRTcurrent_HFR-NAME-Total_v3",
            kept_days=365,
            example="CALYPSO",
        ),
    }
)
_BY_SOURCE = frozendict(wind=WIND, roms=ROMS, totals=TOTALS)


def recipe_lines(
    source: str, choice: str, mirror: str, today: date, first: date | None
) -> list[str]:
    """A recipe as lines of region.toml. `first` is the day on which the currents begin."""
    name, _, detail = choice.partition(":")
    recipes = _BY_SOURCE[source]
    if (recipe := recipes.get(name.lower())) is None or bool(detail) != bool(recipe.example):
        known = (f"{key}:{one.example}".rstrip(":") for key, one in recipes.items())
        raise InputError(f"--{source} {choice}: choose from {', '.join(known)}")
    url = recipe.url.replace("NAME", detail)
    if mirror:
        url = mirror.rstrip("/") + re.sub(r"^\w+://[^/]+", "", url)
    since = max(today - timedelta(days=recipe.kept_days), first or date.min)
    return [
        f"# {recipe.title}",
        f"{'totals' if source == 'totals' else 'files'} = [{json.dumps(url)}]",
        *(f"{key} = {json.dumps(value)}" for key, value in recipe.settings.items()),
        f"since = {since}  # the history that is fetched",
    ]
