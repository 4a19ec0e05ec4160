import numpy as np
import pandas as pd
import pytest
from samples import TIME, lluv, radial_columns

from currentcast.formats.lluv.parsing import Header, first_table, parse_radials
from currentcast.formats.reading import read_radials
from currentcast.radar.limits import QC
from currentcast.radar.radial_qc import check_radials
from currentcast.radar.radials import TESTS, from_dataset, to_dataset
from currentcast.simulation.sea import simulate

ROW = 52  # in the middle of a site's fan


def radials(hour=0, site="WEST", *, add_cm=0.0, turn=0, keep=slice(None), header=None, **columns):
    table = radial_columns(site, turn=turn)
    table["VELO"] += add_cm
    table |= {code: np.resize(values, 104) for code, values in columns.items()}
    table = {code: values[keep] for code, values in table.items()}
    text = lluv(table, site, TIME + pd.Timedelta(hours=hour), **header or {})
    return parse_radials(text.encode())


def flags(test, files, on_land=None, **limits):
    checked = check_radials(files, QC(radials=limits), on_land=on_land)
    return [file.flags[TESTS.index(test)] for file in checked]


def spike(cm):
    return cm * (np.arange(104) == ROW)


def test_speed():
    (found,) = flags("speed", [radials(VELO=[200, -201, 300, -301])])
    assert found[:4].tolist() == [1, 3, 3, 4]


def test_valid_location_tests_the_bit_and_not_the_sum():
    (found,) = flags("location", [radials(VFLG=[0, 2, 18, 128, 192, 1152, 512, 4096])])
    assert found[:8].tolist() == [1, 1, 1, 4, 4, 4, 4, 4]


def test_land_fails_only_beyond_its_margin():
    file = radials()
    (found,) = flags("location", [file], on_land=lambda lat, lon: lat > 40.05)
    np.testing.assert_array_equal(found == 4, file.lat > 40.05 + 1 / 111.195)
    assert 0 < (found == 4).sum() < (file.lat > 40.05).sum()


def test_the_count_leaves_out_invalid_rows():
    files = [radials(0), radials(1, VFLG=[0, 128]), radials(2, VFLG=[0, 128, 128, 128])]
    assert [set(found) for found in flags("count", files, count_fail=30)] == [{1}, {3}, {4}]


def test_syntax():
    files = [radials(0), radials(1, header={"TableRows": 3})]
    assert [set(found) for found in flags("syntax", files)] == [{1}, {4}]


def test_the_spatial_median_fails_a_spike_but_not_a_front_or_a_lone_radial():
    front = 90.0 * (np.arange(104) // 8 >= 6)
    files = [radials(0, add_cm=spike(40)), radials(1, add_cm=front), radials(2, keep=[0, ROW])]
    spiked, fronted, lone = flags("spatial_median", files)
    assert np.flatnonzero(spiked != 1).tolist() == [ROW] and spiked[ROW] == 4
    assert set(fronted) == {1} and set(lone) == {2}


def test_neighbours_are_found_across_north():
    file = radials(site="SOUT", keep=[40, 41, 48], VELO=100.0 * (np.arange(104) == 48))
    assert file.bearing.tolist() == [355, 355, 0]
    assert flags("spatial_median", [file])[0].tolist() == [1, 1, 4]


def test_hourly_jumps_of_40_and_60_against_limits_of_36_and_54():
    files = [radials(hour, add_cm=level) for hour, level in enumerate([0, 10, 50, 110])]
    found = flags("temporal_gradient", files, gradient_suspect=0.36, gradient_fail=0.54)
    assert [set(one) for one in found] == [{2}, {1}, {3}, {4}]


def test_a_value_without_a_neighbour_in_time_is_not_evaluated():
    files = [radials(0, keep=slice(1, None)), radials(1, add_cm=1), radials(3, add_cm=200)]
    first, second, after_gap = flags("temporal_gradient", files)
    assert set(first) == set(after_gap) == {2}
    assert second[0] == 2 and set(second[1:]) == {1}


def test_the_way_back_from_a_spike_does_not_fail():
    files = [radials(0), radials(1, add_cm=spike(170)), radials(2)]
    assert [found[ROW] for found in flags("temporal_gradient", files)] == [2, 4, 2]


def test_the_mean_bearing_is_circular():
    files = [radials(hour, "SOUT", turn=turn) for hour, turn in enumerate([0, -20, 35])]
    found = flags("mean_bearing", files, bearing_reference=359)
    assert [set(one) for one in found] == [{1}, {3}, {4}]
    assert set(flags("mean_bearing", files)[2]) == {2}


def test_stuck_values():
    files = [radials(hour, add_cm=level) for hour, level in enumerate([0, 0, 0, 0, 1])]
    assert [set(found) for found in flags("stuck", files)] == [{2}, {2}, {2}, {4}, {1}]


def test_the_signal_screen_judges_the_selected_solution():
    metrics = {"MA3S": [9, 3, 9, 9, 9], "MSEL": [1, 1, 2, 3, 3], "MSR1": 9, "MSW1": 20}
    metrics |= {"MDR1": 2, "MDW1": 20, "MDR2": 9, "MDW2": np.resize([20, 20, 20, 80, 20], 104)}
    screened, plain = flags("signal", [radials(0, **metrics), radials(1)])
    assert screened[:5].tolist() == [1, 4, 4, 4, 1] and set(plain) == {2}


def test_the_operators_own_flag():
    file = radials(PRIM=[1, 2, 3, 4])
    assert flags("provider", [file])[0][:4].tolist() == [1, 2, 3, 4]
    assert set(flags("provider", [file], provider=False)[0]) == {2}


def test_a_sites_limits_lie_over_the_networks():
    qc = QC(radials={"speed_suspect": 0.5}, sites={"west": {"speed_fail": 1}})
    files = [radials(site=site, VELO=[70, 120]) for site in ("WEST", "EAST")]
    found = [file.flags[TESTS.index("speed"), :2].tolist() for file in check_radials(files, qc)]
    assert found == [[3, 4], [3, 3]]


def test_values_and_flags_survive_storage():
    files = check_radials([radials(0, EASN=7), radials(1, keep=slice(0)), radials(2)], QC())
    for before, after in zip(files, from_dataset(to_dataset(files)), strict=True):
        for name in before.__slots__:
            np.testing.assert_array_equal(getattr(after, name), getattr(before, name), name)


def test_flags_do_not_depend_on_later_files_or_on_how_a_record_is_split(data):
    files = [read_radials(path) for path in sorted(data.glob("radials/seab-48h/*.ruv"))]
    whole = check_radials(files, QC())
    for hour in (0, 3, 20, 47):
        (alone,) = check_radials([files[hour]], QC(), earlier=files[max(hour - 6, 0) : hour])
        np.testing.assert_array_equal(alone.flags, whole[hour].flags)


@pytest.mark.parametrize(
    ("raw", "flagged", "first", "gradient"),
    [
        ("florida-raw-and-flagged/raw", "florida-raw-and-flagged/flagged", "Q201", (0.25, 0.32)),
        ("seab-48h", "seab-qartod-v1", "QC06", (0.36, 0.54)),
    ],
)
def test_flags_agree_with_operators_own(data, raw, flagged, first, gradient):
    paths = sorted(data.glob(f"radials/{flagged}/*.ruv"))
    limits = {"speed_suspect": 1, "count_fail": 75, "count_suspect": 225, "bearing_reference": 151}
    limits |= {"gradient_suspect": gradient[0], "gradient_fail": gradient[1]}
    limits |= {"median_spreads": 0, "gradient_skips_spikes": False}
    files = [read_radials(data / "radials" / raw / path.name) for path in paths]
    ours = np.hstack([file.flags for file in check_radials(files, QC(radials=limits))])
    tables = [first_table(text := path.read_bytes(), Header.parse(text), bool)[0] for path in paths]
    codes = list(tables[0])[list(tables[0]).index(first) :]
    theirs = np.hstack([[table[code] for code in codes] for table in tables])
    same = ours[:7] == theirs[:7]
    assert same[:5].mean(axis=1).min() >= 0.99
    assert same[5, len(files[0]) :].all()  # the hour before the first is not among the files
    assert (np.where(ours[:5] == 2, 1, ours[:5]).max(axis=0) == theirs[7]).all()
    # SEAB's reference, 151, is an arithmetic mean of bearings on both sides of north.
    assert same[6].all() if first == "Q201" else set(ours[6]) == {3}


def test_the_defaults_catch_simulated_spikes_and_keep_good_radials():
    sea = simulate(seed=0, days=3)
    failed = np.concatenate([file.flag == 4 for file in check_radials(sea.radials(), QC())])
    spikes = np.concatenate(sea.spikes())
    assert spikes.sum() > 300
    assert failed[spikes].mean() >= 0.95 and failed[~spikes].mean() <= 0.01
