"""NetCDF and GRIB, as totals, wind and ocean models."""

import numpy as np
import pyproj
import pytest
import xarray as xr
from samples import REGULAR, TIME, WGS84, grib, gridded, hours, roms, vectors, write

from currentcast import read
from currentcast.core.errors import InputError
from currentcast.formats.options import ReadOptions
from currentcast.formats.reading import sample_runs

FLOW = 0.3 + 0.1j
LAMBERT = "+proj=lcc +lat_0=45 +lat_1=45 +lat_2=45 +lon_0=10 +R=6371229"


@pytest.fixture
def through(tmp_path):
    """Write a file and read it."""
    return lambda content, **options: read(write(tmp_path / "f", content), ReadOptions(**options))


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (("u", "v"), "totals"),
        (("EWCT", "NSCT"), "totals"),
        (("UCUR", "VCUR"), "totals"),
        (("uo", "vo"), "model"),
        (("water_u", "water_v"), "model"),
        (("u10", "v10"), "wind"),
        (("air_u", "air_v"), "wind"),
        (("UGRD_10maboveground", "VGRD_10maboveground"), "wind"),
    ],
)
def test_usual_names_need_no_attributes(through, names, kind):
    result = through(gridded(names, FLOW))
    assert result.attrs["kind"] == kind
    np.testing.assert_allclose(vectors(result), FLOW, 1e-6)


@pytest.mark.parametrize(
    ("unit", "size"),
    [("cm/s", 100), ("mm s-1", 1000), ("knots", 3600 / 1852), ("meters per second", 1)],
)
def test_speed_units(through, unit, size):
    np.testing.assert_allclose(vectors(through(gridded("uv", FLOW * size, units=unit))), FLOW, 1e-6)


@pytest.mark.parametrize(
    ("east", "north", "kind"),
    [
        ("Zonal Current", "Meridional Current", "totals"),
        ("10 metre U wind component", "10 metre V wind component", "wind"),
    ],
)
def test_long_names_and_units_serve_where_names_do_not(through, east, north, kind):
    dataset = gridded("ab", FLOW).rename(time="t1", lat="j", lon="i")
    dataset["a"].attrs["long_name"], dataset["b"].attrs["long_name"] = east, north
    dataset["j"].attrs["units"], dataset["i"].attrs["units"] = "degrees_north", "degrees_east"
    result = through(dataset)
    assert (result.attrs["kind"], result["time"].values[0], result["lat"][0]) == (kind, TIME, 39)
    np.testing.assert_allclose(vectors(result), FLOW, 1e-6)


def test_a_mesh_with_sigma_layers(tmp_path):
    lat, lon = np.random.default_rng(0).uniform(39, 41, (2, 200))
    layers = np.array([0, 1])[:, None]
    dims = ("time", "siglay", "nele")
    dataset = xr.Dataset(
        {"u": (dims, [layers * (lat - 40)]), "v": (dims, [layers * (lon - 40)])},
        {"time": hours(1), "latc": ("nele", lat), "lonc": ("nele", lon)},
    ).assign_coords(siglay=(("siglay", "node"), [[-0.75] * 3, [-0.25] * 3]))
    model = sample_runs(write(tmp_path / "a.nc", dataset), [40.3], [39.8], "model")
    np.testing.assert_allclose(vectors(model), 0.3 - 0.2j, atol=1e-3)


def test_unknown_names_ask_for_the_setting(through):
    with pytest.raises(InputError, match="variables"):
        through(gridded("ab", FLOW))
    np.testing.assert_allclose(vectors(through(gridded("ab", FLOW), variables=("a", "b"))), FLOW)


@pytest.mark.parametrize(
    ("name", "attrs", "expected"),
    [
        ("QCflag", {}, [1, 1, 4]),
        ("qc_primary_flag", {}, [1, 2, 3]),
        ("u_qc", {"flag_values": [1, 2, 3], "flag_meanings": "bad good suspect"}, [4, 1, 3]),
    ],
)
def test_flags_are_read_on_the_providers_scale(through, name, attrs, expected):
    dataset = gridded("uv", FLOW, lat=[40], count=1)
    dataset[name] = (dataset["u"].dims, [[[1, 2, 3]]], attrs)
    assert through(dataset)["provider_flag"].values.tolist() == [expected]


@pytest.mark.parametrize(
    ("value", "attrs"),
    [
        (np.float32(27088 + 10 / 24), {"units": "days since 1950-01-01", "calendar": "Julian"}),
        (8826 + 10 / 24, {"units": "days since 1-Jan-2000 00:00:0.0"}),
        (12.0, {"units": "hours since 2024-03-01 00:00:00 +02:00"}),
        (738945 + 10 / 24, {"units": "days since 0001-01-01", "calendar": "proleptic_gregorian"}),
        (738947 + 10 / 24, {"units": "days since 0001-01-01", "calendar": "gregorian"}),
    ],
)
def test_time_axes(through, value, attrs):
    dataset = gridded("uv", FLOW, count=1).assign_coords(time=("time", np.array([value]), attrs))
    assert through(dataset)["time"].values[0] == np.datetime64("2024-03-01T10")


def test_the_level_nearest_the_surface_is_taken_and_a_deep_one_refused(through):
    depth = xr.DataArray([50.0, 0.5], dims="depth", attrs={"units": "m"})
    dataset = (gridded(("uo", "vo"), FLOW) * depth).assign_coords(depth=depth)
    np.testing.assert_allclose(vectors(through(dataset)), 0.5 * FLOW, 1e-6)
    with pytest.raises(InputError, match="no surface level"):
        through(dataset.isel(depth=[0]))


def test_roms_days_in_separate_files_and_in_one_give_the_same_vectors(through):
    days = [roms(0.3 * day, 0.1, count=1, start=f"2024-03-0{day}") for day in (1, 2)]
    days[1]["ocean_time"] = ("ocean_time", [24.0], days[0]["ocean_time"].attrs)
    whole = vectors(through(xr.concat(days, "ocean_time", data_vars="minimal")))
    np.testing.assert_array_equal(whole, [vectors(through(day))[0] for day in days])
    np.testing.assert_allclose(whole[0], FLOW * np.exp(1j * np.radians(30)), 1e-6)


def test_an_absent_roms_angle_comes_from_the_positions(through):
    result = vectors(through(roms(0.3, 0.1).drop_vars("angle")))
    np.testing.assert_allclose(result, FLOW * np.exp(1j * np.radians(30)), atol=2e-3)


def test_roms_output_that_was_interpolated_to_depths(through):
    dataset = roms(0.3, 0.1, degrees=0).rename(s_rho="depth").isel(depth=[0, 2, 1])
    np.testing.assert_allclose(vectors(through(dataset.assign(depth=[50, 0, 9]))), FLOW, 1e-6)


def test_roms_faces_are_averaged_to_rho_points(through):
    dataset = roms(0.1 * np.arange(0.5, 8), 0.1 * np.arange(0.5, 6)[:, None], degrees=0, count=1)
    eta, xi = np.mgrid[1:6, 1:8]
    inner = vectors(through(dataset)).reshape(7, 9)[1:-1, 1:-1]
    np.testing.assert_allclose(inner, 0.1 * (xi + 1j * eta), 1e-6)


def test_roms_eastward_components_are_not_rotated(through):
    dataset = roms(5, 5, degrees=45)
    ones = xr.ones_like(dataset["ocean_time"] * dataset["s_rho"] * dataset["angle"])
    ones = ones.drop_attrs(deep=False)
    result = through(dataset.assign(u_eastward=ones, v_northward=0 * ones))
    np.testing.assert_array_equal(vectors(result), 1)


def test_roms_land_is_left_out_whatever_it_holds(through):
    dataset = roms(0.3, 0.1)
    dataset["mask_rho"][:, :3] = 0
    dataset["u"][..., :3] = 4.0
    result = through(dataset)
    assert result.sizes["cell"] == 7 * 6
    assert np.abs(vectors(result)).max() == pytest.approx(abs(FLOW))


def test_croco_time_without_an_origin(through):
    dataset = roms(0.3, 0.1).rename(ocean_time="time")
    dataset["time"] = ("time", [0.0, 3600], {"units": "second"})
    with pytest.raises(InputError, match="set time_origin"):
        through(dataset)
    assert through(dataset, time_origin=TIME)["time"].values[1] == np.datetime64("2024-03-01T01")


def test_a_history_file_is_read_with_its_grid_file_and_their_shapes_are_checked(through, tmp_path):
    dataset = roms(0.3, 0.1)
    grid, history = dataset.drop_vars(["u", "v"]), dataset[["u", "v"]]
    with pytest.raises(InputError, match="set grid_file"):
        through(history)
    result = through(history, grid_file=str(write(tmp_path / "grid.nc", grid)))
    xr.testing.assert_equal(result, through(dataset))
    with pytest.raises(InputError, match="is grid_file the right one"):
        through(history, grid_file=str(write(tmp_path / "cut.nc", grid.isel(xi_rho=slice(5)))))


def lambert_turn(lon):
    """What turns a northern tangent Lambert grid's x + iy into east + i north."""
    return np.exp(-1j * np.sin(np.radians(45)) * np.radians(lon - 10))


@pytest.mark.parametrize("positions", ["listed", "mapping"])
@pytest.mark.parametrize(
    ("names", "standard", "turned"),
    [
        (("x_wind_10m", "y_wind_10m"), ("x_wind", "y_wind"), True),
        (("u10", "v10"), ("eastward_wind", "northward_wind"), False),
        (("u", "v"), ("x_sea_water_velocity", "y_sea_water_velocity"), True),
        (("u", "v"), ("", ""), True),
    ],
)
def test_a_lambert_grid_is_rotated_exactly_once(through, positions, names, standard, turned):
    x, y = 2e6 + 3000.0 * np.arange(5), 3000.0 * np.arange(4)
    dataset = gridded(names, FLOW, lat=y, lon=x, grid_mapping="crs").rename(lat="y", lon="x")
    for name, standard_name in zip(names, standard, strict=True):
        dataset[name].attrs |= {"standard_name": standard_name, "long_name": f"{name}-momentum"}
    if positions == "listed":
        lon, lat = pyproj.Proj(LAMBERT)(*np.meshgrid(x, y), inverse=True)
        dataset = dataset.assign(latitude=(("y", "x"), lat), longitude=(("y", "x"), lon))
    else:
        dataset["crs"] = ((), 0, pyproj.CRS(LAMBERT).to_cf())
    result = through(dataset)
    assert result["lon"].min() > 30
    expected = FLOW * lambert_turn(result["lon"].values) if turned else FLOW
    np.testing.assert_allclose(vectors(result)[0], expected, atol=1e-4)


@pytest.mark.parametrize("relative", [0, 1])
def test_lambert_grib_is_rotated_if_its_flag_says_so(through, relative):
    grid = {"gridType": "lambert", "Nx": 5, "Ny": 5, "DxInMetres": 3000, "DyInMetres": 3000}
    grid |= dict.fromkeys(("LaDInDegrees", "Latin1InDegrees", "Latin2InDegrees"), 45)
    grid |= {"latitudeOfFirstGridPointInDegrees": 40, "longitudeOfFirstGridPointInDegrees": 330}
    grid |= {"LoVInDegrees": 10, "jScansPositively": 1, "uvRelativeToGrid": relative}
    result = through(grib("10u", 3, grid=grid) + grib("10v", 1, grid=grid))
    expected = (3 + 1j) * lambert_turn(result["lon"].values) ** relative
    np.testing.assert_allclose(vectors(result)[0], expected, atol=1e-3)


def test_a_rotated_pole_is_rotated_exactly_once(through):
    steps = 0.1 * np.arange(4)
    dataset = gridded(("uas", "vas"), 5j, lat=steps, lon=20 + steps, grid_mapping="pole")
    dataset["uas"].attrs["standard_name"] = "grid_eastward_wind"
    pole = {"grid_north_pole_latitude": 40.0, "grid_north_pole_longitude": -170.0}
    dataset["pole"] = ((), 0, pole | {"grid_mapping_name": "rotated_latitude_longitude"})
    result = through(dataset.rename(lat="rlat", lon="rlon"))
    lat, lon = result["lat"].values, result["lon"].values
    to_pole = pyproj.Geod(ellps="sphere").inv(lon, lat, 0 * lon - 170, 0 * lat + 40)[0]
    assert np.abs(to_pole).min() > 15
    np.testing.assert_allclose(vectors(result)[0], 5j * np.exp(-1j * np.radians(to_pole)), 1e-3)


@pytest.mark.parametrize("stated", [True, False])
def test_wrf_is_rotated_with_or_without_its_angles(through, stated):
    grid = roms(0, 0)
    dims, ones = ("Time", "south_north", "west_east"), np.ones((1, 7, 9))
    fields = {"U10": 3, "V10": 1, "XLAT": grid["lat_rho"].values, "XLONG": grid["lon_rho"].values}
    fields |= {"COSALPHA": np.sqrt(0.75), "SINALPHA": 0.5} if stated else {}
    dataset = xr.Dataset({name: (dims, value * ones) for name, value in fields.items()})
    dataset["Times"] = ("Time", [b"2024-03-01_06:00:00"])
    result = through(dataset.assign_attrs(MAP_PROJ=1, SIMULATION_START_DATE="2024-03-01_00:00:00"))
    np.testing.assert_allclose(vectors(result), (3 + 1j) * np.exp(1j * np.pi / 6), atol=0.02)
    assert (result["time"] - result["reference_time"]).values[0] == np.timedelta64(6, "h")


@pytest.mark.parametrize("edition", [1, 2])
def test_the_10_m_wind_is_found_in_a_full_grib_file(through, edition):
    values = {"2t": 290, "100u": 9, "10u": 3, "2d": 280, "100v": 9, "10v": -4}
    messages = [grib(name, value, step=6, edition=edition) for name, value in values.items()]
    wind = through(b"".join(messages))
    np.testing.assert_allclose(vectors(wind), 3 - 4j)
    assert (wind["reference_time"].values[0], wind["time"].dt.hour[0]) == (TIME, 6)
    with pytest.raises(InputError, match="no v"):
        through(b"".join(messages[:-1]))
    with pytest.raises(InputError, match="no 10 m wind"):
        through(messages[0])


def test_era5_layouts_give_one_time_axis(through):
    old = gridded(("u10", "v10"), np.arange(4)[:, None, None] + 1j, lat=(41, 40, 39), count=4)
    new = old.rename(time="valid_time").assign_coords(number=0, expver=("valid_time", ["0005"] * 4))
    final = xr.DataArray([[1, 1, np.nan, np.nan], [np.nan, np.nan, 1, 1]], dims=("expver", "time"))
    for layout in (old, new, (old * final).assign_coords(expver=[1, 5])):
        wind = through(layout)
        assert wind["time"].dt.hour.values.tolist() == [0, 1, 2, 3]
        assert vectors(wind)[:, 0].tolist() == [1j, 1 + 1j, 2 + 1j, 3 + 1j]
        assert wind["reference_time"].isnull().all()


def test_netcdf_made_by_cfgrib_has_runs_and_steps(through):
    steps = xr.DataArray([0.0, 6, 12], dims="step", attrs={"units": "hours"})
    dataset = (gridded(("u10", "v10"), 1) * steps).drop_attrs().assign_coords(step=steps)
    wind = through(dataset.assign_coords(time=hours(2)))
    lead = (wind["time"] - wind["reference_time"]) / np.timedelta64(1, "h")
    assert wind["time"].dt.hour.values.tolist() == [0, 1, 6, 7, 12, 13]
    np.testing.assert_array_equal(wind["u"][:, 0], lead)


def test_sampling_is_bilinear_across_the_seam_of_a_global_grid(tmp_path):
    lat, lon = np.array([50, 40, 30]), np.arange(0, 360, 10)
    flow = ((lon + 180) % 360 - 180) / 10 + 1j * lat[:, None] / 10
    path = write(tmp_path / "a.nc", gridded(("u10", "v10"), flow, lat=lat, lon=lon))
    wind = sample_runs(path, [42, 33], [-3, 4], "wind")
    np.testing.assert_allclose(vectors(wind)[0], [-0.3 + 4.2j, 0.4 + 3.3j], 1e-5)


def test_sampling_a_turned_grid_and_never_beyond_it(tmp_path):
    path = write(tmp_path / "a.nc", roms(0.1 * np.arange(-3.5, 4), 0))
    lon, lat, _ = WGS84.fwd(
        [-30] * 2, [40] * 2, [60] * 2, [7000, 21000]
    )  # along xi; its end: 20 km
    model = vectors(sample_runs(path, lat, lon, "model"))[0]
    np.testing.assert_allclose(model[0], 0.14 * np.exp(1j * np.pi / 6), 1e-4)
    assert np.isnan(model[1])


def test_a_grid_that_misses_the_region_is_an_error(tmp_path):
    path = write(tmp_path / "a.grib", grib("10u", 1, grid=REGULAR) + grib("10v", 1, grid=REGULAR))
    with pytest.raises(InputError, match=r"a.grib: covers 38.00 to 42.00 N.*misses the region"):
        sample_runs(path, [42.2], [-30], "wind")
