"""The base of every table in region.toml."""

from datetime import UTC, date, datetime
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator


def _midnight(value: Any) -> Any:
    return datetime(value.year, value.month, value.day) if type(value) is date else value


def naive_utc(time: datetime) -> datetime:
    """Convert to UTC and drop the zone; a time without a zone is UTC already."""
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


UtcTime = Annotated[datetime, BeforeValidator(_midnight), AfterValidator(naive_utc)]


one_or_many = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Globs = Annotated[list[str], one_or_many]


class SettingsTable(BaseModel):
    """Immutable settings that refuse an unknown key by naming the nearest known one."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if isinstance(table, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in table.keys() - {*known, *cls.model_fields}:
                nearest = get_close_matches(key.lower(), known, n=1, cutoff=0)[0]
                raise ValueError(f"unknown key '{key}'; did you mean '{nearest}'?")
        return table
