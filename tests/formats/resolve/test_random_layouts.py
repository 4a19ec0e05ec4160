"""One known field, written in random layouts, is read right or refused, and never read wrong."""

import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr
from samples import vectors, write

from currentcast import read
from currentcast.core.errors import InputError

TIMES = pd.date_range("2024-03-13 10:00", periods=3, freq="h")
DEPTHS = np.array([1.0, 8, 60, 300])
UNITS = {"m s-1": 1, "cm/s": 100, "mm s**-1": 1000, "knots": 3600 / 1852, "m.s^{-1}": 1}
LAMBERT = pyproj.CRS("+proj=lcc +lat_0=45 +lat_1=45 +lat_2=45 +lon_0=10 +R=6371229")
MAPPING = {
    "grid_mapping_name": "lambert_conformal_conic",
    "proj4": "+proj=lcc +lat_0=45 +lat_1=45 +lat_2=45 +lon_0=10 +R=6371229",
}
ORIGINS = {
    "hours since 2024-03-13": ("2024-03-13", "1h"),
    "minutes since 2024-03-13 06": ("2024-03-13 06:00", "1min"),
    "seconds since 2024-03-13T12:00:00+02:00": ("2024-03-13 10:00", "1s"),
    "days since 1950-01-01T00:00:00Z": ("1950-01-01", "1D"),
    "hours since 2024-3-12  18:00:0.0 -6": ("2024-03-13", "1h"),
}


def truth(time, lat, lon, depth=DEPTHS[0]):
    """East + i north. It differs at every time, place and level, so that no mix-up can hide."""
    hours = (time - TIMES[0].to_datetime64()) / np.timedelta64(1, "h")
    return 0.3 + 0.05 * hours + (lat - 40) + 1j * (0.2 + lon - 35) - np.log(depth) / 10


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def vertical(rng):
    """A coordinate for DEPTHS, with any other variables that it needs."""
    sigma = np.array([0.05, 0.3, 0.6, 0.9])
    sensor = {"DEPTH": ((), 310.0, {"standard_name": "depth", "units": "m"})}
    return pick(
        rng,
        [
            ("depth", DEPTHS, {"units": "m", "positive": "down"}, {}),
            ("z", -DEPTHS, {"units": "m", "positive": "up"}, {}),
            ("z_t", 100 * DEPTHS, {"units": "cm", "positive": "down"}, {}),
            ("k_sigma", -sigma, {"standard_name": "ocean_sigma_coordinate"}, {}),
            ("sigma", 1 - sigma, {"positive": "up"}, {}),
            ("sigma", sigma, {}, {}),  # from the top or from the bed: it does not say
            ("HEIGHT_ABOVE_SENSOR", 310 - DEPTHS, {"units": "m", "positive": "up"}, sensor),
            ("HEIGHT_ABOVE_SENSOR", 310 - DEPTHS, {"units": "m", "positive": "up"}, {}),
            ("layer", np.array([4, 3, 2, 1]), {}, {}),
        ],
    )


def known_field(rng):
    """On a regular or a Lambert grid, or at stations."""
    shape = pick(rng, ["regular", "lambert", "stations"])
    if shape == "lambert":
        x, y = 2.1e6 + 3000.0 * np.arange(4), -2.3e5 + 3000.0 * np.arange(3)
        lon, lat = pyproj.Proj(LAMBERT)(*np.meshgrid(x, y), inverse=True)
        coords = {"x": x, "y": y, "lat": (("y", "x"), lat), "lon": (("y", "x"), lon)}
    elif shape == "regular":
        coords = {"lat": 40 + 0.1 * np.arange(3), "lon": 35 + 0.1 * np.arange(4)}
    else:
        coords = {"lat": ("station", [40.0, 40.3, 40.1]), "lon": ("station", [35.2, 35, 35.4])}
    field = xr.Dataset(coords=coords | {"time": TIMES, "level": DEPTHS})
    field["flow"] = truth(field["time"], field["lat"], field["lon"], field["level"])
    order = {dim: slice(None, None, pick(rng, (1, -1))) for dim in field.dims}
    return field.isel(order | {"level": rng.permutation(4)}), shape


def as_netcdf(rng, path):
    field, shape = known_field(rng)
    flow, unit = field["flow"], pick(rng, UNITS)
    form = pick(rng, ["earth", "polar"] + ["grid", "unsaid"] * (shape == "lambert"))
    if form in ("grid", "unsaid"):
        flow = flow * np.exp(1j * np.sin(np.radians(45)) * np.radians(field["lon"] - 10))
    flow = flow * UNITS[unit]
    pair, names = [flow.real, flow.imag], ["", ""]
    if form == "polar":
        sense = pick(rng, ["to", "from"])
        pair = [abs(flow), (np.degrees(np.arctan2(*pair)) + 180 * (sense == "from")) % 360]
        names = ["sea_water_speed", f"sea_water_velocity_{sense}_direction"]
    elif form == "earth":
        names = [f"{way}ward_sea_water_velocity" for way in ("east", "north")]
    elif form == "grid":
        names = [f"sea_water_{axis}_velocity" for axis in "xy"]
    keys = ("a", "b") if form == "polar" else "uv"
    dataset = xr.Dataset(
        {
            key: values.assign_attrs(standard_name=name, units="degree" if key == "b" else unit)
            for key, values, name in zip(keys, pair, names, strict=True)
        }
    )
    name, values, attrs, others = vertical(rng)
    index = np.searchsorted(DEPTHS, dataset["level"])
    dataset = dataset.drop_vars("level").assign(others)
    dataset = dataset.assign_coords({name: ("level", values[index], attrs)})
    dataset = dataset.swap_dims(level=name) if rng.random() < 0.5 else dataset
    units, (origin, step) = pick(rng, ORIGINS.items())
    counts = (dataset["time"].values - np.datetime64(origin)) / pd.Timedelta(step)
    dataset = dataset.assign_coords(time=("time", counts, {"units": units}))
    if shape == "lambert" and rng.random() < 0.5:
        dataset = dataset.drop_vars(["lat", "lon"]).assign(crs=((), 0, MAPPING))
    if shape == "stations" and rng.random() < 0.5:  # a row for each value, as ERDDAP gives them
        dims = dataset[keys[0]].dims
        dataset = dataset.stack(row=dims, create_index=False)
        dataset = dataset.isel(row=rng.permutation(dataset.sizes["row"]))
    dataset = dataset.transpose(*rng.permutation(list(dataset.dims)))
    for key in keys if rng.random() < 0.5 else ():
        low, high = float(dataset[key].min()), float(dataset[key].max())
        dataset[key].encoding = {"dtype": "i2", "_FillValue": -32767}
        dataset[key].encoding |= {
            "scale_factor": (high - low) / 6e4,
            "add_offset": (high + low) / 2,
        }
    return write(path, dataset), field["flow"].isel(time=0, level=0).size


def as_table(rng, path):
    field, _ = known_field(rng)
    rows = field.to_dataframe().reset_index()
    rows = rows.sample(frac=1, random_state=rng) if rng.random() < 0.5 else rows
    unit, hours = pick(rng, UNITS), pick(rng, (0, 2, -5))
    flow, local = rows["flow"].to_numpy() * UNITS[unit], rows["time"] + pd.Timedelta(hours=hours)
    title, times = pick(
        rng,
        [
            ("", {"time": local.dt.strftime(f"%Y-%m-%dT%H:%M{hours:+03}:00")}),
            ("", {f"Time (UTC{hours:+})": local.dt.strftime("%d/%m/%Y %H:%M")}),
            (f"# Time zone: UTC{hours:+}\n", {"time": local.dt.strftime("%Y-%m-%d %H:%M")}),
            ("Times are local time\n", {"time": local.dt.strftime("%Y-%m-%d %H:%M")}),
            ("", {"Epoch Time": (rows["time"] - pd.Timestamp(0)) // pd.Timedelta("1s")}),
        ],
    )
    unit = unit.replace("^{-1}", "-1")
    toward = np.degrees(np.arctan2(flow.real, flow.imag))
    values = pick(
        rng,
        [
            {f"u ({unit})": flow.real, f"v ({unit})": flow.imag},
            {f'water_u[unit="{unit}"]': flow.real, f'water_v[unit="{unit}"]': flow.imag},
            {f"Speed [{unit}]": abs(flow), "direction_from": (toward + 180) % 360},
        ],
    )
    levels = pick(
        rng,
        [
            {"depth": rows["level"]},
            {"Depth (ft)": rows["level"] / 0.3048},
            {"z": -rows["level"]},
            {"bin": 4 - np.searchsorted(DEPTHS, rows["level"])},
            {},
        ],
    )
    table = pd.DataFrame(times | {"lat": rows["lat"], "lon": rows["lon"]} | levels | values)
    separator = pick(rng, ",;\t")
    text = table[rng.permutation(table.columns)].to_csv(
        index=False, sep=separator, decimal="," if separator == ";" else "."
    )
    return write(path, title + text), field["flow"].isel(time=0, level=0).size


@pytest.mark.parametrize("written", [as_netcdf, as_table])
def test_read_right_or_refused(tmp_path, written):
    refusals, count = [], 120
    for seed in range(count):
        path, points = written(np.random.default_rng(seed), tmp_path / str(seed))
        try:
            found = read(path)
        except InputError as error:
            refusals.append(str(error))
            continue
        np.testing.assert_array_equal(found["time"], TIMES, f"seed {seed}")
        assert found.sizes["cell"] == points, f"seed {seed}"
        expected = truth(found["time"], found["lat"], found["lon"]).values
        np.testing.assert_allclose(vectors(found), expected, atol=2e-3, err_msg=f"seed {seed}")
    assert 0 < len(refusals) < 0.6 * count
    remedies = ("set level", "set components", "set time_zone", "add what tells them apart")
    assert [cause for cause in refusals if not any(one in cause for one in remedies)] == []
