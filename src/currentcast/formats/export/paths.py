"""The result of tracking as CSV, a CF trajectory file, or GeoJSON areas."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
import xarray as xr
from numpy.typing import NDArray
from shapely.affinity import translate

from currentcast.core.timesteps import HOUR
from currentcast.formats.export import cf, text
from currentcast.radar.geometry import wrapped
from currentcast.records.variables import About

ABOUT = About("track", "Drift paths of an ensemble", "track", ("state",), "ocean currents, drift")
COUNTS = ("adrift", "stranded", "left_coverage")
DECIMALS = 5  # of a degree: about a metre


def write_csv(tracks: xr.Dataset, path: Path) -> None:
    """One row for each hour of each member, up to the hour in which it ends."""
    with path.open("wb") as file:
        file.write(b"time,lat,lon,start,member\n")
        for _, some in tracks[["lat", "lon"]].groupby("start"):
            sizes, kept = some["lat"].sizes, np.isfinite(some["lat"].values)
            columns: text.Columns = {
                name: xr.Variable("row", some[name].variable.set_dims(sizes).values[kept])
                for name in ("time", "lat", "lon", "start", "member")
            }
            file.write(text.csv_lines(columns))


def write_trajectories(tracks: xr.Dataset, path: Path) -> None:
    """CF's multidimensional form: a trajectory for each start and member, missing once it ends."""
    flat = tracks[["lat", "lon", "state"]].stack(trajectory=("start", "member"), create_index=False)
    flat = flat.transpose("trajectory", "time").set_coords(["lat", "lon"])
    flat["start"].attrs["long_name"] = "the start, counted from 0"
    flat["member"].attrs["long_name"] = "the member of the ensemble"
    identity = {"cf_role": "trajectory_id"}
    flat.coords["trajectory"] = "trajectory", np.arange(flat.sizes["trajectory"]), identity
    totals = {name: int(tracks[name].values[:, -1].sum()) for name in COUNTS}
    dataset = cf.described(flat.assign_attrs(featureType="trajectory", **totals), ABOUT)
    encoding = cf.encoding(dataset, netcdf=True)
    for name in ("lat", "lon"):
        encoding[name]["_FillValue"] = np.nan
    dataset["state"].encoding["coordinates"] = "time lat lon start member"
    dataset.to_netcdf(path, engine="netcdf4", encoding=encoding)


def search_areas(tracks: xr.Dataset, land: shapely.Geometry, near_lon: float) -> NDArray:
    """Shapes on (start, time, probability), without the land; None where there is no area.

    Longitudes run on from `near_lon`, as those of `land` must.
    """
    lat, lon = (tracks[f"area_{name}"].values for name in ("lat", "lon"))
    drawn, areas = np.isfinite(lat[..., 0]), np.full(lat.shape[:-1], None)
    lon = near_lon + wrapped(lon - near_lon)
    if drawn.any():
        areas[drawn] = shapely.polygons(np.stack([lon[drawn], lat[drawn]], axis=-1))
    shapely.prepare(land)
    ashore = shapely.intersects(land, areas)
    areas[ashore] = shapely.difference(areas[ashore], land)
    return areas


def write_areas(tracks: xr.Dataset, areas: NDArray, path: Path) -> None:
    """A polygon for each start, hour and probability."""
    totals = {name: int(tracks[name].values[:, -1].sum()) for name in COUNTS}
    about = json.dumps({"product": ABOUT.name, **tracks.attrs, **totals})
    features = ",\n".join(_features(tracks, areas))
    path.write_text(
        f'{{"type":"FeatureCollection","metadata":{about},"features":[\n{features}\n]}}\n'
    )


def _features(tracks: xr.Dataset, areas: NDArray) -> Iterator[str]:
    times, sizes = tracks["time"].values, tracks["area_km2"].values
    counts, shares = {name: tracks[name].values for name in COUNTS}, tracks["probability"].values
    for (start, row, level), area in np.ndenumerate(areas):
        if area is None or area.is_empty:
            continue
        properties = {
            "time": cf.iso(times[row]),
            "hour": int((times[row] - times[0]) // HOUR),
            "start": start,
            "probability": shares[level],
            "area_km2": round(float(sizes[start, row, level]), 2),
            **{name: int(count[start, row]) for name, count in counts.items()},
        }
        shape = shapely.orient_polygons(shapely.set_precision(_within_180(area), 10**-DECIMALS))
        geometry = shapely.to_geojson(shapely.transform(shape, lambda xy: xy.round(DECIMALS)))
        yield f'{{"type":"Feature","properties":{json.dumps(properties)},"geometry":{geometry}}}'


def _within_180(area: shapely.Geometry) -> shapely.Geometry:
    """GeoJSON wants a shape that crosses 180° cut in two."""
    if area.bounds[0] >= -180 and area.bounds[2] <= 180:
        return area
    world = shapely.box(-180, -90, 180, 90)
    parts = shapely.get_parts([translate(area, turn) & world for turn in (-360, 0, 360)])
    return shapely.union_all(parts[shapely.area(parts) > 0])
