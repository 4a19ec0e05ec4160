"""Put the latest forecast and the status site at their stable addresses in the store."""

from datetime import datetime

from currentcast.moment import Moment
from currentcast.pipeline.publishing import (
    land_around,
    latest_forecast,
    publish_latest,
    publish_site,
)
from currentcast.tasks.artifacts import show_picture
from currentcast.tasks.stage import stage, tell


@stage(minutes=20)
def hand_over(region_file: str, at: datetime | None = None) -> None:
    """Replace `latest/forecast.nc`, if a newer forecast is stored."""
    moment = Moment.of(region_file, at)
    if address := publish_latest(moment.outputs):
        tell(f"latest forecast: {address}")
        show_picture(moment.region, "forecast", "The latest forecast", lambda: picture(moment))


def picture(moment: Moment) -> bytes:
    """The latest forecast as a PNG map."""
    from currentcast.report.picture import forecast_map

    forecast = latest_forecast(moment.outputs.snapshot())
    return forecast_map(forecast, land_around(moment.region, forecast))


@stage(minutes=20)
def site(region_file: str, at: datetime | None = None) -> None:
    """Rebuild `site/`, if the store or the hour has changed."""
    if address := publish_site(Moment.of(region_file, at)):
        tell(f"status site: {address}")
