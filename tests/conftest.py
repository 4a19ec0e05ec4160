import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from filelock import FileLock
from stack import REPOSITORY, Services

os.environ.pop("PREFECT_API_URL", None)
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_DISABLE_TELEMETRY="1",
)


@pytest.fixture(scope="session")
def data():
    """The folder of real sample files, which are not part of the project."""
    folder = os.environ.get("CURRENTCAST_TEST_DATA")
    if not folder:
        pytest.skip("CURRENTCAST_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CURRENTCAST_NO_SKIP"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder of a small `make demo`, with what the command printed in `output.txt`."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if os.environ.get("PYTEST_XDIST_WORKER") else shared
    folder, output = shared / "demo", shared / "demo" / "output.txt"
    with FileLock(shared / "demo.lock"):
        if not output.exists():
            installed = ["--old-file=install", f"BIN={Path(sys.executable).parent}"]
            done = subprocess.run(
                ["make", "demo", *installed, f"ARGS={folder} --days 26 --cells 60"],
                cwd=REPOSITORY,
                env=os.environ | {"PREFECT_HOME": str(shared / "prefect")},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stderr
            output.write_text(done.stdout)
    return folder


@pytest.fixture
def serverless(monkeypatch, tmp_path):
    """Gives a flow's own logic, whose tasks run with no Prefect server."""

    def call(task, *args, wait_for=(), return_state=False, **options):
        result = task.fn(*args, **options)
        return SimpleNamespace(result=lambda: result) if return_state else result

    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    monkeypatch.setattr("prefect.Task.__call__", call)
    return lambda flow: flow.fn.__wrapped__


@pytest.fixture(scope="session")
def _minio(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("minio"), "minio") as services:
        yield services


@pytest.fixture
def s3(_minio, monkeypatch):
    """An empty prefix on a real MinIO server, with the environment set to reach it."""
    _minio.enter(monkeypatch, "AWS_")
    return f"s3://currentcast/{uuid4().hex}"


@pytest.fixture(params=["disk", "s3"])
def store_url(request, tmp_path):
    return request.getfixturevalue("s3") if request.param == "s3" else str(tmp_path / "store")
