from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from currentcast.analysis import mapping
from currentcast.analysis.boxes import gather
from currentcast.analysis.covariance import usual_covariance
from currentcast.analysis.learning import learn
from currentcast.analysis.mapping import map_radials
from currentcast.analysis.totals import Denoiser
from currentcast.forecast.hours import to_hours, to_times, vectors
from currentcast.formats.reading import read_radials
from currentcast.gapfill.gaussian import positions_km
from currentcast.radar.combine import combine, usable_radials
from currentcast.radar.geometry import KM_PER_DEGREE, azimuths
from currentcast.radar.limits import QC
from currentcast.radar.radial_qc import check_radials
from currentcast.radar.radials import Radials
from currentcast.simulation.sea import simulate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
HOURS = np.arange(25)
SITES = {"WEST": -20, "MIDL": 0, "EAST": 20}  # km east of the origin; they look north
CELLS = (np.arange(-15, 16, 5) + 1j * np.arange(10, 31, 5)[:, None]).ravel()  # km, x + iy


@pytest.fixture(autouse=True)
def _one_thread():
    """As in the product's own processes; more threads only slow such small solves down."""
    with threadpool_limits(1):
        yield


def degrees(places, east=0):
    return places.imag / KM_PER_DEGREE, (places.real / KM_PER_DEGREE + east + 180) % 360 - 180


def radials_of(flow, sites=SITES, noise=0.02, seed=0, east=0):
    """Hourly files of a `flow(places, hour)` on the equator; `noise` may differ by site."""
    rng, files = np.random.default_rng(seed), []
    rays = 1j * np.exp(-1j * np.radians(np.arange(-85, 86, 5)))
    for site in sites:
        places = SITES[site] + np.outer(np.arange(2, 50, 2), rays).ravel()
        lat, lon = degrees(places, east)
        site_lat, site_lon = degrees(complex(SITES[site]), east)
        bearing, heading, range_km = azimuths(site_lat, site_lon, lat, lon)
        toward = 1j * np.exp(-1j * np.radians(heading))
        for hour in HOURS:
            velocity = (flow(places, hour) * toward.conj()).real
            velocity += rng.normal(0, noise[site] if isinstance(noise, dict) else noise, len(lat))
            place = {"site_lat": site_lat, "site_lon": site_lon, "lat": lat, "lon": lon}
            polar = {"bearing": bearing, "heading": heading, "range_km": range_km}
            files.append(
                Radials(
                    site=site,
                    time=to_times(hour)[()],
                    velocity=velocity,
                    vector_flag=np.zeros(len(lat), np.int32),
                    **place,
                    **polar,
                )
            )
    return files


def boxed(files, hours=HOURS):
    return gather(usable_radials(files, QC()), hours)


def analysed(files, cells=CELLS, east=0):
    boxes = boxed(files)
    return map_radials(boxes, *degrees(cells, east), HOURS, learn(boxes))


def rms(values):
    return float(np.sqrt(np.mean(np.abs(values) ** 2)))


def eddy(places, _hour):
    """Free of divergence, and 0.3 m/s at its fastest."""
    out = (places - 20j) / 12
    return 0.5j * out * np.exp(-0.5 * np.abs(out) ** 2)


def test_a_box_holds_the_median_of_its_radials():
    [file] = radials_of(eddy, ["MIDL"])[:1]
    values = np.array([0.3, -0.1, 2.5, 0.2, np.nan])
    columns = ("lat", "lon", "bearing", "heading", "range_km")
    same = {name: getattr(file, name)[[400] * 5] for name in columns}
    boxes = boxed([replace(file, velocity=values, **same)])
    assert boxes.velocity[0, 0] == pytest.approx(0.25)
    assert boxes.count.sum() == 4


@pytest.mark.parametrize("east", [0, 180])
def test_an_eddy_is_recovered_also_across_the_date_line(east):
    found, _ = analysed(radials_of(eddy, east=east), east=east)
    assert rms(found - eddy(CELLS, 0)) < 0.1 * rms(eddy(CELLS, 0))


@pytest.mark.parametrize("seed", range(3))
def test_a_tide_keeps_its_size_and_phase_though_other_hours_are_used(seed):
    rng = np.random.default_rng(seed)
    mean, axis = rng.uniform(0.05, 0.2) * 1j, rng.uniform(0.3, 2) * np.exp(6.3j * rng.random())

    def tide(_places, hour):
        return mean + axis * np.sin(2 * np.pi * hour / 12.42)

    found, _ = analysed(radials_of(tide, ["WEST", "EAST"], seed=seed))
    assert rms(found - tide(CELLS, HOURS[:, None])) < 0.05 * abs(axis)


def test_one_site_alone_gives_a_map_with_a_larger_error():
    flow = 0.2 - 0.1j
    alone, unsure = analysed(radials_of(lambda *_: flow, ["MIDL"]))
    _, sure = analysed(radials_of(lambda *_: flow))
    assert rms(alone - flow) < 0.25 * abs(flow)
    assert (unsure > 2 * sure).all()


def test_a_noisy_site_counts_for_less_than_in_least_squares():
    files = radials_of(eddy, noise={"WEST": 0.02, "MIDL": 0.5, "EAST": 0.02})
    totals = combine(files, *degrees(CELLS), radius_km=4, qc=QC())
    miss = rms(analysed(files)[0] - eddy(CELLS, 0))
    assert miss < 0.5 * rms(vectors(totals, "time", "cell") - eddy(CELLS, 0))


def test_nothing_is_mapped_far_from_the_radials_in_space_or_time():
    files = [file for file in radials_of(eddy) if to_hours(file.time) <= 10]
    found, error = analysed(files, np.array([20j, 200j]))
    assert np.isfinite(found[:, 0]).tolist() == (HOURS <= 16).tolist()
    assert np.isnan(found[:, 1]).all() and np.array_equal(np.isnan(error), np.isnan(found))
    assert error[16, 0] > error[5, 0]


def test_a_large_network_is_mapped_in_patches_without_seams(monkeypatch):
    boxes = boxed(radials_of(eddy))
    job = boxes, *degrees(CELLS), HOURS[12:13], usual_covariance(boxes)
    whole = map_radials(*job)[0]
    monkeypatch.setattr(mapping, "MOST_BOXES", len(boxes) // 2)
    monkeypatch.setattr(mapping, "BOXES_A_PATCH", len(boxes) // 4)
    assert 0 < np.abs(map_radials(*job)[0] - whole).max() < 0.02


def test_on_the_simulated_sea_learning_helps_and_the_stated_error_is_the_true_one():
    sea = simulate(seed=5, days=3, cells=150)
    files, first = check_radials(sea.radials(), QC()), to_hours(sea.start)
    past, boxes = (
        boxed([f for f in files if to_hours(f.time) in hours], hours)
        for hours in (first + np.arange(48), first + np.arange(48, 72))
    )
    truth = vectors(sea.truth, "time", "cell")[48:]
    usual, (found, error) = (
        map_radials(boxes, sea.lat, sea.lon, np.arange(24), covariance)
        for covariance in (usual_covariance(boxes), learn(past))
    )
    assert rms(found - truth) < 0.97 * rms(usual[0] - truth)
    assert 0.6 < rms(error) / rms(found - truth) < 1.6


def test_a_real_site_is_foretold_by_the_others(data):
    names = sorted((data / "networks/catalan-6site-2026").glob("RDL*_01_17_*"))
    files = check_radials([read_radials(str(name)) for name in names], QC())
    hours = to_hours(files[0].hour) + np.arange(24)
    boxes = boxed([file for file in files if file.site != "PBCN"], hours)
    covariance, misses, values = learn(boxes), [], []
    for own in [file for file in files if file.site == "PBCN"][3::4]:
        hour = np.flatnonzero(hours == to_hours(own.hour))
        [found], _ = map_radials(boxes, own.lat, own.lon, hour, covariance)
        along = (found * (1j * np.exp(-1j * np.radians(own.heading))).conj()).real
        misses.extend((along - own.velocity)[own.flag == 1])
        values.extend(own.velocity[own.flag == 1])
    assert rms(misses) < 0.8 * rms(values)


@pytest.mark.parametrize("cells", [1, 25])
def test_totals_lose_their_noise_but_not_their_tide(cells):
    hours, rng = np.arange(240)[:, None], np.random.default_rng(cells)
    denoise = Denoiser(positions_km(*degrees(CELLS[:cells])))
    tide = np.tile(0.5 * np.exp(2j * np.pi * hours / 12.42), cells).astype(np.complex64)
    noise = 0.1 * rng.normal(size=(*tide.shape, 2)) @ [1, 1j]
    measured = np.zeros(tide.shape, np.float32)
    np.testing.assert_allclose(denoise(tide, measured)[0], tide, atol=1e-5)
    found, error = denoise((tide + noise).astype(np.complex64), measured)
    assert rms(found - tide) < 0.75 * rms(noise)
    assert rms(error) == pytest.approx(rms(found - tide), rel=0.35)
