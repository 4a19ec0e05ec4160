"""How well the search areas of `track` held the paths through the measured currents."""

import xarray as xr

from currentcast.report.charts import Spec, figure
from currentcast.report.words import method_name
from currentcast.verify.drift_sums import drift


def areas_view(sums: xr.Dataset) -> Spec | None:
    """A table of the areas and one of each method's miss, or None if no path has been scored."""
    if "areas" not in sums:  # until the scores are next added up
        return None
    measures = drift(sums)
    every, shared = (measures.sel(sample=name) for name in ("all", "with-roms"))
    if not every["n"].any():
        return None
    areas = []
    for name in every["held90"].dropna("forecaster", how="all")["forecaster"].values:
        for hours in every["drift_hours"].values:
            own, still = (every.sel(forecaster=n, drift_hours=hours) for n in (name, "persistence"))
            if own["n"]:
                shares = [figure(own[f"held{share}"], ".0%") for share in (90, 50)]
                sizes = [figure(size, ".0f") for size in (own["area90_km2"], still["circle90_km2"])]
                areas.append(
                    [f"{hours} h, {method_name(name)}", *shares, *sizes, f"{own['n']:,.0f}"]
                )
    misses = (shared if shared["n"].any() else every)["separation_km"].dropna(
        "forecaster", how="all"
    )
    names = misses["forecaster"].values.tolist()
    return {
        "areas": areas,
        "headings": [
            "Method",
            *(f"After {hours} h (km)" for hours in misses["drift_hours"].values),
        ],
        "misses": [
            [method_name(name), *map(figure, row)]
            for name, row in zip(names, misses.values, strict=True)
        ],
        "with_roms": "roms" in names,
    }
