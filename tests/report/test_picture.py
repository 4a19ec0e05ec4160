from io import BytesIO

import numpy as np
import pytest
import shapely
from issued import forecast_of, lattice
from matplotlib.image import imread

from currentcast.report.picture import forecast_map


def land_share(png):
    pixels = imread(BytesIO(png))[..., :3]
    return np.isclose(pixels, np.array([0xE9, 0xE5, 0xDC]) / 255, atol=0.004).all(axis=-1).mean()


@pytest.mark.parametrize("cells", [lattice(), ([45.3], [13.1])], ids=["field", "mooring"])
def test_the_picture_shows_the_coast(cells):
    forecast = forecast_of(*map(np.array, cells)).assign_attrs(region=r"$\costs$")
    coast, open_sea = shapely.box(12, 44, 13.05, 46), shapely.MultiPolygon()
    assert land_share(forecast_map(forecast, coast)) > 0.03
    assert land_share(forecast_map(forecast, open_sea)) < 0.005
