"""Settings for what a file cannot tell about itself."""

from typing import Annotated, Any, Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator

from currentcast.core.settings import SettingsTable, UtcTime

Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=360)]


class Box(NamedTuple):
    west: float
    south: float
    east: float
    north: float


class ReadOptions(SettingsTable):
    """Each setting fills a gap in a file; none overrides what the file states."""

    time_origin: UtcTime | None = Field(
        default=None, description="When time zero is, for files whose time has no origin (CROCO)."
    )
    day_first: bool | None = Field(
        default=None,
        description="Whether 01/02/2024 is 1 February, for tables whose dates do not tell.",
    )
    time_zone: str | None = Field(
        default=None,
        description="Zone of a table's times that state none, e.g. 'Europe/Zagreb'; else UTC.",
    )
    speed_unit: str | None = Field(
        default=None,
        description="Unit of speeds that state none, e.g. 'cm/s' or 'knots'; else m/s.",
    )
    direction: Literal["to", "from"] | None = Field(
        default=None,
        description="Sense of directions that state none; else currents go to, wind comes from.",
    )
    position: tuple[Latitude, Longitude] | None = Field(
        default=None, description="[lat, lon] of a station whose file holds no position."
    )
    grid_file: str | None = Field(
        default=None,
        description="ROMS or CROCO grid file, for output without positions, angle or masks.",
    )
    level: float | None = Field(
        default=None,
        description="The bin, layer or depth to take as the surface, where the file does not tell.",
    )
    components: Literal["earth", "grid"] | None = Field(
        default=None,
        description="Whether components that do not say so point east and north or along the grid.",
    )
    variables: tuple[str, str] | None = Field(
        default=None,
        description="Names of the two components, or of speed and direction, to read.",
    )

    @property
    def reading(self) -> str:
        """Those of a table's settings that change how its files are read, as JSON."""
        return self.model_dump_json(include=set(ReadOptions.model_fields), exclude_defaults=True)

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is not None:
            try:
                ZoneInfo(name)
            except ZoneInfoNotFoundError, OSError, ValueError:
                raise ValueError(f"'{name}' is no time zone name like 'Europe/Zagreb'") from None
        return name


def _setting(default: Any, description: str, **limits: Any) -> Any:
    """Kept out of `repr` and of dumps, from which digests are made: it changes no value."""
    return Field(default, description=description, repr=False, exclude=True, **limits)


class FeedOptions(ReadOptions):
    """Which files a template names, and how much of a server's data is fetched."""

    every_hours: int | None = _setting(None, "From one run or file to the next.", ge=1, le=8784)
    first_hour: int = _setting(0, "Of each day's first run.", ge=0, le=23)
    since: UtcTime | None = _setting(None, "Nothing older is fetched.")
    history_every_hours: int | None = _setting(None, "`every_hours` for the past.", ge=1, le=8784)
    bounds: tuple[Longitude, Latitude, Longitude, Latitude] | None = _setting(
        None, "West, south, east and north of what is fetched."
    )
    connections: int = _setting(4, "Requests under way at once.", ge=1, le=32)

    @property
    def leads(self) -> list[int]:
        """The hours that `{step}` takes, if they are set."""
        return []

    @field_validator("bounds")
    @classmethod
    def _in_order(cls, bounds: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if bounds and not (bounds[0] < bounds[2] and bounds[1] < bounds[3]):
            raise ValueError("give west, south, east, north; east may exceed 180")
        return bounds


class SteppedOptions(FeedOptions):
    """For every table but `[waves]`, whose `steps` are those of training."""

    steps: list[Annotated[int, Field(ge=0)]] = _setting([], "The hours that `{step}` takes.")

    @property
    def leads(self) -> list[int]:
        return self.steps
