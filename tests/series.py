"""The real records, and the trials of filling and forecasting that tests and benchmarks share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial.distance import cdist

import currentcast
from currentcast.forecast.hours import LEADS, hourly, to_hours, vectors
from currentcast.forecast.issuing import issue
from currentcast.forecast.model import Model
from currentcast.forecast.training import train
from currentcast.gapfill.gaussian import positions_km, spacing_km

HOUR = np.timedelta64(1, "h")
START = np.datetime64("2024-01-01", "ns")
TRAINING_ENDS = {"vitoria": "2017-01-01", "dongji": "2023-10-01", "malta": "2022-07-01"}
METERS = ("cb0102", "cb0701", "cb1301")


def as_totals(values, lat=45.0, lon=13.0):
    """Hourly (time, cell) u + iv from START, as a Dataset."""
    values = np.asarray(values).reshape(len(values), -1)
    gaps = np.isnan(values)
    parts = {"u": values.real, "v": values.imag}
    return xr.Dataset(
        {k: (("time", "cell"), np.where(gaps, np.nan, x).astype("f4")) for k, x in parts.items()},
        {
            "time": START + np.arange(len(values)) * HOUR,
            "cell": np.arange(values.shape[1]),
            "lat": ("cell", np.atleast_1d(lat)),
            "lon": ("cell", np.atleast_1d(lon)),
        },
    )


def as_measured_wind(wind):
    """Wind on (time, cell), as runs without a reference time."""
    runs = wind[["u", "v"]].drop_vars(["cell", "reference_time"], errors="ignore")
    runs = runs.swap_dims(time="record").rename_dims(cell="point")
    return runs.assign_coords(
        reference_time=("record", np.full(wind.sizes["time"], "NaT", "M8[ns]"))
    )


def real_series(data, name):
    """Hourly currents, and the measured wind if there is any."""
    folder = data / "series" / name
    totals = currentcast.read(next(folder.glob("currents.*")))[["u", "v"]]
    times = totals["time"].values
    totals = totals.reindex(time=np.arange(times[0], times[-1] + HOUR, HOUR))
    wind = folder / "wind.csv"
    return totals, as_measured_wind(currentcast.read(wind)) if wind.exists() else None


def known_by(runs, time, after_hours=4):
    """The runs that had arrived by `time`."""
    if runs is None:
        return None
    reference = runs["reference_time"].values
    arrival = np.where(np.isnat(reference), runs["time"].values, reference + after_hours * HOUR)
    return runs.isel(record=arrival <= time)


def train_before(totals, wind, end, **options):
    last = np.datetime64(end, "ns") - HOUR
    return train(totals.sel(time=slice(last)), known_by(wind, last), **options)


def well_observed(totals, start):
    """Every 6 h from `start`, if half the cells were seen then and in 80% of the last 48 h."""
    half = np.isfinite(totals["u"].values).mean(axis=1) >= 0.5
    recent = np.convolve(half, np.ones(48))[: len(half)] >= 0.8 * 48
    times = totals["time"].values
    return times[half & recent & (to_hours(times) % 6 == 0) & (times >= np.datetime64(start))]


@dataclass
class Skill:
    """Sums by lead, over the measured vectors that every forecaster gave."""

    squares: dict
    count: np.ndarray
    within: np.ndarray

    def rmse(self, name):
        return np.sqrt(self.squares[name].sum() / self.count.sum())

    def by_lead(self, name):
        return np.sqrt(self.squares[name] / self.count)

    @property
    def coverage(self):
        return self.within.sum() / self.count.sum()


def skill_of(forecasts, totals):
    issues = to_hours(forecasts["issue_time"].values)
    measured = hourly(totals, issues[0], issues[-1] + LEADS[-1], totals.sizes["cell"])
    truth = measured[issues[:, None] - issues[0] + LEADS]
    misses = np.abs(vectors(forecasts, "forecaster", "issue_time", "lead", "cell") - truth)
    scored = np.isfinite(misses).all(axis=0)
    squares = np.where(scored, misses**2, 0).sum(axis=(1, 3), dtype=float)
    names = forecasts["forecaster"].values.tolist()
    published = misses[names.index(forecasts.attrs["published"])]
    within = scored & (published <= forecasts["radius90"].values)
    return Skill(dict(zip(names, squares, strict=True)), scored.sum((0, 2)), within.sum((0, 2)))


def real_hindcast(data, name, perfect=("wind",)) -> tuple[Model, Skill]:
    (totals, wind), end = real_series(data, name), TRAINING_ENDS[name]
    filled = currentcast.fill_gaps(totals.sel(time=totals["time"] < np.datetime64(end)))
    model = train_before(totals, wind, end, perfect=perfect, filled=[filled])
    times = well_observed(totals, end)
    return model, skill_of(issue(model, totals, times, wind=wind, perfect=perfect), totals)


def real_grid(data, name):
    """The radar records on which filling is tried."""
    if name == "malta":
        return real_series(data, name)[0].sel(time=slice("2022-08-02", "2022-10-06"))
    totals = currentcast.read(next((data / "totals/hfrnet-monterey").glob("*.nc")))
    return totals[["u", "v"]].isel(cell=np.isfinite(totals["u"].values).mean(axis=0) > 0.5)


def _apart(totals):
    positions = positions_km(totals["lat"].values, totals["lon"].values)
    return cdist(positions, positions) / spacing_km(positions)


def hidden_discs(totals, seed):
    """A fifth of the measured values, as discs that hold 10-50% of the cells for 3-24 h."""
    rng, apart, seen = np.random.default_rng(seed), _apart(totals), np.isfinite(totals["u"].values)
    hidden = np.zeros_like(seen)
    while (hidden & seen).sum() < 0.2 * seen.sum():
        cells = np.argsort(rng.choice(apart))[: int(np.ceil(rng.uniform(0.1, 0.5) * len(apart)))]
        first = rng.integers(len(seen))
        hidden[first : first + rng.integers(3, 25), cells] = True
    return hidden & seen


def gaussian_misses(totals, hidden):
    """Misses at the hidden values by Gaussian weights of unlimited reach, at their best scale."""
    truth, apart = vectors(totals, "time", "cell"), _apart(totals)
    left = np.isfinite(truth) & ~hidden
    misses = []
    for spacings in (0.5, 0.7, 1, 1.5, 2, 3, 5):
        weights = np.exp(-0.5 * (apart / spacings) ** 2) + 1e-300
        total = np.where(left.any(axis=1, keepdims=True), left @ weights, np.nan)
        estimate = np.where(left, truth, 0) @ weights * (1 / total)
        misses.append(np.abs(estimate - truth)[hidden])
    return min(misses, key=lambda miss: np.nanmean(miss**2))


def filling_trial(totals, seed):
    """(3, value): at hidden values, the miss, the best Gaussian's miss and the stated error."""
    hidden = hidden_discs(totals, seed)
    filled = currentcast.fill_gaps(totals.where(~hidden))
    miss = np.abs(vectors(filled - totals, "time", "cell"))[hidden]
    return np.stack([miss, gaussian_misses(totals, hidden), filled["error"].values[hidden]])


def rms_in_common(trials):
    """The RMS of each row of `filling_trial`s, over the values that all rows have."""
    values = np.hstack(trials)
    return np.sqrt(np.mean(values[:, np.isfinite(values).all(axis=0)] ** 2, axis=1))


def chesapeake(data, meter):
    """A current meter's hourly record, and the runs of ROMS there as they were issued."""
    folder = data / "series/chesapeake"
    totals = currentcast.read(folder / f"{meter}-currents.csv")[["u", "v"]]
    times = totals["time"].values
    totals = totals.reindex(time=np.arange(times[0], times[-1] + HOUR, HOUR))
    table = pd.read_csv(folder / f"{meter}-cbofs.csv.gz")
    runs = xr.Dataset(
        {name: (("record", "point"), table[[name]].to_numpy("f4")) for name in "uv"},
        {
            name: ("record", table[name].str.removesuffix("Z").to_numpy("M8[ns]"))
            for name in ("time", "reference_time")
        },
    )
    return totals, runs


def ocean_model_hindcast(data, meter, start="2021-12-19", end=None):
    """The model, and the skill on the samples that ROMS covers, with runs known after 2 h."""
    totals, runs = chesapeake(data, meter)
    totals, first = totals.sel(time=slice(end)), np.datetime64(start, "ns")
    known = known_by(runs, first - HOUR, 2)
    model = train_before(totals, None, start, roms=known, roms_after_hours=2)
    times = np.arange(first, totals["time"].values[-1], 6 * HOUR)
    return model, skill_of(issue(model, totals, times, roms=runs, roms_after_hours=2), totals)
