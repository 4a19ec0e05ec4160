"""Training: tides, maps and experts on the whole record; blend and radius90 on held-out time."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import numpy as np
import xarray as xr

from currentcast.core.arrays import NO_VECTOR, Amplitudes, Floats, HourlyVectors, Index, Positions
from currentcast.core.errors import InputError, NotEnoughData
from currentcast.forecast.calibration import holdout
from currentcast.forecast.calibration.uncertainty import log_activity
from currentcast.forecast.combining import with_ocean_model
from currentcast.forecast.experts.anomalies import Experts, Forcing
from currentcast.forecast.experts.autoregression import fit_autoregressions
from currentcast.forecast.experts.memory import WienerFilter
from currentcast.forecast.history import History, activity, split_history
from currentcast.forecast.hours import evenly_spaced, hourly, to_hours, to_times, vectors
from currentcast.forecast.model import Model
from currentcast.forecast.modes import Modes, fit_modes
from currentcast.forecast.patterns import fit_patterns, smooth_currents, smooth_wind
from currentcast.forecast.regression import mean_present
from currentcast.forecast.runs import Runs
from currentcast.forecast.tides import Tides, choose_constituents, fit_tides
from currentcast.forecast.wind.modes import WindModes, WindRuns, WindWindows, fit_wind_modes
from currentcast.forecast.wind.response import KERNEL_HOURS, Response, daily_cycle, fit_responses
from currentcast.gapfill.gaussian import fill_gaussian, positions_km
from currentcast.records.models import CurrentsSummary

LEAST_HOURS = 48
LEAST_CELL_HOURS = 24
FOLDS = 4
TRIAL_CELLS = 24  # on which the blend and radius90 are fitted
TRIAL_COVERAGE = 0.3  # the least that such a cell has of the median cell's hours
NOVELTY_QUANTILE = 0.95  # of the quantization errors in training
MOST_VECTORS = 150_000_000  # bounds the memory: ten months of 20,000 cells
_HOURS_AT_ONCE, _CELLS_AT_ONCE = 1500, 40  # so that the work on a piece stays in the cache


def longest_record_hours(cells: int) -> int:
    """How many of the latest hours training uses; there is no need to read more."""
    return MOST_VECTORS // max(cells, 1)


def train(
    totals: xr.Dataset,
    wind: xr.Dataset | None = None,
    *,
    shape: tuple[int, int] | str = (4, 5),
    seed: int = 0,
    available_after_hours: float = 4,
    roms: xr.Dataset | None = None,
    roms_after_hours: float = 4,
    perfect: Collection[str] = (),
    filled: Iterable[xr.Dataset] | None = None,
) -> Model:
    """Fit every method to `totals` and the runs, which hold nothing later than the training time.

    `perfect` is as for `issue`, and bears on the forecasts by which the model measures its errors.
    The maps learn from `filled`, the totals with their gaps filled, in pieces of any length;
    without it, gaps get Gaussian weights. Only `combined` is fitted to `roms`.
    """
    if isinstance(shape, str) and shape != "auto":
        raise InputError(f'the shape of the map is two numbers or "auto", not "{shape}"')
    fit = partial(_fit, wind, available_after_hours, "wind" in perfect, seed)
    model, held_out = fit(shape, filled, totals)
    if roms is None or not roms["u"].size:
        return model
    runs = Runs(roms, roms_after_hours, perfect="roms" in perfect)
    return with_ocean_model(model, held_out, totals, runs, partial(fit, model.summary.shape, ()))


def _fit(
    wind: xr.Dataset | None,
    after_hours: float,
    perfect: bool,
    seed: int,
    shape: tuple[int, int] | str,
    filled: Iterable[xr.Dataset] | None,
    totals: xr.Dataset,
    trial_cells: Index | None = None,
) -> tuple[Model, holdout.HeldOut]:
    first_hour, trained_cells, values = _usable(totals)
    lat, lon = totals["lat"].values.astype(float), totals["lon"].values.astype(float)
    positions = positions_km(lat[trained_cells], lon[trained_cells])
    mean_lat = float(lat[trained_cells].mean())
    present = np.isfinite(values)
    folds = _folds(present.sum(axis=1))
    hours_seen = present.sum(axis=0)
    del present

    wind_modes, runs, winds = _training_wind(wind, after_hours, perfect, first_hour, values)
    daily = smooth = None
    if winds is not None:
        daily = daily_cycle(winds)
        smooth = np.where(winds.available[0, :, None], smooth_wind(winds, daily)[0], NO_VECTOR)
    with _filled(values, first_hour, trained_cells, positions, filled):
        samples = smooth_currents(values)
    patterns = fit_patterns(*samples, smooth, shape, seed)
    del samples
    if patterns.joint is None:
        wind_modes = runs = winds = daily = None

    well_seen = np.flatnonzero(hours_seen >= TRIAL_COVERAGE * np.median(hours_seen))
    cells = evenly_spaced(well_seen, TRIAL_CELLS)
    if trial_cells is not None:
        cells = np.flatnonzero(np.isin(trained_cells, trial_cells))
    if not len(cells):
        raise NotEnoughData("no cell has enough currents to check a forecast on")
    measured = values[:, cells]
    climatology = np.concatenate([mean_present(block, axis=0) for block in _blocks(values)])
    tides = _remove_tides(values, first_hour, mean_lat, folds)
    anomalies = values  # now that the tides are off
    modes = fit_modes(anomalies)
    history = split_history(anomalies, first_hour, modes, positions, cells)
    usual = _usual_activity(anomalies)

    forcing = responses = trial_wind = None
    if runs and winds and daily is not None and patterns.joint:
        forcing = Forcing.of(winds, daily, patterns.joint)
        memberships = forcing.memberships[0]
        responses = fit_responses(history.amplitudes, winds, daily, memberships, folds, mean_lat)
        trial_wind = runs, daily, patterns.joint
    experts = _fit_experts(
        history, tides.projected(modes.patterns), forcing, responses, folds, mean_lat
    )
    sampled = Modes(modes.patterns[:, cells], modes.penalty)
    repeat = partial(holdout.run_trials, history, sampled, experts, folds, trial_wind)
    trials = repeat()
    if not np.isfinite(trials.truth).any():
        raise NotEnoughData("the currents are too scattered in time to check a forecast on")
    weights, parts = holdout.fit_blend(trials)
    recent = log_activity(usual[cells], history.relative_activity(trials.issues, usual[cells]))
    ids = trained_cells[cells]
    held_out = holdout.HeldOut(trials, repeat, weights, ids, history, measured, recent)

    everywhere = History(first_hour, anomalies, history.amplitudes, ())
    batches = np.array_split(evenly_spaced(trials.issues, 300), 10)
    distances = [
        patterns.distance(everywhere.daily_mean(batch) + tides.coefficients[0]) for batch in batches
    ]
    start, end = to_times([first_hour, first_hour + len(values) - 1]).astype("M8[s]")
    model = Model(
        lat=lat,
        lon=lon,
        trained_cells=trained_cells,
        climatology=climatology,
        tides=tides,
        modes=modes,
        patterns=patterns,
        wind_modes=wind_modes,
        daily_wind=daily,
        experts=experts[-1],
        weights=weights,
        usual_activity=usual,
        error_radius=holdout.calibrate(held_out),
        novelty_limit=float(np.nanquantile(np.concatenate(distances), NOVELTY_QUANTILE)) + 1e-6,
        summary=CurrentsSummary(
            start=start,
            end=end,
            shape=(patterns.shape[0], patterns.shape[1]),
            cells=len(trained_cells),
            wind=wind_modes is not None,
            constituents=tides.constituents.names,
            validation=holdout.validate(trials, weights, history, measured, folds),
            parts=parts,
            pattern_correlation=patterns.correlation(),
        ),
    )
    return model, held_out


def _usable(totals: xr.Dataset) -> tuple[int, Index, HourlyVectors]:
    """The first hour, the cells with enough data, and their (hour, cell) vectors."""
    totals = totals[["u", "v"]].transpose("time", "cell")
    totals = totals.isel(time=slice(-longest_record_hours(totals.sizes["cell"]), None))
    seen = np.isfinite(totals["u"].values) & np.isfinite(totals["v"].values)
    count = seen.sum(axis=0)
    trained_cells = np.flatnonzero(count >= LEAST_CELL_HOURS)
    if count.max(initial=0) < LEAST_HOURS:
        raise NotEnoughData(
            f"training needs {LEAST_HOURS} hours of currents in some cell, "
            f"and the best has {count.max(initial=0)}"
        )
    hours = to_hours(totals["time"].values[seen[:, trained_cells].any(axis=1)])
    first_hour = int(hours.min())
    values = np.empty((hours.max() - first_hour + 1, len(trained_cells)), np.complex64)
    for start in range(0, len(values), _HOURS_AT_ONCE):
        part, first = values[start : start + _HOURS_AT_ONCE], first_hour + start
        every = hourly(totals, first, first + len(part) - 1, len(count))
        every.take(trained_cells, axis=1, out=part, mode="clip")
    return first_hour, trained_cells, values


@contextmanager
def _filled(
    values: HourlyVectors,
    first_hour: int,
    cells: Index,
    positions: Positions,
    pieces: Iterable[xr.Dataset] | None,
) -> Iterator[None]:
    """Fill the gaps of the (hour, cell) values for a while; a copy would double the memory."""
    gaps = np.isnan(values)
    if pieces is None:
        for month in np.split(values, range(_HOURS_AT_ONCE, len(values), _HOURS_AT_ONCE)):
            month[:] = fill_gaussian(month, positions)
    for piece in pieces or ():
        rows = to_hours(piece["time"].values) - first_hour
        inside = (rows >= 0) & (rows < len(values))
        rows, given = rows[inside], vectors(piece, "time", "cell")[inside].take(cells, axis=1)
        values[rows] = np.where(gaps[rows], given, values[rows])
    yield
    np.putmask(values, gaps, NO_VECTOR)


def _folds(count: Index) -> list[slice]:
    """Consecutive spans of hours with equal shares of the data."""
    edges = np.searchsorted(np.cumsum(count), count.sum() * np.arange(1, FOLDS) / FOLDS)
    return [slice(a, b) for a, b in pairwise([0, *edges.tolist(), len(count)])]


def _blocks(values: HourlyVectors) -> list[HourlyVectors]:
    return np.split(values, range(_CELLS_AT_ONCE, values.shape[1], _CELLS_AT_ONCE), axis=1)


def _training_wind(
    wind: xr.Dataset | None,
    after_hours: float,
    perfect: bool,
    first_hour: int,
    values: HourlyVectors,
) -> tuple[WindModes | None, WindRuns | None, WindWindows | None]:
    """The wind's modes, its runs and its best estimate over the record; None if too little."""
    modes = None if wind is None else fit_wind_modes(wind)
    if wind is None or modes is None:
        return None, None, None
    runs = WindRuns(wind, after_hours, modes, perfect=perfect)
    hours = first_hour + np.arange(len(values))[None]
    winds = runs.windows(hours, runs.find(np.inf, hours))
    if (winds.available[0] & np.isfinite(values).any(axis=1)).sum() < LEAST_HOURS:
        return None, None, None
    return modes, runs, winds


def _remove_tides(values: HourlyVectors, first_hour: int, lat: float, folds: list[slice]) -> Tides:
    """Fit the tides, and take from each fold of `values` those fitted on the others.

    What is left is as large as it will be in real forecasts, which is what the experts must learn.
    """
    fits = fit_tides(values, first_hour, *choose_constituents(values, first_hour, lat), folds)
    for fold, tides in zip(folds, fits, strict=False):
        # A cell that only this fold sees has no fit from the others.
        unfitted = ~tides.coefficients.any(axis=0)
        tides.coefficients[:, unfitted] = fits[-1].coefficients[:, unfitted]
        values[fold] -= tides.predict(first_hour + np.arange(fold.start, fold.stop))
    return fits[-1]


def _usual_activity(anomalies: HourlyVectors) -> Floats:
    usual = np.concatenate([mean_present(activity(block), axis=0) for block in _blocks(anomalies)])
    typical = np.median(usual, axis=0)
    return np.where(usual > 0.1 * typical, usual, typical) + np.float32(1e-6)


def _fit_experts(
    history: History,
    tides: Tides,
    forcing: Forcing | None,
    responses: list[Response] | None,
    folds: list[slice],
    lat: float,
) -> list[Experts]:
    """The experts without each fold, then on everything."""
    amplitudes = history.amplitudes
    stress = amplitudes[:, :0] if forcing is None else forcing.stress[0]
    unforced = amplitudes.copy()
    if forcing and responses:
        for fold, response in zip(folds, responses, strict=False):
            span = slice(max(fold.start - KERNEL_HOURS, 0), fold.stop)
            forced = response.linear(forcing.anomalies[:, span])[0, fold.start - span.start :]
            unforced[fold] -= forced + response.by_regime(forcing.memberships[0, fold])
    # One filter serves every cell, and so has too much data behind it to need holding out.
    local = WienerFilter.fit(*history.local, lat=lat, pooled=True) if history.local else None

    def memory(series: Amplitudes, without: slice) -> WienerFilter:
        kept = series.copy()
        kept[without] = NO_VECTOR
        return WienerFilter.fit(kept, lat=lat)

    result = []
    autoregressions = fit_autoregressions(amplitudes, stress, folds)
    for k, fold in enumerate([*folds, slice(0)]):
        radar = memory(amplitudes, fold)
        rest = memory(unforced, fold) if responses else radar
        wind = responses[k] if responses else None
        result.append(Experts(tides, wind, rest, radar, local, autoregressions[k]))
    return result
