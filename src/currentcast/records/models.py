"""Trained models, and the decisions about them."""

import re
from typing import Annotated

from pydantic import ConfigDict, Field, JsonValue

from currentcast.records.base import OptionalTime, Record, Time
from currentcast.records.waves import Interval

type Errors = dict[str, float]  # RMSE by method


class Trained(Record):
    """What every model says of its training."""

    start: Time
    end: Time  # the last hour that it could have seen
    validation: Errors


class Registered(Trained):
    """A model's entry in a registry."""

    id: str
    trained: Time
    path: str


class CurrentsSummary(Trained):
    shape: tuple[int, int]  # of the SOM
    cells: int
    wind: bool
    constituents: list[str]
    parts: Errors  # as each part of `hybrid` joins those before it
    pattern_correlation: dict[str, float] | None = None  # min, mean and max over the units
    with_roms: Errors = {}  # held out, on the samples that the ocean model covers
    published: str = "hybrid"  # or "combined", if those errors favour it

    @property
    def error_ratio(self) -> float:
        """The held-out error of `hybrid` over that of persistence."""
        return self.validation["hybrid"] / max(self.validation["persistence"], 1e-9)


class CurrentsModel(CurrentsSummary, Registered):
    settings: dict[str, JsonValue]
    trial_rmse: float | None = None
    after_change: OptionalTime = None  # it left out all before this day, when the sea changed


class OrcaSummary(Record):
    """How Orca's training went, or why there was none. Its recipe is kept as further fields."""

    model_config = ConfigDict(extra="allow")

    skipped: str = ""
    validation: Errors = {}
    steps_run: int = 0
    losses: list[float] = []


class WaveSummary(Trained):
    method: str  # the one that is published
    baseline: str  # the best that needs no PyTorch
    orca: OrcaSummary
    split: Time  # where validation starts
    model_only: bool  # no measurement went into it
    buoys: list[str]
    points: int
    kriging: dict[str, float]
    ridge_penalty: float
    intervals: dict[str, Interval] = {}  # by method; none if no place could be left out


class WavesModel(WaveSummary, Registered):
    setup: str  # a digest of the buoys, the points and the settings
    methods: list[str]


class Lineage(Record):
    lineage: list[str] = []  # the champions so far, oldest first, less those rolled back
    held: bool = False  # a rollback stops automatic promotion
    decisions: int = 0


class Decision(Record):
    time: Time
    action: str
    model: str
    reason: str

    @property
    def withdrawn(self) -> str:
        """The model that a rollback took out of use. Its `model` is the one that came back."""
        named = re.search(r"withdrew (\S+);", self.reason) if self.action == "rolled back" else None
        return named[1] if named else ""


class LastTraining(Record):
    at: OptionalTime = None
    made_from: Annotated[str | None, Field(alias="basis")] = None
    failure: str | None = None
    roms: str | None = None  # a digest of the ocean model's runs; None if that was not recorded
