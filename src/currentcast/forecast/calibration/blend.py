"""Weights by lead for the experts, learned from their forecasts of held-out time."""

import numpy as np

from currentcast.core.arrays import Floats, Forecasts, Vectors, as_pairs
from currentcast.forecast.hours import LEADS

PRIOR_DAYS = 30  # the held-out time that counts as much as the prior weights, at lead 72
# The experts' prior weights.
WITH_WIND = frozendict(wind=0.8, regimes=0.5, unforced=0.8, radar=0.05, autoregression=0.15)
WITHOUT_WIND = frozendict(radar=0.85, autoregression=0.15)
ALWAYS = frozendict(neighbourhood=0.9, cell=0.9)
LEAD_SMOOTHING = 0.3  # the width over which leads are pooled, in log lead


def prior_weights(names: tuple[str, ...], *, wind: bool) -> Floats:
    table = ALWAYS | (WITH_WIND if wind else WITHOUT_WIND)
    return np.array([table.get(name, 0.0) for name in names])


def products(forecasts: Vectors, truth: Forecasts, weight: Floats) -> Floats:
    """(lead, n + 1, n + 1) sums of products of n (issue, lead, cell) forecasts and the truth.

    `weight` is (issue, lead). Only measured values count.
    """
    seen = np.isfinite(truth)
    root = (np.sqrt(weight)[..., None] * seen).astype(np.float32)
    columns = np.concatenate([forecasts, np.where(seen, truth, 0)[None]]) * root
    pairs = as_pairs(columns.transpose(2, 0, 1, 3)).reshape(len(LEADS), len(columns), -1)
    return (pairs @ pairs.transpose(0, 2, 1)).astype(float)


def squared_error(sums: Floats, weights: Floats) -> Floats:
    """By lead, the summed squared error of the blend with (lead, expert) `weights`."""
    signed = np.hstack([weights, -np.ones((len(weights), 1))])
    return np.einsum("li,lij,lj->l", signed, sums, signed).clip(0)


def fit_weights(sums: Floats, prior: Floats, days: float) -> Floats:
    """(lead, expert) weights: least squares, smooth in lead, and near `prior` after few `days`."""
    error = squared_error(sums, np.tile(prior, (len(LEADS), 1))) + 1e-12
    near = np.exp(-0.5 * (np.log(LEADS[:, None] / LEADS) / LEAD_SMOOTHING) ** 2)
    near /= near.sum(axis=1, keepdims=True)
    pooled = np.einsum("lk,kij->lij", near, sums / error[:, None, None])
    # Errors at short leads are independent from hour to hour, and at long leads only over days.
    penalty = (PRIOR_DAYS * (LEADS / LEADS[-1]) ** 0.5 / days)[:, None]
    grams = pooled[:, :-1, :-1] + penalty[..., None] * np.eye(len(prior))
    return np.linalg.solve(grams, (pooled[:, :-1, -1] + penalty * prior)[..., None])[..., 0]
