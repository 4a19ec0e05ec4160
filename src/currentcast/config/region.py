"""region.toml as pydantic models."""

import shlex
from datetime import datetime
from typing import Annotated, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import (
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from currentcast.core.parallel import Dask
from currentcast.core.secrets import redact
from currentcast.core.settings import Globs, SettingsTable, one_or_many
from currentcast.formats.options import SteppedOptions
from currentcast.monitor.settings import Monitor
from currentcast.radar.limits import QC
from currentcast.waves.settings import Waves

Side = Annotated[int, Field(ge=1, le=32)]


class Radar(SteppedOptions):
    radials: Globs = Field(
        default=[], description="Radial files. Where both cover an hour, radials win."
    )
    totals: Globs = Field(default=[], description="Files of total vectors, or tables of moorings.")
    grid: str | None = Field(default=None, description="A `lat,lon` table or any totals file.")
    spacing_km: float = Field(
        default=3, ge=0.1, description="The cell size when there is no `grid`."
    )
    search_radius_km: float | None = Field(
        default=None,
        gt=0,
        le=100,
        description="Radials this near make a total. Default: 1.5 cells.",
    )
    land: str | None = Field(
        default=None, description="GeoJSON polygons. Default: the packaged coast."
    )
    qc: QC = Field(default=QC(), description="See [quality control](quality-control.md).")


class Runs(SteppedOptions):
    files: Globs = Field(min_length=1, description="The model's output, or measurements.")
    available_after_hours: float = Field(
        default=4,
        ge=0,
        le=240,
        description="How long after its reference time a run counts as known.",
    )
    perfect_forecast: bool = Field(
        default=False,
        description="Take records with no reference time as known ahead; results are labelled.",
    )


class Som(SettingsTable):
    shape: tuple[Side, Side] | Literal["auto"] = Field(
        default=(4, 5),
        description='Rows and columns of the map, or `"auto"` to search for the best.',
    )
    seed: int = Field(default=0, ge=0, description="The same seed and data give the same model.")


class Fill(SettingsTable):
    method: Literal["covariance", "gaussian"] = Field(
        default="covariance", description='`"gaussian"` is the distance weighting of Vilibić et al.'
    )


class Training(SettingsTable):
    max_days: int = Field(
        default=1100,
        ge=7,
        description="How much of the past a model learns from; 150 million vectors at most.",
    )
    trial_days: int = Field(
        default=5, ge=2, le=90, description="The newest days, held back to compare two models on."
    )


class Retention(SettingsTable):
    forecast_days: int | None = Field(
        default=None, ge=30, description="Older forecasts are dropped; their scores stay."
    )
    radials_days: int | None = Field(
        default=None, ge=30, description="Older radials are dropped; their totals stay."
    )


class Alerts(SettingsTable):
    urls: Annotated[list[SecretStr], one_or_many] = Field(
        default=[], description="Apprise URLs. `${NAME}` is taken from the environment."
    )
    heartbeat: SecretStr | None = Field(
        default=None, description="A URL to call after each good cycle, for a dead man's switch."
    )


class Schedule(SettingsTable):
    """Cron expressions, in UTC."""

    cycle: str = Field(
        default="20 * * * *", description="Ingest, fill, forecast, monitor, publish."
    )
    verify: str = Field(default="40 1 * * *", description="Score whatever the cycles have not.")
    retrain: str = Field(default="40 2 * * 1", description="Train a challenger.")
    housekeeping: str = Field(
        default="40 3 * * *", description="Find old inputs, compact, clean up."
    )
    waves: str = Field(default="35 * * * *", description="Estimate wave height.")

    @field_validator("*")
    @classmethod
    def _is_cron(cls, text: str) -> str:
        try:
            if len(text.split()) != 5:
                raise CronSimError("It needs five fields")
            CronSim(text, datetime(2000, 1, 1))
        except CronSimError as error:
            raise ValueError(
                f"'{text}' is not a cron expression like '20 * * * *'. {error}"
            ) from None
        return text


def argument(file: str) -> str:
    """A path or URL as the argument of a command: quoted for a shell, and without secrets."""
    return shlex.quote(redact(file))


class Region(SettingsTable):
    name: str = Field(min_length=1, max_length=100, description="Written into the store.")
    store: str = Field(min_length=1, description="A folder, or `s3://bucket/prefix`.")
    simulated: bool = Field(default=False, description="Labels every score and page as simulated.")
    radar: Radar | None = None
    wind: Runs | None = None
    roms: Runs | None = None
    waves: Waves | None = None
    som: Som = Som()
    fill: Fill = Fill()
    training: Training = Training()
    monitor: Monitor = Monitor()
    retention: Retention = Retention()
    alerts: Alerts = Alerts()
    dask: Dask = Dask()
    schedule: Schedule = Schedule()
    _file: str = ""

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.radar and not (self.radar.radials or self.radar.totals):
            raise ValueError("[radar] needs radials or totals")
        if not self.radar and (self.wind or self.roms or not self.waves):
            raise ValueError("no source of currents: give [radar] radials or totals")
        return self

    @property
    def land(self) -> str | None:
        """The user's coastline, if any."""
        return self.radar.land if self.radar else None

    @property
    def folder(self) -> str:
        """Where region.toml lies. Every path in the settings is already resolved against it."""
        return self._file.rpartition("/")[0]

    @property
    def argument(self) -> str:
        """Its region.toml, for a command that can be pasted."""
        return argument(self._file)

    def model_post_init(self, file: str | None) -> None:
        self._file = file or ""
