"""Each choice that the resolver makes, on the layouts that real providers write."""

import time
import zipfile

import netCDF4
import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr
from samples import TIME, grib, gridded, hours, lluv, radial_columns, roms, vectors, write

from currentcast import read
from currentcast.core.errors import InputError
from currentcast.formats.inspection import describe
from currentcast.formats.options import ReadOptions
from currentcast.formats.reading import read_grid, read_totals, sample_runs
from currentcast.formats.survey.draft import draft_region

DOWN = {"units": "m", "positive": "down", "standard_name": "depth"}
LAMBERT = "+proj=lcc +lat_0=45 +lat_1=45 +lat_2=45 +lon_0=10 +R=6371229"


@pytest.fixture
def through(tmp_path):
    """Write a file and read it."""
    return lambda content, **options: read(write(tmp_path / "f", content), ReadOptions(**options))


def mooring(u, dims=("time", "bin"), **others):
    """Eastward currents at one place."""
    u = np.asarray(u, float)
    variables = {"u": (dims, u), "v": (dims, 0 * u), "lat": 45.0, "lon": 13.0}
    return xr.Dataset(variables | {"time": hours(len(u))} | others)


def rows(header, *lines):
    return "\n".join([header, *(f"2024-03-13T{line}" for line in lines), ""])


def test_an_upward_profiler_follows_the_tide_and_skips_bins_in_the_air(through):
    heights = ("bin", [2.0, 20, 26, 29], {"units": "m", "long_name": "height above sensor"})
    adcp = mooring([[0.1, 0.2, 0.3, 0.4]] * 2, range=heights, depth=("time", [30.0, 28], DOWN))
    np.testing.assert_allclose(through(adcp)["u"][:, 0], [0.4, 0.3])
    with pytest.raises(
        InputError, match=r"which of the 4 values of 'bin' \(2, 20, 26, 29\).*level"
    ):
        through(adcp.drop_vars("depth"))
    np.testing.assert_allclose(through(adcp.drop_vars("depth"), level=20)["u"], 0.2)


def test_a_gap_or_a_failure_is_filled_from_within_20_m_and_keeps_its_own_flag(through):
    u = [[0.1, 0.2, 0.3], [np.nan, 0.2, 0.3], [np.nan, np.nan, 0.3], [0.1, 0.2, 0.3], [0.1] * 3]
    flags = (("time", "bin"), [[1, 4, 1], [9, 1, 1], [9, 9, 1], [4, 1, 1], [4, 4, 1]])
    found = through(mooring(u, depth=("bin", [2.0, 10, 400], DOWN), u_qc=flags))
    np.testing.assert_allclose(found["u"][:, 0], [0.1, 0.2, np.nan, 0.2, 0.1])
    assert found["provider_flag"][:, 0].values.tolist() == [1, 1, 9, 1, 4]


@pytest.mark.parametrize("name", ["depth", "lev"])
def test_a_level_that_was_cut_out_keeps_its_depth(through, name):
    dataset = gridded(("uo", "vo"), 0.1)
    assert through(dataset.assign_coords({name: ((), 0.5, DOWN)})).sizes["cell"] == 9
    with pytest.raises(InputError, match=r"no surface level.*500 m"):
        through(dataset.assign_coords({name: ((), 500.0, DOWN)}))


def test_the_sea_floor_is_no_level(through):
    floor = ((), 80.0, {"standard_name": "sea_floor_depth_below_sea_surface", "positive": "down"})
    np.testing.assert_allclose(
        through(mooring([0.1, 0.2], "time", depth=floor))["u"], [[0.1], [0.2]]
    )


def test_a_dry_top_layer_of_a_mesh_gives_way(through):
    u = np.tile([0.1, 0.2, 0.3], (1, 200, 1))
    u[:, :50, 2] = np.nan
    places = {name: ("face", np.linspace(40, 41, 200)) for name in ("lat", "lon")}
    layers = ("layer", [-5.0, -1, 1], {"units": "m", "positive": "up"})
    found = through(mooring(u, ("time", "face", "layer"), z=layers, **places))
    np.testing.assert_allclose(found["u"][0], [0.2] * 50 + [0.3] * 150)


def test_bins_need_a_level_and_unlabelled_rows_are_refused(through):
    lines = [f"0{hour}:00,{n},0.{n},0" for hour in (0, 1) for n in (1, 2, 3)]
    with pytest.raises(InputError, match=r"which bin \(1, 2, 3\).*set level"):
        through(rows("time,bin,u,v", *lines), position=(45, 13))
    found = through(rows("time,bin,u,v", *lines), position=(45, 13), level=3)
    np.testing.assert_allclose(found["u"], 0.3)
    with pytest.raises(InputError, match="several different values for one place"):
        through(rows("time,sensor,u,v", *lines), position=(45, 13))


def test_ndbc_profiles_and_continuous_winds(through):
    text = "#YY  MM DD hh mm DEP01 DIR01 SPD01 DEP02 DIR02 SPD02\n"
    text += "2024 03 13 01 00 2 90 99\n2024 03 13 00 00 2 MM MM 10 180 10\n"
    found = vectors(through(text, position=(32, -79)))
    np.testing.assert_allclose(found, [[-0.1j], [0.99]], atol=1e-6)
    wind = through("YYYY MM DD hh mm DIR SPD GDR\n2003 04 01 00 00 270 6.0 999\n")
    np.testing.assert_allclose(vectors(wind), 6, atol=1e-6)


@pytest.mark.parametrize("link", ["sample_dimension", "instance_dimension"])
def test_ragged_stations_stay_apart(through, link):
    dataset = mooring([0.1, 0.2, 0.3], "obs", lat=("s", [45.0, 44]), lon=("s", [13.0, 14]))
    dataset["time"] = ("obs", [0, 1, 0], hours(1)[2])
    counts, index = ("s", [2, 1], {link: "obs"}), ("obs", [0, 0, 1], {link: "s"})
    found = through(dataset.assign(link=counts if link == "sample_dimension" else index))
    np.testing.assert_allclose(found["u"], [[0.1, 0.3], [0.2, np.nan]])
    assert found["lat"].values.tolist() == [45, 44]


@pytest.mark.parametrize("degrees", [0.002, 0.03])
def test_swinging_moorings_are_one_point_each_and_a_lost_fix_is_none(through, degrees):
    swing = np.random.default_rng(0).uniform(-degrees, degrees, (30, 2))
    lat, lon = swing + np.array([45, 44]), swing + 13
    lat[3, 0] = lon[3, 0] = 0
    dims = ("time", "station")
    found = through(mooring([[0.1, 0.2]] * 30, dims, lat=(dims, lat), lon=(dims, lon)))
    np.testing.assert_allclose(found["lat"], [45, 44], atol=degrees)
    np.testing.assert_allclose(found["u"], [[0.1, 0.2]] * 30)


def test_a_drifter_keeps_its_positions(through):
    found = through(mooring([0.1] * 9, "time", lat=("time", 45 + 0.1 * np.arange(9))))
    np.testing.assert_allclose(found["lat"], 45 + 0.1 * np.arange(9))


def test_in_situ_files_with_positions_on_axes_of_their_own(through):
    dims, nan = ("TIME", "DEPTH"), np.nan
    dataset = xr.Dataset(
        {
            "HCSP": (dims, [[nan, 0.3]] * 2),
            "HCDT": (dims, [[nan, 90.0]] * 2),
            "WSPD": (dims, [[8.0, nan], [30, nan]]),
            "WSPD_QC": (dims, [[1, 9], [4, 9]]),
            "WDIR": (dims, [[270.0, nan]] * 2),
            "DEPH": (dims, [[-3.0, 3]] * 2, DOWN),
        },
        {"TIME": ("TIME", *hours(2)[1:]), "LATITUDE": [36.5, 36.501], "LONGITUDE": [-2.3, -2.3]},
    )
    np.testing.assert_allclose(vectors(through(dataset)), [[0.3]] * 2, atol=1e-6)
    wind = through(dataset.drop_vars(["HCSP", "HCDT"]))
    np.testing.assert_allclose(wind["u"], [[8], [nan]])


def test_metres_named_lat_and_lon(through):
    dataset = gridded("uv", 0.1, lat=(0, 3000), lon=(0, 3000), grid_mapping="crs")
    dataset["crs"] = ((), 0, {"proj4": LAMBERT})
    found = through(dataset)
    np.testing.assert_allclose([found["lat"][0], found["lon"][0]], [45, 10])


def test_components_on_a_turned_grid_that_do_not_say_their_frame(through):
    grid = roms(0, 0)
    dims, ones = ("time", "y", "x"), np.ones((1, 7, 9))
    places = {name: (dims[1:], grid[f"{name}_rho"].values) for name in ("lat", "lon")}
    dataset = xr.Dataset({"u10": (dims, ones), "v10": (dims, 0 * ones), "time": hours(1)} | places)
    with pytest.raises(InputError, match=r"turned by up to 30 degrees.*set components"):
        through(dataset)
    np.testing.assert_allclose(vectors(through(dataset, components="earth")), 1)
    turned = np.exp(1j * np.pi / 6)
    np.testing.assert_allclose(vectors(through(dataset, components="grid")), turned, atol=5e-3)
    nemo = dataset.rename(u10="vozocrtx", v10="vomecrty")
    nemo["vozocrtx"] = nemo["vozocrtx"].expand_dims(depthu=[0.5], axis=1)
    nemo["vomecrty"] = nemo["vomecrty"].expand_dims(depthv=[0.5], axis=1)
    np.testing.assert_allclose(vectors(through(nemo, components="earth")), turned, atol=5e-3)


def test_a_point_cut_from_a_projected_grid_is_turned_by_the_projection(through):
    dataset = mooring([5.0], "time", lon=40.0, crs=((), 0, pyproj.CRS(LAMBERT).to_cf()))
    found = through(dataset.rename(u="x_wind_10m", v="y_wind_10m"))
    turn = np.exp(-1j * np.sin(np.radians(45)) * np.radians(30))
    np.testing.assert_allclose(vectors(found), 5 * turn, atol=1e-3)


def test_roms_stations_are_turned_by_their_angle(through):
    dims, u = ("ocean_time", "station", "s_rho"), np.tile([0.1, 0.5, 1], (1, 2, 1))
    at = {"lat_rho": [37, 38], "lon_rho": [-76, -75], "angle": [0, np.pi / 2]}
    dataset = xr.Dataset(
        {"u": (dims, u), "v": (dims, 0 * u)} | {name: ("station", x) for name, x in at.items()},
        {"ocean_time": ("ocean_time", *hours(1)[1:]), "s_rho": [-0.83, -0.5, -0.17]},
    )
    np.testing.assert_allclose(vectors(through(dataset)), [[1, 1j]], atol=1e-6)


def test_the_total_current_is_taken_and_a_part_or_a_spread_is_not(through):
    tide = gridded(("ut", "vt"), 0.8, standard_name="surface_sea_water_x_velocity_due_to_tide")
    parts = xr.merge([gridded(("uo", "vo"), 0.1), gridded(("utotal", "vtotal"), 0.9), tide])
    np.testing.assert_allclose(vectors(through(parts)), 0.9)
    with pytest.raises(InputError, match="u is one part of the current"):
        through(tide.rename(ut="u", vt="v"))
    with pytest.raises(InputError, match=r"u10 is no velocity \(spread\)"):
        through(gridded(("u10", "v10"), 1, long_name="10 m wind, ensemble spread"))


def test_equal_candidates_are_named_and_wind_aloft_is_passed_over(through):
    def pair(east, north, flow, quantity):
        dataset = gridded((east, north), flow)
        dataset[east].attrs["standard_name"] = f"eastward_{quantity}"
        dataset[north].attrs["standard_name"] = f"northward_{quantity}"
        return dataset

    both = xr.merge(
        [pair(*names, "sea_water_velocity") for names in (("a", "b", 1), ("c", "d", 2))]
    )
    with pytest.raises(InputError, match="each of a, c could be the current; set variables"):
        through(both)
    np.testing.assert_allclose(vectors(through(both, variables=("c", "d"))), 2)
    aloft = pair("u100", "v100", 9, "wind")
    np.testing.assert_allclose(vectors(through(xr.merge([aloft, pair("a", "b", 5, "wind")]))), 5)
    with pytest.raises(InputError, match="u100 is 100 m up"):
        through(aloft)


def test_a_wave_model_is_not_read_as_totals(through, tmp_path):
    dataset = gridded("uv", np.nan).assign(hs=gridded("uv", 1.25, units="m")["u"])
    assert through(dataset).attrs["kind"] == "waves"
    with pytest.raises(InputError, match="holds waves, not currents"):
        read_totals(tmp_path / "f")


@pytest.mark.parametrize("origin", ["01 12", "01T12Z", "01  12:00:00", "01 14:00 UTC+2"])
@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_the_hour_of_an_origin_counts_and_a_temperature_is_no_time(through, origin, calendar):
    dataset = gridded("uv", 0.1, count=1)
    dataset["t"] = dataset["u"].assign_attrs(units="K")
    dataset["time"].attrs = {"units": f"hours since 2024-03-{origin}", "calendar": calendar}
    assert through(dataset)["time"].values[0] == TIME + pd.Timedelta("12h")


def test_the_zone_and_the_position_above_a_header(through):
    place = "latitude,longitude,utc_offset_seconds,timezone\n45.25,13.5,7200,Europe/Zagreb\n\n"
    header = "time,wind_speed_80m (km/h),wind_speed_10m (km/h),wind_direction_10m (°)"
    wind = through(place + rows(header, "02:00,72,36,270"))
    assert (wind["time"].dt.hour, wind["lat"], wind["lon"]) == (0, 45.25, 13.5)
    np.testing.assert_allclose(vectors(wind), 10, atol=1e-5)
    with pytest.raises(InputError, match="times are in 'EST'; set time_zone"):
        through("# Time zone: EST\n" + rows("time,lat,lon,u,v", "02:00,45,13,0.1,0"))


@pytest.mark.parametrize(
    ("gap", "attrs"),
    [
        (-32767, {}),
        (-4000, {"valid_range": np.int16([-3000, 3000])}),
        (4000, {"valid_min": -3.0, "valid_max": 3.0}),
        (4000, {"valid_range": [-3000.0, 3000.0]}),
        (4000, {"valid_range": np.int16([-3, 3])}),
    ],
)
def test_values_outside_the_valid_range_are_gaps(through, gap, attrs):
    dataset = gridded("uv", 0, lat=[40], count=1)
    for name in "uv":
        packed = np.int16([[[200, gap, -3000]]])
        dataset[name] = (dataset[name].dims, packed, attrs | {"scale_factor": 0.001})
    np.testing.assert_allclose(through(dataset)["u"], [[0.2, -3]])


@pytest.mark.parametrize(("ending", "flags"), [("qc_agg", [1, 3, 4]), ("QC", [1, 4, 4])])
def test_each_column_may_have_a_flag_of_its_own(through, ending, flags):
    lines = [f"0{n}:00,45,13,0.1,1,0.1,{flag}" for n, flag in enumerate((1, 3, 4))]
    found = through(rows(f"time,lat,lon,EWCT,EWCT_{ending},NSCT,NSCT_{ending}", *lines))
    assert found["provider_flag"][:, 0].values.tolist() == flags


def test_ancillary_bit_masks_and_vector_flags(through):
    dataset = mooring([0.1] * 3, "time")
    masks = {"flag_masks": [1, 2], "flag_meanings": "near_coast beam_failed"}
    dataset["status"], dataset["u"].attrs["ancillary_variables"] = (
        ("time", [0, 1, 3], masks),
        "status",
    )
    assert through(dataset)["provider_flag"][:, 0].values.tolist() == [1, 1, 4]
    columns = {code: column[:4] for code, column in radial_columns().items()}
    columns["VFLG"] = np.array([0, 512, 4096, 2])
    totals = through(lluv(columns, FileType="LLUV tots", TableType="LLUV TOT4"))
    assert totals["provider_flag"].values.tolist() == [[1, 4, 4, 1]]


def projected(kind, **keys):
    grid = {"gridType": kind, "Nx": 5, "Ny": 5, "DxInMetres": 30000, "DyInMetres": 30000}
    grid |= {"latitudeOfFirstGridPointInDegrees": 50, "longitudeOfFirstGridPointInDegrees": 40}
    if kind == "lambert":
        grid |= dict.fromkeys(("LaDInDegrees", "Latin1InDegrees", "Latin2InDegrees"), 45)
        grid["LoVInDegrees"] = 10
    else:
        grid |= {"LaDInDegrees": 60, "orientationOfTheGridInDegrees": 10}
    return grid | {"resolutionAndComponentFlags": 56, "jScansPositively": 1} | keys


@pytest.mark.parametrize(("kind", "cone"), [("lambert", 0.5**0.5), ("polar_stereographic", 1)])
def test_projected_grib_gives_the_same_wind_in_every_scanning_order(through, kind, cone):
    def wind(values, **keys):
        grid = projected(kind, **keys)
        found = through(grib("10u", values, grid=grid) + grib("10v", 1, grid=grid))
        return np.stack([found["lat"], found["lon"], vectors(found)[0]]).reshape(3, 5, 5)

    values = np.arange(25.0).reshape(5, 5)
    usual = lat, lon, flow = wind(values)
    turn = np.exp(-1j * cone * np.radians(lon.real - 10))
    np.testing.assert_allclose(flow, (values + 1j) * turn, atol=0.01)
    corner = {"jScansPositively": 0, "iScansNegatively": 1}
    corner["latitudeOfFirstGridPointInDegrees"] = lat[-1, -1].real
    corner["longitudeOfFirstGridPointInDegrees"] = lon[-1, -1].real
    np.testing.assert_allclose(wind(values[::-1, ::-1], **corner), usual[:, ::-1, ::-1], atol=1e-3)
    values[1::2] = values[1::2, ::-1]
    np.testing.assert_allclose(wind(values, alternativeRowScanning=1), usual, atol=1e-3)


def test_grib_members_spreads_and_directions(through):
    def member(name, value, number):
        return grib(name, value, productDefinitionTemplateNumber=1, perturbationNumber=number)

    mixed = member("10u", 1, 0) + member("10u", 9, 2) + member("10v", 9, 2) + member("10v", 1, 0)
    np.testing.assert_allclose(vectors(through(mixed)), 1 + 1j)
    spread = {"productDefinitionTemplateNumber": 2, "derivedForecast": 2}
    with pytest.raises(InputError, match="u10 is the spread"):
        through(grib("10u", 1, **spread) + grib("10v", 1, **spread))
    polar = through(grib("10wdir", 270) + grib("10si", 6))
    np.testing.assert_allclose(vectors(polar), 6, atol=1e-5)


def test_the_member_of_a_zip_archive_that_holds_the_wind(tmp_path):
    def packed(**members):
        with zipfile.ZipFile(tmp_path / "era5.nc", "w") as archive:
            for name, dataset in members.items():
                archive.write(write(tmp_path / name, dataset), name)
        return tmp_path / "era5.nc"

    wind = gridded(("u10", "v10"), 5)
    both = packed(accum=gridded(("tp", "ssr"), 1), instant=wind)
    np.testing.assert_allclose(vectors(sample_runs(both, [40], [-30], "wind")), 5)
    with pytest.raises(InputError, match="wind in each of may, june; unpack it"):
        read(packed(may=wind, june=wind))


@pytest.mark.parametrize(("version", "root"), [(2, ".zgroup"), (3, "zarr.json")])
def test_zarr_is_read_by_its_folder_or_its_root_file(tmp_path, version, root):
    gridded("uv", 0.2).to_zarr(store := tmp_path / "a.zarr", zarr_format=version)
    for path in (store, store / root):
        np.testing.assert_allclose(vectors(read(path)), 0.2)
    assert f'totals = ["a.zarr/{root}"]' in draft_region(tmp_path, [store])


def test_a_seasonde_grid_without_its_disabled_points(tmp_path):
    header = "NET ! name\n" + "0 0 ! a setting\n" * 25 + "3 ! points\n"
    points = [f"{n}.0 0.0 {flag} -30.{n} 40.0 ! {n} 0\n" for n, flag in enumerate((0, 1, 2))]
    grid = read_grid(write(tmp_path / "a.grid", header + "".join(points)))
    np.testing.assert_allclose(grid, [[40, 40], [-30, -30.2]])
    with pytest.raises(InputError, match="2 of the 3 points"):
        read_grid(write(tmp_path / "a.grid", header + "".join(points[:2])))


def test_inspect_gives_its_grounds(tmp_path):
    text = rows("time (UTC+1),lat,lon,depth,u (cm/s),v (cm/s),u_qc,salt", "01:00,45,13,2,30,0,1,35")
    grounds = describe(write(tmp_path / "a.csv", text + "2024-03-13T01:00,45,13,90,5,0,1,35\n"))
    assert grounds["grounds"] == {
        "variables": "u (cm/s), v (cm/s)",
        "units": "cm/s",
        "level": "depth: 2 m below the surface",
        "rotation": "none: nothing says that the components follow a grid",
        "time": "time (UTC+1), UTC+01:00",
        "position": "lat, lon",
        "flags": "u_qc",
        "left_out": ["the columns salt", "values deeper than 20 m"],
    }


def test_what_would_outgrow_the_memory_is_refused_at_once(tmp_path):
    with netCDF4.Dataset(tmp_path / "empty.nc", "w") as file:
        for name in ("time", "lat", "lon"):
            file.createVariable(name, "f8", file.createDimension(name, 100_000))
        for name in "uv":
            file.createVariable(name, "f4", ("time", "lat", "lon"), zlib=True)
    steps = np.arange(20_000)
    track = {"time": TIME + pd.to_timedelta(steps, "min"), "lat": steps / 1000, "lon": 9, "u": 0.1}
    pd.DataFrame(track | {"v": 0}).to_csv(tmp_path / "track.csv", index=False)
    for name, cause in (("empty.nc", "nearly all are empty"), ("track.csv", "position changes")):
        start = time.process_time()
        with pytest.raises(InputError, match=cause):
            describe(tmp_path / name)
        assert time.process_time() - start < 2
