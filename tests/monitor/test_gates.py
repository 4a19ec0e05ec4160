"""The gates' science: no look-ahead, and real storms and smooth seas pass."""

import numpy as np
import pytest
from regions import mooring

import currentcast
from currentcast.monitor.gates.faults import set_aside
from currentcast.monitor.gates.runs import WIND_SPEEDS, Run, judge_runs
from currentcast.monitor.gates.series import (
    CURRENT_LIMITS,
    WIND_LIMITS,
    history_from,
    judge_series,
)
from currentcast.monitor.gates.sites import Boxes, judge_sites
from currentcast.simulation.sea import simulate

HOUR = np.timedelta64(1, "h")


def windy(days, seed=0):
    times, _, wind = mooring(days, seed)
    return times.values.astype("M8[h]"), (wind + 7)[:, None].astype(np.complex64)


def vectors(dataset):
    return (dataset["u"].values + 1j * dataset["v"].values).astype(np.complex64)


def test_hour_by_hour_gives_the_verdicts_of_the_archive():
    times, wind = windy(22)
    wind[300:330] *= 3.6
    wind[360:370], wind[400:410] = 0, wind[399]
    wind[450:480] *= -1
    whole, spells = judge_series(times, wind, WIND_LIMITS), []
    assert [spell.fault for spell in whole] == ["km_h", "zero", "frozen", "reversed"]
    for row in range(280, times.size):
        rows = slice(np.searchsorted(times, history_from(times[row])), row + 1)
        spells = judge_series(times[rows], wind[rows], WIND_LIMITS, start=times[row], known=spells)
        assert spells == [s.as_before(times[row] + HOUR) for s in whole if s.found <= times[row]]


@pytest.mark.parametrize("fault", [lambda w: 3.6 * w, lambda w: 0 * w], ids=["km/h", "zero"])
def test_a_fault_that_lasts_never_becomes_the_climate(fault):
    times, wind = windy(90)
    wind[300:] = fault(wind[300:])
    assert set_aside(times, judge_series(times, wind, WIND_LIMITS))[300:].all()


def test_units_that_were_wrong_from_the_first_file_are_found():
    times, wind = windy(10)
    (spell,) = judge_series(times, 3.6 * wind, WIND_LIMITS)
    assert spell.fault == "km_h" and spell.aside <= times[72] and not spell.over


def test_a_smooth_sea_that_doubles_its_speed_passes():
    totals = simulate(seed=0, days=20, start="2024-01-01", cells=60).totals
    assert judge_series(totals["time"].values, vectors(totals), CURRENT_LIMITS) == []


def test_a_run_that_first_sees_a_storm_passes():
    times, wind = windy(6)
    runs = [Run(times[n], times[n : n + 73], wind[n : n + 73]) for n in range(0, 48, 6)]
    last, growth = runs[-1], np.clip(np.arange(73) / 6 - 1, 1, 3.6)[:, None]
    for factor, faults in ((growth, []), (3.6, ["km_h"])):
        given = [*runs[:-1], Run(last.reference, last.times, factor * last.values)]
        assert [spell.fault for spell in judge_runs(given, WIND_SPEEDS)] == faults


def test_a_tide_that_turns_is_no_flip_and_a_flip_in_it_is():
    times, shape = np.datetime64("2024-01-01T00") + np.arange(100) * HOUR, np.linspace(0.5, 1, 30)
    tide = np.sin(2 * np.pi * np.arange(100) / 12.42)

    def spells(signal):
        boxes = (Boxes(np.arange(30), speed * shape, np.ones(30, complex)) for speed in signal)
        return judge_sites({time: {"A": b} for time, b in zip(times, boxes, strict=True)})

    assert spells(tide) == []
    (spell,) = spells(np.where(np.arange(100) < 52, tide, -tide))
    assert spell.aside == times[52] and not spell.over


@pytest.mark.parametrize("name", ["vitoria", "dongji"])
def test_real_wind_keeps_its_storms(data, name):
    wind = currentcast.read(data / "series" / name / "wind.csv")
    times, values = wind["time"].values, vectors(wind)
    spells, speed = judge_series(times, values, WIND_LIMITS), np.abs(values[:, 0])
    aside = set_aside(times, spells)
    assert len(spells) <= times.size / 24 / 90 and aside.mean() < 0.005
    assert not aside[speed > np.quantile(speed, 0.99)].any()
