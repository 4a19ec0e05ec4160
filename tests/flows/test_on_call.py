"""Every failure is told once and resolved, in the form that each paging service documents."""

import json
import re
import threading
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pandas as pd
import pytest
import requests
from regions import at, cli, listing, mooring, write_mooring
from stack import REPOSITORY, Services
from webhook import TOKEN, Webhook

from currentcast.core.errors import CurrentcastError
from currentcast.flows import definition, graph
from currentcast.flows.cycle import cycle
from currentcast.flows.graph import Step, run_graph
from currentcast.tasks.shared.context import StageContext


@pytest.fixture
def hook():
    with Webhook() as server:
        yield server


@pytest.fixture
def run(serverless):
    """One cycle with its guards, some hours into the last day. Returns its error, if any."""

    def once(region, hour):
        try:
            cycle.fn(str(region), datetime.fromisoformat(at(5, hour)))
        except CurrentcastError as error:
            return error

    return once


def region_in(folder, extra, **options):
    return write_mooring(folder, *mooring(6), extra=extra, **options)


def states(hook, kind="run-failed"):
    return [re.match(r"\[(\w+)", message["title"])[1] for message in hook.about(kind)]


def assert_told_once_and_resolved(hook, run, region, fail, mend, cause):
    assert run(region, 1) is None and states(hook) == []
    fail()
    assert run(region, 2) and run(region, 3)
    assert states(hook) == ["firing"] and cause in hook.about("run-failed")[0]["message"]
    mend()
    assert run(region, 4) is None and run(region, 5) is None
    assert states(hook) == ["firing", "resolved"]


def test_a_typo_in_the_settings_goes_to_the_last_valid_urls(tmp_path, hook, run):
    region = region_in(tmp_path, hook.settings)
    good = region.read_text()

    def fail():
        region.write_text(good.replace("urls", "ulrs"))

    assert_told_once_and_resolved(hook, run, region, fail, lambda: region.write_text(good), "ulrs")


def test_a_failed_stage_is_told_and_the_rest_of_the_cycle_goes_on(tmp_path, hook, run):
    region, latest = region_in(tmp_path, hook.settings), tmp_path / "store/latest"

    def fail():
        latest.rename(tmp_path / "kept")
        latest.touch()

    assert_told_once_and_resolved(hook, run, region, fail, latest.unlink, "latest")
    cli("audit", region, "--issue", at(5, 3))


def test_a_store_that_is_down_is_told(tmp_path, hook, run, monkeypatch):
    region = region_in(tmp_path, hook.settings, store="s3://currentcast/down")
    with Services(tmp_path / "minio", "minio") as minio:
        minio.enter(monkeypatch, "AWS_")
        fail, mend = (lambda do=do: minio.do(do, "minio") for do in ("stop", "start"))
        assert_told_once_and_resolved(hook, run, region, fail, mend, "s3://currentcast/down")
        assert minio.env["AWS_SECRET_ACCESS_KEY"] not in str(hook.messages)


def test_a_message_that_is_refused_goes_with_the_next_cycle(tmp_path, hook, run):
    region = region_in(tmp_path, hook.settings)
    run(region, 1)
    region.write_text(region.read_text() + "typo\n")
    hook.status = 503
    assert run(region, 2) and states(hook) == []
    hook.status = 200
    assert run(region, 3) and states(hook) == ["firing"]


def test_the_heartbeat_follows_good_cycles_only(tmp_path, hook, run):
    region = region_in(tmp_path, f'[alerts]\nheartbeat = "{hook.url}/beat"\n')
    assert run(region, 1) is None and hook.paths == ["/beat"]
    (tmp_path / "store/manifest.json").write_text("{")
    assert run(region, 2) and hook.paths == ["/beat"]


def test_an_added_url_hears_of_open_alerts_and_a_silence_holds_them_back(tmp_path, hook, run):
    region = region_in(tmp_path, "")
    run(region, 23)
    cli("monitor", region, "--at", at(7))
    cli("silence", region, "radar-silent", "--until", at(7, 3))
    region.write_text(region.read_text() + hook.settings)
    cli("monitor", region, "--at", at(7, 1))
    assert states(hook, "forecast-stale") == ["firing"] and states(hook, "radar-silent") == []
    for hour in (3, 4):
        cli("monitor", region, "--at", at(7, hour))
    assert states(hook, "forecast-stale") == states(hook, "radar-silent") == ["firing"]
    assert "no alert 'radar'" in cli("silence", region, "radar", "--until", at(8), code=1).output


def test_an_alert_that_comes_and_goes_in_a_silence_is_never_told(tmp_path, hook, run):
    region = region_in(tmp_path, hook.settings)
    run(region, 1)
    cli("silence", region, "--until", at(5, 22))
    assert "forecast-stale" in cli("monitor", region, "--at", at(5, 20)).output
    run(region, 21)
    run(region, 23)
    assert states(hook, "forecast-stale") == []


@pytest.fixture
def paged(tmp_path, hook, run, monkeypatch):
    """The requests of a failure and its end, each turned to our own server before it is sent."""
    send, addresses = requests.adapters.HTTPAdapter.send, []

    def to_hook(adapter, request, **options):
        addresses.append(request.url)
        request.url = hook.url
        return send(adapter, request, **options)

    def through(url):
        monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", to_hook)
        region = region_in(tmp_path, f'[alerts]\nurls = ["{url}"]\n')
        good = region.read_text()
        for hour, text in enumerate([good, good + "typo\n", good]):
            region.write_text(text)
            run(region, hour)
        return addresses, *hook.messages

    return through


def test_pagerduty_events_api_2(paged):
    addresses, trigger, resolve = paged("pagerduty://routing@token")
    assert addresses == ["https://events.pagerduty.com/v2/enqueue"] * 2
    assert (trigger["event_action"], resolve["event_action"]) == ("trigger", "resolve")
    assert trigger["routing_key"] == resolve["routing_key"] == "routing"
    assert trigger["dedup_key"] == resolve["dedup_key"] and 0 < len(trigger["dedup_key"]) <= 255
    payload = trigger["payload"]
    assert payload["severity"] == "critical" and payload["source"]
    assert 0 < len(payload["summary"]) <= 1024


def test_opsgenie_alert_api_2(paged, hook):
    addresses, opened, _ = paged("opsgenie://token")
    alerts = "https://api.opsgenie.com/v2/alerts"
    assert addresses == [alerts, f"{alerts}/{opened['alias']}/close?identifierType=alias"]
    assert opened["priority"] == "P1" and 0 < len(opened["message"]) <= 130
    assert hook.authorizations == ["GenieKey token"] * 2


def test_splunk_on_call_rest_endpoint(paged):
    addresses, opened, closed = paged("splunk://routing@token")
    endpoint = "https://alert.victorops.com/integrations/generic/20131114/alert/token/routing"
    assert addresses == [endpoint] * 2
    assert (opened["message_type"], closed["message_type"]) == ("CRITICAL", "RECOVERY")
    assert opened["entity_id"] == closed["entity_id"] != ""


def test_a_test_alert_reaches_every_url_and_leaves_no_trace(tmp_path, hook):
    region = region_in(tmp_path, hook.settings)
    cli("monitor", region, "--test-alert")
    assert states(hook, "test") == ["firing", "resolved"] and not (tmp_path / "store").exists()
    hook.status = 500
    output = cli("monitor", region, "--test-alert", code=1).output
    assert "url 1" in output and TOKEN not in output


def test_the_settings_are_tried_and_nothing_changes(tmp_path, hook):
    region = region_in(tmp_path, hook.settings)
    before = listing(tmp_path)
    lines = cli("check", region, "--settings").printed.splitlines()
    assert lines == [f"{name}: ok" for name in ("store", "totals", "wind", "[alerts] url 1")]
    assert listing(tmp_path) == before and not hook.messages

    (tmp_path / "wind.csv").write_text("no table")
    region.write_text(region.read_text().replace("in/**", "out/**").replace("json:", "jsno:"))
    output = cli("check", region, "--settings", code=1).output
    assert output.count(": ok") == 1 and TOKEN not in output
    assert "totals: no file matches" in output and "wind: wind.csv: " in output
    region.write_text(region.read_text().replace('"store"', '"wind.csv/store"'))
    assert "store: ok" not in cli("check", region, "--settings", code=1).output


def test_stages_run_side_by_side_and_a_hung_one_is_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "OVERDUE_S", 1)
    both, released, done = threading.Barrier(2), threading.Event(), []

    def stage(name, work):
        def task(*_, **__):
            work()
            done.append(name)
            return SimpleNamespace(result=lambda: None)

        task.name = name
        return task

    hung = Step(stage("hung", released.wait))
    pair = [Step(stage("pair", both.wait), [hung]) for _ in range(2)]
    optional = Step(stage("optional", list), pair, optional=True)
    with pytest.raises(TimeoutError, match="hung hung for"):
        run_graph(StageContext.of(region_in(tmp_path, "")), [hung, *pair, optional])
    assert done == ["pair", "pair"]
    released.set()


@pytest.mark.parametrize(("hours_late", "runs"), [(0, True), (3, False)])
def test_of_late_runs_only_the_newest_works(tmp_path, serverless, monkeypatch, hours_late, runs):
    region = region_in(tmp_path, "")
    due = datetime.now(UTC) - timedelta(hours=hours_late) + timedelta(minutes=1)
    flow_run = SimpleNamespace(auto_scheduled=True, expected_start_time=due)
    context = SimpleNamespace(get=lambda: SimpleNamespace(flow_run=flow_run))
    monkeypatch.setattr(definition, "FlowRunContext", context)
    cycle.fn(str(region), pd.Timestamp(at(5)).to_pydatetime())
    assert (tmp_path / "store/latest/forecast.nc").exists() == runs


def test_the_dashboard_asks_for_metrics_that_exist(tmp_path):
    cli("status", region_in(tmp_path, ""), "--metrics", tmp_path / "m.prom", code=None)
    panels = json.loads((REPOSITORY / "infrastructure/grafana-dashboard.json").read_text())[
        "panels"
    ]
    asked = set(re.findall(r"currentcast_\w+", str(panels)))
    assert len(asked) > 5 and asked <= set((tmp_path / "m.prom").read_text().split())


def test_the_version_is_shown():
    assert re.fullmatch(r"currentcast \d+\.\d+\.\d+\n", cli("--version").printed)
