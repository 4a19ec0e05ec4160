from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from samples import GRID, SITES, TIME, WGS84, lluv, radial_columns, vectors
from scipy.io import loadmat

from currentcast import read
from currentcast.formats.lluv.parsing import parse_radials
from currentcast.radar.combine import combine
from currentcast.radar.grid import lattice
from currentcast.radar.limits import QC
from currentcast.radar.radials import Radials
from currentcast.radar.totals_qc import check_totals
from currentcast.simulation.sea import simulate

LAT, LON = np.transpose(GRID)


def radials(site, flow=0.2 + 0.1j, **header):
    return parse_radials(lluv(radial_columns(site, flow), site, **header).encode())


def combined(files, **qc):
    return combine(files, LAT, LON, radius_km=4, qc=QC(**qc))


def test_each_cell_equals_a_plain_least_squares_fit():
    rng = np.random.default_rng(0)
    files = [replace(radials(site), velocity=rng.normal(0, 0.3, 104)) for site in SITES]
    totals = combined(files).isel(time=0)
    lat, lon, speed, heading = (
        np.concatenate([getattr(file, name) for file in files])
        for name in ("lat", "lon", "velocity", "heading")
    )
    for cell, (cell_lat, cell_lon) in enumerate(GRID):
        near = WGS84.inv(lon, lat, 0 * lon + cell_lon, 0 * lat + cell_lat)[2] <= 4000
        angle = np.radians(heading[near].astype(float))
        design = np.column_stack([np.sin(angle), np.cos(angle)])
        fit, (squares,), *_ = np.linalg.lstsq(design, speed[near])
        dilution = np.diag(np.linalg.inv(design.T @ design))
        errors = np.sqrt(dilution * squares / (near.sum() - 2))
        found = [
            totals[name][cell] for name in ("u", "v", "u_error", "v_error", "gdop", "n_radials")
        ]
        np.testing.assert_allclose(
            found, [*fit, *errors, np.sqrt(dilution.sum()), near.sum()], atol=1e-5
        )


def test_one_site_makes_no_total_however_many_files_it_has():
    files = [radials("WEST"), radials("WEST", PatternType="Ideal")]
    assert combined([*files, radials("WEST", time="2024-03-01 00:15")])["u"].isnull().all()


def test_the_other_pattern_serves_only_where_the_preferred_one_has_nothing():
    ideal, other = radials("WEST", -1, PatternType="Ideal"), radials("SOUT", -1)
    failed = replace(radials("WEST"), flags=np.full((1, 104), 4, np.int8))
    np.testing.assert_allclose(vectors(combined([failed, ideal, other])), -1, atol=1e-5)
    preferred = combined([radials("WEST"), ideal, other], pattern="ideal")
    np.testing.assert_allclose(vectors(preferred), -1, atol=1e-5)


def test_files_within_an_hour_are_averaged_and_weigh_as_one():
    halves = [
        radials("WEST", flow, time=TIME + pd.Timedelta(minutes=minutes))
        for minutes, flow in ((-30, 0.1), (0, 0.3 + 0.2j))
    ]
    found, expected = (combined([*own, radials("SOUT")]) for own in (halves, [radials("WEST")]))
    names = ["u", "v", "gdop", "n_radials"]
    xr.testing.assert_allclose(found[names], expected[names], atol=1e-5)


@pytest.mark.parametrize("hour", ["0000", "0100"])
def test_the_totals_of_hfr_progs(data, hour):
    path = data / f"networks/maracoos-hfrprogs-mat/tuv_MARA_2019_01_01_{hour}.mat"
    saved, files = loadmat(path, simplify_cells=True), []
    for site in saved["RTUV"]:
        if (kept := np.isfinite(site["RadComp"])).any():
            (lon, lat), (reach, bearing, heading) = (
                site["LonLat"][kept].T,
                site["RangeBearHead"][kept].T,
            )
            files.append(
                Radials(
                    site=site["SiteName"],
                    time=np.datetime64("2019-01-01", "ns"),
                    site_lat=0,
                    site_lon=0,
                    lat=lat,
                    lon=lon,
                    velocity=site["RadComp"][kept] / 100,
                    heading=90 - heading,
                    bearing=90 - bearing,
                    range_km=reach,
                    vector_flag=np.zeros(kept.sum(), np.int32),
                )
            )
    reference = saved["TUVuwls"]
    lon, lat = reference["LonLat"].T
    expected = (reference["U"] + 1j * reference["V"]) / 100
    found = vectors(combine(files, lat, lon, radius_km=10, qc=QC()))[0]
    solved = np.isfinite(expected)
    agreeing = (np.abs(found - expected)[solved] <= 0.001).mean()
    print(f"{agreeing:.2%} of {solved.sum()} vectors within 0.1 cm/s")
    assert solved.sum() > 4700 and agreeing >= 0.99


def test_a_lattice_covers_the_sea_that_two_sites_reach_and_a_new_site_moves_no_point():
    sites = {"A": (40, 179.9, 30), "B": (40, -179.9, 30)}
    lat, lon = lattice(sites, 3, lambda lat, lon: lat > 40.1)
    for site_lat, site_lon, reach in sites.values():
        assert WGS84.inv(lon, lat, 0 * lon + site_lon, 0 * lat + site_lat)[2].max() < reach * 1001
    assert lat.max() <= 40.1 and lon.min() < 0 < lon.max() and 130 < lat.size < 180
    more = lattice(sites | {"C": (39.8, 180, 30)}, 3, lambda lat, lon: lat > 40.1)
    assert set(zip(lat, lon, strict=True)) < set(zip(*more, strict=True))


def totals(flow, **measures):
    """Hourly totals on a 5 x 5 grid of 3 km."""
    flow = np.broadcast_to(flow, (len(flow), 25))
    rows, columns = np.divmod(np.arange(25), 5)
    fields = {"u": flow.real, "v": flow.imag} | measures
    return xr.Dataset(
        {name: (("time", "cell"), np.resize(one, flow.shape)) for name, one in fields.items()},
        {"lat": ("cell", 40 + 0.027 * rows), "lon": ("cell", 0.035 * columns)},
    )


def flags(test, dataset, **limits):
    return check_totals(dataset, QC(totals=limits))["flags"].sel(test=test).values


@pytest.mark.parametrize(
    ("test", "measure", "values", "expected"),
    [
        ("gdop", "gdop", [2, 2.1, np.nan], [1, 4, 2]),
        ("density", "n_radials", [3, 2, np.nan], [1, 4, 2]),
        ("density", "n_sites", [2, 1, np.nan], [1, 4, 2]),
        ("uncertainty", "v_error", [0.5, 0.6, np.nan], [1, 4, 2]),
        ("provider", "provider_flag", [3, 4, 2], [3, 4, 2]),
        ("speed", "u", [2.5, -3.5, np.nan], [3, 4, 9]),
    ],
)
def test_limits_of_single_vectors(test, measure, values, expected):
    assert flags(test, totals([[0.1]], **{measure: values}))[0, :3].tolist() == expected


def test_the_spatial_median_fails_a_spike_but_not_a_front():
    cells = np.arange(25)
    found = flags("spatial_median", totals(np.array([0.5j * (cells == 12), 1.0 * (cells >= 10)])))
    assert np.argwhere(found == 4).tolist() == [[0, 12]]


def test_a_spike_at_a_mooring_fails_alone_and_the_first_hour_is_not_evaluated():
    flow = 0.2 * np.cos(np.arange(48) / 2) + 1.2j * (np.arange(48) == 30)
    found = flags("spike", totals(flow[:, None]).isel(cell=[0]))[:, 0]
    assert np.flatnonzero(found == 4).tolist() == [30] and found[0] == found[31] == 2


@pytest.fixture(scope="module")
def spiked():
    measured, rng = simulate(seed=1, days=6).totals.copy(deep=True), np.random.default_rng(0)
    spikes = (rng.random(measured["u"].shape) < 0.005) & measured["u"].notnull().values
    jumps = rng.uniform(0.6, 1.8, spikes.sum()) * np.exp(2j * np.pi * rng.random(spikes.sum()))
    measured["u"].values[spikes] += jumps.real
    measured["v"].values[spikes] += jumps.imag
    return measured, spikes


def test_the_defaults_catch_simulated_spikes_and_change_no_value(spiked):
    measured, spikes = spiked
    checked = check_totals(measured, QC())
    flag = checked["flag"].values
    assert spikes.sum() > 300
    assert (flag[spikes] == 4).mean() >= 0.95 and (flag[~spikes & (flag != 9)] == 4).mean() <= 0.01
    xr.testing.assert_identical(checked["u"], measured["u"])


def test_a_flag_depends_only_on_its_hour_and_the_day_before(spiked):
    measured = spiked[0].isel(cell=slice(0, None, 9))
    whole = check_totals(measured, QC())["flags"].values
    for hour in range(24, 144, 3):
        part = check_totals(measured.isel(time=slice(hour - 24, hour + 1)), QC())
        np.testing.assert_array_equal(part["flags"][:, -1], whole[:, hour])


def test_the_speed_limit_is_learned_from_the_region():
    flow, error = np.full((30, 25), 0.5 + 0j), np.full((30, 25), 0.03)
    flow[::2, :2], error[27, 1] = np.nan, 0.2  # two cells at the edge, seen every other hour
    flow[25, 0], flow[27, 1], flow[29, 0] = 1.0, 1.0, 1.3
    edge = totals(flow, u_error=error)
    assert flags("speed", edge)[[25, 27, 29], [0, 1, 0]].tolist() == [3, 4, 4]
    assert flags("speed", edge, learned=False)[[25, 27, 29], [0, 1, 0]].tolist() == [1, 1, 1]
    faster = totals(np.where(flow == 0.5, 0.8, flow), u_error=error)
    assert flags("speed", faster)[[25, 27, 29], [0, 1, 0]].tolist() == [1, 1, 1]


def test_the_learned_limit_spares_a_gale_and_a_strait():
    gale, strait = np.full((2, 60, 25), 0.2 + 0j)
    gale[40:] = 1.6
    strait[:, 12] = 1.9 * np.sin(2 * np.pi * np.arange(60) / 12.42)
    assert not (flags("speed", totals(gale)) > 1).any()
    assert not (flags("speed", totals(strait, u_error=0.03)) == 4).any()


def test_a_real_tidal_stream_is_kept(data):
    series = read(data / "series/dongji/currents.csv")
    series = series.reindex(time=pd.date_range(*series["time"].values[[0, -1]], freq="h"))
    failed, speed = check_totals(series, QC())["flag"].values == 4, np.abs(vectors(series))
    assert np.nanmax(speed) > 1.5 and not failed[speed > 1.2].any()
    assert failed.sum() <= 0.001 * np.isfinite(speed).sum()
