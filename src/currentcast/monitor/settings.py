"""region.toml's [monitor] table."""

from pydantic import Field

from currentcast.core.settings import SettingsTable


class Monitor(SettingsTable):
    silent_hours: int = Field(
        default=6, ge=1, description="A site or all radar is silent after this long."
    )
    wind_late_hours: int = Field(
        default=18, ge=1, description="Wind is late when the newest run arrived this long ago."
    )
    roms_late_hours: int = Field(default=36, ge=1, description="The same for the ocean model.")
    stale_hours: int = Field(default=7, ge=1, description="The forecast is stale after this long.")
    bearing_degrees: float = Field(
        default=10,
        gt=0,
        description="A lasting shift of a site's mean bearing that raises an alert.",
    )
    drift_sensitivity: float = Field(
        default=1, gt=0, description="Above 1, skill drift fires sooner and more often falsely."
    )
