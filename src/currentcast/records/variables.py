"""How products and their variables describe themselves, in the store and in exported files."""

from typing import NamedTuple


class About(NamedTuple):
    """A product that users can open and export."""

    name: str
    title: str
    made_by: str  # the command that writes it
    values: tuple[str, ...] = ("u", "v")  # the first columns of its table; none without positions
    keywords: str = "ocean currents, HF radar"
    level: int = 4  # of processing, as in ACDD


# Made from a forecast when they are asked for, and not stored.
ABOUT_FORCING = About("forcing", "Currents and wind for drift models", "forecast")
ABOUT_ENSEMBLE = About("ensemble", "Ensemble of surface currents for drift models", "forecast")


def _cf(long_name: str, standard_name: str = "", units: str = "") -> dict[str, str]:
    attributes = {"long_name": long_name, "standard_name": standard_name, "units": units}
    return {name: text for name, text in attributes.items() if text}


def flag_attributes(long_name: str, meanings: tuple[str, ...]) -> dict[str, object]:
    """Of a variable whose values are indices into `meanings`."""
    flags = {"flag_values": list(range(len(meanings))), "flag_meanings": " ".join(meanings)}
    return {**_cf(long_name, "status_flag"), **flags}


CF_ATTRIBUTES = frozendict(
    time=_cf("time (UTC)", "time"),
    reference_time=_cf("start of the model run (UTC)", "forecast_reference_time"),
    arrived=_cf("arrival of the record, where it is known (UTC)"),
    issue_time=_cf("issue time of the forecast (UTC)", "forecast_reference_time"),
    lead=_cf("time since the issue time", "forecast_period", "hours"),
    realization=_cf("member of the ensemble", "realization", "1"),
    lat=_cf("latitude", "latitude", "degrees_north"),
    lon=_cf("longitude", "longitude", "degrees_east"),
    u=_cf("eastward surface current", "surface_eastward_sea_water_velocity", "m s-1"),
    v=_cf("northward surface current", "surface_northward_sea_water_velocity", "m s-1"),
    u10=_cf("eastward wind at 10 m", "eastward_wind", "m s-1"),
    v10=_cf("northward wind at 10 m", "northward_wind", "m s-1"),
    hs=_cf("significant wave height", "sea_surface_wave_significant_height", "m"),
    hs_low=_cf("low end of the 90% interval of significant wave height", units="m"),
    hs_high=_cf("high end of the 90% interval of significant wave height", units="m"),
    radius90=_cf("distance from (u, v) within which 90% of measured vectors fall", units="m s-1"),
    radius90_hybrid=_cf("radius90 of the forecaster hybrid", units="m s-1"),
    radius90_combined=_cf("radius90 of the forecaster combined", units="m s-1"),
    basis=_cf("what the forecast rests on", "status_flag"),
)
