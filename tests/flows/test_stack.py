"""The production stack: Prefect on PostgreSQL, a worker, two Dask workers and MinIO."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import httpx
import numpy as np
import pytest
import xarray as xr
import yaml
from distributed import Client
from regions import cli, listing
from s3fs import S3FileSystem
from stack import REPOSITORY, Services, need, wait_until

import currentcast
from currentcast.config.loading import load_region
from currentcast.simulation.files import write_region
from currentcast.simulation.sea import simulate

PREFIX = "s3://currentcast/bay"
FORGET = """
from datetime import datetime
from currentcast.flows import history, stages
history.oldest_kept = lambda: datetime.fromisoformat("{limit}")
stages.housekeeping("{region}")
"""
NEVER = "0 0 29 2 *"


@pytest.fixture(scope="module")
def stack():
    # Not under pytest's own folder, which PostgreSQL's user may not enter.
    folder = Path(tempfile.mkdtemp(prefix="currentcast-"))
    folder.chmod(0o755)
    names = ("minio", "postgres", "prefect", "dask", "worker")
    with Services(folder, *names) as services, pytest.MonkeyPatch.context() as patch:
        services.enter(patch, "AWS_")
        yield services
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def inputs(stack, tmp_path_factory):
    """Inputs up to this hour, in the bucket only. Returns the settings."""
    folder, now = tmp_path_factory.mktemp("bay"), np.datetime64("now", "h")
    sea = simulate(seed=1, days=5, start=now - np.timedelta64(119, "h"), cells=20)
    settings = write_region(sea, folder, roms_days=2, brief=True).read_text()
    S3FileSystem().put(f"{folder}/", PREFIX, recursive=True)
    shutil.rmtree(folder)
    return settings + f'[dask]\naddress = "{stack.env["DASK_ADDRESS"]}"\n'


def upload(name, settings):
    S3FileSystem().pipe(f"{PREFIX}/{name}.toml", settings.replace('"store"', f'"{name}"').encode())
    return f"{PREFIX}/{name}.toml"


def ask(stack, what, **body):
    auth = tuple(stack.env["PREFECT_API_AUTH_STRING"].split(":"))
    answer = httpx.post(f"{stack.env['PREFECT_API_URL']}/{what}", json=body, auth=auth, timeout=60)
    return answer.raise_for_status().json()


def ended(stack, **filters):
    runs = ask(stack, "flow_runs/filter", **filters)
    return [run for run in runs if run["state_type"] in ("COMPLETED", "FAILED", "CRASHED")]


def python(stack, *arguments):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | stack.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def deploy(stack, settings, cycle):
    others = "".join(f'{flow} = "{NEVER}"\n' for flow in ("verify", "retrain", "housekeeping"))
    region = upload("store", f'{settings}[schedule]\ncycle = "{cycle}"\n{others}')
    python(stack, REPOSITORY / "deployments/deploy.py", region)
    return region


@pytest.fixture(scope="module")
def scheduled(stack, inputs):
    """The first scheduled run, once it has ended."""
    minute = (datetime.now(UTC).timestamp() + 75) // 60 % 60
    deploy(stack, inputs, f"{minute:.0f} * * * *")
    return wait_until(lambda: ended(stack), 400)[0]


def test_a_scheduled_run_goes_through_the_worker_and_dask_into_minio(stack, scheduled):
    assert scheduled["state_type"] == "COMPLETED" and scheduled["auto_scheduled"]
    assert scheduled["work_pool_name"] == "currentcast"
    assert scheduled["name"].startswith("simulated-adriatic cycle 20")
    with Client(stack.env["DASK_ADDRESS"], set_as_default=False) as client:
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(done) == 2 and all(done.values())

    fs = S3FileSystem(use_listings_cache=False)
    root = json.loads(fs.cat(f"{PREFIX}/store/manifest.json"))
    (shard,) = root["products"]["forecast"]["shards"].values()
    (entry,) = json.loads(fs.cat(f"{PREFIX}/store/{shard}")).values()
    forecast = xr.open_zarr(f"{PREFIX}/store/{entry['path']}")
    assert forecast.sizes["lead"] == 72 and forecast["u"].sel(forecaster="hybrid").notnull().all()
    assert fs.exists(f"{PREFIX}/store/site/index.html")
    keys = {artifact["key"].split("-")[-1] for artifact in ask(stack, "artifacts/filter")}
    assert keys >= {"qc", "promotion", "forecast"}
    assert [a["name"] for a in ask(stack, "automations/filter")] == ["currentcast-free-dead-runs"]


def test_the_cycle_is_a_graph_and_trains_on_the_dask_workers(stack, scheduled):
    def edges():
        runs = ask(stack, "task_runs/filter", flow_runs={"id": {"any_": [scheduled["id"]]}})
        names = {run["id"]: run["name"].rpartition("-")[0] for run in runs}
        inputs = [
            (run, one) for run in runs for some in run["task_inputs"].values() for one in some
        ]
        found = {(names.get(one.get("id")), names[run["id"]]) for run, one in inputs}
        return found if ("publish_site", "verify") in found else None

    way = ["ingest_totals", "check_radar", "ingest_runs", "train", "forecast", "monitor"]
    assert wait_until(edges, 60) >= {*pairwise(way), ("check_radar", "fill")}
    with Client(stack.env["DASK_ADDRESS"], set_as_default=False) as client:
        seen = client.run(lambda dask_worker: list(dask_worker.state.log))
    assert "train-" in str(seen)


def test_a_second_cycle_with_no_new_input_writes_nothing(stack, inputs, scheduled):
    command = (
        "-m",
        "currentcast",
        "run",
        upload("twice", inputs),
        "--at",
        np.datetime64("now", "h"),
    )
    python(stack, *command)
    before = listing(f"{PREFIX}/twice")
    python(stack, *command)
    assert listing(f"{PREFIX}/twice") == before


def test_a_dask_worker_killed_in_mid_task(stack, inputs, scheduled):
    killed = []

    def kill_one():
        with Client(stack.env["DASK_ADDRESS"], set_as_default=False) as client:
            pids = client.run(os.getpid)
            busy = wait_until(lambda: [w for w, t in client.processing().items() if t], 60, 0.01)
            os.kill(pids[busy[0]], signal.SIGKILL)
            killed.append(busy[0])

    killer = threading.Thread(target=kill_one)
    killer.start()
    cli("ingest", upload("wounded", inputs))
    killer.join()
    assert killed
    totals = [currentcast.open_product(f"{PREFIX}/{s}", "totals") for s in ("store", "wounded")]
    xr.testing.assert_equal(*totals)


def test_runs_go_on_after_the_prefect_server_restarts_and_no_log_holds_a_secret(stack, scheduled):
    stack.do("stop", "prefect")
    assert cli("status", f"{PREFIX}/store.toml", "--json", code=None).output.startswith("{")
    stack.do("start", "prefect")
    run = ask(stack, f"deployments/{scheduled['deployment_id']}/create_flow_run")
    (run,) = wait_until(lambda: ended(stack, flow_runs={"id": {"any_": [run["id"]]}}), 200)
    assert run["state_type"] == "COMPLETED"

    logs = str(ask(stack, "logs/filter")) + "".join(
        p.read_text() for p in stack.folder.glob("*.log")
    )
    assert "new or changed files" in logs
    secrets = [stack.env[name] for name in ("AWS_SECRET_ACCESS_KEY", "PGPASSWORD")]
    assert not any(secret in logs for secret in [*secrets, stack.env["PREFECT_API_AUTH_STRING"]])


def test_housekeeping_deletes_only_the_regions_old_runs(stack, scheduled):
    flow, ours = ask(stack, "flows/", name="other")["id"], "simulated-adriatic cycle"

    def start(name):
        ask(stack, "flow_runs/", flow_id=flow, name=name, state={"type": "RUNNING"})
        return name

    made = {start(f"{ours} old"), start(f"not-{ours} old")}
    limit = datetime.now(UTC).isoformat()
    made.add(start(f"{ours} new"))
    python(stack, "-c", FORGET.format(limit=limit, region=f"{PREFIX}/store.toml"))
    assert made - {run["name"] for run in ask(stack, "flow_runs/filter")} == {f"{ours} old"}


def test_the_compose_file_is_valid_on_loopback_and_has_no_default_password():
    command = [need("docker-compose"), "-f", REPOSITORY / "infrastructure/compose.yaml", "config"]
    passwords = {f"{name}_PASSWORD": "chosen" for name in ("PREFECT", "MINIO", "POSTGRES")}
    services = yaml.safe_load(subprocess.check_output(command, env=passwords))["services"]
    assert {p["host_ip"] for s in services.values() for p in s.get("ports", [])} == {"127.0.0.1"}
    assert [name for name, s in services.items() if "healthcheck" not in s] == ["bucket"]
    for missing in passwords:
        assert subprocess.run(
            command, env=passwords | {missing: ""}, capture_output=True
        ).returncode


def test_the_example_regions_are_valid():
    files = sorted((REPOSITORY / "deployments/regions").glob("*.toml"))
    assert files and all(load_region(file).radar for file in files)
