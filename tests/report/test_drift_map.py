"""The map that `track` writes, in a browser."""

import pandas as pd
import pytest
from whirl import CENTRE, ISSUE, make_region

import currentcast


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    region = make_region(tmp_path_factory.mktemp("whirl"), wind=False)
    starts, path = [CENTRE, (45.54, 13.33)], region.with_name("map.html")
    return path, currentcast.track(region, starts, ISSUE - pd.Timedelta("6h"), 24, to=path)


def test_the_map_works_offline_and_its_slider_shows_each_hour(mapped, browser):
    (path, tracks), requests, errors = mapped, [], []
    page = browser.new_page(viewport={"width": 380, "height": 800})
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.goto(path.as_uri())
    assert page.inner_text("h1") == "Where it drifts: <b>whirl</b>"
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    widths = []
    for key, hour in (("End", 24), ("ArrowLeft", 23), ("Home", 0)):
        page.press("#hour", key)
        told, then = page.inner_text(".told:visible"), tracks.isel(time=hour)
        assert f"{hour:+d} h" in told and f"{then.centre_lat[0]:.3f}°N" in told
        assert f"{then.stranded[1].item()} stranded" in told
        area = page.locator("#map g:not(.off) .area1")
        widths.append(area.evaluate("path => path.getTotalLength()"))
    assert widths[0] > 5 * widths[2] > 0
    assert requests == [path.as_uri()] and not errors
