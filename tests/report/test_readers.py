"""What a reader meets, in two browsers, on a desktop and a phone, from disk and from MinIO."""

import json
import re
import shlex
import shutil
from functools import partial
from types import SimpleNamespace
from uuid import uuid4

import fsspec
import numpy as np
import pandas as pd
import pytest
from browsers import ChromiumReader, Firefox, FirefoxReader
from regions import at, cli
from stack import need

import currentcast
from currentcast.core.files import write_atomically
from currentcast.records.alerts import Finding
from currentcast.store.catalogue import ALERTS, MODELS
from currentcast.store.registry import CURRENTS_REGISTRY
from currentcast.tasks.monitor.alerts import record_changes, silence
from currentcast.tasks.publish.pages import build_site
from currentcast.tasks.shared.context import StageContext
from currentcast.verify.drift_sums import drift

HOUR = np.timedelta64(1, "h")
# Any two of browser, width and place meet in one of these.
SETUPS = ["chromium-1280-disk", "chromium-375-minio", "firefox-1280-minio", "firefox-375-disk"]


@pytest.fixture(scope="module")
def story(demo, tmp_path_factory):
    """The demo at its last forecast, and 14 hours on: all is silent, and a model is rolled back."""
    folder = tmp_path_factory.mktemp("story") / "Ann's bay"
    shutil.copytree(demo / "store", folder / "store")
    context = StageContext.of(shutil.copy(demo / "region.toml", folder))
    issued = currentcast.open_product(folder / "store", "forecast").isel(issue_time=-1).compute()
    issue = issued["issue_time"].values.astype("M8[h]")
    sites = {hours: build_site(context.as_of(issue + hours * HOUR)) for hours in (0, 5)}

    def trouble(transaction):
        feed = Finding(kind="feed-failing", subject="wind", figures="no answer", since=issue)
        found = [*transaction.state(ALERTS).open.values(), feed]
        record_changes(transaction, issue + 6 * HOUR, found, [], lambda _: "")
        champion = CURRENTS_REGISTRY.champion(transaction)
        newer = champion.but(id=f"{issue + HOUR}-beef", trained=issue + HOUR)
        transaction.put(MODELS, newer.id, newer)
        CURRENTS_REGISTRY.promote(transaction, issue + HOUR, newer.id, "better")
        return champion.id, newer.id

    models = context.outputs.transact(trouble)
    context.outputs.transact(lambda tx: CURRENTS_REGISTRY.rollback(tx, issue + 7 * HOUR))
    cli("monitor", folder, "--at", f"{issue + 14 * HOUR}:00")
    context.outputs.transact(partial(silence, "site-silent AURI", issue + 16 * HOUR))
    sites[14] = build_site(context.as_of(issue + 14 * HOUR))
    forecast = issued.sel(forecaster=issued.attrs.get("published", "hybrid"))
    return SimpleNamespace(
        folder=folder, context=context, issue=issue, forecast=forecast, sites=sites, models=models
    )


@pytest.fixture(scope="module")
def waves(tmp_path_factory):
    """Buoy C stops on day 8. All miss six hours of day 7. The site is of day 9, 05:00."""
    folder, times = tmp_path_factory.mktemp("waves"), pd.date_range(at(0), at(9), freq="h")
    places = {"A": (44, 13.8, 1), "B": (44.5, 13, 0.8), "C": (43.5, 14.5, 1.2)}
    swell = 1.5 + np.sin(np.arange(times.size) / 9)
    table = pd.concat(
        pd.DataFrame({"time": times, "station": name, "lat": lat, "lon": lon, "hs": swell * gain})
        for name, (lat, lon, gain) in places.items()
    )
    gone = (table.station == "C") & (table.time > at(8)) | table.time.between(at(7, 3), at(7, 8))
    table[~gone].to_csv(folder / "buoys.csv", index=False)
    settings = 'name = "w"\nstore = "store"\n[waves]\nbuoys = ["buoys.csv"]\nsteps = 0\n'
    (folder / "region.toml").write_text(settings)
    for command in ("train", "estimate"):
        cli("waves", command, folder, "--at", at(9))
    stored = currentcast.open_product(folder / "store", "waves").isel(time=-1).compute()
    return stored, build_site(StageContext.of(folder).as_of(np.datetime64(at(9, 5))))


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with Firefox(need("firefox-esr"), tmp_path_factory.mktemp("firefox")) as running:
        yield running


@pytest.fixture(params=SETUPS)
def desk(request, tmp_path):
    """`publish(files)` puts a site in place; `read(page, now)` opens it in a new tab."""
    program, width, place = request.param.split("-")
    target, address, tabs = tmp_path, tmp_path.as_uri(), []
    if place == "minio":
        request.getfixturevalue("s3")
        fs, bucket = fsspec.filesystem("s3"), uuid4().hex
        fs.mkdir(bucket)
        public = {"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": ["s3:GetObject"]}
        rules = [public | {"Resource": [f"arn:aws:s3:::{bucket}/site/*"]}]
        policy = json.dumps({"Version": "2012-10-17", "Statement": rules})
        fs.call_s3("put_bucket_policy", Bucket=bucket, Policy=policy)
        target, address = f"s3://{bucket}/site", f"{fs.s3.meta.endpoint_url}/{bucket}/site"

    def publish(files):
        for name, content in files.items():
            write_atomically(f"{target}/{name}", content)

    def read(page, now):
        kind, browser = (
            (FirefoxReader, "firefox") if program == "firefox" else (ChromiumReader, "browser")
        )
        tabs.append(reader := kind(request.getfixturevalue(browser), int(width), now))
        reader.open(page if "://" in page else f"{address}/{page}.html")
        assert reader.js("document.documentElement.scrollWidth") <= int(width)
        return reader

    yield SimpleNamespace(publish=publish, read=read)
    for reader in tabs:
        reader.close()
        assert not reader.problems


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", text.replace("−", "-"))]


def assert_shows(page, forecast, cell, lead):
    place = [float(forecast[name][cell]) for name in ("lat", "lon")]
    page.until(f"document.querySelector('#cell').value === '{cell}'")
    assert numbers(page.text("#place")) == pytest.approx(place, abs=1e-3)
    u, v = (100 * float(forecast[name].sel(lead=lead)[cell]) for name in "uv")
    assert numbers(page.text("#reading"))[0] == pytest.approx(np.hypot(u, v), abs=0.6)
    assert f"(+{lead} h)" in page.text("#valid")


def test_a_page_left_open_ages_and_then_takes_up_the_next_cycle(desk, story):
    desk.publish(story.sites[0])
    page = desk.read("index", story.issue)
    assert (page.text("#verdict"), page.text("#stale")) == ("All is well", "")
    assert "Forecast This hour" in page.text(".tile")
    page.wait(hours=6)
    assert page.text("#verdict") == "All is well"
    assert "Forecast 6 hours old" in page.text(".tile")
    assert "(+6 h)" in page.text("#valid")
    for hours, more in ((7, 1), (13, 6)):
        page.wait(hours=more)
        assert f"This page is {hours} hours old" in page.text("#stale")
        assert page.text("#verdict") == f"Out of date: no update for {hours} hours"
        assert "This hour" not in page.text("main")

    # A newer page of the same forecast must not make that look fresh.
    page.type("#lead", "End")
    page.js("window.leaving = true")
    desk.publish(story.sites[5])
    page.js(f"sessionStorage.clear(), pass({9 * 3600e3})")
    page.drawn()
    assert "4 hours ago" in page.text("#health .head")
    assert "The forecast is 9 hours old" in page.text("#stale")
    assert page.text("#verdict") == "The forecast is out of date"
    assert "(+72 h)" in page.text("#valid")


def test_a_place_by_touch_keys_or_typing_and_the_address_keeps_it(desk, story):
    desk.publish(story.sites[0])
    page, forecast = desk.read("index", story.issue), story.forecast
    lat, lon = forecast["lat"].values, forecast["lon"].values
    cell = np.hypot(lat - lat.mean(), lon - lon.mean()).argsort()[5]
    page.press_map("#forecast-map", lat[cell], lon[cell])
    assert_shows(page, forecast, cell, 1)
    page.type("#forecast-map .plot", "ArrowUp")
    above = np.flatnonzero(np.isclose(lon, lon[cell]) & (lat > lat[cell]))
    assert_shows(page, forecast, above[lat[above].argmin()], 1)

    page.press_map("#forecast-map", lat.min() - 0.02, lon.min() - 0.02)
    page.until("document.querySelector('#reading').innerText === 'No forecast here'")
    assert "km away" in page.text("#picker")
    page.type("#picker input", "north of here", "Enter")
    assert "not a position" in page.text("#picker")
    minutes = [f"{int(x)} {x % 1 * 60:.2f}" for x in (lat[7], lon[7])]
    page.type("#picker input", "{}'N {}'E".format(*minutes), "Enter")
    page.type("#lead", "End", "ArrowLeft")
    assert_shows(page, forecast, 7, 71)

    page.type("#cell-charts .plot", "End")
    assert f"Eastward (cm/s): {100 * forecast['u'].values[-1, 7]:.0f}"[:17] in page.text(".reading")
    page.type("#cell-charts summary", "Enter")
    page.until("location.hash.includes('values')")
    copy = desk.read(page.js("location.href"), story.issue + HOUR)
    assert_shows(copy, forecast, 7, 71)
    copy.until("document.querySelector('.values tbody') !== null")
    east = [numbers(row[3])[0] for row in copy.rows(".values")[-72:]]
    np.testing.assert_allclose(east, 100 * forecast["u"].values[:, 7], atol=0.11)


def test_troubles_come_worst_first_with_commands_that_run(desk, story):
    desk.publish(story.sites[14])
    page = desk.read("index", story.issue + 14 * HOUR)
    titles = page.texts(".alert strong")
    assert titles[:2] == ["The forecast is stale", "No currents are being measured"]
    assert "Site AURI is silent" in titles[2:]
    commands = page.js(
        "[...document.querySelectorAll('.alert .command')].map((e) => e.textContent)"
    )
    assert {shlex.split(line)[2] for line in commands} == {str(story.folder / "region.toml")}
    assert shlex.split(commands[-1])[1::2] == ["acknowledge", "ZUBB"]
    assert ["resolved", "The feed of wind works again."] in [r[1:] for r in page.rows("#changes")]

    assert "No message is sent about “Site AURI is silent” until" in page.text(".silence")
    page.wait(hours=2)
    assert not page.text(".silence")

    page = desk.read("radar", story.issue + 14 * HOUR)
    first, last = (f"{pd.Timestamp(story.issue + n * HOUR):%Y-%m-%d %H:%M}" for n in (1, 14))
    assert ["AURI", "14 so far", first, f"{last}, still out"] in page.rows("#outages")
    page.type("#availability .plot", "End")
    assert re.search(rf"{last[-5:]} UTC\. AURI: none", page.text("#availability .reading"))

    page, (restored, withdrawn) = desk.read("models", story.issue), story.models
    tags = [row[1:3] for row in page.rows("#decisions")]
    assert tags[:2] == [["restored", restored], ["rolled back", withdrawn]]
    roles = {row[0]: row[1] for row in page.rows("#registry")}
    assert (roles[restored], roles[withdrawn]) == ("in use", "rolled back")


def test_the_comparisons_give_the_stored_scores(desk, story):
    desk.publish(story.sites[0])
    sums = currentcast.open_product(story.folder / "store", "scores")
    page = desk.read("skill", story.issue)

    def error(pairs, name):
        count, squares = pairs.sel(forecaster=name).values.reshape(-1, pairs.shape[-1]).sum(0)[:2]
        return 100 * np.sqrt(squares / count)

    own = str(story.forecast["forecaster"].values)
    cells = sums["by_cell"].sel(filter="unfiltered", cell_sample="with-roms")
    cell = cells.isel(cell=int(cells[0, :, 0].argmax("cell")))
    page.type("#difference input", f"{float(cell.lat)}, {float(cell.lon)}", "Enter")
    shown = numbers(page.text("#difference .reading"))[-1]
    assert shown == pytest.approx(error(cell, own) - error(cell, "roms"), abs=0.07)
    page.press("#gap1 .plot", across=0.96)
    page.until("document.querySelector('#gap1 .reading').innerText")
    band = sums["by_lead"].sel(filter="unfiltered", sample="with-roms", lead=slice(67, 72))
    expected = [67, 72, error(band, own) - error(band, "roms")]
    assert numbers(page.text("#gap1 .reading"))[:3] == pytest.approx(expected, abs=0.07)
    held = drift(sums)["held90"].sel(sample="all", forecaster=own).dropna("drift_hours")
    shown = [numbers(row[1])[0] for row in page.rows("#areas > .scroll:first-of-type")]
    assert shown and shown == pytest.approx(100 * held.values, abs=0.51)
    page.type("[data-switch]", "End")
    page.until("location.hash.includes('view=')")
    view = page.on("[data-switch]", "e.value")
    assert view.startswith("Tides removed") and page.reload().on("[data-switch]", "e.value") == view

    page = desk.read("patterns", story.issue)
    names = re.findall(r"\((\S+)\)", page.text("#errors .legend"))
    assert names == sums["forecaster"].values.tolist()
    assert "start afresh with every new model" in page.text("#by-pattern")


def test_waves_show_their_doubt_their_age_and_their_gaps(desk, waves):
    stored, files = waves
    desk.publish(files)
    page = desk.read("waves", at(9, 5))
    assert "5 hours old" in page.text("#wave-time") and not page.text("#stale")
    page.type("#picker input", "43.5 14.5", "Enter")
    point = stored.isel(point=int(np.hypot(stored.lat - 43.5, stored.lon - 14.5).argmin("point")))
    expected = [float(point[name]) for name in ("hs", "hs_low", "hs_high")]
    assert numbers(page.text("#reading, #spread")) == pytest.approx(expected, abs=0.006)
    states = [row[:2] for row in page.rows("#buoys > .scroll")]
    assert states == [["C", "silent"], ["A", "reporting"], ["B", "reporting"]]
    outages = page.rows("#outages")
    assert ["C", "29 so far", "2024-01-09 01:00", "2024-01-10 05:00, still out"] in outages
    assert ["The estimate", "6", "2024-01-08 03:00", "2024-01-08 08:00"] in outages
    page.wait(hours=1)
    assert "The wave estimate is 6 hours old" in page.text("#stale")
    assert "Out of date" in page.text("#wave-time")


def test_a_report_of_an_earlier_hour_is_unchanged_by_what_came_later(story):
    assert build_site(story.context.as_of(story.issue)) == story.sites[0]
    then = build_site(story.context.as_of(story.issue + 6 * HOUR))
    assert b"The feed of wind is failing" in then["index.html"]
    assert b"works again" not in then["index.html"] and b"is silent" not in then["index.html"]
    assert f"Model in use: {story.models[1]}".encode() in then["models.html"]
    assert b"rolled back" not in then["models.html"]
