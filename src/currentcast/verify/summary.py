"""The score tables that commands print."""

import numpy as np
import xarray as xr

from currentcast.verify.drift_sums import drift
from currentcast.verify.measures import REFERENCES, by_lead, overall

SHOWN_LEADS = (1, 24, 72)


def summary_rows(sums: xr.Dataset, sample: str) -> list[dict[str, str]]:
    """Each method's vector RMSE in cm/s on one sample, best first; empty if nothing was scored."""
    pooled, leads = (view(sums).sel(sample=sample) for view in (overall, by_lead))
    raw, low = pooled.sel(filter="unfiltered"), pooled.sel(filter="low-passed")

    def shown(value: xr.DataArray, form: str = ".1f") -> str:
        return format(100 * float(value), form) if np.isfinite(value) else "-"

    rows = []
    for name in raw["forecaster"].values[np.argsort(raw["rmse"].values, kind="stable")]:
        own = raw.sel(forecaster=name)
        if own["n"] > 0:
            lead = leads["rmse"].sel(filter="unfiltered", forecaster=name)
            interval = " to ".join(shown(own[f"excess_{end}"], "+.1f") for end in ("low", "high"))
            has_interval = (
                np.isfinite(own["excess_low"]) and own["excess_low"] != own["excess_high"]
            )
            rows.append(
                {
                    "method": str(name),
                    "1-72 h": shown(own["rmse"]),
                    **{f"{hours} h": shown(lead.sel(lead=hours)) for hours in SHOWN_LEADS},
                    "low-pass": shown(low["rmse"].sel(forecaster=name)),
                    "vs hybrid, 95%": interval if has_interval else "-",
                }
            )
    return rows


def summary_tables(sums: xr.Dataset) -> dict[str, list[dict[str, str]]]:
    """The table on all measured vectors and, if ROMS covers only some, on those too; by title."""
    counts = sums["by_lead"].sel(filter="unfiltered", stat="n").sum("lead").max("forecaster")
    every, shared = (int(counts.sel(sample=name)) for name in ("all", "with-roms"))
    tables = {}
    if every > shared:
        tables[f"Vector RMSE in cm/s on {every:,} measured vectors"] = summary_rows(sums, "all")
    if shared:
        title = f"Vector RMSE in cm/s on the {shared:,} measured vectors that ROMS covers"
        tables[title] = summary_rows(sums, "with-roms")
    return tables


def drift_tables(sums: xr.Dataset) -> dict[str, list[dict[str, str]]]:
    """How far paths missed, and how the search areas held, beside the references; by title."""
    columns = {
        "paths": ("n", ",.0f"),
        "separation, km": ("separation_km", ".1f"),
        "circle of 90%, km²": ("circle90_km2", ",.0f"),
        "90% area, km²": ("area90_km2", ",.0f"),
        "it held": ("held90", ".0%"),
        "50% area held": ("held50", ".0%"),
    }
    paths, tables = drift(sums), {}
    for sample, which in (("all", ""), ("with-roms", " that ROMS covers")):
        scores = paths.sel(sample=sample).to_dataframe(["drift_hours", "forecaster"]).reset_index()
        shown = scores["held90"].notna() | scores["forecaster"].isin(REFERENCES)
        if rows := [
            {"after": f"{row['drift_hours']} h", "forecaster": row["forecaster"]}
            | {
                title: format(row[name], form) if np.isfinite(row[name]) else "-"
                for title, (name, form) in columns.items()
            }
            for row in scores[shown & (scores["n"] > 0)].to_dict("records")
        ]:
            tables[f"Drift, against the paths through the measured currents{which}"] = rows
    return tables
