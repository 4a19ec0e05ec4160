import pytest
from whirl import make_region


@pytest.fixture(scope="package")
def region(tmp_path_factory):
    """A small region with a known current, after its first model and forecast."""
    return make_region(tmp_path_factory.mktemp("whirl"))
