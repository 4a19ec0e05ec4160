"""Measures of skill from merged sums."""

import numpy as np
import pandas as pd
import xarray as xr

from currentcast.verify.drift_sums import drift
from currentcast.verify.sums import INSIDE

REFERENCES = ("persistence", "roms")
BLOCK_DAYS = 5  # longer than a forecast, and about as long as a spell of weather
RESAMPLES = 1000


def _ratio(top: xr.DataArray, bottom: xr.DataArray) -> xr.DataArray:
    return top / bottom.where(bottom > 0)


def typical_error(pairs: xr.DataArray) -> xr.DataArray:
    """Vector RMSE, from sums whose last dimension starts (n, squared error)."""
    count, error2 = pairs.values[..., 0], pairs.values[..., 1]
    values = np.sqrt(error2 / np.where(count > 0, count, np.nan))
    return pairs.isel({pairs.dims[-1]: 0}, drop=True).copy(deep=False, data=values)


def rmse(pairs: xr.DataArray) -> xr.Dataset:
    """Count, vector RMSE and skill, from sums whose last dimension starts (n, squared error)."""
    count = pairs.isel({pairs.dims[-1]: 0}, drop=True)
    result = xr.Dataset({"n": count, "rmse": typical_error(pairs)})
    for name in REFERENCES:
        reference = result["rmse"].reindex(forecaster=[name]).squeeze("forecaster", drop=True)
        result[f"skill_over_{name}"] = 1 - _ratio(result["rmse"], reference)
    return result


def measures(sums: xr.DataArray) -> xr.Dataset:
    """Every measure that the sums along `stat` give. Veering is anticlockwise (Kundu 1976)."""
    s = sums.to_dataset("stat")
    along = (s["f2"] + s["m2"] - s["error2"]) / 2
    return rmse(sums).assign(
        bias_u=_ratio(s["f_u"] - s["m_u"], s["n"]),
        bias_v=_ratio(s["f_v"] - s["m_v"], s["n"]),
        correlation=_ratio(along**2 + s["cross"] ** 2, s["f2"] * s["m2"]) ** 0.5,
        veering_degrees=np.degrees(np.arctan2(s["cross"], along.where(s["f2"] > 0))),
        speed_ratio=_ratio(s["f_speed"], s["m_speed"]),
    )


def differences(by_day: xr.DataArray, against: str = "hybrid") -> xr.Dataset:
    """Each method's RMSE less that of `against`, with a 95% circular block-bootstrap interval."""
    pairs = by_day.sel(stat=["n", "error2"])
    days = pairs.sizes["day"]
    starts = np.random.default_rng(0).integers(days, size=(RESAMPLES, -(-days // BLOCK_DAYS), 1))
    drawn = (starts + np.arange(BLOCK_DAYS)).reshape(RESAMPLES, -1)[:, :days] % days
    weights = xr.DataArray(
        np.stack([np.bincount(row, minlength=days) for row in drawn]), dims=("draw", "day")
    )

    def excess(sums: xr.DataArray) -> xr.DataArray:
        error = typical_error(sums.transpose(..., "stat"))
        return error - error.sel(forecaster=against, drop=True)

    draws = excess(xr.dot(weights, pairs, dim="day", optimize=True)).transpose("draw", ...)
    # Too few blocks would give an interval that is narrow only because it has nothing to vary.
    enough = (pairs.sel(stat="n", drop=True) > 0).sum("day") >= 2 * BLOCK_DAYS
    ordered, valid = np.sort(draws.values, axis=0), np.isfinite(draws.values).sum(axis=0)
    low, high = (
        draws[0].copy(data=np.take_along_axis(ordered, (share * valid).astype(int)[None], 0)[0])
        for share in (0.025, 0.975)
    )
    return xr.Dataset(
        {
            "excess": excess(pairs.sum("day")),
            "excess_low": low.where(enough),
            "excess_high": high.where(enough),
        }
    )


def overall(sums: xr.Dataset) -> xr.Dataset:
    """Measures on (filter, sample, forecaster), pooled over all leads."""
    result = measures(sums["by_lead"].sum("lead")).assign(differences(sums["by_day"]))
    apart = drift(sums)["separation_km"].sel(drift_hours=24, drop=True)
    return result.assign(
        coverage90=_coverage(_inside(sums).sum("lead"), result),
        separation_km=apart.reindex(sample=result["sample"]).where(
            result["filter"] == "unfiltered"
        ),
    )


def by_lead(sums: xr.Dataset) -> xr.Dataset:
    """Measures on (filter, sample, forecaster, lead)."""
    result = measures(sums["by_lead"])
    return result.assign(coverage90=_coverage(_inside(sums), result))


def _inside(sums: xr.Dataset) -> xr.DataArray:
    """(forecaster, lead, pair); NaN for a forecaster that has no radius90."""
    inside = xr.Dataset({name: sums[kept] for name, kept in INSIDE.items()})
    return inside.to_dataarray("forecaster").reindex(forecaster=sums["forecaster"].values)


def _coverage(inside: xr.DataArray, like: xr.Dataset) -> xr.DataArray:
    applies = (like["filter"] == "unfiltered") & (like["sample"] == "all")
    return _ratio(inside[..., 1], inside[..., 0]).where(applies)


def score_table(sums: xr.Dataset) -> pd.DataFrame:
    """Every score as one tidy table; `by` says what a row is pooled over."""
    hours = sums["unit_hours"]
    views = {
        "all": overall(sums),
        "lead": by_lead(sums),
        "day": measures(sums["by_day"]),
        "unit": rmse(sums["by_unit"]).assign(frequency=_ratio(hours, hours.sum())),
        "cell": rmse(sums["by_cell"]).rename(cell_sample="sample"),
        "drift": drift(sums).expand_dims(filter=["unfiltered"]),
    }
    frames = [
        view.to_dataframe(view["n"].dims).reset_index().assign(by=by) for by, view in views.items()
    ]
    table = pd.concat([frame[frame["n"] > 0] for frame in frames], ignore_index=True)
    first = ["forecaster", "by", "filter", "sample", "lead", "day", "unit", "cell", "lat", "lon"]
    table = table[first + [name for name in table if name not in first]]
    return table.astype(dict.fromkeys(("n", "lead", "unit", "cell", "drift_hours"), "Int64"))
