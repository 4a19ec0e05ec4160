import pytest

from currentcast.simulation.waves import simulate_waves


@pytest.fixture(scope="session")
def sea():
    return simulate_waves(seed=1, days=30, model_days=15, buoys=5)
