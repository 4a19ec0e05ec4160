"""The [waves] table of region.toml."""

from typing import Self

from pydantic import Field, model_validator

from currentcast.core.settings import Globs
from currentcast.formats.options import FeedOptions

GPT2 = "openai-community/gpt2"


class Waves(FeedOptions):
    """Where wave observations come from, and how the estimate is trained and watched."""

    buoys: Globs = Field([], description="Buoy files: NDBC text, NetCDF or tables (globs).")
    stations: str | None = Field(
        None, description="A station,lat,lon table, for buoy files that hold no position."
    )
    model: Globs = Field(
        [], description="Wave-model output, a grid or points; the estimate is made at its points."
    )
    language_model: str = Field(
        GPT2,
        description="Orca's pretrained model: a Hugging Face name, or a folder.",
    )
    steps: int = Field(
        100, ge=0, description="Most training steps for Orca; 0 trains the baselines alone."
    )
    alpha: float = Field(0.1, ge=0, description="Weight of the wave model in Orca's loss.")
    retrain_days: float = Field(30, gt=0, description="Age at which the waves flow trains again.")
    silent_hours: int = Field(
        6, gt=0, description="Hours without a wave height before a buoy or the estimate alerts."
    )

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not self.buoys and not self.model:
            raise ValueError("give 'buoys', 'model' or both")
        return self
