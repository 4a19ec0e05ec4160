"""The demo's site, in a real browser."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import currentcast
from currentcast.tasks.publish.pages import build_site
from currentcast.tasks.shared.context import StageContext
from currentcast.verify.measures import overall

PAGES = ["index", "skill", "patterns", "radar", "models"]
# The columns of every chart's data sources, as Bokeh holds them.
SOURCES = """() => Bokeh.documents.flatMap((d) => [...d.all_models])
    .filter((model) => model.data)
    .map((model) => Object.fromEntries(Object.entries(model.data).map(([k, v]) => [k, [...v]])))"""
# Where a longitude and latitude are on the screen, in the first chart that has a toolbar.
PIXEL = """([lon, lat]) => {
    const view = Bokeh.index.roots.find((root) => root.model.toolbar_location);
    const { x, y } = view.el.getBoundingClientRect();
    return [x + view.frame.x_scale.compute(lon), y + view.frame.y_scale.compute(lat)];
}"""


@pytest.fixture
def site(demo):
    return demo / "store" / "site"


@pytest.fixture
def forecast(demo):
    issued = currentcast.open_product(demo / "store", "forecast")
    published = issued.attrs["published"]
    return issued.isel(issue_time=-1).sel(forecaster=published).compute()


@pytest.mark.parametrize("name", PAGES)
def test_every_page_draws(site, visit, name):
    page = visit(site / f"{name}.html", 375)
    assert page.locator("nav a").count() == len(PAGES)
    assert "Simulated" in page.locator("header").inner_text()
    plots = page.locator(".plot:visible").all()
    assert bool(plots) == (name != "models")
    assert all(plot.locator("canvas").first.bounding_box()["width"] > 200 for plot in plots)


def test_the_slider_and_a_click_show_the_stored_forecast(demo, site, visit, forecast):
    page, cell = visit(site / "index.html"), 7
    page.locator("#lead").fill("47")
    page.locator("#lead").press("ArrowRight")
    page.mouse.click(*page.evaluate(PIXEL, [float(forecast.lon[cell]), float(forecast.lat[cell])]))
    page.wait_for_function("(cell) => document.querySelector('#cell').value == cell", arg=cell)

    shown = 100 * forecast[["u", "v", "radius90"]].sel(lead=48)
    valid = pd.Timestamp(forecast.issue_time.values) + pd.Timedelta(hours=48)
    assert f"{valid.day} {valid:%b, %H:%M} UTC (+48 h)" in page.locator("#valid").inner_text()
    reading = page.locator("#reading").inner_text() + page.locator("#spread").inner_text()
    speed, knots, toward, radius = map(float, re.findall(r"\d[\d.]*", reading))
    u, v = float(shown.u[cell]), float(shown.v[cell])
    assert speed == pytest.approx(np.hypot(u, v), abs=0.6)
    assert knots == pytest.approx(np.hypot(u, v) * 36 / 1852, abs=0.01)
    assert abs(speed * np.exp(1j * np.radians(toward)) - (v + 1j * u)) < 1
    assert radius == pytest.approx(float(shown.radius90[cell]), abs=0.6)

    sources = page.evaluate(SOURCES)
    painted = next(source["value"] for source in sources if "value" in source)
    np.testing.assert_allclose(painted, np.hypot(shown.u, shown.v), atol=0.1)
    measured = 100 * currentcast.open_product(demo / "store", "totals").u[-49:, cell].values
    pasts = [source["y"] for source in sources if len(source.get("y", ())) == 49]
    assert any(np.allclose(past, measured, atol=0.06, equal_nan=True) for past in pasts)


def test_arrows_point_where_the_water_goes(site, visit, forecast):
    arrows = next(
        source
        for source in visit(site / "index.html").evaluate(SOURCES)
        if source.get("xs") and not isinstance(source["xs"][0][0], list)
    )
    xs, ys = np.array(arrows["xs"]), np.array(arrows["ys"])
    lon, lat = xs[:, :2].mean(axis=1, keepdims=True), ys[:, :2].mean(axis=1, keepdims=True)
    cell = np.hypot(lon - forecast.lon.values, lat - forecast.lat.values).argmin(axis=1)
    drawn = (xs[:, 1] - xs[:, 0]) * np.cos(np.radians(lat[:, 0])) + 1j * (ys[:, 1] - ys[:, 0])
    current = (forecast.u + 1j * forecast.v).sel(lead=1).values[cell]
    assert np.median(np.abs(np.angle(drawn / current, deg=True))) < 1


def test_positions_are_read_as_people_write_them(site, visit):
    typed = {
        "41.25, -70.5": (41.25, -70.5),
        "41,25 −70,5": (41.25, -70.5),
        "41,13": (41, 13),
        "41°15'N 070°30'W": (41.25, -70.5),
        "w 70 30 n 41 15": (41.25, -70.5),
        "41.25°S, 70.5°E": (-41.25, 70.5),
        "-0 30 0 10 15 36": (-0.5, 10.26),
        **dict.fromkeys(["", "41.25", "91, 10", "41 61 N 70 W", "41N 70S", "1 2 3", "Trieste"]),
    }
    read = visit(site / "index.html").evaluate("(texts) => texts.map(parsePosition)", list(typed))
    assert [at and (at["lat"], round(at["lon"], 6)) for at in read] == list(typed.values())


def test_each_view_of_skill_gives_the_stored_scores(demo, site, visit):
    scores = overall(currentcast.open_product(demo / "store", "scores"))["rmse"]
    page = visit(site / "skill.html")
    for label, which, sample in [
        ("Tides removed, all cells", "low-passed", "all"),
        ("Hourly currents, where the ocean model has a value", "unfiltered", "with-roms"),
    ]:
        page.locator("select[data-switch]").select_option(label=label)
        page.locator("[data-view]:visible canvas").first.wait_for()
        rows = [
            row.split("\t") for row in page.locator("#methods tbody tr:visible").all_inner_texts()
        ]
        expected = 100 * scores.sel(filter=which, sample=sample).to_series().dropna()
        assert {row[0].split("(")[1][:-1]: float(row[1]) for row in rows} == pytest.approx(
            dict(expected), abs=0.06
        )


def test_the_analysis_is_that_of_the_store(demo, site, visit):
    stored = currentcast.open_product(demo / "store", "analysis").isel(time=-1, cell=7)
    page = visit(site / "radar.html")
    assert f"{pd.Timestamp(stored.time.values):%Y-%m-%d %H:%M} UTC (analysis)" in page.inner_text(
        "main"
    )
    page.fill("#analysis input", f"{float(stored.lat)}, {float(stored.lon)}")
    page.press("#analysis input", "Enter")
    *_, speed, _, toward, error = map(
        float, re.findall(r"\d+\.?\d*", page.inner_text("#analysis .reading"))
    )
    assert abs(speed * np.exp(1j * np.radians(toward)) - 100 * complex(stored.v, stored.u)) < 1
    assert error == pytest.approx(100 * float(stored.error), abs=0.06)
    # The next hours' radials have gone into that of an earlier hour.
    then = StageContext.of(demo).as_of(stored.time.values.astype("M8[h]") - np.timedelta64(1, "h"))
    assert b"(analysis)" not in build_site(then)["radar.html"]


def test_clicking_a_tile_chooses_its_unit(site, visit):
    page = visit(site / "patterns.html")
    sheet = page.locator("#atlas .plot").bounding_box()
    page.mouse.click(sheet["x"] + 0.7 * sheet["width"], sheet["y"] + 0.35 * sheet["height"])
    page.wait_for_function("() => document.querySelector('#unit').selectedIndex == 8")
    assert page.locator("#unit-maps h3").count() == 3


def test_the_published_file_is_the_forecast_on_the_map(demo, forecast):
    with xr.open_dataset(demo / "store" / "latest" / "forecast.nc") as grid:
        at_cells = grid.u.sel(lat=forecast.lat, lon=forecast.lon, method="nearest")
        np.testing.assert_array_equal(at_cells, forecast.u)
