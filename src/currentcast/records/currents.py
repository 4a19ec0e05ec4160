"""What the manifest says of the currents, from the radials to the scores of the forecasts."""

import json
from typing import Annotated, Self

import numpy as np
from pydantic import Field
lazy import xarray as xr

from currentcast.core.timesteps import hour_of
from currentcast.records.base import Derived, OptionalTime, Partitioned, Record, Time

type Sites = dict[str, list[float]]  # by code: latitude, longitude and reach in km
type Shards = dict[str, str]  # by month, the shard that a stage last saw of another product
type Sums = dict[str, list[float]]  # by forecaster: the count, the squared error, and so on

# What is known of a total vector, beside its flags.
MEASURES = ("u", "v", "gdop", "n_radials", "n_sites", "u_error", "v_error")
# The values of a forecast's `basis` that rest on each input.
WITH_RADAR = ("radar_and_wind", "radar_and_previous_run", "radar_alone")
WITH_WIND = ("radar_and_wind", "radar_and_previous_run", "wind_and_tides")


class Positions(Record):
    """Where the cells of the radar, or the points of a wave model, are stored."""

    path: str = ""
    count: int = 0
    sampled: int = 0  # the count when wind and model files were last sampled


class RadarGrid(Record):
    """The cells on which radials are combined."""

    path: str = ""
    sites: Sites = {}
    origin: str = ""  # a digest of the file, or of the sites, that it was made from
    choice: str = ""  # a digest of what the user chose; a change makes all totals stale
    file: str = ""  # a digest of the grid file's name


class RadialsDay(Partitioned):
    files: int


class SiteHealth(Record):
    """One site's day. The figures are medians over its hours."""

    hours: list[int]
    count: float  # good radials an hour
    share_failed: float | None
    misfit: float | None  # from the totals, m/s
    mean_bearing: float | None
    pattern_date: OptionalTime


class TotalsDay(Partitioned):
    day: Time
    hours: list[int]  # those with a good vector
    cells: int
    seen: int
    good: int
    failed: dict[str, int]  # by test
    sites: dict[str, SiteHealth] = {}
    inputs_lost: bool = False  # so the day's own vectors stand in for them when it is made again


class TotalsState(Record):
    stale: list[Time] = []  # the days to make again
    revision: int = 0
    settings: str = ""
    exclusions: list[str] = []  # each one's first day, last day and digest
    good_before: dict[Time, int] = {}  # on the last days, under settings that passed far more


class RunsDay(Partitioned):
    """The wind or ocean-model runs that started on one day."""

    last: OptionalTime = None  # valid hour
    runs: list[Time] = []
    unreferenced: bool = False  # some records have no reference time

    @classmethod
    def of(cls, rows: xr.Dataset) -> Self:
        reference = rows["reference_time"].values
        return cls(
            last=hour_of(rows["time"].values.max()),
            runs=list(map(hour_of, np.unique(reference[~np.isnat(reference)]))),
            unreferenced=bool(np.isnat(reference).any()),
        )


class FilledState(Record):
    settings: str = ""
    seen: Shards = {}


class RadialCovariance(Record):
    """How a region's radials vary together. `analysis/covariance.py` explains the parts."""

    box_km: float  # the unit of its lengths
    weights: dict[str, float]  # by part
    error_scale: float = 1  # of the errors that it expects, to those found at withheld sites


class AnalysisDay(Partitioned):
    covariance: RadialCovariance | None = None  # if it was made from radials
    learned_from: str = ""  # a digest of the days that taught it
    boxes: str = ""  # a digest of that, and of the radials that reach this day


class AnalysisState(Record):
    settings: str = ""
    filled: Shards = {}
    radials: Shards = {}


class IssuedForecast(Partitioned):
    issue: Time
    model: str
    live: bool
    hours_from: Annotated[dict[str, int], Field(alias="basis")]  # by the forecast's `basis`
    made_from: Annotated[str, Field(alias="made_from")] = ""
    novelty: float | None
    perfect_wind: bool
    perfect_roms: bool = False
    created: OptionalTime = None  # by the clock; format version 1 did not keep it
    refused: str = ""  # why its gate kept it from being published
    unused: float = 0  # the share of the newest vectors that lay where its model knows no cell

    @property
    def perfect(self) -> list[str]:
        """The sources that stood in for a perfect forecast."""
        return ["wind"] * self.perfect_wind + ["roms"] * self.perfect_roms

    @classmethod
    def of(cls, rows: xr.Dataset) -> Self:
        basis, novelty = rows["basis"], float(rows["novelty"].values[0])
        names, live = basis.attrs["flag_meanings"].split(), bool(rows.attrs.get("live"))
        issue = hour_of(rows["issue_time"].values[0])
        verdict = json.loads(rows.attrs.get("gate", "{}")).get(str(issue), {})
        codes, hours = np.unique_counts(basis.values)
        return cls(
            issue=issue,
            model=rows.attrs["model"],
            live=live,
            hours_from={names[code]: int(n) for code, n in zip(codes, hours, strict=True)},
            novelty=round(novelty, 3) if np.isfinite(novelty) else None,
            perfect_wind=bool(rows.attrs["perfect_wind"]) and not live,
            perfect_roms=bool(rows.attrs.get("perfect_roms")) and not live,
            refused=verdict.get("refused", ""),
            unused=verdict.get("unused", 0),
            created=rows.attrs.get("date_created", "").removesuffix("Z"),
        )


class ScoresDay(Partitioned):
    """The forecasts that one model issued on one day."""

    day: Time
    model: str
    valid: dict[Time, Sums]  # by the day that was forecast
    errors: Sums
    errors_with_roms: Sums


class ScoresState(Record):
    until: OptionalTime = None
    forecast: Shards = {}
    totals: Shards = {}


class DriftDay(Derived):
    day: Time
    level: float  # of the evidence; 1 fires the alert
    indicators: Annotated[dict[str, float], Field(alias="signs")]


class DriftState(Record):
    normal_from: OptionalTime = None  # earlier days no longer tell what is usual
    relearned: OptionalTime = None  # when a retrained model ended an alert
    unusual: list[tuple[Time, Time]] = []  # the first and last days of past alerts


class Published(Derived):
    """Files at stable addresses."""

    files: dict[str, str] = {}  # their checksums, by name in the store


class SiteState(Published):
    at: OptionalTime = None
