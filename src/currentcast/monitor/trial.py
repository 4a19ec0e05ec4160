"""Whether a challenger should replace the champion, on hours that neither was fitted on."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

MIN_HOURS = 24
STRONG_WIND_SHARE = 0.15
CLEARLY_WORSE = 1.1
# Real currents change by far less in an hour than they vary; white noise changes by 1.4 times that.
NOISE_RATIO = 1.25


@dataclass(frozen=True)
class Verdict:
    promote: bool
    reason: str
    rmse: float | None = None  # the challenger's, m/s


def judge(
    champion: xr.Dataset, challenger: xr.Dataset, totals: xr.Dataset, *, margin: float = 0
) -> Verdict:
    """Compare two models' forecasts, by one method each, with the measured totals.

    A cell that only one model covers counts for it: the other is charged with still water there.
    The challenger's error must be lower by the share `margin`.
    """

    hours = int(np.isfinite(totals["u"].values).any(axis=1).sum())
    if hours < MIN_HOURS:
        return Verdict(False, f"only {hours} usable hours that neither model was fitted on")
    if _is_noise(totals):
        return Verdict(
            False, "the recent measurements are noise: hours are unrelated to each other"
        )
    valid = champion["issue_time"] + champion["lead"].astype("m8[h]")
    measured = (
        totals[["u", "v"]].reindex(time=np.unique(valid)).sel(time=valid).reset_coords(drop=True)
    )
    pair = xr.concat(
        [
            issued[["u", "v"]]
            .isel(forecaster=0)
            .reset_coords(drop=True)
            .reindex(cell=totals["cell"].values)
            for issued in (champion, challenger)
        ],
        "model",
    )
    pair = pair.fillna(0).where(pair["u"].notnull().any("model"))

    def rmse(truth: xr.Dataset) -> np.ndarray:
        errors = ((pair - truth) ** 2).mean(("issue_time", "lead", "cell"))
        return np.sqrt((errors["u"] + errors["v"]).values)

    old, new = rmse(measured)
    if not np.isfinite(new):
        return Verdict(False, "no measured vector lies in a cell that either model forecasts")
    figures = f"{100 * new:.3f} cm/s against the champion's {100 * old:.3f} on {hours} unseen hours"
    if new >= (1 - margin) * old:
        short = "no better" if new >= old else f"not {margin:.0%} better, as its record requires"
        return Verdict(False, f"{short}: {figures}", float(new))
    speed = champion["wind_speed"].fillna(challenger["wind_speed"])
    if speed.notnull().any():
        limit = float(speed.quantile(1 - STRONG_WIND_SHARE))
        windy_old, windy_new = rmse(measured.where(speed >= limit))
        if windy_new > CLEARLY_WORSE * windy_old:
            windy = f"{100 * windy_new:.2f} cm/s against {100 * windy_old:.2f}"
            return Verdict(False, f"worse in wind over {limit:.1f} m/s: {windy}", float(new))
    return Verdict(True, f"better: {figures}", float(new))


def _is_noise(totals: xr.Dataset) -> bool:
    vectors = totals["u"].values + 1j * totals["v"].values
    vectors = vectors[:, np.isfinite(vectors).any(axis=0)]
    steps = np.abs(np.diff(vectors, axis=0)) ** 2
    if not np.isfinite(steps).any():
        return False
    variance = np.nanmean(np.abs(vectors - np.nanmean(vectors, axis=0)) ** 2)
    return bool(np.nanmean(steps) > NOISE_RATIO**2 * variance)
