import numpy as np
import pytest
from series import known_by, train_before

from currentcast.simulation.sea import simulate


@pytest.fixture(scope="package")
def sea():
    return simulate(seed=7, days=80, cells=30)


@pytest.fixture(scope="package")
def wind(sea):
    return sea.wind(points=8)


@pytest.fixture(scope="package")
def trained_at(sea):
    return sea.start + np.timedelta64(50, "D")


@pytest.fixture(scope="package")
def model(sea, wind, trained_at):
    roms = known_by(sea.roms(sea.start, trained_at), trained_at - np.timedelta64(1, "h"))
    return train_before(sea.totals, wind, trained_at, roms=roms)
