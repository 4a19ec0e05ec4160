"""Score forecasts against measured currents, as sums that merge across any periods."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from currentcast.core.arrays import Floats, HourlyVectors, Hours, Index, Mask, Vectors
from currentcast.core.timesteps import HOUR
from currentcast.radar.geometry import cell_coordinates
from currentcast.verify.drift_sums import blank_drift
from currentcast.verify.filtering import lowpass_forecast, lowpass_measured

FILTERS = ["unfiltered", "low-passed"]
# Every method is scored on the same values. ROMS often covers less, so it has samples of its own.
SAMPLES = ["all", "covered", "with-roms", "covered-with-roms"]
CELL_SAMPLES = ["all", "with-roms"]
COVERED = 0.6  # the least `coverage` of a cell in the "covered" samples
# f is the forecast vector and m the measured one; `cross` is Im(conj(m) f).
STATS = ["n", "error2", "f_u", "f_v", "f2", "f_speed", "cross", "m_u", "m_v", "m2", "m_speed"]
UNIT_MAP = ["n", "som_error2", "m_u", "m_v", "roms_n", "roms_error2", "roms_u", "roms_v"]
DAYS_AHEAD = 4
# The forecasters that have a radius90, and the sums of the measured vectors that fell within it.
INSIDE = frozendict(hybrid="inside_radius", combined="inside_radius_combined")
_RADII = ("radius90", "radius90_hybrid", "radius90_combined")
# All that `score` reads of a forecast.
SCORED = ("forecaster", "issue_time", "lead", "u", "v", "unit", *_RADII)


class Measured:
    """Hourly totals made ready to score many forecasts. Filled values never come here."""

    def __init__(self, totals: xr.Dataset, covered: Mask | None = None) -> None:
        self.start = totals["time"].values[0]
        self.lat, self.lon = totals["lat"].values, totals["lon"].values
        vectors = (totals["u"].values + 1j * totals["v"].values).astype(np.complex64)
        self.covered = coverage(vectors) >= COVERED if covered is None else covered
        blank = np.full((1, vectors.shape[1]), np.nan, np.complex64)  # for hours out of range
        self.values = [np.vstack([z, blank]) for z in (vectors, lowpass_measured(vectors))]

    def rows(self, issue_time: np.datetime64, leads: Hours) -> Index:
        rows = (issue_time - self.start) // HOUR + leads
        return np.where((rows >= 0) & (rows < len(self.values[0])), rows, -1)


def coverage(vectors: HourlyVectors) -> Floats:
    """Each cell's share of the hours in which the radar saw anything."""
    seen = np.isfinite(vectors)
    return seen.sum(axis=0) / np.maximum(seen.any(axis=1).sum(), 1)


def score(forecasts: xr.Dataset, measured: Measured, units: int) -> xr.Dataset:
    """Sums for forecasts that were issued on one day by one model, whose SOM has `units` units.

    Those of paths are left at zero: `score_drift` gives them for many days at once.
    """
    names = [str(name) for name in forecasts["forecaster"].values]
    leads, issues = forecasts["lead"].values.astype(int), forecasts["issue_time"].values
    u, v = forecasts["u"].values, forecasts["v"].values
    radii = {
        name: forecasts.get(f"radius90_{name}", forecasts["radius90"]).values
        for name in INSIDE.keys() & names
    }
    count, cells = len(names), u.shape[-1]
    by_lead = np.zeros((2, 4, count, leads.size, len(STATS)))
    by_day = np.zeros((DAYS_AHEAD, count, len(STATS)))
    by_cell = np.zeros((2, 2, count, cells, 2), np.float32)
    by_unit = np.zeros((2, 4, count, units, 2))
    unit_map = np.zeros((units, cells, len(UNIT_MAP)), np.float32)
    inside = {name: np.zeros((leads.size, 2)) for name in INSIDE}
    unit_hours = np.zeros(units)
    for index, issue_time in enumerate(issues):
        rows = measured.rows(issue_time, leads)
        member = (forecasts["unit"].values[index] == np.arange(units)[:, None]).astype(np.float32)
        unit_hours += member.sum(axis=1)
        if np.isnan(measured.values[0][rows, :cells]).all():
            continue
        hours = issue_time.astype("M8[h]").astype(int) % 24 + leads
        ahead = hours // 24 == np.arange(DAYS_AHEAD)[:, None]
        raw = np.stack([u[:, index], v[:, index]])
        for which, forecast in enumerate((raw, lowpass_forecast(raw))):
            truth = measured.values[which][rows, :cells]
            sums, error2, masks = _compare(forecast, truth, names, measured.covered[:cells])
            by_lead[which] += sums
            by_unit[which] += member @ sums[..., :2]
            for sample, mask in enumerate(masks[::2]):
                scored = _scored(names, with_roms=sample == 1)
                by_cell[which, sample, scored, :, 0] += mask.sum(axis=0)
                squares = np.einsum("flc,lc->fc", error2, mask)
                by_cell[which, sample, scored, :, 1] += squares[scored]
            if which == 1:
                unit_map += _unit_map(member, forecast, truth, error2, masks, names)
                continue
            by_day += np.einsum("dl,fls->dfs", ahead, sums[0])
            for name, radius in radii.items():
                judged = masks[0] * np.isfinite(radius[index])
                hits = error2[names.index(name)] <= radius[index] ** 2
                inside[name] += np.stack([judged.sum(axis=1), (judged * hits).sum(axis=1)], axis=1)
    lat, lon = measured.lat[:cells], measured.lon[:cells]
    return xr.Dataset(
        {
            "by_lead": (("filter", "sample", "forecaster", "lead", "stat"), by_lead),
            "by_valid_day": (("days_ahead", "forecaster", "stat"), by_day),
            "by_cell": (("filter", "cell_sample", "forecaster", "cell", "pair"), by_cell),
            "by_unit": (("filter", "sample", "forecaster", "unit", "pair"), by_unit),
            "unit_map": (("unit", "cell", "field"), unit_map),
            "unit_hours": ("unit", unit_hours),
            **{INSIDE[name]: (("lead", "pair"), counts) for name, counts in inside.items()},
        },
        coords={
            "filter": FILTERS,
            "sample": SAMPLES,
            "cell_sample": CELL_SAMPLES,
            "forecaster": names,
            "lead": leads,
            "stat": STATS,
            "field": UNIT_MAP,
            "unit": np.arange(units),
            **cell_coordinates(lat, lon),
        },
        attrs={"pair": "a count, then the sum: of squared errors, of hits, or of km apart"},
    ).assign(blank_drift(count))


def _scored(names: Sequence[str], *, with_roms: bool) -> Mask:
    return np.array([with_roms or name != "roms" for name in names])


def _compare(
    forecast: Floats, truth: Vectors, names: Sequence[str], covered: Mask
) -> tuple[Floats, Floats, Floats]:
    """One issue's sums (sample, forecaster, lead, stat), squared errors and sample masks."""
    finite = np.isfinite(forecast[0])
    own = _scored(names, with_roms=False)
    shared = np.isfinite(truth) & finite[own].all(axis=0)
    with_roms = shared & finite.all(axis=0) & (not own.all())
    masks = np.stack([shared, shared & covered, with_roms, with_roms & covered]).astype(np.float32)
    weights = masks if with_roms.any() else masks[:2]

    def totals(*fields: Floats) -> Floats:
        return np.stack([np.vecdot(field, weights) for field in fields], axis=-1)

    m_u, m_v = (np.where(shared, part, np.float32(0)) for part in (truth.real, truth.imag))
    m2, error2 = m_u**2 + m_v**2, np.empty_like(forecast[0])
    sums = np.zeros((len(masks), len(names), len(truth), len(STATS)))
    used = sums[: len(weights)]
    used[..., 0] = weights.sum(axis=-1)[:, None]
    used[..., 7:] = totals(m_u, m_v, m2, np.sqrt(m2))[:, None]
    # A forecaster at a time, so that its fields stay in the processor's cache.
    for place in range(len(names)):
        f_u, f_v = np.where(finite[place], forecast[:, place], np.float32(0))
        f2 = f_u**2 + f_v**2
        np.add((f_u - m_u) ** 2, (f_v - m_v) ** 2, out=error2[place])
        cross = m_u * f_v - m_v * f_u
        used[:, place, :, 1:7] = totals(error2[place], f_u, f_v, f2, np.sqrt(f2), cross)
    sums[:2, ~own] = 0
    return sums, error2, masks


def _unit_map(
    member: Floats,
    forecast: Floats,
    truth: Vectors,
    error2: Floats,
    masks: Floats,
    names: Sequence[str],
) -> Floats:
    """What the SOM, ROMS and the radar gave in each cell while each unit was forecast."""
    fields = np.zeros((len(UNIT_MAP), *truth.shape), np.float32)
    if "som" in names:
        fields[:4] = masks[0] * np.nan_to_num(
            [masks[0], error2[names.index("som")], truth.real, truth.imag]
        )
    if "roms" in names:
        roms = names.index("roms")
        fields[4:] = masks[2] * np.nan_to_num([masks[2], error2[roms], *forecast[:, roms]])
    return (member @ fields).transpose(1, 2, 0)
