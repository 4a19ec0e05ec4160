import numpy as np
import pytest

from currentcast.monitor.checks.model import check_calibration, check_novelty
from currentcast.monitor.checks.sites import check_bearing, check_pattern
from currentcast.monitor.drift.detection import drift_found, recovered, strongest
from currentcast.records.currents import IssuedForecast, SiteHealth
from currentcast.records.models import CurrentsModel

CHAMPION = CurrentsModel.model_construct(id="m", validation={"hybrid": 0.1, "persistence": 0.2})


def dated(values):
    return {
        np.datetime64("2024-01-01") + np.timedelta64(n, "D"): value
        for n, value in enumerate(values)
    }


def indicators(flow):
    return dated({"flow.re": z.real, "flow.im": z.imag, "over_persistence": -0.5} for z in flow)


def steady(seed, days):
    return 0.7 + 0.12 * np.random.default_rng(seed).normal(size=(days, 2)) @ [1, 1j]


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_no_drift_and_a_turn_is_found_and_dated(seed):
    flow = steady(seed, 90)
    assert not any(drift_found(indicators(flow[:n]), CHAMPION, 1) for n in range(20, 90))
    flow[80:] *= 1j if seed % 2 else -1j
    found = drift_found(indicators(flow[:84]), CHAMPION, 1)
    assert found.since in list(indicators(flow))[79:81]
    assert found.reference.cause == ("anticlockwise" if seed % 2 else "clockwise")
    assert not recovered(indicators(flow), found, retrained=True)
    flow[87:] = 0.7
    assert recovered(indicators(flow), found, retrained=False)


def test_two_days_however_bad_cannot_fire():
    flow = steady(0, 60)
    flow[-2:] = -1
    assert 0.5 < strongest(indicators(flow)).level < 1


def test_losing_to_persistence_for_days_is_drift():
    loss = np.r_[np.random.default_rng(0).normal(-0.5, 0.15, 50), [0.4] * 4]
    found = drift_found(dated({"over_persistence": x} for x in loss), CHAMPION, 1)
    assert "1.53 of persistence's" in found.figures and "in validation 0.50" in found.figures


def test_a_bearing_is_judged_across_north():
    def days(bearings):
        return dated(SiteHealth.model_construct(mean_bearing=b, hours=range(24)) for b in bearings)

    assert check_bearing("A", days([359, 1, 358, 2, 359, 1]), 10, None) is None
    found = check_bearing("A", days([359, 1, 358, 2, 20, 21]), 10, None)
    assert (found.subject, str(found.since)) == ("A", "2024-01-05")
    assert check_bearing("A", days([20] * 30), 10, found) is found
    assert check_bearing("A", days([20, 20, 1, 359]), 10, found) is None


def test_a_new_antenna_pattern_is_dated():
    old, new = np.datetime64("2020-05-01"), np.datetime64("2023-05-01")
    days = dated(
        SiteHealth.model_construct(pattern_date=date) for date in [old, old, None, new, new]
    )
    assert str(check_pattern("A", days, None).since) == "2024-01-04"
    assert check_pattern("A", dict(list(days.items())[:3]), None) is None


@pytest.mark.parametrize(("share", "fires"), [(0.9, False), (0.6, True), (1.0, True)])
def test_calibration(share, fires):
    assert bool(check_calibration(dated([{"inside_radius": share}] * 21), None)) == fires


def test_one_odd_hour_is_no_unseen_state():
    def issues(values):
        return [
            IssuedForecast.model_construct(issue=day, novelty=value)
            for day, value in dated(values).items()
        ]

    assert check_novelty(issues([0.8, 0.9, 9, 0.7]), None) is None
    assert check_novelty(issues([3, 2.5, 9, 0.7]), None).kind == "unseen-state"
