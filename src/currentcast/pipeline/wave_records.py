"""The stored buoys and wave model, as the wave methods take them."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
import shapely
import xarray as xr

from currentcast.core.errors import InputError, NotEnoughData
from currentcast.formats.coast import land_polygons
from currentcast.ingest.waves import read_points
from currentcast.moment import Moment
from currentcast.store.manifest import Entry, Snapshot
from currentcast.store.series import day, read_series
from currentcast.waves.layout import lattice_around
from currentcast.waves.records import Records, before, despike, hourly, pseudo_buoys
from currentcast.waves.settings import Waves

MAX_MODEL_VALUES = 100_000_000  # of a longer record, the latest part is used


def wave_settings(moment: Moment) -> Waves:
    if moment.region.waves is None:
        raise InputError(f"region '{moment.region.name}' has no [waves] table")
    return moment.region.waves


def source_of(moment: Moment) -> str:
    """The product that the estimate goes by."""
    return "buoys" if wave_settings(moment).buoys else "wave-model"


def read_buoys(snapshot: Snapshot, days: Mapping[str, Entry]) -> xr.Dataset | None:
    stored = read_series(snapshot.store, "buoys", days)
    if stored is None:
        return None
    stored = stored.sortby("station")
    names = stored["station"].values.tolist()
    lat, lon = np.array([snapshot.state("buoys")["stations"][name] for name in names]).T
    places = {"station": ("point", names), "lat": ("point", lat), "lon": ("point", lon)}
    buoys = stored.drop_vars("station").rename_dims(station="point").assign_coords(places)
    return despike(hourly(buoys))


def read_model(snapshot: Snapshot, days: Mapping[str, Entry]) -> xr.Dataset | None:
    stored = read_series(snapshot.store, "wave-model", days)
    if stored is None:
        return None
    points = read_points(snapshot).isel(cell=stored["cell"].values)
    return stored.drop_vars("cell").assign_coords(points.coords).rename_dims(cell="point")


def _model_days(snapshot: Snapshot, last: str) -> dict[str, Entry]:
    room = MAX_MODEL_VALUES // snapshot.state("wave-model").get("count", 1)
    days = {}
    for key, entry in snapshot.backwards("wave-model", last):
        if (room := room - entry["steps"]) < 0:
            break
        days[key] = entry
    return days


def load_records(moment: Moment, end: np.datetime64, *, test_days: int = 0) -> Records:
    """What is stored from before `end`, up to [training] max_days and `test_days` of it."""
    settings, snapshot = wave_settings(moment), moment.inputs.snapshot()
    last, when = day(end - np.timedelta64(1, "s")), f"before {end.astype('M8[m]')}"
    model = None
    if settings.model:
        # With nothing early enough, a later day still tells where the estimate is wanted.
        days = _model_days(snapshot, last) or dict(islice(snapshot.backwards("wave-model"), 1))
        if (model := read_model(snapshot, days)) is None:
            raise NotEnoughData("no usable file for [waves] model; `currentcast ingest` says why")
        model = before(model, end)
    if not settings.buoys:
        if model is None or not model.sizes["time"]:
            raise NotEnoughData(f"the wave model has nothing {when}")
        return Records(pseudo_buoys(model), model)
    count = moment.region.training.max_days + test_days
    buoys = read_buoys(snapshot, dict(islice(snapshot.backwards("buoys", last), count)))
    if buoys is None:
        raise NotEnoughData(f"no buoy has a wave height {when}")
    buoys = before(buoys, end)
    return Records(buoys, model, None if settings.model else _sea_around(buoys))


def _sea_around(buoys: xr.Dataset) -> xr.Dataset:
    """Where to estimate without a model: at the buoys, and on a lattice of sea points near them."""
    lat, lon = lattice_around(buoys)
    land = land_polygons((lon.min() - 0.1, lat.min() - 0.1, lon.max() + 0.1, lat.max() + 0.1))
    sea = ~shapely.contains_xy(land, lon, lat)
    lat, lon = np.append(buoys["lat"], lat[sea]), np.append(buoys["lon"], lon[sea])
    places = np.unique(np.column_stack([lat, lon]), axis=0)
    return xr.Dataset(coords={"lat": ("point", places[:, 0]), "lon": ("point", places[:, 1])})
