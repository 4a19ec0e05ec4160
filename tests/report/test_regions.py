"""The site of regions unlike the demo's."""

import json
import re
import shlex
import shutil
import zlib
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
from regions import at, cli, mooring, write_mooring

from currentcast.records.alert_kinds import BY_HARM, CRITICAL, KINDS
from currentcast.records.alerts import AlertChange, Finding
from currentcast.records.currents import DriftDay
from currentcast.records.gates import Spell
from currentcast.report.geography import Geography
from currentcast.store.catalogue import DRIFT, GATES, GRID, INPUTS, UPKEEP
from currentcast.tasks.monitor.alerts import record_changes
from currentcast.tasks.publish.pages import build_site
from currentcast.tasks.shared.context import StageContext

MARKUP = "</script><b id='markup'>$$x$$ & \"é\""


def report(region, when, *options):
    cli("report", region, "--to", region.parent / "site", "--at", when, *options)
    return {path.stem: path for path in (region.parent / "site").glob("*.html")}


@pytest.fixture(scope="module")
def moored(tmp_path_factory):
    """One cell and no wind, with a forecast on day 20 and one on day 24."""
    region = write_mooring(tmp_path_factory.mktemp("moored"), *mooring(25)[:2])
    for command, day in [("ingest", 25), ("train", 20), ("forecast", 20), ("forecast", 24)]:
        cli(command, region, "--at", at(day))
    cli("verify", region, "--at", at(24))
    return region


def test_an_empty_store(tmp_path, visit):
    pages = report(write_mooring(tmp_path, *mooring(1)), at(0))
    assert len(pages) == 5
    for path in pages.values():
        assert " yet" in visit(path).locator("main").inner_text()
    assert "All is well" not in pages["index"].read_text()
    assert not (tmp_path / "store").exists()


def test_one_cell_without_wind(moored, visit):
    pages = {name: visit(path, now=f"{at(24)}Z") for name, path in report(moored, at(24)).items()}
    health = pages["index"].locator("#health").inner_text()
    assert "All is well" in health
    assert "Wind" not in health
    assert "cm/s" in pages["index"].locator("#reading").inner_text()
    assert "hybrid" in pages["skill"].locator("#methods tbody:visible").inner_text()
    assert pages["patterns"].locator("#unit option").count() == 20
    assert pages["patterns"].locator(".path li").first.inner_text().startswith("+1 h: pattern")


def test_an_outage_counts_but_not_the_hours_before_the_record(tmp_path):
    times, current, _ = mooring(40)
    current[:20] = current[8 * 24 : 13 * 24] = np.nan
    region = write_mooring(tmp_path, times, current)
    cli("ingest", region)

    def hours_shown(day):
        html = report(region, at(day, 23))["radar"].read_text()
        strips = json.loads(re.search(r'application/json">(.*?)</script>', html)[1])
        counts = np.frombuffer(zlib.decompress(b64decode(strips["values"]["packed"])), "<i2")
        return counts.size, (counts == 0).sum(), re.findall(r"<td>(\d+)</td><td>2024", html)

    assert hours_shown(1) == (28, 0, [])
    assert hours_shown(39) == (30 * 24, 3 * 24, ["120"])


def test_years_later_the_last_forecast_is_shown_as_stale(moored, visit):
    pages = report(moored, at(1000))
    text = visit(pages["index"], now=f"{at(1000)}Z").locator("main").inner_text()
    assert "The forecast is stale" in text
    assert "976 days old" in text
    assert "Out of date" in text
    assert "Forecast of 2024-01-25 00:00 UTC" in text
    for name in ("skill", "radar"):
        assert visit(pages[name]).locator("canvas").count()


def test_an_earlier_time_shows_the_forecast_of_then(moored):
    assert "2024-01-21 00:00 UTC</time></h2>" in report(moored, at(22))["index"].read_text()


def test_a_replay_shows_its_own_results(moored, visit):
    cli("backfill", moored, "--from", at(21), "--to", at(23), "--every", 24)
    page = visit(report(moored, at(900), "--replay")["index"])
    assert "stale" not in page.locator("#health").inner_text()
    assert "Replay" in page.locator("header").inner_text()
    assert "Forecast of 2024-01-24 00:00 UTC" in page.locator("main").inner_text()


def test_drift_and_alerts_are_charted_on_the_time_axis_of_the_error(moored, tmp_path, visit):
    region = shutil.copytree(moored.parent, tmp_path / "copy") / "region.toml"
    levels = {"2024-01-22": 0.0, "2024-01-23": 0.4, "2024-01-24": 1.3}

    def add_drift(transaction):
        for day in transaction.entries(DRIFT):
            transaction.put(DRIFT, day, None)
        for day, level in levels.items():
            transaction.put(DRIFT, day, DriftDay(day=day, level=level, indicators={}))
        record_changes(
            transaction,
            np.datetime64("2024-01-25T00"),
            [Finding(kind="skill-drift", figures="", since=at(23))],
            [],
            lambda _: "",
        )

    StageContext.of(region).inputs.transact(add_drift)
    page = visit(report(region, at(24))["skill"])
    texts = page.locator("#over-time script").all_text_contents()
    errors, drift = map(json.loads, texts)
    evidence, limit = drift["series"]
    days = pd.to_datetime(evidence["x"], unit="ms").strftime("%Y-%m-%d")
    assert pd.Series(evidence["y"], days).dropna().to_dict() == levels
    assert limit["y"] == [1, 1]
    assert limit["x"] == drift["span"] == errors["span"]
    assert {marks["name"]: marks["x"] for marks in errors["marks"]} == {
        "change of model": [pd.Timestamp(at(20)).timestamp() * 1000],
        "alert": [pd.Timestamp(at(24)).timestamp() * 1000],
    }


def test_a_hindcast_says_that_its_wind_was_perfect(tmp_path, visit):
    cli("hindcast", write_mooring(tmp_path, *mooring(30)), "--train-end", at(24))
    folder = tmp_path / "store" / "hindcast"
    text = visit(folder / "index.html").locator("main").inner_text()
    assert "stands in for a perfect forecast" in text
    assert "(som)" in text.split()
    assert visit(folder / "patterns.html").locator("#atlas canvas").count()


def test_names_stay_text(tmp_path, visit):
    file = write_mooring(tmp_path, *mooring(8)[:2])
    file.write_text(file.read_text().replace('"mooring"', json.dumps(MARKUP)))
    for command in ("ingest", "train", "forecast"):
        cli(command, file, "--at", at(7))

    def add_site(transaction):
        transaction.set_state(GRID, sites={MARKUP: [45.25, 13.15, 40]})
        finding = Finding(kind="site-silent", figures=MARKUP, since="2024-01-07T00", subject=MARKUP)
        record_changes(transaction, np.datetime64("2024-01-08T00"), [finding], [], lambda _: "")

    StageContext.of(file).inputs.transact(add_site)
    page = visit(report(file, at(7))["index"])
    assert MARKUP in page.locator("h1").inner_text()
    assert f"Site {MARKUP} is silent" in page.locator(".alert").inner_text()
    assert page.locator("#markup").count() == 0


def test_old_history_is_not_read(tmp_path):
    file = write_mooring(tmp_path, *mooring(420)[:2])
    cli("ingest", file)
    shutil.copytree(tmp_path / "store", tmp_path / "cut")
    old = [*(tmp_path / "cut" / "totals").glob("2024-0[1-6]*")]
    for path in old:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    whole = build_site(StageContext.of(file).as_of(np.datetime64(at(419))))
    file.write_text(file.read_text().replace('store = "store"', 'store = "cut"'))
    assert len(old) >= 12
    assert whole == build_site(StageContext.of(file).as_of(np.datetime64(at(419))))


def test_later_measurements_change_no_report_of_an_earlier_hour(tmp_path):
    def site(later):
        """The same record up to day 27 at 06:00, and then calm seas or nonsense and silence."""
        times, current, _ = mooring(31)
        current[27 * 24 + 7 :] *= later
        shutil.rmtree(tmp_path / "store", ignore_errors=True)
        region = write_mooring(tmp_path, times, current)
        steps = [("ingest", 31), ("train", 20), *(("forecast", day) for day in (20, 25, 27))]
        for command, day in [*steps, ("verify", 31), ("monitor", 31), ("housekeeping", 31)]:
            cli(command, region, *(() if command == "housekeeping" else ("--at", at(day))))
        pages = report(region, at(27, 6))
        text = "".join(pages[name].read_text() for name in sorted(pages))
        return re.sub(r"data-edition=\S+|T00-[0-9a-f]{4}", "", text)

    calm = site(1)
    assert "No score yet" not in calm and "Last checked" not in calm
    assert calm == site(30)


def test_feeds_gates_and_the_stores_check_are_shown_without_secrets(moored, tmp_path, visit):
    region = shutil.copytree(moored.parent, tmp_path / "copy") / "region.toml"
    cli("housekeeping", region)
    assert "all the data matched" in report(region, "2099-01-01")["index"].read_text()
    spell = Spell(
        fault="units", figures="speeds are 100 times the usual", since=at(22), found=at(22)
    )
    feed = {"failing": "https://ann:hunter2@host.test/a?key=hunter2", "last_status": "HTTP 503"}

    def add_troubles(transaction):
        transaction.set_state(GATES["totals"], spells=[spell.but(aside=spell.since)])
        transaction.set_state(INPUTS["totals"], failing_since=at(23), **feed)
        transaction.set_state(UPKEEP, damage={"totals/x": "missing"}, since=at(23))

    StageContext.of(region).inputs.transact(add_troubles)
    pages = report(region, at(24))
    text = visit(pages["index"]).locator("#inputs").inner_text()
    for said in ("failed since 2024-01-24 00:00", "HTTP 503", "100 times", "totals/x is missing"):
        assert said in text
    assert "hunter2" not in pages["index"].read_text()
    assert not re.search("HTTP 503|100 times|totals/x", report(region, at(21))["index"].read_text())


def test_every_kind_of_alert_has_a_rank_and_whole_commands():
    assert sorted(BY_HARM) == sorted(KINDS) and set(BY_HARM[: len(CRITICAL)]) == CRITICAL
    for kind in KINDS:
        alert = Finding(kind=kind, subject="a `b`; $c", figures="x: y", since=at(0))
        for words in map(shlex.split, alert.advice("'my bay'")[1::2]):
            assert words[0] == "currentcast" and "my bay" in words and "$c" not in words
        change = AlertChange(**dict(alert), time=at(0), state="firing", message=alert.message)
        assert change.finding == alert and alert.title not in alert.all_clear
        assert change.message_for("'my bay'") == alert.message_for("'my bay'")


def test_buoys_are_drawn_as_places_and_a_tilted_grid_as_cells():
    grid = (np.arange(6)[:, None] + 1j * np.arange(6)).ravel() * 0.03 * np.exp(0.4j)
    assert not Geography(10 + grid.imag, 13 + grid.real, {}, None).scattered
    buoys = np.random.default_rng(0).uniform(20, 30, (2, 30))
    assert Geography(*buoys, {}, None).scattered


def test_waves_alone(tmp_path, visit):
    times = pd.date_range(at(0), periods=240, freq="h")
    swell = 1.5 + np.sin(np.arange(240) / 9)
    tables = [
        pd.DataFrame({"time": times, "station": name, "lat": lat, "lon": lon, "hs": swell * gain})
        for name, lat, lon, gain in [
            ("a", 44, 13.8, 1),
            ("b", 44.5, 13, 0.8),
            ("c", 43.5, 14.5, 1.2),
        ]
    ]
    pd.concat(tables).to_csv(tmp_path / "buoys.csv", index=False)
    region = tmp_path / "region.toml"
    region.write_text('name = "w"\nstore = "store"\n[waves]\nbuoys = ["buoys.csv"]\nsteps = 0\n')
    assert "No wave estimate yet" in report(region, at(9))["waves"].read_text()
    for command in (["ingest"], ["waves", "train"], ["waves", "estimate"]):
        cli(*command, region)
    pages = report(region, at(9))
    assert set(pages) == {"index", "waves"}
    assert "Wave estimate" in visit(pages["index"]).locator("#health").inner_text()
    text = visit(pages["waves"]).locator("main").inner_text()
    assert "Wave height at 2024-01-10 00:00 UTC" in text
    assert f"{1.2 * swell[216]:.2f}" in text
