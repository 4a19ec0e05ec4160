"""The stored buoys and wave model, as the wave methods take them."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
import xarray as xr
lazy import shapely

from currentcast.core.errors import InputError, NotEnoughData
from currentcast.core.timesteps import day_of
from currentcast.radar.geometry import box_around
from currentcast.records.base import Partitioned
from currentcast.store.catalogue import BUOYS, WAVE_MODEL, Product
from currentcast.store.history import read_cells
from currentcast.store.manifest import Snapshot
from currentcast.store.series import read_series
from currentcast.tasks.shared.context import StageContext
from currentcast.waves.layout import lattice_around
from currentcast.waves.records import Records, before, despike, hourly, pseudo_buoys
from currentcast.waves.settings import Waves
lazy from currentcast.formats.coast import land_polygons

type Days = Mapping[np.datetime64, Partitioned]

MAX_MODEL_VALUES = 100_000_000  # of a longer record, the latest part is used


def wave_settings(context: StageContext) -> Waves:
    if context.region.waves is None:
        raise InputError(f"region '{context.region.name}' has no [waves] table")
    return context.region.waves


def source_of(context: StageContext) -> Product:
    """The product that the estimate goes by."""
    return BUOYS if wave_settings(context).buoys else WAVE_MODEL


def read_buoys(snapshot: Snapshot, days: Days) -> xr.Dataset | None:
    stored = read_series(snapshot.store, BUOYS, days)
    if stored is None:
        return None
    table = stored.to_dataframe().set_index(["time", "station"])
    stored = table.sort_index().to_xarray()
    names = stored["station"].values.tolist()
    lat, lon = np.array([snapshot.state(BUOYS).positions[name] for name in names]).T
    places = {"station": ("point", names), "lat": ("point", lat), "lon": ("point", lon)}
    buoys = stored.drop_vars("station").rename_dims(station="point").assign_coords(places)
    return despike(hourly(buoys))


def read_model(snapshot: Snapshot, days: Days) -> xr.Dataset | None:
    stored = read_series(snapshot.store, WAVE_MODEL, days)
    if stored is None:
        return None
    lat, lon = (("point", axis[stored["cell"].values]) for axis in read_cells(snapshot, WAVE_MODEL))
    return stored.drop_vars("cell").rename_dims(cell="point").assign_coords(lat=lat, lon=lon)


def _model_days(snapshot: Snapshot, last: np.datetime64) -> Days:
    room = MAX_MODEL_VALUES // (snapshot.state(WAVE_MODEL).count or 1)
    days = {}
    for key, entry in snapshot.backwards(WAVE_MODEL, last):
        if (room := room - entry.steps) < 0:
            break
        days[key] = entry
    return days


def load_records(context: StageContext, end: np.datetime64, *, test_days: int = 0) -> Records:
    """What is stored from before `end`, up to [training] max_days and `test_days` of it."""
    settings, snapshot = wave_settings(context), context.inputs.snapshot()
    last, when = day_of(end - np.timedelta64(1, "s")), f"before {end.astype('M8[m]')}"
    model = None
    if settings.model:
        # With nothing early enough, a later day still tells where the estimate is wanted.
        days = _model_days(snapshot, last) or dict(islice(snapshot.backwards(WAVE_MODEL), 1))
        if (model := read_model(snapshot, days)) is None:
            raise NotEnoughData("no usable file for [waves] model; `currentcast ingest` says why")
        model = before(model, end)
    if not settings.buoys:
        if model is None or not model.sizes["time"]:
            raise NotEnoughData(f"the wave model has nothing {when}")
        return Records(pseudo_buoys(model), model)
    count = context.region.training.max_days + test_days
    buoys = read_buoys(snapshot, dict(islice(snapshot.backwards(BUOYS, last), count)))
    if buoys is None:
        raise NotEnoughData(f"no buoy has a wave height {when}")
    buoys = before(buoys, end)
    return Records(buoys, model, None if settings.model else _sea_around(buoys))


def _sea_around(buoys: xr.Dataset) -> xr.Dataset:
    """Where to estimate without a model: at the buoys, and on a lattice of sea points near them."""
    lat, lon = lattice_around(buoys)
    land = land_polygons(box_around(lat, lon, 0.1))
    sea = ~shapely.contains_xy(land, lon, lat)
    lat, lon = np.append(buoys["lat"], lat[sea]), np.append(buoys["lon"], lon[sea])
    places = np.unique(np.column_stack([lat, lon]), axis=0)
    return xr.Dataset(coords={"lat": ("point", places[:, 0]), "lon": ("point", places[:, 1])})
