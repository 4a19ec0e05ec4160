"""The base of every record. A field's name, or its alias, is its name in stores: keep it."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, PlainValidator
lazy import xarray as xr

# ISO text in JSON, as exact as the time's own unit: a day, an hour or a second.
Time = Annotated[np.datetime64, PlainValidator(np.datetime64), PlainSerializer(str)]
OptionalTime = Annotated[Time | None, BeforeValidator(lambda text: text or None)]
# A digest of all that something was computed from. When it changes, the thing is out of date.
MadeFrom = Annotated[str, Field(alias="basis")]


class Record(BaseModel):
    """Immutable facts with a JSON form."""

    model_config = ConfigDict(frozen=True, defer_build=True, validate_by_name=True)

    def but(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class Derived(Record):
    """Something computed from other entries, and made again when they change."""

    made_from: MadeFrom = ""


class Partitioned(Derived):
    """An entry whose rows lie in a partition."""

    path: str = ""
    digest: str = ""  # of its rows
    packed: bool = False  # housekeeping has finished with it

    @classmethod
    def of(cls, rows: xr.Dataset) -> Self:
        """The entry that says what is worth knowing of these rows without opening them."""
        return cls()
