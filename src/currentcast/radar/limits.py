"""The limits of quality control: region.toml's [radar.qc]. Speeds are in m/s."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from currentcast.core.settings import SettingsTable, UtcTime

CONTEXT_HOURS = 24
"""No test looks further back than this."""

RADIAL_CONTEXT_HOURS = 6
"""No test of radials looks further back than this."""


class RadialLimits(SettingsTable):
    """Limits of the QARTOD tests of one site's radials."""

    speed_suspect: float = Field(default=2.0, gt=0, description="Faster radials are suspect.")
    speed_fail: float = Field(default=3.0, gt=0, description="Faster radials fail.")
    land: bool = Field(default=True, description="Whether radials on the coastline's land fail.")
    land_margin_km: float = Field(
        default=1.0,
        ge=0,
        le=20,
        description="How far inland that is, to allow for a coarse coastline.",
    )
    count_suspect: int = Field(
        default=100, ge=0, description="A file with no more radials is suspect."
    )
    count_fail: int = Field(default=5, ge=0, description="A file with fewer valid radials fails.")
    median_range_cells: float = Field(
        default=2.1, ge=0, le=10, description="Reach of the spatial median, in range cells."
    )
    median_degrees: float = Field(
        default=10, ge=0, le=45, description="Reach of the spatial median, in bearing."
    )
    median_fail: float = Field(
        default=0.3, gt=0, description="Radials further from their neighbours' median fail."
    )
    median_spreads: float = Field(
        default=3.0,
        ge=0,
        description="Radials within this many of their neighbours' robust standard deviations "
        "of the median are suspect instead, as in a front; 0 gives the plain QARTOD test.",
    )
    gradient_suspect: float = Field(
        default=0.54, gt=0, description="This change in an hour is suspect."
    )
    gradient_fail: float = Field(default=1.5, gt=0, description="This change in an hour fails.")
    gradient_skips_spikes: bool = Field(
        default=True, description="Whether a change from a value that failed is left unevaluated."
    )
    bearing_reference: float | None = Field(
        default=None,
        ge=0,
        le=360,
        description="The site's usual mean bearing; without it, no test.",
    )
    bearing_suspect: float = Field(
        default=15, gt=0, description="Degrees off the reference: suspect."
    )
    bearing_fail: float = Field(default=30, gt=0, description="Degrees off the reference: fails.")
    stuck_hours: int = Field(
        default=4,
        ge=2,
        le=RADIAL_CONTEXT_HOURS + 1,
        description="A value seen this often in a row fails.",
    )
    stuck_resolution: float = Field(
        default=1e-5, ge=0, description="Values nearer than this are the same; 0 fails nothing."
    )
    snr_fail_db: float = Field(default=5.0, description="Radials with a weaker signal fail.")
    peak_fail_db: float = Field(
        default=5.0, description="Radials whose direction-of-arrival peak is lower fail."
    )
    width_fail_degrees: float = Field(
        default=50.0, gt=0, description="Radials whose direction-of-arrival peak is wider fail."
    )
    provider: bool = Field(
        default=True, description="Whether radials that their operator failed (PRIM) fail."
    )


class TotalLimits(SettingsTable):
    """Limits of the tests of total vectors."""

    min_sites: int = Field(default=2, ge=1, description="Vectors from fewer sites fail.")
    min_radials: int = Field(default=3, ge=2, description="Vectors from fewer radials fail.")
    gdop_fail: float = Field(
        default=2.0, gt=0, description="A greater dilution of precision fails."
    )
    speed_suspect: float = Field(default=2.0, gt=0, description="Faster vectors are suspect.")
    speed_fail: float = Field(default=3.0, gt=0, description="Faster vectors fail.")
    learned: bool = Field(
        default=True,
        exclude_if=bool,  # dumps go into digests, so the default must leave them as they are
        description="Whether the limit on speed is also learned from the region's last day.",
    )
    median_fail: float = Field(
        default=0.3, gt=0, description="Least distance from the neighbours' median that can fail."
    )
    spike_fail: float = Field(
        default=0.4, gt=0, description="Least jump from the course of the last hours that can fail."
    )
    error_fail: float = Field(
        default=0.5, gt=0, description="A greater standard error of u or v fails."
    )
    provider: bool = Field(
        default=True, description="Whether vectors that their provider failed fail."
    )


class Exclusion(SettingsTable):
    """A period in which a site's radials are kept but not combined."""

    site: str = Field(description="The site's code.")
    start: UtcTime | None = Field(
        default=None, description="First hour left out; default: from the start."
    )
    end: UtcTime | None = Field(default=None, description="First hour used again; default: never.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.start and self.end and self.end <= self.start:
            raise ValueError(f"the exclusion of {self.site} must end after it starts")
        return self


class QC(SettingsTable):
    """All quality-control settings of a network."""

    radials: RadialLimits = Field(default=RadialLimits(), description="Limits for every site.")
    sites: dict[str, RadialLimits] = Field(
        default={}, description="Limits that differ for one site, by its code."
    )
    totals: TotalLimits = Field(default=TotalLimits(), description="Limits for total vectors.")
    exclude: tuple[Exclusion, ...] = Field(default=(), description="Sites to leave out, and when.")
    pattern: Literal["measured", "ideal"] = Field(
        default="measured",
        description="The antenna pattern to use in an hour that has files of both.",
    )

    @field_validator("sites")
    @classmethod
    def _upper_case(cls, sites: dict[str, RadialLimits]) -> dict[str, RadialLimits]:
        return {code.upper(): limits for code, limits in sites.items()}

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, table: object) -> object:
        # Resolved here, so that a dump of the settings holds the limits that each site gets.
        if not isinstance(table, dict) or not isinstance(table.get("sites"), dict):
            return table
        shared = _as_table(table.get("radials", {}))
        sites = {code: _as_table(own) for code, own in table["sites"].items()}
        if not all(isinstance(limits, dict) for limits in (shared, *sites.values())):
            return table
        return table | {"sites": {code: shared | own for code, own in sites.items()}}  # type: ignore[operator]

    def for_site(self, site: str) -> RadialLimits:
        """The limits of one site."""
        return self.sites.get(site.upper(), self.radials)

    def excludes(self, site: str, hour: datetime) -> bool:
        """Whether a site is left out of an hour. A receiver takes its ellipticals with it."""
        return any(
            rule.site.upper() in (site.upper(), site.upper().partition("+")[0])
            and (rule.start is None or rule.start <= hour)
            and (rule.end is None or hour < rule.end)
            for rule in self.exclude
        )


def _as_table(limits: object) -> object:
    return limits.model_dump(exclude_unset=True) if isinstance(limits, RadialLimits) else limits
